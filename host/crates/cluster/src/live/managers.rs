//! Who last set a field, by `metadata.managedFields`.
//!
//! The server works out ownership before admission, so a field that a webhook changed or removed
//! is still its sender's (`UpdateResource` in apiserver's pkg/endpoints/handlers/update.go).

use serde_json::Value;

use super::path::{Segment, has_key};

/// The managers that stand for Helm, Tiller and this program.
const RELEASE_TOOLS: [&str; 4] = ["helm", "tiller", "Go-http-client", "armada-run"];
/// The beginnings of the names of tools that people edit with. A browser's console is `Mozilla`.
const EDITORS: [&str; 10] = [
    "kubectl",
    "k9s",
    "dashboard",
    "kubernetes-dashboard",
    "headlamp",
    "lens",
    "node-fetch",
    "mozilla",
    "curl",
    "before-first-apply",
];

/// An entry of `managedFields`.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldManager {
    pub name: String,
    /// When it last changed any of its fields.
    pub time: Option<String>,
}

/// In order of precedence, where several own one field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ManagerKind {
    Release,
    Controller,
    Editor,
}

#[derive(Clone, Copy)]
struct Claim<'a> {
    entry: &'a Value,
    kind: ManagerKind,
    /// Its field set from here down.
    fields: &'a Value,
    /// It owns an enclosing map or list as one value.
    is_inherited: bool,
}

/// The managers that own one field, or something inside it.
#[derive(Clone)]
pub(super) struct Managers<'a>(Vec<Claim<'a>>);

impl<'a> Managers<'a> {
    pub fn of(live: &'a Value) -> Self {
        let entries = live["metadata"]["managedFields"]
            .as_array()
            .into_iter()
            .flatten();
        let claim = |entry: &'a Value| Claim {
            entry,
            kind: kind_of(entry["manager"].as_str().unwrap_or_default()),
            fields: &entry["fieldsV1"],
            is_inherited: false,
        };
        Self(
            entries
                .map(claim)
                .filter(|claim| !is_leaf(claim.fields))
                .collect(),
        )
    }

    pub fn child(&self, segment: &Segment) -> Self {
        let child = |claim: &Claim<'a>| {
            if is_leaf(claim.fields) {
                return Some(Claim {
                    is_inherited: true,
                    ..*claim
                });
            }
            let fields = match segment {
                Segment::Field(name) => claim.fields.get(format!("f:{name}"))?,
                Segment::Item { key, .. } => {
                    items(claim.fields).find(|(item, _)| has_key(item, key))?.1
                }
            };
            Some(Claim { fields, ..*claim })
        };
        Self(self.0.iter().filter_map(child).collect())
    }

    /// The fields that identify this list's items, if the server merges it by item.
    pub fn item_keys(&self) -> Option<Vec<String>> {
        let (key, _) = self.0.iter().find_map(|claim| items(claim.fields).next())?;
        Some(key.as_object()?.keys().cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a manager of this kind names the field, or something inside it.
    pub fn has(&self, kind: ManagerKind) -> bool {
        self.0
            .iter()
            .any(|claim| claim.kind == kind && !claim.is_inherited)
    }

    /// The manager that decides whose the field is.
    pub fn owner(&self) -> Option<(ManagerKind, FieldManager)> {
        let claim = self
            .0
            .iter()
            .min_by_key(|claim| (claim.is_inherited, claim.kind))?;
        let text = |key: &str| claim.entry[key].as_str().map(str::to_owned);
        let (name, time) = (text("manager")?, text("time"));
        Some((claim.kind, FieldManager { name, time }))
    }
}

/// A manager of any part of an object's spec, other than Helm, Tiller and this program.
pub fn other_spec_manager(live: &Value) -> Option<&str> {
    let spec = Managers::of(live).child(&Segment::Field("spec".into()));
    let other = spec
        .0
        .iter()
        .find(|claim| claim.kind != ManagerKind::Release)?;
    other.entry["manager"].as_str()
}

fn kind_of(manager: &str) -> ManagerKind {
    let lower = manager.to_lowercase();
    if RELEASE_TOOLS.contains(&manager) {
        ManagerKind::Release
    } else if manager == "oc" || EDITORS.iter().any(|editor| lower.starts_with(editor)) {
        ManagerKind::Editor
    } else {
        ManagerKind::Controller
    }
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_none_or(|fields| fields.is_empty())
}

/// Each item's key, and its field set.
fn items(fields: &Value) -> impl Iterator<Item = (Value, &Value)> {
    let fields = fields.as_object().into_iter().flatten();
    fields.filter_map(|(name, inner)| {
        Some((serde_json::from_str(name.strip_prefix("k:")?).ok()?, inner))
    })
}
