//! Tiller cannot label a release, so our labels go in a ConfigMap per release, beside its storage.
//! This is a stored format.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hapi::Code;
use super::stored::Head;
use crate::{Release, ReleaseId, ReleaseLabels, Status};
use cluster::{ApiType, Cluster, KubeObject, Objects, Propagation};
use diagnostics::{Error, Result, code};
use manifest::Labels;

/// Plugins may not touch a ConfigMap whose name begins so.
const PREFIX: &str = "armada-run.";
const LABEL: &str = "armada-run/marks";
const KEY: &str = "release.json";
/// How far Tiller's clock may be from ours, and how long it may take over its patches.
const SLACK: Duration = Duration::from_secs(600);

/// What we know of a release beyond what Tiller stores.
#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
#[serde(default)]
pub(super) struct Note {
    /// When the release was installed. One that is made again under its name inherits nothing.
    installed: Option<Timestamp>,
    #[serde(rename = "marks")]
    labels: Labels,
    /// A revision that Tiller still calls pending, but no longer works on.
    ended: Option<u32>,
    /// A write that was begun, and not seen to end.
    pub attempt: Option<Attempt>,
}

#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
#[serde(default)]
pub(super) struct Attempt {
    pub namespace: String,
    /// The revision that it makes, and that revision's labels.
    pub revision: u32,
    #[serde(rename = "marks")]
    pub labels: Labels,
    pub began: Timestamp,
    /// The seconds that Tiller has for each hook, and for its wait.
    pub timeout: u64,
    pub installs: bool,
    pub waits: bool,
    /// The namespace and name of each hook Job.
    pub jobs: Vec<(String, String)>,
}

impl Attempt {
    /// Whether this attempt wrote `head`: its revision or a later one, begun before it timed out.
    fn covers(&self, head: &Head) -> bool {
        let longest = Duration::from_secs(self.timeout.saturating_mul(self.jobs.len() as u64 + 1))
            .saturating_add(SLACK);
        let began = if head.revision == self.revision {
            head.since
        } else {
            head.installed
        };
        head.revision >= self.revision
            && self
                .began
                .checked_add(longest)
                .ok()
                .is_none_or(|end| began <= end)
    }
}

impl Note {
    /// The release as the run sees it.
    pub(super) fn describe(&self, head: &Head, last_deployed: Option<u32>) -> Release {
        let is_same_release = self.installed == Some(head.installed);
        let mut labels = match &self.attempt {
            Some(attempt) if attempt.covers(head) => {
                let mut labels = ReleaseLabels::from_labels(&attempt.labels);
                // Interim revisions may have taken the number that the run expected.
                labels.lock = labels.lock.map(|(_, lock)| (attempt.revision, lock));
                labels.good = labels.good.map(|(_, good)| (attempt.revision, good));
                labels
            }
            _ if is_same_release => ReleaseLabels::from_labels(&self.labels),
            _ => ReleaseLabels::default(),
        };
        if labels.good.is_some_and(|(ours, _)| ours < head.revision) {
            labels.residue = labels.residue_left();
        }
        let has_ended = is_same_release && self.ended == Some(head.revision) && is_unsettled(head);
        Release {
            id: head.id.clone(),
            revision: head.revision,
            status: if has_ended {
                Status::Failed
            } else {
                head.status()
            },
            since: head.deleted.unwrap_or(head.since),
            last_deployed,
            labels,
        }
    }

    /// The revision of an install that may be in its pre-install hooks, before Tiller stores anything.
    pub(super) fn unwritten(&self, name: &str, latest: u32) -> Option<Head> {
        let attempt = self.attempt.as_ref().filter(|attempt| {
            attempt.installs && !attempt.jobs.is_empty() && attempt.revision > latest
        })?;
        Some(Head {
            id: ReleaseId {
                namespace: attempt.namespace.clone(),
                name: name.to_owned(),
            },
            revision: attempt.revision,
            code: Code::PendingInstall,
            since: attempt.began,
            installed: attempt.began,
            deleted: None,
            description: String::new(),
        })
    }

    /// The note once Tiller is known to have stopped work, with `head` as the latest revision.
    pub(super) fn settled(&self, head: &Head) -> Self {
        Self {
            installed: Some(head.installed),
            labels: self.describe(head, None).labels.to_labels(),
            ended: is_unsettled(head).then_some(head.revision),
            attempt: None,
        }
    }

    /// The note with other labels for `head`.
    pub(super) fn with_labels(&self, head: &Head, labels: &ReleaseLabels) -> Self {
        Self {
            installed: Some(head.installed),
            labels: labels.to_labels(),
            ended: self
                .ended
                .filter(|ended| *ended == head.revision && self.installed == Some(head.installed)),
            attempt: None,
        }
    }
}

/// Whether Tiller refuses to write over this revision, as it does over a pending one.
pub(super) fn is_unsettled(head: &Head) -> bool {
    !matches!(head.code, Code::Deployed | Code::Failed | Code::Deleted)
}

/// Where the notes are kept.
pub(super) struct Notes(Objects);

impl Notes {
    pub(super) fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self(cluster.objects(&ApiType::config_maps(), Some(namespace)))
    }

    /// Every note, by its release's name.
    pub(super) async fn all(&self) -> Result<HashMap<String, Note>> {
        let named = |it: &Value| Some((it.name().strip_prefix(PREFIX)?.to_owned(), read(it)));
        let objects = self.0.list(LABEL).await.map_err(explain)?;
        Ok(objects.iter().filter_map(named).collect())
    }

    pub(super) async fn get(&self, release: &str) -> Result<Note> {
        let name = format!("{PREFIX}{release}");
        let object = self.0.get(&name).await.map_err(explain)?;
        Ok(object.as_ref().map(read).unwrap_or_default())
    }

    /// An empty note is deleted.
    pub(super) async fn put(&self, release: &str, note: &Note) -> Result<()> {
        let name = format!("{PREFIX}{release}");
        if *note == Note::default() {
            return self
                .0
                .delete(&name, None, Propagation::Background)
                .await
                .map(drop)
                .map_err(explain);
        }
        let object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "labels": {LABEL: "tiller"}},
            "data": {KEY: json!(note).to_string()},
        });
        let written = match self.0.merge_patch(&name, &object).await {
            Err(error) if error.code == code::cluster::NOT_FOUND => self.0.create(&object).await,
            patched => patched,
        };
        written.map(drop).map_err(explain)
    }
}

/// A note that is malformed counts as absent.
fn read(object: &Value) -> Note {
    serde_json::from_str(object["data"][KEY].as_str().unwrap_or_default()).unwrap_or_default()
}

fn explain(error: Error) -> Error {
    error.details(["armada-run keeps a ConfigMap for each release in the namespace that --tiller-namespace names"])
}

#[cfg(test)]
mod tests {
    use super::super::hapi::release as hapi;
    use super::*;

    const STORED: &str = r#"{
        "installed": "1970-01-01T00:00:00Z", "marks": {"armada-run/disturbed": "2"}, "ended": 2,
        "attempt": {
            "namespace": "shop", "revision": 4, "marks": {"armada-run/lock": "3-abc"},
            "began": "2026-01-01T00:00:00Z", "timeout": 60, "installs": false, "waits": true, "jobs": [["shop", "sync"]]
        }
    }"#;

    fn pending(revision: u32) -> Head {
        Head {
            revision,
            code: Code::PendingUpgrade,
            ..Head::of(&hapi::Release::default())
        }
    }

    #[test]
    fn the_stored_format_stays_as_released() {
        let note: Note = serde_json::from_str(STORED).unwrap();
        assert_eq!(json!(note), serde_json::from_str::<Value>(STORED).unwrap());
    }

    #[test]
    fn labels_follow_the_revision_that_tiller_got_to() {
        let note: Note = serde_json::from_str(STORED).unwrap();
        let seen = |head: &Head| {
            let Release { status, labels, .. } = note.describe(head, None);
            (status, labels.disturbed, labels.lock.map(|lock| lock.0))
        };
        assert_eq!(seen(&pending(2)), (Status::Failed, Some(2), None));
        assert_eq!(seen(&pending(4)), (Status::PendingUpgrade, None, Some(4)));
        assert_eq!(seen(&pending(5)), (Status::PendingUpgrade, None, Some(4)));
        let reinstalled = Head {
            installed: Timestamp::MAX,
            since: Timestamp::MAX,
            ..pending(4)
        };
        assert_eq!(seen(&reinstalled), (Status::PendingUpgrade, None, None));
    }
}
