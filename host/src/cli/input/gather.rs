//! Reads files, folders, URLs and standard input, within one limit on their size.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use url::Url;

use diagnostics::{Error, Location, Result, code};
use fetch::net::{self, Net};
use manifest::{Input, MAX_INPUT_BYTES};

/// Collects inputs, and the errors of those that cannot be read.
pub struct Gatherer<'a> {
    net: &'a Net,
    /// How many more bytes may be read.
    room: u64,
    has_read_stdin: bool,
    /// Real paths of what has been read, so that a folder repeats nothing and its links cannot loop.
    seen: HashSet<PathBuf>,
    pub errors: Vec<Error>,
}

impl<'a> Gatherer<'a> {
    pub fn new(net: &'a Net) -> Self {
        Self {
            net,
            room: MAX_INPUT_BYTES,
            has_read_stdin: false,
            seen: HashSet::new(),
            errors: Vec::new(),
        }
    }

    /// The content of each argument, in order.
    pub async fn read(&mut self, arguments: &[String]) -> Vec<Input> {
        let mut inputs = Vec::new();
        for argument in arguments {
            if let Err(error) = self.read_one(argument, &mut inputs).await {
                self.errors.push(error);
            }
        }
        inputs
    }

    /// The content of each file that has not been read yet.
    pub async fn read_files(&mut self, files: Vec<PathBuf>) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for file in files {
            if file
                .canonicalize()
                .map_or(true, |real| self.seen.insert(real))
            {
                inputs.push(self.read_file(file).await?);
            }
        }
        Ok(inputs)
    }

    async fn read_one(&mut self, argument: &str, inputs: &mut Vec<Input>) -> Result<()> {
        match Argument::of(argument)? {
            Argument::Stdin => {
                if std::mem::replace(&mut self.has_read_stdin, true) {
                    return Err(Error::new(code::run::USAGE, "`-` is given twice")
                        .hint("standard input can be read only once"));
                }
                inputs.push(
                    self.drain("standard input".into(), || Ok(io::stdin()))
                        .await?,
                );
            }
            Argument::Url(url) => {
                let bytes = self.net.get(url.as_str(), MAX_INPUT_BYTES).await?;
                let name = net::shown(url.as_str());
                inputs.push(self.admit(name, bytes)?);
            }
            Argument::Path(path) => {
                for file in self.files_of(path)? {
                    inputs.push(self.read_file(file).await?);
                }
            }
        }
        Ok(())
    }

    async fn read_file(&mut self, file: PathBuf) -> Result<Input> {
        let name = file.display().to_string();
        self.drain(name, move || std::fs::File::open(file)).await
    }

    /// Reads on another thread, since a pipe may block for ever, and stops at the limit.
    async fn drain<R: Read>(
        &mut self,
        name: String,
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> Result<Input> {
        let limit = self.room + 1;
        let read = tokio::task::spawn_blocking(move || {
            let mut bytes = Vec::new();
            open()?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
        });
        match read.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(bytes) => self.admit(name, bytes),
            Err(error) => Err(unreadable(Path::new(&name), &error)),
        }
    }

    fn admit(&mut self, name: String, bytes: Vec<u8>) -> Result<Input> {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(|| {
            let message = format!("the input is larger than {} MiB", MAX_INPUT_BYTES >> 20);
            let hint = "check that this is the file you meant; \
                        the limit covers all manifests and overrides together";
            Error::new(code::manifest::LIMIT, message)
                .at(&Location::file(&name))
                .hint(hint)
        })?;
        Ok(Input { name, bytes })
    }

    fn files_of(&mut self, path: PathBuf) -> Result<Vec<PathBuf>> {
        self.seen.extend(path.canonicalize());
        if !path.is_dir() {
            return Ok(vec![path]);
        }
        let mut files = Vec::new();
        self.walk(&path, &mut files)?;
        if files.is_empty() {
            return Err(Error::new(
                code::manifest::UNREADABLE,
                format!(
                    "folder {} has no further `.yaml` or `.yml` files",
                    path.display()
                ),
            )
            .hint("name the site's file itself"));
        }
        Ok(files)
    }

    /// Finds YAML files in the order of their names, but not hidden ones, nor a Helm chart's.
    fn walk(&mut self, folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
        for path in entries(folder)? {
            let is_yaml = path.extension().is_some_and(|end| {
                end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml")
            });
            let is_folder = path.is_dir();
            let is_wanted = if is_folder {
                !path.join("Chart.yaml").exists()
            } else {
                is_yaml
            };
            if is_hidden(&path)
                || !is_wanted
                || path
                    .canonicalize()
                    .is_ok_and(|real| !self.seen.insert(real))
            {
                continue;
            }
            if is_folder {
                self.walk(&path, files)?;
            } else {
                files.push(path);
            }
        }
        Ok(())
    }
}

/// What a folder holds, in the order of the names.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| unreadable(folder, &error))?;
    paths.sort();
    Ok(paths)
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let (reason, hint) = match error.kind() {
        io::ErrorKind::NotFound => (
            "there is no such file".into(),
            "check the path, which starts from the working directory",
        ),
        _ => (error.to_string(), "check the path and its permissions"),
    };
    Error::new(
        code::manifest::UNREADABLE,
        format!("cannot read {}: {reason}", path.display()),
    )
    .hint(hint)
}

/// Where an argument points.
enum Argument {
    Stdin,
    Url(Url),
    Path(PathBuf),
}

impl Argument {
    fn of(argument: &str) -> Result<Self> {
        if argument == "-" {
            return Ok(Self::Stdin);
        }
        // Airship's services were named so; what follows is an ordinary URL.
        let bare = ["deckhand+", "promenade+"]
            .iter()
            .find_map(|service| argument.strip_prefix(service))
            .unwrap_or(argument);
        let Some((scheme, rest)) = bare.split_once("://") else {
            return Ok(Self::Path(argument.into()));
        };
        let refuse = |message: String| {
            Error::new(code::manifest::UNREADABLE, message)
                .hint("name a file, a folder, an HTTP(S) URL, or `-` for standard input")
        };
        match (scheme.to_lowercase().as_str(), Url::parse(bare)) {
            ("file", url) => Ok(Self::Path(
                url.ok()
                    .and_then(|url| url.to_file_path().ok())
                    .unwrap_or_else(|| rest.into()),
            )),
            ("http" | "https", Ok(url)) => Ok(Self::Url(url)),
            ("http" | "https", Err(error)) => {
                Err(refuse(format!("a site's URL is malformed: {error}")))
            }
            _ => Err(refuse(format!("cannot read a site from `{scheme}://`"))),
        }
    }
}
