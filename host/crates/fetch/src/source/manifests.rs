//! The `manifests` source: a folder of plain YAML, or what Kustomize builds of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use diagnostics::{Error, Result, code};
use manifest::chart::{Chart, Tree, TreeNode};
use manifest::{Input, Source};

use super::allowed::AllowedDisk;
use super::{blocking, local};
use crate::net::{Net, TRANSFER_TIMEOUT};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Helm could not store a release of anything near this.
const MAX_BYTES: u64 = 32 << 20;

pub(super) async fn chart(source: &Source, net: &Net) -> Result<Chart> {
    let (folder, disk) = (
        local::chart_folder(source),
        AllowedDisk(net.allowlist().clone()),
    );
    let context = format!("`{}`", folder.display());
    let files = match KUSTOMIZATIONS
        .iter()
        .any(|name| folder.join(name).is_file())
    {
        true => vec![kustomize(&folder, net).await?],
        false => blocking(move || read(&folder, &disk)).await?,
    };
    let chart = blocking(move || Chart::from_objects(&files)).await;
    chart.map_err(|error| {
        if error.location.is_none() {
            error.context(context)
        } else {
            error
        }
    })
}

/// The YAML and JSON files at or below `path` in the order of their names, but not hidden ones.
fn read(path: &Path, disk: &dyn Tree) -> Result<Vec<Input>> {
    let top = disk.find(path)?.ok_or_else(|| {
        Error::new(
            code::chart::NOT_FOUND,
            format!("`{}` does not exist", path.display()),
        )
        .hint(local::hint(path))
    })?;
    let (mut open, mut files) = (vec![(path.to_owned(), top)], Vec::new());
    let (mut seen, mut bytes) = (HashSet::<PathBuf>::new(), 0);
    while let Some((name, node)) = open.pop() {
        match node {
            TreeNode::File { path, size } => {
                bytes += size;
                if bytes > MAX_BYTES {
                    let message = format!(
                        "with {}, the files are over {} MiB",
                        name.display(),
                        MAX_BYTES >> 20
                    );
                    return Err(
                        Error::new(code::chart::TOO_LARGE, message).hint("check `location`")
                    );
                }
                files.push(Input {
                    name: name.display().to_string(),
                    bytes: disk.read(&path, size)?.into(),
                });
            }
            TreeNode::Folder(real) if seen.insert(real.clone()) => {
                for child in disk
                    .list(&real)?
                    .into_iter()
                    .rev()
                    .filter(|it| !it.name.starts_with('.'))
                {
                    let is_yaml = [".yaml", ".yml", ".json"]
                        .iter()
                        .any(|end| child.name.to_lowercase().ends_with(end));
                    if is_yaml || matches!(child.node, Ok(TreeNode::Folder(_))) {
                        open.push((name.join(&child.name), child.node?));
                    }
                }
            }
            TreeNode::Folder(_) => {}
        }
    }
    Ok(files)
}

async fn kustomize(folder: &Path, net: &Net) -> Result<Input> {
    if net.allowlist().restricts_urls() {
        let message = "Kustomize can read any file or URL, so the server does not run it";
        return Err(Error::new(code::run::NOT_ALLOWED, message)
            .hint("build the folder first, and name the result"));
    }
    let failed = |why: String| {
        Error::new(
            code::source::KUSTOMIZE,
            format!("cannot build {}: {why}", folder.display()),
        )
    };
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = net.env().command(program);
        command
            .arg(verb)
            .arg(Path::new(".").join(folder))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = match tokio::time::timeout(TRANSFER_TIMEOUT, command.output()).await {
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Ok(output) => {
                output.map_err(|error| failed(format!("cannot run {program}: {error}")))?
            }
            Err(_) => return Err(failed(format!("{program} did not finish"))),
        };
        if !output.status.success() {
            return Err(failed(format!("{program} failed"))
                .details(String::from_utf8_lossy(&output.stderr).lines())
                .hint(format!("try `{program} {verb}` on it")));
        }
        return Ok(Input {
            name: format!("{program} {verb} {}", folder.display()),
            bytes: output.stdout,
        });
    }
    Err(failed("neither `kustomize` nor `kubectl` is on PATH".into()).hint("install one of them"))
}
