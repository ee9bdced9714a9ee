//! Value sources.

use serde::de::DeserializeOwned;

use crate::{Host, Needs, Result, Value};

/// Supplies an item of `values_from`. Export it with [`export_value_source!`](crate::export_value_source).
pub trait ValueSource {
    /// The item's `with`. One that does not fit fails before anything changes.
    type Settings: DeserializeOwned;

    /// Checks the settings further, and names the grants that depend on them.
    fn check(_with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Finds the value. Another answer than last time is an upgrade, so it must not be random.
    fn fetch(host: &Host, call: &ValueSourceCall, with: Self::Settings) -> Result<Supplied>;
}

/// The chart that a value is for.
#[derive(Debug, Clone, Default)]
pub struct ValueSourceCall {
    /// The name of the chart's document.
    pub chart: String,
    /// The release's full name, prefix included.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
}

/// A value source's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Supplied {
    /// What goes at the item's `at`.
    pub value: Value,
    /// Whether it may be shown.
    pub public: bool,
}

impl Supplied {
    /// A value that is masked in the run's output.
    pub fn secret(value: impl Into<Value>) -> Supplied {
        Supplied {
            value: value.into(),
            public: false,
        }
    }

    /// A value that is no secret.
    pub fn public(value: impl Into<Value>) -> Supplied {
        Supplied {
            value: value.into(),
            public: true,
        }
    }
}
