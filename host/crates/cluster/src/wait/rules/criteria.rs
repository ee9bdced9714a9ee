//! The settings of a `wait.resources` entry that bear on a verdict.

use manifest::MinReady;

/// What a site asks of an object, beyond its type's rule.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Criteria {
    pub min_ready: Option<MinReady>,
    /// Helm's `--wait` applies too, so `min_ready` may leave at most `maxUnavailable` pods unavailable.
    pub native: bool,
    pub held_back: HeldBack,
    /// The condition that means ready, in place of the type's rule.
    pub condition: Option<String>,
    /// The `minReplicas` of the autoscaler that targets it.
    pub min_replicas: u64,
    /// No wait names it, so only the final check looks at it.
    pub implied: bool,
    /// Its type has a `status` subresource, so a controller is likely to write one.
    pub expects_status: bool,
    /// Helm or Tiller is waiting for it by its own rules.
    pub backend_waits: bool,
}

/// What to make of pods that `OnDelete` or a partition keeps at an earlier revision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HeldBack {
    /// They need only be up, as for Helm's `--wait` and Armada's wait for pods.
    #[default]
    Accepted,
    /// Someone is expected to replace them: `allow_async_updates`.
    Awaited,
    /// Nobody is expected to, so the workload is stuck.
    Unexpected,
}
