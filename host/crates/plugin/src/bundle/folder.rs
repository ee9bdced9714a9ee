//! A bundle on the disk.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::files::{Bundle, Files, LOCK, SIGNATURE, TOML, WASM, is_folder_name};
use crate::component::how_to_build;
use crate::errors::collect_all;
use diagnostics::{Error, Location, Result, code};

/// The limit on a descriptor, a lock, a signature or a key.
pub(super) const MAX_TEXT: u64 = 1 << 20;
/// Only bounds the read. The sandbox has its own limit on a component.
const MAX_WASM: u64 = 128 << 20;

/// Reads a folder with no key in force, so symbolic links may lead anywhere.
pub(super) fn read_unvetted(dir: &Path) -> Result<Bundle, Vec<Error>> {
    FolderReader { dir, root: None }.bundle()
}

impl Bundle {
    /// Reads a bundle's folder, which no link may leave. Blocking.
    pub fn read(dir: &Path) -> Result<Self, Vec<Error>> {
        let root = Some(fs::canonicalize(dir).map_err(|error| no_folder(dir, &error))?);
        FolderReader { dir, root }.bundle()
    }

    /// Writes the bundle to `dir`, which must be new or empty. A new one appears whole or not at
    /// all. Blocking.
    pub fn write(&self, dir: &Path) -> Result<()> {
        if fs::read_dir(dir).map_or(dir.exists(), |mut names| names.next().is_some()) {
            let message = format!("{} exists and is not an empty folder", dir.display());
            return Err(Error::new(code::bundle::EXISTS, message).hint("name a new folder"));
        }
        self.stage(dir).map_err(|error| unwritable(dir, &error))
    }

    fn stage(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        // Replacing a folder that is there would strand a shell in it, or fail on a mount.
        if dir.exists() {
            return self.write_files(&dir);
        }
        let parent = dir.parent().unwrap_or(&dir);
        fs::create_dir_all(parent)?;
        let staging = tempfile::tempdir_in(parent)?;
        self.write_files(&staging.path().join("bundle"))?;
        fs::rename(staging.path().join("bundle"), &dir)
    }

    fn write_files(&self, dir: &Path) -> io::Result<()> {
        for (name, bytes) in self.files() {
            let path = dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::write(path, bytes)?;
        }
        Ok(())
    }

    /// Replaces the lock or the signature in `dir` by one rename, so that a link is not followed.
    pub fn replace_file(dir: &Path, name: &str, text: &str) -> Result<()> {
        let path = dir.join(name);
        let write = || -> io::Result<()> {
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(dir)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| unwritable(&path, &error))
    }
}

struct FolderReader<'a> {
    dir: &'a Path,
    /// The real path of `dir`, if links must stay inside it.
    root: Option<PathBuf>,
}

impl FolderReader<'_> {
    fn bundle(&self) -> Result<Bundle, Vec<Error>> {
        let folders = self.folders().map_err(|it| no_folder(self.dir, &it))?;
        let files = collect_all(folders.iter().map(|folder| self.plugin(folder)))?;
        Ok(Bundle {
            origin: self.dir.display().to_string(),
            plugins: folders.into_iter().zip(files).collect(),
            lock: self.optional(LOCK)?,
            signature: self.optional(SIGNATURE)?,
            signer: None,
        })
    }

    /// What `DIR/*/plugin.toml` matches.
    fn folders(&self) -> io::Result<Vec<String>> {
        let mut folders = Vec::new();
        for child in fs::read_dir(self.dir)? {
            let child = child?;
            let name = child.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') && child.path().join(TOML).symlink_metadata().is_ok() {
                folders.push(name);
            }
        }
        folders.sort();
        Ok(folders)
    }

    fn plugin(&self, folder: &str) -> Result<Files> {
        let path = self.dir.join(folder);
        if self.root.is_some() && !is_folder_name(folder) {
            let message = format!(
                "`{}` cannot name a folder of a bundle",
                folder.escape_debug()
            );
            return Err(Error::new(code::bundle::UNREADABLE, message)
                .at(&Location::file(self.dir.display()))
                .hint("use up to 64 letters, digits, dashes, dots and underscores"));
        }
        let toml = self.file(&path.join(TOML), MAX_TEXT)?;
        let wasm = self
            .file(&path.join(WASM), MAX_WASM)
            .map_err(|error| match error.hint {
                Some(_) => error,
                None => error.hint(how_to_build(&path)),
            })?;
        Ok(Files { toml, wasm })
    }

    fn optional(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.dir.join(name);
        let is_there = path.symlink_metadata().is_ok();
        is_there.then(|| self.file(&path, MAX_TEXT)).transpose()
    }

    fn file(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let at = Location::file(path.display());
        let unreadable = |error: io::Error| {
            let name = path.file_name().unwrap_or_default().display();
            Error::new(
                code::bundle::UNREADABLE,
                format!("cannot read {name}: {error}"),
            )
            .at(&at)
        };
        let real = fs::canonicalize(path).map_err(unreadable)?;
        if self
            .root
            .as_ref()
            .is_some_and(|root| !real.starts_with(root))
        {
            let message = format!("a link leads out of the bundle, to {}", real.display());
            return Err(Error::new(code::bundle::LINK, message)
                .at(&at)
                .hint("put a copy in its place"));
        }
        // Opening a pipe would wait for ever.
        if !real.is_file() {
            return Err(unreadable(io::Error::other("it is not a regular file")));
        }
        read_at_most(&real, limit).map_err(unreadable)
    }
}

pub(super) fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is over {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

pub(super) fn no_folder(dir: &Path, error: &io::Error) -> Error {
    let message = format!("cannot read the plugin folder {}: {error}", dir.display());
    Error::new(code::bundle::UNREADABLE, message)
        .hint("give a folder in which each plugin is NAME/plugin.toml and NAME/plugin.wasm")
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot write {}: {error}", path.display());
    Error::new(code::bundle::UNWRITABLE, message)
        .hint("check that the folder exists, may be written to and has room")
}
