//! Locations on this machine.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::MAX_DOWNLOAD;
use crate::net::Blob;
use diagnostics::{Error, Result, code};
use manifest::Source;

/// The folder of a `local` source's chart.
pub(super) fn chart_folder(source: &Source) -> PathBuf {
    let folder = path_of(&source.location).join(&source.subpath);
    locate(source, folder.components().collect())
}

/// Where the file or repository named by `location` is.
pub(super) fn location(source: &Source) -> PathBuf {
    locate(source, path_of(&source.location))
}

/// Relative to the working directory, as in Armada; failing that, beside the site.
fn locate(source: &Source, path: PathBuf) -> PathBuf {
    if path.is_absolute() || path.exists() {
        return path;
    }
    let beside = manifest::folder_of(&source.at).map(|folder| folder.join(&path));
    beside.filter(|beside| beside.exists()).unwrap_or(path)
}

pub(super) fn path_of(location: &str) -> PathBuf {
    let url = location
        .starts_with("file://")
        .then(|| url::Url::parse(location).ok());
    let path = url.flatten().and_then(|url| url.to_file_path().ok());
    path.unwrap_or_else(|| location.into())
}

/// Where a path that leads nowhere was looked for.
pub(super) fn hint(path: &Path) -> String {
    if path.starts_with("~") {
        "`~` is not expanded: write the whole path".to_owned()
    } else if path.is_file() {
        "for an archive, use `type: tar`".to_owned()
    } else if path.is_absolute() || path.exists() {
        "check `location` and `subpath`: together they name the folder with Chart.yaml".to_owned()
    } else {
        let here = std::env::current_dir().unwrap_or_default();
        let here = here.display();
        format!(
            "check `location` and `subpath`: it is neither in {here} nor beside the site's file"
        )
    }
}

/// A copy of an archive on this machine. Blocking.
pub(super) fn archive(path: &Path) -> Result<Blob> {
    let refuse = |code, why: String, hint: &str| {
        Error::new(code, format!("cannot read {}: {why}", path.display())).hint(hint)
    };
    let missing = |error: std::io::Error| {
        let hint = "give an HTTP(S) URL, or a path from the working directory or the site's file";
        refuse(code::source::NOT_FOUND, error.to_string(), hint)
    };
    let metadata = path.metadata().map_err(missing)?;
    if !metadata.is_file() {
        let hint = "for a folder, use `type: local`";
        let why = "it is not a file".to_owned();
        return Err(refuse(code::source::INVALID, why, hint));
    }
    if metadata.len() > MAX_DOWNLOAD {
        let why = format!("it is over {} MiB", MAX_DOWNLOAD >> 20);
        return Err(refuse(code::chart::TOO_LARGE, why, "pack only the charts"));
    }
    File::open(path).and_then(Blob::copy_of).map_err(missing)
}

/// A regular file of at most `limit` bytes. Blocking.
pub fn read_file(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    match path.metadata()? {
        // Opening a pipe could block for ever.
        metadata if !metadata.is_file() => Err(std::io::Error::other("it is not a file")),
        metadata if metadata.len() > limit => Err(std::io::Error::other(format!(
            "it is over the limit of {limit} bytes"
        ))),
        _ => std::fs::read(path),
    }
}
