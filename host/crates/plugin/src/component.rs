//! Reads what a `plugin.wasm` exports, without compiling it.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use wasmparser::{Parser, Payload};

use super::sandbox::limits::{COMPONENT_BYTES, mebibytes};
use diagnostics::{Error, Result, code};

const PACKAGE: &str = "armada-run:plugin/";
const SUPPORTED: semver::Version = semver::Version::new(1, 1, 0);
/// The packages of WASI 0.2 that are linked.
const WASI: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

/// One of the interfaces that a plugin can export.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Action,
    Waiter,
    Source,
    Gate,
    Observer,
    ValueSource,
}

impl Role {
    pub const ALL: [Self; 6] = [
        Self::Action,
        Self::Waiter,
        Self::Source,
        Self::Gate,
        Self::Observer,
        Self::ValueSource,
    ];

    /// Such as `an action`.
    pub(crate) fn noun(self) -> String {
        let article = if matches!(self, Self::Action | Self::Observer) {
            "an"
        } else {
            "a"
        };
        format!("{article} {}", self.name().replace('-', " "))
    }

    /// The interface's name in the WIT package.
    pub fn name(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::Waiter => "waiter",
            Self::Source => "source",
            Self::Gate => "gate",
            Self::Observer => "observer",
            Self::ValueSource => "value-source",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The roles of a component that speaks our version of the interface. There is at least one.
pub fn roles(wasm: &[u8]) -> Result<Vec<Role>> {
    if wasm.len() > COMPONENT_BYTES {
        return Err(invalid(format!(
            "is larger than {}",
            mebibytes(COMPONENT_BYTES)
        )));
    }
    if Parser::is_core_wasm(wasm) {
        return Err(invalid("is a core module, not a component")
            .hint("wrap it with `armada-run plugin build DIR --module FILE.wasm`"));
    }
    if !Parser::is_component(wasm) {
        return Err(invalid("is not a WebAssembly component"));
    }
    let Names { imports, exports } =
        names(wasm).map_err(|cause| invalid(format!("is damaged: {}", cause.message())))?;
    for (_, version) in imports.iter().chain(&exports).filter_map(|name| ours(name)) {
        let is_supported = semver::Version::parse(version)
            .is_ok_and(|it| it.major == SUPPORTED.major && it.pre.is_empty() && it <= SUPPORTED);
        if !is_supported {
            let why = format!(
                "is built for version `{version}` of the plugin interface, but this armada-run speaks {SUPPORTED}"
            );
            return Err(
                invalid(why).hint("upgrade armada-run, or rebuild the plugin against this version")
            );
        }
    }
    if let Some(name) = imports.iter().find(|name| is_other_wasi(name)) {
        return Err(
            invalid(format!("imports `{name}`, which plugins do not get")).hint(format!(
                "only these parts of WASI 0.2 are linked: {}; for HTTP, import {PACKAGE}http",
                WASI.join(", ")
            )),
        );
    }
    let exported = |role: &Role| {
        exports
            .iter()
            .filter_map(|name| ours(name))
            .any(|it| it.0 == role.name())
    };
    let roles: Vec<_> = Role::ALL.into_iter().filter(exported).collect();
    if roles.is_empty() {
        let message = format!(
            "plugin.wasm exports none of {PACKAGE}action, waiter, source, gate, observer and value-source"
        );
        return Err(Error::new(code::plugin::MISSING_EXPORT, message)
            .hint("build it for the world of one of those, such as action-plugin"));
    }
    Ok(roles)
}

fn is_other_wasi(name: &str) -> bool {
    let parts = name.strip_prefix("wasi:").and_then(|it| it.split_once('/'));
    parts.is_some_and(|(package, rest)| !WASI.contains(&package) || !rest.contains("@0.2."))
}

/// The interface and version in a name from our package.
fn ours(name: &str) -> Option<(&str, &str)> {
    let name = name.strip_prefix(PACKAGE)?;
    Some(name.split_once('@').unwrap_or((name, "none")))
}

#[derive(Default)]
struct Names<'a> {
    imports: Vec<&'a str>,
    exports: Vec<&'a str>,
}

fn names(wasm: &[u8]) -> wasmparser::Result<Names<'_>> {
    let mut names = Names::default();
    let mut depth = 0_usize;
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth = depth.saturating_sub(1),
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    names.imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    names.exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

/// Whether `plugin build` can compile this folder.
pub fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file()
}

/// A hint for a folder whose `plugin.wasm` is missing or old.
pub fn how_to_build(folder: &Path) -> String {
    if is_crate(folder) {
        let folder = folder.display();
        format!("build it with `armada-run plugin build {folder}`")
    } else {
        "the folder has no Cargo.toml, so build it with its language's own tools".to_owned()
    }
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::new(code::plugin::COMPONENT, format!("plugin.wasm {why}"))
        .hint("`armada-run plugin build` makes one from a Rust crate")
}
