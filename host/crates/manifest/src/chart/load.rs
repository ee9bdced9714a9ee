//! Reads charts from a tree, each shared folder once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::ignore::{self, Rules};
use super::limits::{MAX_DEPTH, MAX_FILE, Size, too_large};
use super::model::{Chart, Own};
use super::tree::{Tree, TreeNode, unreadable};
use super::{Archive, Limits};
use diagnostics::{Error, Result, code};

/// Which parts of a chart's folder count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Parts {
    /// Whether `.helmignore` applies. To a packaged chart it has been applied already.
    pub ignore: bool,
    /// Whether `charts/` is read.
    pub subcharts: bool,
}

impl Parts {
    pub(super) const PACKAGED: Self = Self {
        ignore: false,
        subcharts: true,
    };
}

impl Chart {
    /// Builds a chart from relative paths, which may be under `charts/`. No file is ignored.
    pub fn from_files(files: BTreeMap<String, Bytes>) -> Result<Self> {
        let archive = Archive::from_files(files)?;
        let chart = Loader::new(&archive).load("".as_ref(), Parts::PACKAGED);
        chart.map(Arc::unwrap_or_clone)
    }
}

/// Loads charts from one tree. Blocking.
pub struct Loader<'a> {
    tree: &'a dyn Tree,
    folders: HashMap<Request, Option<Arc<Chart>>>,
    /// Packaged subcharts, by the digest of the archive.
    packages: HashMap<[u8; 32], Arc<Chart>>,
    /// By digest, so that copies of one chart are held once.
    charts: HashMap<[u8; 32], Arc<Chart>>,
    /// The folders being read, outermost first.
    open: Vec<PathBuf>,
    /// What has been read for the current top chart.
    size: Size,
}

/// All that decides what a chart's folder loads as.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    folder: PathBuf,
    /// The top chart's rules govern the whole tree.
    rules: Rc<Rules>,
    /// The folder's path from the top chart: empty, or with a final `/`.
    prefix: String,
    subcharts: bool,
}

#[derive(Default)]
struct Found {
    files: BTreeMap<String, Bytes>,
    subcharts: Vec<Arc<Chart>>,
    /// Whether `.helmignore` left out something that would have been rendered.
    ignored_templates: bool,
}

impl<'a> Loader<'a> {
    /// A loader that has read nothing yet.
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self {
            tree,
            folders: HashMap::new(),
            packages: HashMap::new(),
            charts: HashMap::new(),
            open: Vec::new(),
            size: Size::default(),
        }
    }

    /// The chart in the folder at `path`.
    pub fn load(&mut self, path: &Path, parts: Parts) -> Result<Arc<Chart>> {
        self.open.clear();
        self.size = Size::default();
        self.top(path, parts)
    }

    fn top(&mut self, path: &Path, parts: Parts) -> Result<Arc<Chart>> {
        let not_found = |what: &str| {
            let path = Some(path).filter(|path| !path.as_os_str().is_empty());
            let message = format!("`{}` {what}", path.unwrap_or(Path::new(".")).display());
            Error::new(code::chart::NOT_FOUND, message)
        };
        let folder = match self.tree.find(path)? {
            Some(TreeNode::Folder(folder)) => folder,
            Some(TreeNode::File { .. }) => {
                return Err(not_found("is a file, not a chart's folder"));
            }
            None => return Err(not_found("does not exist")),
        };
        // Looked for first, so that a mistaken `location: /` is not read in full.
        if self.tree.find(&folder.join("Chart.yaml"))?.is_none() {
            return Err(not_found("has no Chart.yaml"));
        }
        let rules = match parts.ignore {
            true => self.rules(&folder)?,
            false => Rules::default(),
        };
        if rules.ignores("Chart.yaml", false) {
            let message = "its .helmignore leaves out Chart.yaml";
            return Err(Error::new(code::chart::INVALID, message).hint(
                "to Helm, `!PATTERN` drops everything that does not match: remove that line",
            ));
        }
        let chart = self.folder(Request {
            folder,
            rules: Rc::new(rules),
            prefix: String::new(),
            subcharts: parts.subcharts,
        })?;
        chart.ok_or_else(|| not_found("has no Chart.yaml"))
    }

    fn rules(&mut self, folder: &Path) -> Result<Rules> {
        match self.tree.find(&folder.join(ignore::FILE))? {
            Some(TreeNode::File { path, size }) => Rules::parse(&self.read(&path, size)?),
            _ => Rules::parse(b""),
        }
    }

    /// `None` for a folder with no files, which Helm does not see.
    fn folder(&mut self, request: Request) -> Result<Option<Arc<Chart>>> {
        if let Some(known) = self.folders.get(&request) {
            return Ok(known.clone());
        }
        let mut found = Found::default();
        self.walk(&request, &request.folder, "", &mut found)?;
        let renders_nothing = !found.files.keys().any(|path| is_template(path));
        let is_emptied = found.ignored_templates && renders_nothing;
        let chart = if found.files.contains_key("Chart.yaml") {
            let chart = Chart::assemble(Arc::new(Own::new(found.files)?), found.subcharts)?;
            if is_emptied && request.prefix.is_empty() && !chart.is_library() {
                let message =
                    "its .helmignore leaves out every template, so the release would be empty";
                return Err(Error::new(code::chart::INVALID, message).hint(
                    "remove the pattern; to Helm, `!PATTERN` drops everything that does not match",
                ));
            }
            let shared = self.charts.entry(chart.digest());
            Some(Arc::clone(shared.or_insert_with(|| Arc::new(chart))))
        } else if found.files.is_empty() {
            None
        } else {
            return Err(Error::new(code::chart::INVALID, "there is no Chart.yaml")
                .hint("each folder in charts/ must be a chart, unless its name starts with `_`"));
        };
        self.folders.insert(request, chart.clone());
        Ok(chart)
    }

    /// Reads `folder`, which lies at `within` (empty, or with a final `/`) in the chart.
    fn walk(
        &mut self,
        chart: &Request,
        folder: &Path,
        within: &str,
        found: &mut Found,
    ) -> Result<()> {
        if self.open.iter().any(|open| open == folder) {
            return Err(unreadable(folder, "a link inside it leads back to it"));
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(too_large(format!(
                "the chart is over {MAX_DEPTH} folders deep"
            )));
        }
        self.open.push(folder.to_owned());
        for child in self.tree.list(folder)? {
            self.size.add(0, 1)?;
            let name = format!("{within}{}", child.name);
            let from_top = format!("{}{name}", chart.prefix);
            let is_folder = matches!(child.node, Ok(TreeNode::Folder(_)));
            let is_subchart = within == "charts/" && !name.ends_with(".prov");
            if (name == "charts" && !chart.subcharts)
                || (is_subchart && child.name.starts_with(['_', '.']))
            {
                continue;
            }
            if chart.rules.ignores(&from_top, is_folder) {
                found.ignored_templates |= match is_folder {
                    true => {
                        name == "templates"
                            || name == "charts"
                            || (within == "templates/"
                                && !child.name.starts_with(['.', '_'])
                                && child.name != "tests")
                    }
                    false => is_template(&name),
                };
                continue;
            }
            match child.node? {
                node if is_subchart => {
                    let subchart = self.subchart(chart, node, &from_top);
                    found
                        .subcharts
                        .extend(subchart.map_err(|error| error.context(&name))?);
                }
                TreeNode::Folder(path) => self.walk(chart, &path, &format!("{name}/"), found)?,
                TreeNode::File { path, size } => {
                    found.files.insert(name, self.read(&path, size)?);
                }
            }
        }
        self.open.pop();
        Ok(())
    }

    fn subchart(
        &mut self,
        parent: &Request,
        node: TreeNode,
        from_top: &str,
    ) -> Result<Option<Arc<Chart>>> {
        match node {
            TreeNode::Folder(folder) => self.folder(Request {
                folder,
                rules: Rc::clone(&parent.rules),
                prefix: format!("{from_top}/"),
                subcharts: true,
            }),
            TreeNode::File { path, size } if from_top.ends_with(".tgz") => {
                let bytes = self.read(&path, size)?;
                self.package(&bytes).map(Some)
            }
            // A stray file, such as a README, is nothing to deploy.
            TreeNode::File { .. } => Ok(None),
        }
    }

    fn package(&mut self, bytes: &[u8]) -> Result<Arc<Chart>> {
        let key: [u8; 32] = Sha256::digest(bytes).into();
        if let Some(chart) = self.packages.get(&key) {
            return Ok(Arc::clone(chart));
        }
        let archive = Archive::unpack(bytes, Limits::CHART)?;
        archive.check_links()?;
        // Archives within archives draw on the same budget of size and depth.
        self.size.add(archive.unpacked, 0)?;
        let mut inner = Loader::new(&archive);
        inner.open = vec![PathBuf::from("/"); self.open.len()];
        inner.size = self.size;
        let chart = inner.top(&archive.chart_folder("."), Parts::PACKAGED)?;
        self.size = inner.size;
        self.packages.insert(key, Arc::clone(&chart));
        Ok(chart)
    }

    fn read(&mut self, path: &Path, size: u64) -> Result<Bytes> {
        if size > MAX_FILE {
            let (path, limit) = (path.display(), MAX_FILE >> 20);
            return Err(too_large(format!(
                "{path} is over Helm's limit of {limit} MiB"
            )));
        }
        self.size.add(size, 0)?;
        let bytes = self.tree.read(path, size)?;
        // Helm drops a byte order mark from every file.
        Ok(match bytes.strip_prefix(b"\xef\xbb\xbf") {
            Some(rest) => bytes.slice_ref(rest),
            None => bytes,
        })
    }
}

/// Whether Helm makes objects of the file at `path`, going by the names that charts give them.
fn is_template(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.starts_with("templates/")
        && !name.starts_with(['_', '.'])
        && ![".txt", ".md", ".bak", ".orig", ".tmp", "~"]
            .iter()
            .any(|end| name.ends_with(end))
}
