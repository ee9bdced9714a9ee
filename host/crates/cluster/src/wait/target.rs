//! The revision to wait for.

use std::collections::BTreeSet;

use serde_json::Value;

/// A revision's objects, and what is known of its past.
#[derive(Debug, Clone, Default)]
pub struct WaitTarget {
    /// Its rendered objects, hooks aside.
    pub objects: Vec<Value>,
    /// Its Jobs that an earlier run saw complete.
    pub jobs_seen_complete: BTreeSet<String>,
    /// Someone else wrote it, so a Job that is gone is taken to have completed.
    pub adopted: bool,
    /// This run has just changed it, so no verdict counts before a consistent read.
    pub written: bool,
}
