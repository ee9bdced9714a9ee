//! An unpacked archive. No name in it ever becomes a path on the disk.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use tempfile::SpooledTempFile;

use super::limits::{MAX_DEPTH, MAX_FILE, too_large};
use super::tree::{Child, Tree, TreeNode, followed, unreadable};
use diagnostics::{Error, Result, code};

/// File bodies beyond this go to a temporary file with no name.
const IN_MEMORY: usize = 16 << 20;
/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;
/// Parts of link targets walked in all. Chains of long links could otherwise take minutes.
const MAX_STEPS: usize = 250_000;

/// The folders, files and links of a tar archive.
pub struct Archive {
    /// The contents of each folder, the root (an empty path) among them.
    folders: BTreeMap<PathBuf, BTreeMap<String, Item>>,
    bodies: RefCell<SpooledTempFile>,
    items: u64,
    steps: Cell<usize>,
    /// The length of the tar stream.
    pub(super) unpacked: u64,
}

#[derive(Debug, Clone)]
pub(super) enum Item {
    Folder,
    /// The body of a file that is too large for a chart is not kept.
    File {
        offset: u64,
        size: u64,
    },
    Link(PathBuf),
}

impl Archive {
    pub(super) fn empty() -> Self {
        Self {
            folders: BTreeMap::from([(PathBuf::new(), BTreeMap::new())]),
            bodies: RefCell::new(SpooledTempFile::new(IN_MEMORY)),
            items: 0,
            steps: Cell::new(0),
            unpacked: 0,
        }
    }

    pub(super) fn from_files(files: BTreeMap<String, Bytes>) -> Result<Self> {
        let mut archive = Self::empty();
        for (name, bytes) in files {
            let file = archive.store(&bytes)?;
            archive.insert(&confined(&name)?, file)?;
        }
        Ok(archive)
    }

    /// Where the chart at `subpath` is. A packaged chart's one folder need not be named.
    pub fn chart_folder(&self, subpath: &str) -> PathBuf {
        let subpath = Path::new(subpath.trim_start_matches('/'));
        let is_root = subpath.components().all(|part| part == Component::CurDir);
        let root = self.folders.get(Path::new("")).into_iter().flatten();
        // macOS adds a `._NAME` beside each name.
        let mut names = root.filter(|(name, _)| !name.starts_with("._"));
        match (names.next(), names.next()) {
            (Some((name, Item::Folder)), None) if is_root => name.into(),
            _ => subpath.to_owned(),
        }
    }

    /// Every folder that holds a chart, subcharts aside.
    pub fn charts(&self) -> Vec<String> {
        let is_chart = |folder: &Path| self.item(&folder.join("Chart.yaml")).is_some();
        self.folders
            .keys()
            .filter(|folder| is_chart(folder) && !folder.ancestors().skip(1).any(is_chart))
            .map(|folder| match folder.to_string_lossy() {
                name if name.is_empty() => ".".to_owned(),
                name => name.into_owned(),
            })
            .collect()
    }

    /// Refuses an archive with a link that leads out of it, used or not.
    pub fn check_links(&self) -> Result<()> {
        for (folder, items) in &self.folders {
            for (name, item) in items {
                if let Item::Link(_) = item
                    && let Err(error) = self.find(&folder.join(name))
                    && error.code != code::chart::UNREADABLE
                {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// How many names it holds, folders that were only implied among them.
    pub(super) fn items(&self) -> u64 {
        self.items
    }

    pub(super) fn item(&self, path: &Path) -> Option<&Item> {
        let folder = self.folders.get(path.parent()?)?;
        folder.get(path.file_name()?.to_str()?)
    }

    pub(super) fn store(&mut self, body: &[u8]) -> Result<Item> {
        let bodies = self.bodies.get_mut();
        let offset = bodies.seek(SeekFrom::End(0)).map_err(scratch)?;
        bodies.write_all(body).map_err(scratch)?;
        let size = body.len() as u64;
        Ok(Item::File { offset, size })
    }

    /// Adds a [`confined`] path and the folders above it. As with tar, the last of a name wins.
    pub(super) fn insert(&mut self, path: &Path, item: Item) -> Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(());
        };
        if !self.folders.contains_key(parent) {
            self.insert(parent, Item::Folder)?;
        }
        let is_folder = matches!(item, Item::Folder);
        match self.item(path) {
            Some(Item::Link(_)) if is_folder => {
                return Err(escapes(path, "has files written through it"));
            }
            Some(old) if matches!(old, Item::Folder) != is_folder => {
                let message = format!("`{}` is both a file and a folder", path.display());
                return Err(Error::new(code::chart::BAD_ARCHIVE, message).hint("pack it again"));
            }
            _ => {}
        }
        if is_folder {
            self.folders.entry(path.to_owned()).or_default();
        }
        let siblings = self.folders.entry(parent.to_owned()).or_default();
        siblings.insert(name.to_string_lossy().into_owned(), item);
        self.items += 1;
        Ok(())
    }

    /// Walks `path` from the folder `at`, following links. `asked` is for messages.
    fn resolve(
        &self,
        mut at: PathBuf,
        path: &Path,
        asked: &Path,
        links: &mut usize,
    ) -> Result<PathBuf> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if at.pop() => {}
                Component::Normal(name) => {
                    at.push(name);
                    if let Some(Item::Link(target)) = self.item(&at) {
                        self.count_link(target, asked, links)?;
                        at.pop();
                        at = self.resolve(at, target, asked, links)?;
                    }
                }
                _ => return Err(escapes(asked, "leads outside")),
            }
        }
        Ok(at)
    }

    fn count_link(&self, target: &Path, asked: &Path, links: &mut usize) -> Result<()> {
        *links += 1;
        self.steps
            .update(|steps| steps + target.components().count());
        if self.steps.get() > MAX_STEPS {
            let message = format!("its links take over {MAX_STEPS} steps to follow");
            return Err(Error::new(code::chart::TOO_LARGE, message).hint("pack only the charts"));
        }
        match *links {
            ..=MAX_LINKS => Ok(()),
            _ => Err(unreadable(asked, "its links form a cycle")),
        }
    }
}

impl Tree for Archive {
    fn find(&self, path: &Path) -> Result<Option<TreeNode>> {
        let path = self.resolve(PathBuf::new(), path, path, &mut 0)?;
        Ok(match self.item(&path) {
            Some(&Item::File { size, .. }) => Some(TreeNode::File { path, size }),
            _ => self
                .folders
                .contains_key(&path)
                .then_some(TreeNode::Folder(path)),
        })
    }

    fn list(&self, folder: &Path) -> Result<Vec<Child>> {
        let names = self
            .folders
            .get(folder)
            .into_iter()
            .flat_map(BTreeMap::keys);
        let child = |name: &String| Child {
            name: name.clone(),
            node: followed(self, &folder.join(name)),
        };
        Ok(names.map(child).collect())
    }

    fn read(&self, file: &Path, size: u64) -> Result<Bytes> {
        let (Some(&Item::File { offset, .. }), ..=MAX_FILE) = (self.item(file), size) else {
            return Err(unreadable(file, "the archive does not hold it"));
        };
        let mut bytes = vec![0; size as usize];
        let mut bodies = self.bodies.borrow_mut();
        bodies.seek(SeekFrom::Start(offset)).map_err(scratch)?;
        bodies.read_exact(&mut bytes).map_err(scratch)?;
        Ok(bytes.into())
    }
}

/// A name from an archive as a plain relative path.
pub(super) fn confined(name: &str) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for part in Path::new(name).components() {
        match part {
            Component::CurDir => {}
            Component::Normal(part) => path.push(part),
            _ => return Err(escapes(Path::new(name), "leads outside")),
        }
    }
    if path.components().count() > MAX_DEPTH {
        let message = format!("a path is over {MAX_DEPTH} folders deep");
        return Err(too_large(message));
    }
    Ok(path)
}

fn escapes(path: &Path, how: &str) -> Error {
    let message = format!("the path or link `{}` {how}", path.display());
    Error::new(code::chart::ESCAPES, message)
        .hint("a source may use only what its own archive or repository holds")
}

fn scratch(error: io::Error) -> Error {
    let message = format!("cannot unpack into the temporary folder: {error}");
    Error::new(code::chart::COPY, message).hint("free some space, or point TMPDIR elsewhere")
}
