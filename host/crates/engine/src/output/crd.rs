//! A CRD of a chart's `crds/` folder that is not as the cluster has it.

use std::fmt;

use serde::Serialize;

use super::mask::mask_fields;

#[derive(Debug, Clone, Serialize)]
pub struct CrdEntry {
    pub name: String,
    pub action: CrdAction,
    /// Why it is left.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CrdAction {
    Create,
    Update,
    Leave,
}

mask_fields! {
    CrdEntry { name, reason; action }
}

impl fmt::Display for CrdEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, reason) = (&self.name, self.reason.as_deref().unwrap_or_default());
        match self.action {
            CrdAction::Create => write!(f, "creates CRD {name}"),
            CrdAction::Update => write!(f, "updates CRD {name}"),
            CrdAction::Leave => write!(f, "leaves CRD {name} as it is, because {reason}"),
        }
    }
}
