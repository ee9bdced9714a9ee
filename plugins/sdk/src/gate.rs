//! Gates.

use serde::de::DeserializeOwned;

use crate::error::parse_all;
use crate::{Finding, Host, Needs, Result, Step, Value};

/// Reviews a planned change. Export it with [`export_gate!`](crate::export_gate).
pub trait Gate {
    /// The site's `with`. One that does not fit fails before anything changes.
    type Settings: DeserializeOwned;

    /// Checks the settings further, and names the grants that depend on them.
    fn check(_with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Says what is wrong with one release's change. An error blocks it too.
    fn review(host: &Host, call: &GateCall, with: Self::Settings) -> Result<Vec<Finding>>;
}

/// One release's planned change.
#[derive(Debug, Clone)]
pub struct GateCall {
    /// The name of the chart's document.
    pub chart: String,
    /// The release's full name, prefix included.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
    /// What is about to happen. With `Keep`, nothing is.
    pub step: Step,
    /// What the release has now.
    pub before: Rendered,
    /// What it will have.
    pub after: Rendered,
}

/// A release's objects, hooks and CRDs. Without the grant `release`, a Secret's values are empty.
#[derive(Debug, Clone, Default)]
pub struct Rendered(pub(crate) Vec<String>);

impl Rendered {
    /// Reads them, as [`Object`](crate::Object), [`Value`] or any other type that fits them all.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        parse_all("object", &self.0)
    }
}

impl FromIterator<Value> for Rendered {
    fn from_iter<I: IntoIterator<Item = Value>>(objects: I) -> Rendered {
        Rendered(objects.into_iter().map(|it| it.to_string()).collect())
    }
}

impl Finding {
    /// One that stops the run. Write the message in lower case, with no full stop.
    pub fn block(message: impl Into<String>) -> Finding {
        Finding {
            blocking: true,
            object: None,
            message: message.into(),
        }
    }

    /// One that is only shown.
    pub fn warn(message: impl Into<String>) -> Finding {
        Finding {
            blocking: false,
            ..Finding::block(message)
        }
    }

    /// Says which object it is about.
    pub fn about(self, kind: &str, name: &str) -> Finding {
        Finding {
            object: Some(format!("{kind}/{name}")),
            ..self
        }
    }
}

impl Step {
    /// `install` and so on.
    pub fn name(self) -> &'static str {
        match self {
            Step::Install => "install",
            Step::Upgrade => "upgrade",
            Step::Reinstall => "reinstall",
            Step::Repair => "repair",
            Step::Keep => "keep",
            Step::Delete => "delete",
        }
    }
}
