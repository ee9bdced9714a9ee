//! Actions, waiters and sources.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Chart, Host, Needs, Phase, Result, Verdict};

/// A step before or after an install or an upgrade. Export it with [`export_action!`](crate::export_action).
pub trait Action {
    /// The site's `with`. One that does not fit fails before anything changes.
    type Settings: DeserializeOwned;

    /// Checks the settings further, and names the grants that depend on them.
    fn check(_with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Does the work. After a failed or interrupted run it is called again.
    fn run(host: &Host, call: &ActionCall, with: Self::Settings) -> Result<()>;
}

/// Says whether a custom resource is ready. Export it with [`export_waiter!`](crate::export_waiter).
pub trait Waiter {
    /// The site's `with`. One that does not fit fails before anything changes.
    type Settings: DeserializeOwned;
    /// The resource: an [`Object`](crate::Object), a [`Value`](crate::Value) or any other type.
    type Object: DeserializeOwned;

    /// Checks the settings further, and names the grants that depend on them.
    fn check(_with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Judges the object. It is called at each change.
    fn judge(
        host: &Host,
        call: &WaiterCall,
        object: Self::Object,
        with: Self::Settings,
    ) -> Result<Judgement>;
}

/// Finds a chart. Export it with [`export_source!`](crate::export_source).
pub trait Source {
    /// The site's `with`. One that does not fit fails before anything is fetched.
    type Settings: DeserializeOwned;

    /// Checks the `source` key further, and names the grants that depend on it.
    fn check(_call: &SourceCall, _with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Returns the chart's archive, or says where it is.
    fn fetch(host: &Host, call: &SourceCall, with: Self::Settings) -> Result<Chart>;
}

/// The settings of a plugin that has none. Any key is refused.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// What an action is called for.
#[derive(Debug, Clone)]
pub struct ActionCall {
    /// When it runs.
    pub phase: Phase,
    /// The name of the chart's document.
    pub chart: String,
    /// The release's full name, prefix included.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
}

/// What a waiter is called for.
#[derive(Debug, Clone, Default)]
pub struct WaiterCall {
    /// The object's type, as `PLURAL.GROUP`.
    pub resource_type: String,
    /// How long ago this run first asked about the object at its present generation.
    pub observed_for: Duration,
}

/// A chart's `source` key.
#[derive(Debug, Clone, Default)]
pub struct SourceCall {
    /// Its `type`.
    pub source_type: String,
    /// Its `location`, without credentials: the host adds those to requests.
    pub location: String,
    /// Its `reference`, such as a version.
    pub reference: Option<String>,
}

/// A waiter's answer. A [`Verdict`] becomes one with `.into()`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    /// The object's state.
    pub verdict: Verdict,
    /// Asks to be called again after this long, even if the object has not changed.
    pub ask_again: Option<Duration>,
}

impl From<Verdict> for Judgement {
    fn from(verdict: Verdict) -> Judgement {
        Judgement {
            verdict,
            ask_again: None,
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Needs {
    fn default() -> Needs {
        Needs {
            kube: Vec::new(),
            urls: Vec::new(),
            env: Vec::new(),
        }
    }
}

impl Phase {
    /// Whether the release has yet to be installed or upgraded.
    pub fn is_pre(self) -> bool {
        matches!(self, Phase::PreInstall | Phase::PreUpgrade)
    }

    /// `pre-install` and so on.
    pub fn name(self) -> &'static str {
        match self {
            Phase::PreInstall => "pre-install",
            Phase::PostInstall => "post-install",
            Phase::PreUpgrade => "pre-upgrade",
            Phase::PostUpgrade => "post-upgrade",
        }
    }
}
