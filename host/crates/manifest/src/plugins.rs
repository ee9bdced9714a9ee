//! What a site says about plugins: its gates, its observers, and what it grants each plugin.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use diagnostics::Location;

/// A plugin and its settings, at one place in the site.
#[derive(Debug, Clone, Default)]
pub struct PluginCall {
    pub at: Location,
    pub plugin: String,
    /// Null when not given.
    pub with: Value,
}

/// An entry of a Manifest's `notify`.
#[derive(Debug, Clone, Default)]
pub struct Observer {
    pub call: PluginCall,
    pub events: Vec<RunEvent>,
}

/// What an observer can be told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunEvent {
    RunStarted,
    RunFinished,
    ChartSucceeded,
    ChartFailed,
    ChartRepaired,
    ChartRolledBack,
}

impl RunEvent {
    pub const ALL: [Self; 6] = [
        Self::RunStarted,
        Self::RunFinished,
        Self::ChartSucceeded,
        Self::ChartFailed,
        Self::ChartRepaired,
        Self::ChartRolledBack,
    ];

    /// Its name in `events`.
    pub fn name(self) -> &'static str {
        match self {
            Self::RunStarted => "run.started",
            Self::RunFinished => "run.finished",
            Self::ChartSucceeded => "chart.succeeded",
            Self::ChartFailed => "chart.failed",
            Self::ChartRepaired => "chart.repaired",
            Self::ChartRolledBack => "chart.rolled-back",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.name() == name)
    }
}

/// A `Plugin` document: what the site lets one plugin do.
#[derive(Debug, Clone, Default)]
pub struct Grant {
    pub at: Location,
    /// Lower-case hex of the only `plugin.wasm` that the grant is for.
    pub sha256: Option<String>,
    pub allow: Capabilities,
}

/// What a plugin asks for in `plugin.toml`, or is allowed by a [`Grant`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    /// Kubernetes requests.
    pub kube: Vec<KubeRule>,
    /// Hosts, each with an optional port.
    pub http: Vec<String>,
    /// Names of environment variables.
    pub env: Vec<String>,
    /// The release's values and rendered objects.
    pub release: bool,
}

/// Verbs on resources.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KubeRule {
    /// `PLURAL`, or `PLURAL.GROUP`.
    pub resources: Vec<String>,
    pub verbs: Vec<String>,
    /// Namespaces besides the chart's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
}
