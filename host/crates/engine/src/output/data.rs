//! Data that an operation deletes, and what it leaves in the cluster.

use std::fmt;

use serde::Serialize;

use super::mask::mask_fields;

#[derive(Debug, Clone, Serialize)]
pub struct DataEntry {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub deleted: bool,
    /// Why it is kept, or deleted although the command is not `delete`.
    pub reason: Option<String>,
    /// The command that deletes what is kept, unless another release uses it.
    pub command: Option<String>,
}

mask_fields! {
    DataEntry { kind, namespace, name, reason, command; deleted }
}

impl DataEntry {
    pub fn is_deleted_claim(&self) -> bool {
        self.deleted && self.kind == "PersistentVolumeClaim"
    }
}

impl fmt::Display for DataEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.as_str() {
            "PersistentVolumeClaim" => write!(f, "the volume claim {}", self.name),
            kind => write!(f, "{kind}/{}", self.name),
        }
    }
}
