//! The keys of each document. One declaration gives both the reader and the JSON Schema.

mod field;
mod reader;
mod record;
mod schema;
mod types;

use std::collections::BTreeMap;

pub use field::{At, FreeMap, Nullable, Seconds};
pub use schema::json_schema;
pub use types::*;

use super::document::{Document, DocumentKind};
use super::findings::Findings;
use super::{Labels, Version};
use diagnostics::{Error, Location, code};
use reader::{Field, FieldReader};

/// A checked document.
pub struct Typed<T> {
    pub at: Location,
    pub version: Version,
    /// Those of `metadata.labels` that are not lists or mappings.
    pub labels: Labels,
    /// Substitutions that were never made.
    pub unrendered: Option<Error>,
    /// `None` if it is too broken to use, which has been reported.
    pub data: Option<T>,
}

/// Documents of one kind, by name.
pub type DocumentsOfKind<T> = BTreeMap<String, Typed<T>>;

/// Every document of the input.
#[derive(Default)]
pub struct DocumentIndex {
    pub manifests: DocumentsOfKind<ManifestData>,
    pub groups: DocumentsOfKind<GroupData>,
    pub charts: DocumentsOfKind<ChartData>,
    pub plugins: DocumentsOfKind<PluginData>,
    environments: DocumentsOfKind<EnvironmentData>,
}

impl DocumentIndex {
    /// Checks each document on its own, whether or not anything refers to it.
    pub fn read(documents: &[Document], findings: &mut Findings) -> Self {
        let mut index = Self::default();
        for document in documents {
            match document.kind {
                DocumentKind::Manifest => insert(&mut index.manifests, document, findings),
                DocumentKind::Group => insert(&mut index.groups, document, findings),
                DocumentKind::Chart => insert(&mut index.charts, document, findings),
                DocumentKind::Plugin => insert(&mut index.plugins, document, findings),
                DocumentKind::Environment => insert(&mut index.environments, document, findings),
            }
        }
        index
    }
}

fn insert<T: Field>(
    by_name: &mut DocumentsOfKind<T>,
    document: &Document,
    findings: &mut Findings,
) {
    let data = T::read(&document.data, &mut FieldReader::new(document, findings));
    let (kind, name, at) = (document.kind, &document.name, &document.at);
    let Some(first) = by_name.get(name) else {
        let (at, version) = (at.clone(), document.version);
        by_name.insert(
            name.clone(),
            Typed {
                at,
                version,
                labels: labels(document).unwrap_or_default(),
                unrendered: document.unrendered.clone(),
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
        DocumentKind::Chart | DocumentKind::Group => {
            let message = format!("{message}, so this one is not used");
            let hint = "rename or remove one; \
                        to change a document from another file, pass that with `--values`";
            findings.warn(code::manifest::SHADOWED, at, message, hint);
        }
        DocumentKind::Manifest | DocumentKind::Plugin | DocumentKind::Environment => {
            let hint = "rename or remove one";
            findings.fail(code::manifest::DUPLICATE, at, message, hint);
        }
    }
}

fn labels(document: &Document) -> Option<Labels> {
    let entries = document.labels.as_ref()?.mapping()?.entries();
    let labels = entries
        .iter()
        .filter_map(|it| Some((it.name().to_owned(), it.value.text()?.to_owned())));
    Some(labels.collect())
}
