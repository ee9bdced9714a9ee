//! Reads a plugin's own folder.

use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::Plugin;
use crate::component::how_to_build;
use diagnostics::{Code, Error, Location, Result, code};

/// The plugin in one folder.
pub fn read_plugin(folder: &Path) -> Result<Plugin> {
    let toml = read_descriptor(folder)?;
    let wasm = read(&folder.join("plugin.wasm"), code::plugin::COMPONENT)
        .map_err(|error| error.hint(how_to_build(folder)))?;
    Plugin::new(&folder.display().to_string(), &toml, wasm.into())
}

/// A warning if the source has been edited since `plugin.wasm` was built.
pub fn staleness(folder: &Path) -> Option<Error> {
    // A checkout writes the two at nearly the same time, in either order.
    const SLACK: Duration = Duration::from_secs(2);
    let wasm = folder.join("plugin.wasm");
    (last_change(&folder.join("src"))? > last_change(&wasm)?.checked_add(SLACK)?).then(|| {
        Error::new(
            code::plugin::STALE,
            "the source has changed since this was built",
        )
        .at(&Location::file(wasm.display()))
        .hint(how_to_build(folder))
    })
}

fn last_change(path: &Path) -> Option<SystemTime> {
    let metadata = path.symlink_metadata().ok()?;
    if !metadata.is_dir() {
        return metadata.modified().ok();
    }
    let entries = path.read_dir().ok()?.flatten();
    entries.filter_map(|entry| last_change(&entry.path())).max()
}

/// The bytes of a folder's `plugin.toml`.
pub fn read_descriptor(folder: &Path) -> Result<Vec<u8>> {
    read(&folder.join("plugin.toml"), code::plugin::DESCRIPTOR).map_err(|error| {
        error.hint("give a plugin's folder, or start one with `armada-run plugin new`")
    })
}

pub fn read(path: &Path, code: Code) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| {
        Error::new(code, format!("cannot read the file: {cause}"))
            .at(&Location::file(path.display()))
    })
}
