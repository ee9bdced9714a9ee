//! Where charts are read from: the disk, or an archive.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::limits::MAX_BYTES;
use diagnostics::{Error, Result, code};

/// What a path leads to once every link is followed. Each holds the path without links.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TreeNode {
    Folder(PathBuf),
    File { path: PathBuf, size: u64 },
}

/// A name in a folder. A fault in `node` matters only if the name is not ignored.
pub struct Child {
    pub name: String,
    pub node: Result<TreeNode>,
}

/// Folders and files to read charts from. Blocking.
pub trait Tree {
    /// What `path` leads to; `None` if nothing is there.
    fn find(&self, path: &Path) -> Result<Option<TreeNode>>;
    /// The contents of a [`TreeNode::Folder`], by name.
    fn list(&self, folder: &Path) -> Result<Vec<Child>>;
    /// The bytes of a [`TreeNode::File`] that is within Helm's limit on size.
    fn read(&self, file: &Path, size: u64) -> Result<Bytes>;
}

/// This machine's files, which are only ever read.
pub struct Disk;

impl Tree for Disk {
    fn find(&self, path: &Path) -> Result<Option<TreeNode>> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match fs::canonicalize(path) {
            Ok(real) => node(fs::metadata(&real), real).map(Some),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(unreadable(path, error)),
        }
    }

    fn list(&self, folder: &Path) -> Result<Vec<Child>> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| unreadable(folder, error))?;
        let mut children: Vec<Child> = entries.iter().map(child).collect();
        children.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(children)
    }

    fn read(&self, file: &Path, size: u64) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
        fs::File::open(file)
            .and_then(|opened| opened.take(MAX_BYTES).read_to_end(&mut bytes))
            .map_err(|error| unreadable(file, error))?;
        Ok(bytes.into())
    }
}

fn child(entry: &fs::DirEntry) -> Child {
    let path = entry.path();
    let node = match entry.file_type() {
        Ok(kind) if kind.is_symlink() => followed(&Disk, &path),
        _ => node(entry.metadata(), path),
    };
    let name = entry.file_name().to_string_lossy().into_owned();
    Child { name, node }
}

fn node(metadata: io::Result<fs::Metadata>, path: PathBuf) -> Result<TreeNode> {
    match metadata {
        Ok(metadata) if metadata.is_dir() => Ok(TreeNode::Folder(path)),
        Ok(metadata) if metadata.is_file() => Ok(TreeNode::File {
            path,
            size: metadata.len(),
        }),
        Ok(_) => Err(unreadable(&path, "it is not a regular file")),
        Err(error) => Err(unreadable(&path, error)),
    }
}

/// What a listed name leads to.
pub(super) fn followed(tree: &dyn Tree, path: &Path) -> Result<TreeNode> {
    let node = tree.find(path)?;
    node.ok_or_else(|| unreadable(path, "it is a link to something that is not there"))
}

pub(super) fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    let message = format!("cannot read {}: {why}", path.display());
    Error::new(code::chart::UNREADABLE, message)
        .hint("fix it, or list it in the chart's .helmignore")
}
