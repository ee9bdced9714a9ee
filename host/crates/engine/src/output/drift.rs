//! A difference between a release and the live cluster, as it is shown.

use std::fmt;

use serde::Serialize;

use super::mask::mask_fields;

#[derive(Debug, Clone, Default, Serialize)]
pub struct DriftEntry {
    pub kind: DriftKind,
    /// Such as `Deployment/web`.
    pub object: String,
    /// As written in the object.
    pub namespace: Option<String>,
    /// A JSON pointer; empty for the whole object.
    pub path: String,
    /// `None` if the field is absent. A Secret's values are never given.
    pub wanted: Option<String>,
    pub live: Option<String>,
    /// Who set the live value and when, if the server knows.
    pub manager: Option<String>,
    pub time: Option<String>,
    /// The release that took it over, or why it is unchecked.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriftKind {
    #[default]
    Changed,
    Missing,
    TakenOver,
    /// This and those below are not drift.
    Managed,
    Added,
    Unchecked,
}

mask_fields! {
    DriftEntry { object, namespace, path, wanted, live, manager, time, reason; kind }
}

impl fmt::Display for DriftEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, path, .. } = self;
        let [wanted, live] =
            [&self.wanted, &self.live].map(|value| value.as_deref().unwrap_or("absent"));
        let reason = self.reason.as_deref().unwrap_or_default();
        let verb = match self.kind {
            DriftKind::Missing => return write!(f, "{object}: missing"),
            DriftKind::TakenOver => return write!(f, "{object}: now belongs to release {reason}"),
            DriftKind::Unchecked => return write!(f, "{object}: unchecked: {reason}"),
            DriftKind::Added => {
                write!(f, "{object} {path}: {live}")?;
                "left alone, added"
            }
            DriftKind::Managed => {
                write!(f, "{object} {path}: {live}, not {wanted}")?;
                "left alone, managed"
            }
            DriftKind::Changed => {
                write!(f, "{object} {path}: {live}, should be {wanted}")?;
                "changed"
            }
        };
        match (&self.manager, &self.time) {
            (Some(manager), Some(time)) => write!(f, " ({verb} by {manager} at {time})"),
            (Some(manager), None) => write!(f, " ({verb} by {manager})"),
            (None, _) => Ok(()),
        }
    }
}
