//! Git sources: one commit's files, as a tar archive.

mod login;
mod program;
mod refs;

use std::fs::{self, File};
use std::path::Path;

use super::{Cache, blocking};
use crate::net::{Blob, Net, Transfer, scratch};
use diagnostics::{Error, Events, Result, code};
use manifest::Source;
use program::Git;
pub(super) use refs::is_full_id;
use refs::{GitTarget, Refs};

/// The files at the source's `reference`, and their commit. `location` is its URL, or its path as found.
///
/// A name is looked up on every run, so a moved branch is never stale. A full commit id that is
/// cached needs no network.
pub(super) async fn snapshot(
    source: &Source,
    location: String,
    net: &Net,
    cache: &Cache,
    events: &Events,
) -> Result<(Blob, String)> {
    let reference = source.reference.as_deref();
    let git = Git::new(location, source, net, events)?;
    reference.map_or(Ok(()), refs::check)?;
    let (target, filters) = tokio::join!(resolve(&git, reference), git.filters());
    let target = target?;
    let cache_name = |commit: &str| format!("git {commit} {}{filters}", git.shown);
    if let Some(blob) = cache.get_named(&cache_name(target.commit())).await {
        return Ok((blob, target.commit().to_owned()));
    }
    let _progress = Transfer::unmetered(events, &git.shown);
    let repository = tempfile::tempdir().map_err(scratch)?;
    let commit = fetch(&git, repository.path(), &target).await?;
    let blob = export(&git, repository.path(), &commit).await?;
    // Cached under the commit that was fetched, since the branch may have moved again meanwhile.
    Ok((cache.put_named(&cache_name(&commit), blob).await, commit))
}

async fn resolve(git: &Git<'_>, reference: Option<&str>) -> Result<GitTarget> {
    if let Some(id) = reference.filter(|reference| refs::is_full_id(reference)) {
        return Ok(GitTarget::Id {
            id: id.to_lowercase(),
            is_sha256: id.len() == 64,
        });
    }
    // Branches and tags first: a Gerrit server has a reference for every patch set.
    if !reference.is_some_and(refs::is_special) {
        let refs = Refs::parse(&git.list(&["--heads", "--tags"]).await?);
        if let Some(target) = refs.find(reference.unwrap_or("master")) {
            return Ok(target);
        }
    }
    let name = reference.unwrap_or("HEAD");
    let refs = Refs::parse(&git.list(&[]).await?);
    match refs.find(name) {
        Some(target) => Ok(target),
        None if refs::is_short_id(name) => Ok(GitTarget::Id {
            id: name.to_lowercase(),
            is_sha256: refs.are_sha256(),
        }),
        None => {
            let message = format!("{} has no branch or tag `{name}`", git.shown);
            Err(Error::new(code::source::NOT_FOUND, message).hint(refs.hint(name)))
        }
    }
}

/// Fetches `target` into a new bare repository, and returns the commit's id.
async fn fetch(git: &Git<'_>, repository: &Path, target: &GitTarget) -> Result<String> {
    let mut init = vec!["init", "--quiet", "--bare", "--template="];
    if target.is_sha256() {
        init.push("--object-format=sha256");
    }
    git.local(repository, &init).await?;
    let revision = match target {
        GitTarget::Named { name, .. } => {
            git.fetch_tip(repository, name).await?;
            "FETCH_HEAD"
        }
        GitTarget::Id { id, .. } => {
            fetch_id(git, repository, id).await?;
            id
        }
    };
    let commit = format!("{revision}^{{commit}}");
    let id = git
        .local(repository, &["rev-parse", "--verify", &commit])
        .await;
    id.map(|id| id.trim().to_owned()).map_err(|_| {
        let message = format!("{} has no commit `{}`", git.shown, target.commit());
        Error::new(code::source::NOT_FOUND, message)
            .hint("check that it was pushed, and give its id in full")
    })
}

async fn fetch_id(git: &Git<'_>, repository: &Path, id: &str) -> Result<()> {
    if refs::is_full_id(id) {
        match git.fetch_tip(repository, id).await {
            // Not every server hands out a commit by its id.
            Err(error) if program::says(&error, &["unadvertised", "not our ref"]) => {}
            other => return other,
        }
    }
    let everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    git.fetch(repository, &[], &everything).await
}

async fn export(git: &Git<'_>, repository: &Path, commit: &str) -> Result<Blob> {
    // A checkout, which is what Armada used, heeds neither of these attributes.
    let info = repository.join("info");
    fs::create_dir_all(&info).map_err(scratch)?;
    fs::write(info.join("attributes"), "* -export-ignore -export-subst\n").map_err(scratch)?;
    let file = repository.join("snapshot.tar");
    let output = format!("--output={}", file.display());
    git.local(repository, &["archive", "--format=tar", &output, commit])
        .await?;
    blocking(move || File::open(file).and_then(Blob::copy_of).map_err(scratch)).await
}
