//! Events and logs. They explain a verdict, and never decide it.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::rules;
use super::status::ObjectStatus;
use crate::Cluster;
use crate::store::Object;
use diagnostics::{Result, code};

const EVENTS: usize = 5;
const LOG_LINES: u32 = 15;
/// How many objects at a time get evidence.
pub const MAX_EXPLAINED: usize = 3;
/// A dead node never answers for its logs.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Fetches evidence, as far as the identity may.
#[derive(Clone)]
pub struct Diagnostics {
    pub cluster: Cluster,
    pub pod_logs: bool,
}

impl Diagnostics {
    /// The recent warnings about the object and its pod, and the tail of that pod's log.
    pub async fn evidence(&self, status: &ObjectStatus) -> (Vec<String>, Vec<String>) {
        tokio::join!(self.recent_warnings(status), best_effort(self.log(status)))
    }

    /// The warnings alone.
    pub async fn recent_warnings(&self, status: &ObjectStatus) -> Vec<String> {
        best_effort(self.warnings(status)).await
    }

    /// A line for each status, the first few with their evidence.
    pub async fn details(&self, statuses: &[&ObjectStatus]) -> Vec<String> {
        let evidence = statuses
            .iter()
            .take(MAX_EXPLAINED)
            .map(|status| self.evidence(status));
        let mut evidence = join_all(evidence).await.into_iter();
        let mut lines = Vec::new();
        for status in statuses {
            let (events, log) = evidence.next().unwrap_or_default();
            lines.push(status.to_string());
            lines.extend(events.iter().map(|event| format!("  event: {event}")));
            lines.extend(log.iter().map(|line| format!("  log: {line}")));
        }
        lines
    }

    async fn warnings(&self, status: &ObjectStatus) -> Result<Vec<String>> {
        let mut subjects = Vec::from_iter(status.object.iter().chain(&status.pod));
        subjects.dedup_by(|a, b| a.uid == b.uid);
        subjects.retain(|subject| !subject.namespace.is_empty());
        let mut lines = Vec::new();
        for Object { namespace, uid, .. } in subjects.into_iter().map(AsRef::as_ref) {
            lines.extend(self.cluster.warnings(namespace, uid).await?);
        }
        lines.dedup();
        Ok(lines.split_off(lines.len().saturating_sub(EVENTS)))
    }

    async fn log(&self, status: &ObjectStatus) -> Result<Vec<String>> {
        let Some(pod) = status.pod.as_ref().filter(|_| self.pod_logs) else {
            return Ok(Vec::new());
        };
        match rules::failing_container(&pod.value()) {
            Some(container) => {
                self.cluster
                    .pod_log(&pod.namespace, &pod.name, Some(container), LOG_LINES)
                    .await
            }
            None => Ok(Vec::new()),
        }
    }
}

/// Only a missing right is worth a line, since the user can fix that.
async fn best_effort(lines: impl Future<Output = Result<Vec<String>>>) -> Vec<String> {
    match timeout(FETCH_TIMEOUT, lines).await {
        Ok(Ok(lines)) => lines,
        Ok(Err(error)) if error.code == code::cluster::FORBIDDEN => vec![format!("({error})")],
        _ => Vec::new(),
    }
}
