//! The plugins in `plugins/`, as committed, and the examples that use plugins.

mod cel;
mod corpus;
mod examples;
mod helm_repo;
mod http;
mod notify;
mod update_actions;
mod vault;

use sha2::{Digest, Sha256};

use crate::support::*;

fn apply(s: &Scenario) -> Command {
    s.command("apply")
}

/// A chart's folder as an archive, and that archive's digest.
fn archive(s: &Sandbox, chart: &Chart) -> (Vec<u8>, String) {
    let folder = s.path(s.write_chart(chart));
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut tar = tar::Builder::new(gzip);
    tar.append_dir_all(folder.file_name().unwrap(), &folder)
        .unwrap();
    let bytes = tar.into_inner().unwrap().finish().unwrap();
    let digest = hex::encode(Sha256::digest(&bytes));
    (bytes, digest)
}

/// One version of a chart in an `index.yaml`, laid out as Helm does it.
fn index_entry(name: &str, version: &str, digest: &str) -> String {
    format!(
        "  - apiVersion: v1\n    digest: \"{digest}\"\n    name: {name}\n    urls:\n    - {name}-{version}.tgz\n    version: \"{version}\"\n"
    )
}

/// A repository with this index, whose every archive has these bytes.
fn chart_repository(index: String, archive: Vec<u8>) -> HttpServer {
    HttpServer::start(move |request| match request.path.as_str() {
        "/index.yaml" => Response::ok(index.clone()),
        path if path.ends_with(".tgz") => Response::ok(archive.clone()),
        _ => Response::new(404, ""),
    })
}
