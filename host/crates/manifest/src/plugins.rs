//! The gates and observers that a site names.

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
