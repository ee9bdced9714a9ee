//! Controllers that keep a number of pods running.

use serde_json::Value;

use super::criteria::{Criteria, HeldBack};
use super::fields::{condition, count, explained, holding};
use crate::wait::Verdict::{self, Ready, Stuck, Waiting};
use manifest::MinReady;

/// A controller's counts of pods, in the same terms for every kind.
struct Rollout {
    wanted: u64,
    existing: u64,
    updated: u64,
    /// Of any revision.
    available: u64,
    /// Pods that the controller has yet to remove, and that may be among the available.
    surplus: u64,
    /// How many may be unavailable during an update.
    max_unavailable: u64,
    /// How many pods the controller will not update by itself, and why.
    hold: Option<(u64, String)>,
}

impl Rollout {
    fn of(kind: &str, object: &Value) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let number = |key: &str| count(&status[key]);
        let (wanted, existing) = (spec["replicas"].as_u64().unwrap_or(1), number("replicas"));
        let plain = Self {
            wanted,
            existing,
            updated: existing,
            available: number("availableReplicas"),
            surplus: existing.saturating_sub(wanted),
            max_unavailable: 0,
            hold: hold(&spec["updateStrategy"]),
        };
        let max_unavailable = |strategy: &str| &spec[strategy]["rollingUpdate"]["maxUnavailable"];
        match kind {
            "Deployment" => Self {
                updated: number("updatedReplicas"),
                surplus: existing.saturating_sub(number("updatedReplicas")),
                max_unavailable: hundredths(max_unavailable("strategy"), wanted) / 100,
                ..plain
            },
            "StatefulSet" => Self {
                updated: number("updatedReplicas"),
                // Clusters that know no `minReadySeconds` count no available pods either.
                available: match count(&spec["minReadySeconds"]) {
                    0 => number("readyReplicas"),
                    _ => plain.available,
                },
                ..plain
            },
            "DaemonSet" => {
                let wanted = number("desiredNumberScheduled");
                Self {
                    wanted,
                    existing: number("currentNumberScheduled"),
                    updated: number("updatedNumberScheduled"),
                    available: number("numberAvailable"),
                    max_unavailable: hundredths(max_unavailable("updateStrategy"), wanted)
                        .div_ceil(100),
                    ..plain
                }
            }
            _ => plain,
        }
    }

    /// How many pods must be available.
    fn needed(&self, criteria: &Criteria) -> u64 {
        let asked = match criteria.min_ready {
            Some(MinReady::Count(count)) if self.wanted > 0 => count.into(),
            Some(MinReady::Percent(share)) => {
                self.wanted.saturating_mul(share.into()).div_ceil(100)
            }
            _ => self.wanted,
        };
        match criteria.native {
            true => asked.max(self.wanted.saturating_sub(self.max_unavailable)),
            false => asked,
        }
    }

    /// Describes the pods that stay at an earlier revision until someone acts.
    fn held_back(&self) -> Option<String> {
        let (_, why) = self.hold.as_ref()?;
        let old = self.existing.min(self.wanted).saturating_sub(self.updated);
        (old > 0).then(|| {
            format!(
                "{old} of {} pods run an earlier revision, {why}",
                self.wanted
            )
        })
    }

    fn verdict(&self, criteria: &Criteria) -> Verdict {
        let Self {
            wanted,
            updated,
            surplus,
            ..
        } = *self;
        let (held_back, needed) = (self.held_back(), self.needed(criteria));
        let excused = self.hold.as_ref().filter(|_| held_back.is_some());
        if updated < wanted.saturating_sub(excused.map_or(0, |(pods, _)| *pods)) {
            return Waiting(format!("{updated} of {wanted} pods are updated"));
        }
        if needed > wanted {
            return Stuck(format!(
                "`min_ready` is {needed}, but it is to have only {wanted} pods"
            ));
        }
        let available = self.available.saturating_sub(surplus);
        if available < needed {
            return Waiting(format!("{available} of {wanted} pods are ready"));
        }
        if surplus > 0 && needed == wanted {
            return Waiting(format!("old pods are still running: {surplus}"));
        }
        match (held_back, criteria.held_back) {
            (None, _) | (_, HeldBack::Accepted) => Ready,
            (Some(why), HeldBack::Awaited) => Waiting(why),
            (Some(why), HeldBack::Unexpected) => Stuck(why),
        }
    }
}

fn hold(strategy: &Value) -> Option<(u64, String)> {
    if strategy["type"] == "OnDelete" {
        return Some((
            u64::MAX,
            "and OnDelete replaces a pod only when someone deletes it".into(),
        ));
    }
    let partition = count(&strategy["rollingUpdate"]["partition"]);
    (partition > 0).then(|| {
        (
            partition,
            format!("until someone lowers the partition of {partition}"),
        )
    })
}

/// A count or a percentage of `total`, times 100: kinds differ in how they round it.
fn hundredths(amount: &Value, total: u64) -> u64 {
    let share = amount
        .as_str()
        .and_then(|text| text.strip_suffix('%')?.parse::<u64>().ok());
    share.map_or_else(
        || count(amount).saturating_mul(100),
        |share| share.saturating_mul(total),
    )
}

/// Whether the status speaks of the current spec.
pub(super) fn is_observed(object: &Value) -> bool {
    count(&object["status"]["observedGeneration"])
        >= count(&object["metadata"]["generation"]).max(1)
}

pub fn judge(kind: &str, object: &Value, criteria: &Criteria) -> Verdict {
    if !is_observed(object) {
        return Waiting("its controller has not seen this generation yet".into());
    }
    let why = match Rollout::of(kind, object).verdict(criteria) {
        Waiting(why) => why,
        other => return other,
    };
    let progress = condition(object, "Progressing").unwrap_or(&Value::Null);
    if object["spec"]["paused"] == true {
        Stuck(format!("{why}, and it is paused"))
    } else if let Some(failure) = holding(object, "ReplicaFailure") {
        Stuck(explained(&why, failure))
    } else if progress["reason"] == "ProgressDeadlineExceeded" {
        Stuck(format!("{why}, and its progress deadline has passed"))
    } else {
        Waiting(why)
    }
}

/// Whether it has too few pods, although all that it has are available.
pub(super) fn lacks_pod(kind: &str, object: &Value) -> bool {
    let rollout = Rollout::of(kind, object);
    is_observed(object)
        && rollout.existing < rollout.wanted
        && rollout.available >= rollout.existing
}

/// Describes the pods that its update strategy keeps at an earlier revision, if there are any.
pub fn held_back(kind: &str, object: &Value) -> Option<String> {
    Rollout::of(kind, object).held_back()
}
