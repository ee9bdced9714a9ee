//! Keeps sources within the run's [`Allowlist`].

use std::path::Path;

use bytes::Bytes;
use url::Url;

use super::{local, oci};
use crate::Allowlist;
use crate::net::{shown, with_scheme};
use diagnostics::{Error, Result, code};
use manifest::Source;
use manifest::chart::{Child, Disk, Tree, TreeNode};

/// Checks what a source names, before the cache can answer for it. Redirects, links and the
/// requests of plugins are checked as they come.
pub(super) fn check(source: &Source, allowlist: &Allowlist) -> Result<()> {
    if let Some(proxy) = &source.proxy_server {
        let checked = allowlist.check_address(&with_scheme(proxy));
        checked.map_err(|error| error.context("`proxy_server`"))?;
    }
    let location = source.location.as_str();
    let is_file = !location.contains("://") || location.starts_with("file://");
    let checked = match (source.kind.as_str(), Url::parse(location)) {
        ("local" | "manifests", _) => allowlist.check_path(&local::chart_folder(source)),
        ("oci", _) => allowlist.check_address(&oci::repository(source)?.unversioned()),
        ("git", _) => match git_url(location) {
            Some(url) => allowlist.check_address(&url),
            None => allowlist.check_path(&local::location(source)),
        },
        ("tar", _) if is_file => allowlist.check_path(&local::location(source)),
        (_, Ok(url)) if matches!(url.scheme(), "http" | "https") => allowlist.check_url(&url),
        _ => Ok(()),
    };
    checked.map_err(|error| error.context(shown(location)))
}

/// The URL of a repository on another machine. To git, a colon before any slash means SSH.
fn git_url(location: &str) -> Option<String> {
    let (before, after) = location.split_once(':')?;
    match after.starts_with("//") {
        _ if location.starts_with("file://") || before.contains('/') => None,
        true => Some(location.to_owned()),
        false => Some(format!("ssh://{before}/{}", after.trim_start_matches('/'))),
    }
}

/// The location to give to git. For restricted input, a path is spelt so that git can take it in
/// only one way: it would also try `PATH.git`, and ignore the host of a `file://` URL.
pub(super) fn git_location(location: String, allowlist: &Allowlist) -> Result<String> {
    if !allowlist.restricts_urls() || git_url(&location).is_some() {
        return Ok(location);
    }
    let path = local::path_of(&location);
    allowlist.check_path(&path.join(".git"))?;
    let real = path.canonicalize().map_err(|error| {
        let message = format!("cannot read {}: {error}", path.display());
        Error::new(code::source::NOT_FOUND, message).hint("check `location`")
    })?;
    Ok(format!("{}/.", real.display()))
}

/// This machine's files, without those that the allowlist closes.
pub(super) struct AllowedDisk(pub Allowlist);

impl AllowedDisk {
    fn check(&self, path: &Path) -> Result<()> {
        let checked = self.0.check_path(path);
        checked.map_err(|error| error.context(path.display()))
    }
}

impl Tree for AllowedDisk {
    fn find(&self, path: &Path) -> Result<Option<TreeNode>> {
        self.check(path)?;
        Disk.find(path)
    }

    fn list(&self, folder: &Path) -> Result<Vec<Child>> {
        let mut children = Disk.list(folder)?;
        for child in &mut children {
            let path = folder.join(&child.name);
            let is_no_link = matches!(
                &child.node,
                Ok(TreeNode::Folder(real) | TreeNode::File { path: real, .. }) if *real == path
            );
            if !is_no_link && let Err(refusal) = self.check(&path) {
                child.node = Err(refusal);
            }
        }
        Ok(children)
    }

    fn read(&self, file: &Path, size: u64) -> Result<Bytes> {
        Disk.read(file, size)
    }
}
