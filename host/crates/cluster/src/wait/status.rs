//! The verdicts of one evaluation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use diagnostics::{Error, code};
use tokio::time::Instant;

use super::Verdict;
use crate::store::Object;

/// The verdict on one object, or on a selector that matches none.
#[derive(Debug, Clone, Default)]
pub struct ObjectStatus {
    /// As the user reads it: `Deployment/web`.
    pub name: String,
    pub verdict: Verdict,
    /// `None` if it does not exist.
    pub object: Option<Arc<Object>>,
    /// The pod that shows best what is wrong: the object itself, or one that it controls.
    pub pod: Option<Arc<Object>>,
    /// Whether it is among the release's objects or hooks.
    pub is_own: bool,
    /// The namespace and name, if it is one of the release's own Jobs.
    pub own_job: Option<(String, String)>,
    /// What to say although it is ready, such as that pods are kept at an earlier revision.
    pub warning: Option<Error>,
    /// Whether the write is known to have made it or changed its spec.
    pub is_written: bool,
    /// A hook that has ended, which the back end will notice by itself.
    pub is_ended_hook: bool,
    /// Its status is not believed yet, since it may be from before the write.
    pub may_be_stale: bool,
}

impl ObjectStatus {
    pub fn new(name: String, verdict: Verdict) -> Self {
        Self {
            name,
            verdict,
            ..Self::default()
        }
    }

    /// Lets it pass with a warning.
    pub fn pass_over(&mut self, why: &str) {
        self.verdict = Verdict::Ready;
        self.warning = Some(Error::new(
            code::wait::PASSED_OVER,
            format!("{}: {why}", self.name),
        ));
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }
}

impl fmt::Display for ObjectStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.verdict.reason())
    }
}

/// One status for each object.
#[derive(Debug, Default)]
pub struct ObjectStatuses {
    by_name: BTreeMap<String, ObjectStatus>,
    /// When a verdict may change although no object does.
    pub recheck: Option<Instant>,
}

impl ObjectStatuses {
    /// Of several verdicts on one object, the first of the worst stands.
    pub fn add(&mut self, status: ObjectStatus) {
        let known = self.by_name.get(&status.name);
        if known.is_none_or(|known| known.verdict.severity() < status.verdict.severity()) {
            self.by_name.insert(status.name.clone(), status);
        }
    }

    pub fn recheck_at(&mut self, moment: Instant) {
        self.recheck = self.recheck.into_iter().chain([moment]).min();
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &ObjectStatus> {
        self.by_name.values()
    }

    pub fn retain(&mut self, keep: impl Fn(&ObjectStatus) -> bool) {
        self.by_name.retain(|_, status| keep(status));
    }

    /// The worst first.
    pub fn not_ready(&self) -> Vec<&ObjectStatus> {
        let mut found: Vec<&ObjectStatus> =
            self.all().filter(|status| !status.is_ready()).collect();
        found.sort_by_key(|status| Reverse(status.verdict.severity()));
        found
    }
}
