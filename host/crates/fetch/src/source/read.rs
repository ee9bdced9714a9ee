//! Reads the charts that are wanted from the disk, or from one archive.

use std::time::Instant;

use diagnostics::{Error, Result, closest, code};
use manifest::chart::{Archive, Limits, Loader, Tree};

use super::assemble::{Loaded, SourceRequest};
use super::local;
use crate::net::Blob;

pub(super) fn from_disk(disk: &dyn Tree, requests: Vec<SourceRequest>) -> Loaded {
    let mut loader = Loader::new(disk);
    let mut loaded = Loaded::default();
    for request in requests {
        let (started, folder) = (Instant::now(), local::chart_folder(&request.source));
        loaded.read(request, &mut loader, &folder, started, |error| {
            if_not_found(error, || local::hint(&folder))
        });
    }
    loaded
}

pub(super) fn from_archive(
    blob: Blob,
    shown: &str,
    requests: Vec<SourceRequest>,
    started: Instant,
) -> Result<Loaded> {
    let is_git = requests.iter().any(|request| request.source.kind == "git");
    let archive = unpack(blob, is_git).map_err(|error| error.context(shown))?;
    let mut loader = Loader::new(&archive);
    let mut loaded = Loaded::default();
    for request in requests {
        let subpath = request.source.subpath.clone();
        let explain =
            |error| if_not_found(error, || subpath_hint(&archive, &subpath)).context(shown);
        loaded.read(
            request,
            &mut loader,
            &archive.chart_folder(&subpath),
            started,
            explain,
        );
    }
    Ok(loaded)
}

fn if_not_found(error: Error, hint: impl Fn() -> String) -> Error {
    match error.code {
        code::chart::NOT_FOUND => error.hint(hint()),
        _ => error,
    }
}

fn unpack(mut blob: Blob, is_git: bool) -> Result<Archive> {
    if is_git {
        // A repository holds more than charts, so its links are checked only when followed.
        return Archive::unpack(blob.reader()?, Limits::REPOSITORY);
    }
    let archive = Archive::unpack(blob.reader()?, Limits::SOURCE)?;
    archive.check_links()?;
    Ok(archive)
}

fn subpath_hint(archive: &Archive, subpath: &str) -> String {
    let charts = archive.charts();
    let names = || charts.iter().map(String::as_str);
    let below = format!("/{}", subpath.trim_matches('/'));
    let close = names().find(|name| name.ends_with(&below));
    match close.or_else(|| closest(subpath, names())) {
        Some(close) => format!("did you mean `subpath: {close}`?"),
        None if charts.is_empty() => "it holds no chart at all: check `location`".to_owned(),
        None => {
            let some = names().take(8).collect::<Vec<_>>().join(", ");
            format!("set `subpath` to a chart's folder, such as: {some}")
        }
    }
}
