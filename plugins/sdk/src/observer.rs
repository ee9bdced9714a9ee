//! Observers.

use serde::de::DeserializeOwned;

use crate::{Host, Needs, Result, Value};

/// Is told what happens in a run. Export it with [`export_observer!`](crate::export_observer).
pub trait Observer {
    /// The site's `with`. One that does not fit fails before anything changes.
    type Settings: DeserializeOwned;

    /// Checks the settings further, and names the grants that depend on them.
    fn check(_with: &Self::Settings) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Takes one event, such as `chart.failed`, with its masked JSON. An error is only a warning.
    fn notify(host: &Host, event: &str, data: Value, with: Self::Settings) -> Result<()>;
}
