//! Loading charts from folders and archives.

mod archives;
mod folders;

use std::io::Write;

use proptest::test_runner::{Config, RngSeed};
use tar::EntryType;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::limits::{MAX_DEPTH, MAX_FILE};
use super::*;
use diagnostics::{Result, code};

pub(super) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

const WEB: &[u8] = b"name: web\nversion: 1.0.0\n";
const DB: &[u8] = b"name: db\nversion: 1.0.0\n";
const FOLDER: Parts = Parts {
    ignore: true,
    subcharts: true,
};

/// One member of a test's archive.
#[derive(Debug, Clone, Copy)]
enum Member<'a> {
    File(&'a str, &'a [u8]),
    Symlink(&'a str, &'a str),
    HardLink(&'a str, &'a str),
}

/// Writes the name as it is, which the tar crate would refuse to do for some.
fn header(name: &str, kind: EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn tar(members: &[Member<'_>]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for member in members {
        let (name, kind, body, target) = match *member {
            Member::File(name, body) => (name, EntryType::Regular, body, ""),
            Member::Symlink(name, target) => (name, EntryType::Symlink, &[][..], target),
            Member::HardLink(name, target) => (name, EntryType::Link, &[][..], target),
        };
        let mut header = header(name, kind, body.len() as u64);
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        tar.append(&header, body).unwrap();
    }
    tar.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// As a `tar` source with no `subpath` is read.
fn from_archive(bytes: &[u8]) -> Result<Arc<Chart>> {
    let archive = Archive::unpack(bytes, Limits::SOURCE)?;
    archive.check_links()?;
    Loader::new(&archive).load(&archive.chart_folder("."), FOLDER)
}

fn names(chart: &Chart) -> Vec<&str> {
    chart.files().keys().map(String::as_str).collect()
}
