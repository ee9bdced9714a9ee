//! The keys of each document. One declaration gives both the reader and the JSON Schema.

mod field;
mod reader;
mod record;
mod schema;
mod types;

use std::collections::BTreeMap;

pub use field::{At, FreeMap, Nullable, Resources, Seconds, TestSetting, TypeSetting};
pub use schema::json_schema;
pub use types::*;

use super::Version;
use super::document::{Document, Kind};
use super::findings::Findings;
use diagnostics::{Location, code};
use field::Field;
use reader::Reader;

/// A checked document.
pub struct Typed<T> {
    pub at: Location,
    pub version: Version,
    /// `None` if it is too broken to use, which has been reported.
    pub data: Option<T>,
}

/// Documents of one kind, by name.
pub type Shelf<T> = BTreeMap<String, Typed<T>>;

/// Every document of the input.
#[derive(Default)]
pub struct Catalog {
    pub manifests: Shelf<ManifestData>,
    pub groups: Shelf<GroupData>,
    pub charts: Shelf<ChartData>,
    pub plugins: Shelf<PluginData>,
}

impl Catalog {
    /// Checks each document on its own, whether or not anything refers to it.
    pub fn read(documents: &[Document], findings: &mut Findings) -> Self {
        let mut catalog = Self::default();
        for document in documents {
            match document.kind {
                Kind::Manifest => shelve(&mut catalog.manifests, document, findings),
                Kind::Group => shelve(&mut catalog.groups, document, findings),
                Kind::Chart => shelve(&mut catalog.charts, document, findings),
                Kind::Plugin => shelve(&mut catalog.plugins, document, findings),
            }
        }
        catalog
    }
}

fn shelve<T: Field>(shelf: &mut Shelf<T>, document: &Document, findings: &mut Findings) {
    let data = T::read(&document.data, &mut Reader::new(document, findings));
    let Document {
        kind,
        name,
        at,
        version,
        ..
    } = document;
    let Some(first) = shelf.get(name) else {
        shelf.insert(
            name.clone(),
            Typed {
                at: at.clone(),
                version: *version,
                data,
            },
        );
        return;
    };
    let message = format!(
        "{} `{name}` is already defined at {}",
        kind.noun(),
        first.at
    );
    match kind {
        Kind::Chart | Kind::Group => {
            let message = format!("{message}, so this one is not used");
            let hint = "rename or remove one; \
                        to change a document from another file, pass that with `--values`";
            findings.warn(code::manifest::SHADOWED, at, message, hint);
        }
        Kind::Manifest | Kind::Plugin => {
            let hint = "rename or remove one";
            findings.fail(code::manifest::DUPLICATE, at, message, hint);
        }
    }
}
