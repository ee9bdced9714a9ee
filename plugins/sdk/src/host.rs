//! All that a plugin can reach.

use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;

use crate::bindings::armada_run::plugin::log::Level;
use crate::error::{parse, parse_all};
#[cfg(target_family = "wasm")]
use crate::imports::Imports;
#[cfg(not(target_family = "wasm"))]
use crate::testing::Fake as Imports;
use crate::{Error, History, Kube, LogRequest, Request, Response, Result};

/// Kept back from each wait, so that a plugin can clean up and say what it was waiting for.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(2);

/// The runner, which checks each call against the site's grant.
pub struct Host(pub(crate) Imports);

impl Host {
    /// Logs a line that is shown under `--debug`.
    pub fn debug(&self, message: impl AsRef<str>) {
        self.0.write_log(Level::Debug, message.as_ref());
    }

    /// Logs a line that is shown with the chart's progress.
    pub fn info(&self, message: impl AsRef<str>) {
        self.0.write_log(Level::Info, message.as_ref());
    }

    /// Logs a warning.
    pub fn warn(&self, message: impl AsRef<str>) {
        self.0.write_log(Level::Warning, message.as_ref());
    }

    /// The time of day. `SystemTime::now` panics on a target without WASI.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.now())
    }

    /// How long this call may still take.
    pub fn time_left(&self) -> Duration {
        Duration::from_millis(self.0.time_left())
    }

    /// How long a wait may take and still leave a moment to report that it failed.
    pub fn time_to_wait(&self) -> Duration {
        let left = self.time_left();
        left - TIME_TO_EXPLAIN.min(left / 4)
    }

    /// Pauses.
    pub fn sleep(&self, duration: Duration) {
        self.0.sleep(millis(duration));
    }

    /// The objects of one type, such as `pods` or `jobs.batch`, in the chart's namespace.
    pub fn kube(&self, resource_type: &str) -> Kube<'_> {
        Kube::new(self, resource_type)
    }

    /// Sends a request, once. Any status is a response; see [`Response::success`].
    pub fn http(&self, request: &Request) -> Result<Response> {
        self.0.send(request)
    }

    /// A granted environment variable.
    pub fn env(&self, name: &str) -> Result<Option<String>> {
        self.0.variable(name)
    }

    /// A granted environment variable that must be set, without white space around it.
    pub fn secret(&self, name: &str) -> Result<String> {
        let value = self.env(name)?.map(|value| value.trim().to_owned());
        value.filter(|value| !value.is_empty()).ok_or_else(|| {
            Error::invalid(format!("the variable {name} is not set"))
                .hint("export it where armada-run runs")
        })
    }

    /// The site's `values` for the chart. Needs the grant `release`, as the next two do.
    pub fn values<T: DeserializeOwned>(&self) -> Result<T> {
        parse("values", &self.0.release_values()?)
    }

    /// The objects that the chart renders now, or those of one kind such as `Job`. Hooks and
    /// the CRDs of `crds/` are left out.
    pub fn rendered<T: DeserializeOwned>(&self, kind: Option<&str>) -> Result<Vec<T>> {
        parse_all("object", &self.0.release_objects(kind)?)
    }

    /// The objects of the revision that is being replaced: the latest, even if it failed.
    pub fn previous<T: DeserializeOwned>(&self, kind: Option<&str>) -> Result<Vec<T>> {
        parse_all("object", &self.0.release_previous_objects(kind)?)
    }
}

/// A plugin that calls any of these needs an armada-run that speaks version 1.1 of the interface.
impl Host {
    /// The release's revisions, and whether this is a retry. For actions and gates.
    pub fn history(&self) -> Result<History> {
        self.0.context_history()
    }

    /// The values of the last good revision. Needs the grant `release`, as the next two do.
    pub fn last_good_values<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let text = self.0.context_last_good_values()?;
        text.map(|text| parse("values", &text)).transpose()
    }

    /// The hooks that the chart renders now.
    pub fn hooks<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        parse_all("object", &self.0.context_hooks()?)
    }

    /// The CRDs in the chart's `crds/` folders.
    pub fn crds<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        parse_all("object", &self.0.context_crds()?)
    }

    /// Keeps a secret out of the run's output from now on.
    pub fn mask(&self, secret: &str) {
        self.0.add_mask(secret);
    }

    /// A container's log. Needs the verb `get` on `pods/log`.
    pub fn pod_log(&self, request: &LogRequest) -> Result<String> {
        self.0.read_log(request)
    }
}

impl LogRequest {
    /// The whole log of the only container of a pod in the chart's namespace.
    pub fn new(pod: impl Into<String>) -> LogRequest {
        LogRequest {
            namespace: None,
            pod: pod.into(),
            container: None,
            tail_lines: None,
        }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
