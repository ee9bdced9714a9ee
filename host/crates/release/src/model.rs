//! A release as every back end describes it.

use std::fmt;

use cluster::KubeObject;
use jiff::Timestamp;
use serde::Serialize;

use super::ReleaseLabels;
use manifest::{ChartDocument, Values};

/// Helm's annotations on each object of a release, from its pkg/action/validate.go.
pub(crate) const OWNER_NAME: &str = "meta.helm.sh/release-name";
pub(crate) const OWNER_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// A release's identity. Tiller knows a release by its name alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    pub fn of(chart: &ChartDocument) -> Self {
        Self {
            namespace: chart.namespace.clone(),
            name: chart.release.clone(),
        }
    }

    /// The release that a live object's annotations name. Tiller sets none.
    pub fn owner_of(live: &serde_json::Value) -> Option<Self> {
        Some(Self {
            namespace: live.annotation(OWNER_NAMESPACE)?.to_owned(),
            name: live.annotation(OWNER_NAME)?.to_owned(),
        })
    }

    /// Whether the name is `PREFIX-…`.
    pub fn has_prefix(&self, release_prefix: &str) -> bool {
        self.name
            .strip_prefix(release_prefix)
            .is_some_and(|rest| rest.starts_with('-'))
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The status of a revision, in Helm 3's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    Unknown,
}

impl Status {
    const WORDS: [(Self, &'static str); 8] = [
        (Self::Deployed, "deployed"),
        (Self::Superseded, "superseded"),
        (Self::Failed, "failed"),
        (Self::PendingInstall, "pending-install"),
        (Self::PendingUpgrade, "pending-upgrade"),
        (Self::PendingRollback, "pending-rollback"),
        (Self::Uninstalling, "uninstalling"),
        (Self::Uninstalled, "uninstalled"),
    ];

    /// The status that Helm calls `word`.
    pub fn parse(word: &str) -> Self {
        Self::WORDS
            .iter()
            .find(|(_, known)| *known == word)
            .map_or(Self::Unknown, |pair| pair.0)
    }

    /// Whether an operation is, or was, under way.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = Self::WORDS.iter().find(|(status, _)| status == self);
        f.write_str(word.map_or("unknown", |pair| pair.1))
    }
}

impl Serialize for Status {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The latest revision of a release.
#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    /// Its namespace is where the release really is, which under Tiller may not be where we looked.
    pub id: ReleaseId,
    pub revision: u32,
    pub status: Status,
    /// When this revision began.
    pub since: Timestamp,
    /// The highest revision that was ever deployed, this one included.
    pub last_deployed: Option<u32>,
    pub labels: ReleaseLabels,
}

impl Release {
    /// The latest revision that we saw ready, or that another tool left deployed.
    pub fn last_good(&self) -> Option<u32> {
        match self.labels.good {
            _ if self.status == Status::Uninstalled => None,
            Some((as_of, good)) if Some(as_of) >= self.last_deployed => (good > 0).then_some(good),
            _ => self.last_deployed,
        }
    }

    /// Whether our `good` label says nothing of this revision, as when another tool wrote it.
    pub fn is_foreign(&self) -> bool {
        self.labels
            .good
            .is_none_or(|(as_of, _)| as_of != self.revision)
    }

    /// Whether this revision is not the last good one: it failed, or we have not seen it ready.
    pub fn is_never_ready(&self) -> bool {
        self.last_good() != Some(self.revision)
    }

    /// The first of the failed revisions whose changes may still be in the cluster.
    pub fn first_failed(&self) -> Option<u32> {
        let after_deployed = self.last_deployed.unwrap_or(0).saturating_add(1);
        match self.status {
            Status::Uninstalled => None,
            Status::Deployed => self.labels.residue,
            _ => self.labels.residue.or(Some(after_deployed)),
        }
    }

    /// Stands for an earlier revision, in order to read what that held.
    pub fn at(&self, revision: u32) -> Self {
        Self {
            revision,
            ..self.clone()
        }
    }
}

/// What one revision holds, or would hold.
#[derive(Clone, Default)]
pub struct Content {
    /// The name in its `Chart.yaml`, where the back end has it.
    pub chart: String,
    pub chart_version: String,
    pub app_version: String,
    /// What the back end says of the revision, such as `Upgrade complete`.
    pub description: String,
    /// The rendered objects, hooks aside, as a YAML stream.
    pub manifest: String,
    pub hooks: Vec<Hook>,
    pub values: Values,
}

/// A hook of a revision.
#[derive(Clone, Default)]
pub struct Hook {
    pub kind: String,
    pub name: String,
    /// Such as `pre-install`. Tests of every spelling are `test`.
    pub events: Vec<String>,
    /// Whether the back end removes an earlier copy, so that the hook can run twice.
    pub repeatable: bool,
    /// Whether its last run on this revision succeeded.
    pub passed: bool,
    pub manifest: String,
}

impl Hook {
    /// Whether it runs at `event`.
    pub fn runs_at(&self, event: &str) -> bool {
        self.events.iter().any(|own| own == event)
    }

    /// Whether it is a chart test.
    pub fn is_test(&self) -> bool {
        self.runs_at("test")
    }
}

/// How the inputs of a deployed revision compare with what is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inputs {
    Same,
    /// The same as far as the stored release can tell, but someone else wrote this revision.
    Adoptable {
        subcharts_render_differently: bool,
    },
    ChartChanged,
    ValuesChanged,
}
