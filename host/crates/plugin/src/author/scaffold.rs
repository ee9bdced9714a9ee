//! Writes a new plugin's folder from the templates, with the SDK beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};

use crate::Role;
use crate::descriptor::is_name;
use diagnostics::{Error, Location, Result, code};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../plugins/templates");
static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../plugins/sdk/src");
static SDK_CARGO_TOML: &[u8] = include_bytes!("../../../../../plugins/sdk/Cargo.toml");
static LOCK: &[u8] = include_bytes!("../../../../../plugins/Cargo.lock");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../wit");

/// The SDK is on no registry, so each plugin has a copy here.
const VENDORED: &str = ".armada-run";

/// Creates a plugin named after `folder`, and returns the files that are the author's to edit.
pub fn scaffold(folder: &Path, roles: &BTreeSet<Role>) -> Result<Vec<PathBuf>> {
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
    write_all(folder, &name, roles)
        .map_err(|cause| error(format!("cannot write the plugin: {cause}")))
}

/// Replaces a plugin's copy of the SDK and the WIT with this version's, and returns its folder.
pub fn update_sdk(folder: &Path) -> Result<PathBuf> {
    let vendored = folder.join(VENDORED);
    let error = |message: String| {
        Error::new(code::plugin::SCAFFOLD, message).at(&Location::file(folder.display()))
    };
    if !vendored.join("plugins/sdk").is_dir() {
        return Err(
            error(format!("the folder has no copy of the SDK in {VENDORED}/"))
                .hint("give a folder that `armada-run plugin new` made"),
        );
    }
    // Files that this version no longer has would still be read as part of the WIT package.
    let replace = || {
        for stale in ["plugins/sdk/src", "wit"].map(|place| vendored.join(place)) {
            if stale.exists() {
                fs::remove_dir_all(stale)?;
            }
        }
        write_sdk(&vendored)
    };
    replace().map_err(|cause| error(format!("cannot write the SDK: {cause}")))?;
    Ok(vendored)
}

fn write_all(folder: &Path, name: &str, roles: &BTreeSet<Role>) -> io::Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (relative, text) in own_files(name, roles)? {
        let path = folder.join(relative);
        write(&path, text.as_bytes())?;
        written.push(path);
    }
    // So that it starts on the versions that the SDK was tested with. Cargo drops the rest.
    write(&folder.join("Cargo.lock"), LOCK)?;
    write_sdk(&folder.join(VENDORED))?;
    Ok(written)
}

/// The templates, filled in, by path. With several roles, each gets a module and a file of cases.
fn own_files(name: &str, roles: &BTreeSet<Role>) -> io::Result<BTreeMap<String, String>> {
    let template = |path: &str| {
        let text = TEMPLATES.get_file(path).and_then(File::contents_utf8);
        let text = text.ok_or_else(|| io::Error::other(format!("there is no template {path}")))?;
        io::Result::Ok(text.replace("{{name}}", name))
    };
    // Under their real names, cargo and git would act on the templates themselves.
    let mut own = BTreeMap::from([
        ("Cargo.toml".to_owned(), template("common/Cargo.toml.tmpl")?),
        (".gitignore".to_owned(), template("common/gitignore")?),
    ]);
    let (mut modules, mut descriptor) = (String::new(), toml::Table::new());
    for role in roles {
        let part = |path: &str| template(&format!("{role}/{path}"));
        if roles.len() == 1 {
            for path in ["plugin.toml", "src/lib.rs", "tests/cases.yaml"] {
                own.insert(path.into(), part(path)?);
            }
            return Ok(own);
        }
        let module = role.name().replace('-', "_");
        own.insert(format!("src/{module}.rs"), part("src/lib.rs")?);
        own.insert(format!("tests/{role}.yaml"), part("tests/cases.yaml")?);
        modules += &format!("mod {module};\n");
        merge(
            &mut descriptor,
            part("plugin.toml")?.parse().map_err(io::Error::other)?,
        );
    }
    descriptor.remove("description");
    own.insert("src/lib.rs".into(), modules);
    own.insert("plugin.toml".into(), descriptor.to_string());
    Ok(own)
}

fn merge(into: &mut toml::Table, from: toml::Table) {
    use toml::Value::{Array, Table};
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Table(own)), Table(more)) => merge(own, more),
            (Some(Array(own)), Array(mut more)) => {
                more.retain(|item| !own.contains(item));
                own.extend(more);
            }
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

/// The SDK finds the WIT by the same relative path as in our own tree.
fn write_sdk(vendored: &Path) -> io::Result<()> {
    write(&vendored.join("plugins/sdk/Cargo.toml"), SDK_CARGO_TOML)?;
    for (tree, place) in [(&SDK, "plugins/sdk/src"), (&WIT, "wit")] {
        for file in files(tree) {
            write(&vendored.join(place).join(file.path()), file.contents())?;
        }
    }
    Ok(())
}

fn files<'a>(tree: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    tree.files().chain(tree.dirs().flat_map(files)).collect()
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, contents)
}
