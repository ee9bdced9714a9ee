//! Writes a new plugin's folder from the templates, with the SDK beside it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};

use crate::Role;
use crate::descriptor::is_name;
use diagnostics::{Error, Location, Result, code};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../plugins/templates");
static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../plugins/sdk/src");
static SDK_MANIFEST: &[u8] = include_bytes!("../../../../../plugins/sdk/Cargo.toml");
static LOCK: &[u8] = include_bytes!("../../../../../plugins/Cargo.lock");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../wit");

/// Creates a plugin named after `folder`, and returns the files that are the author's to edit.
pub fn scaffold(folder: &Path, role: Role) -> Result<Vec<PathBuf>> {
    let error = |message: String| {
        Error::new(code::plugin::SCAFFOLD, message).at(&Location::file(folder.display()))
    };
    let name = folder
        .file_name()
        .unwrap_or(folder.as_os_str())
        .to_string_lossy();
    if !is_name(&name) {
        return Err(error(format!("`{name}` cannot be a plugin's name"))
            .hint("use lower-case letters, digits and dashes, starting with a letter"));
    }
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(error("the folder exists and is not empty".into()).hint("choose another name"));
    }
    write_all(folder, &name, role)
        .map_err(|cause| error(format!("cannot write the plugin: {cause}")))
}

fn write_all(folder: &Path, name: &str, role: Role) -> io::Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for file in files(&TEMPLATES) {
        let Ok(relative) = file.path().strip_prefix(role.name()) else {
            continue;
        };
        // Under their real names, cargo and git would act on the templates themselves.
        let relative = relative
            .to_string_lossy()
            .replace("gitignore", ".gitignore");
        let path = folder.join(relative.trim_end_matches(".tmpl"));
        let text = String::from_utf8_lossy(file.contents())
            .replace("{{name}}", name)
            .replace("{{crate}}", &name.replace('-', "_"));
        write(&path, text.as_bytes())?;
        written.push(path);
    }
    // So that it starts on the versions that the SDK was tested with. Cargo drops the rest.
    write(&folder.join("Cargo.lock"), LOCK)?;
    // The SDK is on no registry. It finds the WIT by the same relative path as in our own tree.
    let vendored = folder.join(".armada-run");
    write(&vendored.join("plugins/sdk/Cargo.toml"), SDK_MANIFEST)?;
    for (tree, place) in [(&SDK, "plugins/sdk/src"), (&WIT, "wit")] {
        for file in files(tree) {
            write(&vendored.join(place).join(file.path()), file.contents())?;
        }
    }
    written.sort();
    Ok(written)
}

fn files<'a>(tree: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    tree.files().chain(tree.dirs().flat_map(files)).collect()
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, contents)
}
