//! Pods and their containers.

use serde_json::Value;

use super::fields::{condition, count, explained, holding, items, text};
use crate::wait::Verdict::{self, Failed, Ready, Stuck, Waiting};

const INVALID_IMAGE: &str = "InvalidImageName";

struct Container<'a> {
    role: &'static str,
    status: &'a Value,
}

impl Container<'_> {
    fn name(&self) -> String {
        format!("{} {}", self.role, text(&self.status["name"]))
    }

    fn verdict(&self) -> Verdict {
        let (name, state) = (self.name(), &self.status["state"]);
        let (waiting, ended) = (&state["waiting"], &state["terminated"]);
        if let Some(code) = ended["exitCode"].as_i64() {
            return match code {
                0 => Ready,
                _ => Stuck(explained(&format!("{name} exited with {code}"), ended)),
            };
        }
        match text(&waiting["reason"]) {
            _ if self.status["ready"] == true => Ready,
            "" if state["running"].is_object() => Waiting(format!("{name} runs, but is not ready")),
            "" | "ContainerCreating" | "PodInitializing" => {
                Waiting(format!("{name} has not started"))
            }
            INVALID_IMAGE => Failed(explained(&name, waiting)),
            // The kubelet gives any other reason only when something went wrong.
            _ => Stuck(explained(&name, waiting) + &self.last_exit()),
        }
    }

    fn last_exit(&self) -> String {
        let last = &self.status["lastState"]["terminated"];
        match last["exitCode"].as_i64() {
            Some(code) => format!(" (last exit: {code}, {})", text(&last["reason"])),
            None => String::new(),
        }
    }
}

fn containers(pod: &Value) -> impl DoubleEndedIterator<Item = Container<'_>> {
    let of = |role, key| {
        let statuses = items(&pod["status"][key]).iter();
        statuses.map(move |status| Container { role, status })
    };
    of("init container", "initContainerStatuses").chain(of("container", "containerStatuses"))
}

/// The first of the containers that are worst off, unless all are fine.
fn worst(pod: &Value) -> Option<(Container<'_>, Verdict)> {
    let judged = containers(pod).rev().map(|one| {
        let verdict = one.verdict();
        (one, verdict)
    });
    let worst = judged.max_by_key(|(_, verdict)| verdict.severity());
    worst.filter(|(_, verdict)| *verdict != Ready)
}

pub fn judge(pod: &Value) -> Verdict {
    let status = &pod["status"];
    let container = worst(pod).map(|(_, verdict)| verdict);
    match text(&status["phase"]) {
        "Succeeded" => Ready,
        "Running" if is_outdated(pod) => {
            Waiting("its node has not seen this generation yet".into())
        }
        "Running" if holding(pod, "Ready").is_some() => Ready,
        "Failed" => Failed(match container {
            Some(verdict) if status["reason"].is_null() => verdict.reason().to_owned(),
            _ => explained("failed", status),
        }),
        _ => container.unwrap_or_else(|| match condition(pod, "PodScheduled") {
            Some(scheduled) if scheduled["reason"] == "Unschedulable" => {
                Stuck(explained("", scheduled))
            }
            Some(scheduled) if scheduled["status"] == "True" => {
                let cause = condition(pod, "Ready").unwrap_or(&Value::Null);
                Waiting(explained("is not ready", cause))
            }
            other => Waiting(explained("is not scheduled", other.unwrap_or(&Value::Null))),
        }),
    }
}

/// Whether it was ready before its images changed. Older kubelets do not say.
fn is_outdated(pod: &Value) -> bool {
    let seen = holding(pod, "Ready").and_then(|ready| ready["observedGeneration"].as_u64());
    seen.is_some_and(|seen| seen < count(&pod["metadata"]["generation"]))
}

/// Whether its node ended it, through no fault of its own.
pub fn is_evicted(pod: &Value) -> bool {
    let status = &pod["status"];
    status["phase"] == "Failed"
        && (status["reason"] == "Evicted" || holding(pod, "DisruptionTarget").is_some())
}

/// The container whose log may say why the pod is not ready. One that never ran has none.
pub fn failing_container(pod: &Value) -> Option<&str> {
    let status = worst(pod)?.0.status;
    let has_run =
        status["state"]["waiting"].is_null() || status["lastState"]["terminated"].is_object();
    status["name"].as_str().filter(|_| has_run)
}

/// The images whose names the kubelet cannot parse.
pub(super) fn invalid_images(pod: &Value) -> impl Iterator<Item = &Value> {
    let statuses = containers(pod).map(|one| one.status);
    statuses
        .filter(|status| status["state"]["waiting"]["reason"] == INVALID_IMAGE)
        .map(|status| &status["image"])
}
