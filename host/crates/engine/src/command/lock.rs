//! `lock`: records what each moving source resolves to, in every environment.

use std::collections::BTreeSet;
use std::sync::Arc;

use diagnostics::{Error, code};
use fetch::source::{self, LockEntry, LockFile, SourcePins};
use manifest::Site;

use crate::connection::RunContext;
use crate::output::{LockChange, LockReport};
use crate::request::{LockUpdate, SiteRequest};
use crate::site;

pub async fn lock(
    mut request: SiteRequest,
    update: LockUpdate,
    cx: &RunContext,
) -> Result<LockReport, Vec<Error>> {
    request.input.environment = None;
    let mut sites = request.input.validate(&cx.events)?;
    sites.sort_by(|a, b| a.name.cmp(&b.name));
    let mut report = LockReport::default();
    let mut files: Vec<LockFile> = Vec::new();
    let mut unknown = match &update {
        LockUpdate::Charts(charts) => BTreeSet::from_iter(charts),
        _ => BTreeSet::new(),
    };
    for environments in sites.chunk_by(|a, b| a.name == b.name) {
        let [first, ..] = environments else { continue };
        let path = LockFile::path_of(first, cx.net.allowlist()).ok_or_else(|| {
            Error::new(
                code::source::LOCK,
                "the lock goes beside the Manifest document, which is not in a file",
            )
            .hint("name the site's file; a helmfile is locked by `helmfile deps`")
        })?;
        let mut file = match files.iter().position(|file| file.path == path) {
            Some(known) => files.remove(known),
            None => LockFile::read(path)?,
        };
        let old = file.manifests.remove(&first.name).unwrap_or_default();
        let moves = |entry: &LockEntry| match &update {
            LockUpdate::None => false,
            LockUpdate::All => true,
            LockUpdate::Charts(charts) => charts.iter().any(|chart| entry.is_of(chart)),
        };
        let pins = SourcePins::keeping(old.iter().filter(|entry| !moves(entry)));
        // The second round follows the new entries, which leaves in the cache what a run will ask it for.
        for site in environments.iter().chain(environments) {
            fetch_all(site, &request, &pins, cx).await?;
        }
        let new = pins.used();
        unknown.retain(|chart| !new.iter().any(|entry| entry.is_of(chart)));
        report.changes.extend(LockChange::between(&old, &new));
        report.sources += new.len();
        file.manifests.insert(first.name.clone(), new);
        files.push(file);
    }
    if let Some(chart) = unknown.first() {
        let message = format!(
            "--update names `{chart}`, but no chart of that name has a source that can move"
        );
        return Err(Error::new(code::run::USAGE, message)
            .hint("use a name under `charts` in armada.lock")
            .into());
    }
    if files.is_empty() {
        return Err(
            Error::new(code::manifest::TARGET, "the input has no Manifest document")
                .hint("pass the file that has it")
                .into(),
        );
    }
    for file in files {
        file.write()?;
        report.files.push(file.path.display().to_string());
    }
    Ok(report)
}

async fn fetch_all(
    site: &Site,
    request: &SiteRequest,
    pins: &SourcePins,
    cx: &RunContext,
) -> Result<(), Vec<Error>> {
    let charts = Vec::from_iter(site.charts().map(Arc::clone));
    let plugins = site::plugins(request, site, &charts, cx).await?;
    source::fetch_all(
        &charts,
        &cx.net,
        &cx.cache_dir,
        Some(&plugins),
        pins,
        &cx.events,
    )
    .await
    .map(drop)
}
