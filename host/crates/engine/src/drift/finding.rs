//! One way in which one object is not as its release wants it.

use std::sync::Arc;

use cluster::KubeObject;
use cluster::live::{Cause, Difference};
use diagnostics::Redactor;
use release::short_digest;
use serde_json::Value;

use crate::output::{DriftEntry, DriftKind};

/// How much of a value is shown.
const MAX_SHOWN: usize = 100;

#[derive(Debug, Clone)]
pub struct Finding {
    /// As the release has it.
    pub object: Arc<Value>,
    pub deviation: Deviation,
}

#[derive(Debug, Clone)]
pub enum Deviation {
    Missing,
    /// Another release has taken it over.
    OwnedBy(String),
    /// It cannot be read, for this reason.
    Unchecked(String),
    Field(Difference),
}

impl Finding {
    pub fn field(&self) -> Option<&Difference> {
        match &self.deviation {
            Deviation::Field(difference) => Some(difference),
            _ => None,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        self.field().map(|field| field.cause)
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.deviation, Deviation::Missing)
    }

    pub fn is_of_workload(&self) -> bool {
        self.object["spec"]["template"]["spec"]["containers"].is_array()
    }

    /// Whether the release's own pods may have made this change on their way to being ready, as a Job
    /// of OpenStack-Helm's Ceph rewrites its ConfigMap.
    pub fn may_be_self_made(&self) -> bool {
        !self.is_of_workload()
            && !self.may_be_pruned()
            && self.cause().is_some_and(|cause| cause != Cause::Stale)
    }

    /// Whether it is a field of a custom resource that the server may have dropped, before its CRD had it.
    pub fn may_be_pruned(&self) -> bool {
        let is_absent = self
            .field()
            .is_some_and(|field| field.live.is_none() && field.manager.is_none());
        is_absent && !release::is_built_in(self.object.api_version())
    }

    /// The field as a JSON pointer; empty for the whole object.
    pub fn pointer(&self) -> String {
        self.field()
            .map(|field| field.path.to_string())
            .unwrap_or_default()
    }

    /// Identifies, in a release's label, a difference that the release made itself. A stored format.
    pub fn digest(&self) -> String {
        let namespace = self.object.namespace_or("");
        short_digest(&format!(
            "{namespace}/{} {}",
            self.object.title(),
            self.pointer()
        ))
    }

    /// The same for a value that the server does not store. A stored format.
    pub fn dropped_digest(&self) -> String {
        short_digest(&format!("dropped {}", self.digest()))
    }

    /// The finding as it is shown. With `is_drift`, a field that a controller manages shows as changed.
    pub fn entry(&self, is_drift: bool, redactor: &Redactor) -> DriftEntry {
        let mut entry = DriftEntry {
            object: self.object.title(),
            namespace: self.object.namespace().map(Into::into),
            path: self.pointer(),
            ..DriftEntry::default()
        };
        match &self.deviation {
            Deviation::Missing => entry.kind = DriftKind::Missing,
            Deviation::OwnedBy(release) => {
                (entry.kind, entry.reason) = (DriftKind::TakenOver, Some(release.clone()))
            }
            Deviation::Unchecked(why) => {
                (entry.kind, entry.reason) = (DriftKind::Unchecked, Some(why.clone()))
            }
            Deviation::Field(field) => {
                entry.kind = match field.cause {
                    Cause::Added => DriftKind::Added,
                    Cause::Controller if !is_drift => DriftKind::Managed,
                    _ => DriftKind::Changed,
                };
                entry.manager = field.manager.as_ref().map(|manager| manager.name.clone());
                entry.time = field
                    .manager
                    .as_ref()
                    .and_then(|manager| manager.time.clone());
                let is_hidden = self.object.kind() == "Secret";
                [entry.wanted, entry.live] = shown(field, is_hidden, redactor);
            }
        }
        entry
    }
}

/// The wanted and the live value, each on one short line. Of two long texts, the first lines that differ.
fn shown(field: &Difference, is_hidden: bool, redactor: &Redactor) -> [Option<String>; 2] {
    // Masked before anything is cut or escaped, or a secret would no longer be recognised.
    let texts = [&field.wanted, &field.live].map(|value| {
        let mut value = value.clone()?;
        redactor.json(&mut value);
        Some(match value {
            _ if is_hidden => "***".to_owned(),
            Value::String(text) => text,
            other => redactor.text(&other.to_string()),
        })
    });
    let [wanted, live] = [0, 1].map(|side| texts[side].as_deref().unwrap_or_default().lines());
    let same = wanted.zip(live).take_while(|(a, b)| a == b).count();
    texts.each_ref().map(|text| {
        let mut lines = text.as_ref()?.lines();
        let line = lines
            .clone()
            .nth(same)
            .or(lines.next_back())
            .unwrap_or("\"\"");
        let end = line.floor_char_boundary(MAX_SHOWN);
        Some(format!(
            "{}{}",
            &line[..end],
            if end < line.len() { "…" } else { "" }
        ))
    })
}
