//! One stored revision, without the bulk of its chart.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::compare::Outline;
use super::hapi::Code;
use super::hapi::release::{self as hapi, test_run};
use super::hooks;
use super::requirements::table;
use crate::{Content, Hook, ReleaseId, Status};
use diagnostics::{Error, Events, Result, code};

/// Begins the description of a revision that we wrote only to get past a failed one. The number
/// of the last good revision follows, or 0. A stored format.
const INTERIM: &str = "Recovering from a failure; last good revision: ";

/// A revision's number, status and times.
#[derive(Clone, Debug)]
pub(super) struct Head {
    pub id: ReleaseId,
    pub revision: u32,
    pub code: Code,
    pub since: Timestamp,
    /// When the release was installed, which tells it from an earlier one of the same name.
    pub installed: Timestamp,
    pub deleted: Option<Timestamp>,
    pub description: String,
}

impl Head {
    pub(super) fn of(record: &hapi::Release) -> Self {
        let info = record.info.as_ref();
        let time = |stamp: Option<prost_types::Timestamp>| {
            stamp.and_then(|stamp| Timestamp::new(stamp.seconds, stamp.nanos).ok())
        };
        Self {
            id: ReleaseId {
                namespace: record.namespace.clone(),
                name: record.name.clone(),
            },
            revision: u32::try_from(record.version).unwrap_or_default(),
            code: info
                .and_then(|info| info.status.as_ref())
                .map_or(Code::Unknown, hapi::Status::code),
            since: time(info.and_then(|info| info.last_deployed)).unwrap_or_default(),
            installed: time(info.and_then(|info| info.first_deployed)).unwrap_or_default(),
            deleted: time(info.and_then(|info| info.deleted)),
            description: info
                .map(|info| info.description.clone())
                .unwrap_or_default(),
        }
    }

    /// The description for an interim revision.
    pub(super) fn interim(last_deployed: Option<u32>) -> String {
        format!("{INTERIM}{}", last_deployed.unwrap_or_default())
    }

    /// An interim revision counts as failed, although Tiller calls it deployed.
    pub(super) fn status(&self) -> Status {
        match self.code {
            Code::Deployed if self.description.starts_with(INTERIM) => Status::Failed,
            Code::Deployed => Status::Deployed,
            Code::Deleted => Status::Uninstalled,
            Code::Superseded => Status::Superseded,
            Code::Failed => Status::Failed,
            Code::Deleting => Status::Uninstalling,
            Code::PendingInstall => Status::PendingInstall,
            Code::PendingUpgrade => Status::PendingUpgrade,
            Code::PendingRollback => Status::PendingRollback,
            Code::Unknown => Status::Unknown,
        }
    }

    /// Whether it ever was deployed. Tiller supersedes failed and pending revisions too, but
    /// leaves their descriptions.
    pub(super) fn was_good(&self) -> bool {
        let unfinished = [INTERIM, "Initial install underway", "Preparing upgrade"]
            .iter()
            .any(|text| self.description.starts_with(text));
        let failed = self
            .description
            .contains(&format!("\"{}\" failed", self.id.name));
        self.status() == Status::Deployed
            || (self.code == Code::Superseded && self.deleted.is_none() && !unfinished && !failed)
    }
}

/// Finds the last good revision among those that are shown to it, in any order.
#[derive(Default, Clone, Copy)]
pub(super) struct LastDeployed {
    good: u32,
    /// The highest superseded rollback, which reads the same whether it succeeded or was stuck.
    rollback: u32,
    has_deployed: bool,
    deleted: u32,
    /// The highest interim revision, and the good one that it recalls.
    interim: (u32, u32),
}

impl LastDeployed {
    pub(super) fn see(&mut self, head: &Head) {
        let recalled = head
            .description
            .strip_prefix(INTERIM)
            .and_then(|number| number.parse().ok());
        if let Some(recalled) = recalled {
            self.interim = self.interim.max((head.revision, recalled));
        } else if head.was_good() {
            let is_doubtful =
                head.code == Code::Superseded && head.description.starts_with("Rollback to ");
            let highest = if is_doubtful {
                &mut self.rollback
            } else {
                &mut self.good
            };
            *highest = head.revision.max(*highest);
        }
        self.has_deployed |= head.code == Code::Deployed;
        self.deleted = self.deleted.max(head.deleted.map_or(0, |_| head.revision));
    }

    /// What came before an uninstall does not count.
    pub(super) fn get(self) -> Option<u32> {
        // A rollback that succeeds supersedes every deployed revision. So one that is still
        // deployed either came later, or shows that the rollback was stuck.
        let rollback = if self.has_deployed { 0 } else { self.rollback };
        let (good, (interim, recalled)) = (self.good.max(rollback), self.interim);
        let good = if interim > good { recalled } else { good };
        (good > self.deleted).then_some(good)
    }
}

pub(super) struct Stored {
    pub head: Head,
    chart: String,
    chart_version: String,
    app_version: String,
    pub manifest: String,
    pub hooks: Vec<hapi::Hook>,
    /// The overrides, as YAML.
    pub values: String,
    /// Empty unless the revision is deployed.
    pub outline: Outline,
    passed_tests: BTreeSet<String>,
}

impl Stored {
    pub(super) fn of(record: hapi::Release) -> Self {
        let head = Head::of(&record);
        let suite = record
            .info
            .and_then(|info| info.status?.last_test_suite_run);
        let passed = suite
            .into_iter()
            .flat_map(|suite| suite.results)
            .filter(|run| run.status() == test_run::Status::Success);
        let metadata = record
            .chart
            .as_ref()
            .and_then(|chart| chart.metadata.as_ref());
        let metadata = metadata.filter(|_| !head.description.starts_with(INTERIM));
        Self {
            chart: metadata.map(|it| it.name.clone()).unwrap_or_default(),
            chart_version: metadata.map(|it| it.version.clone()).unwrap_or_default(),
            app_version: metadata
                .map(|it| it.app_version.clone())
                .unwrap_or_default(),
            outline: record
                .chart
                .filter(|_| head.code == Code::Deployed)
                .map(Outline::of)
                .unwrap_or_default(),
            head,
            manifest: record.manifest,
            hooks: record.hooks,
            values: record.config.unwrap_or_default().raw,
            passed_tests: passed.map(|run| run.name).collect(),
        }
    }

    /// A revision that Tiller is working on, but has yet to store.
    pub(super) fn unwritten(head: Head) -> Self {
        Self {
            head,
            ..Self::of(hapi::Release::default())
        }
    }

    pub(super) fn content(&self) -> Result<Content> {
        let values = table(&self.values).map_err(|why| {
            let Head { id, revision, .. } = &self.head;
            Error::new(
                code::release::UNREADABLE,
                format!("the values of revision {revision} of {id} cannot be read: {why}"),
            )
        })?;
        Ok(Content {
            chart: self.chart.clone(),
            chart_version: self.chart_version.clone(),
            app_version: self.app_version.clone(),
            description: self.head.description.clone(),
            manifest: self.manifest.clone(),
            hooks: self.hooks.iter().map(|hook| self.hook(hook)).collect(),
            values,
        })
    }

    /// Its objects, whose secrets the redactor learns on the way.
    pub(super) fn objects(&self, events: &Events) -> Result<Vec<Value>> {
        self.content()?.objects(events)
    }

    fn hook(&self, stored: &hapi::Hook) -> Hook {
        let mut hook = Hook {
            kind: stored.kind.clone(),
            name: stored.name.clone(),
            events: stored.events().map(hooks::event_name).collect(),
            repeatable: hooks::is_repeatable(stored),
            passed: stored.last_run.is_some(),
            manifest: stored.manifest.clone(),
        };
        if hook.is_test() {
            hook.passed = self.passed_tests.contains(&hook.name);
        } else if hook.runs_at("pre-install") {
            // Tiller stores nothing of an install until these have passed
            // (`performRelease` in pkg/tiller/release_install.go).
            hook.passed = true;
        }
        hook
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_deployed(history: &[(Code, &str)]) -> Option<u32> {
        let mut found = LastDeployed::default();
        for ((code, description), revision) in history.iter().zip(1..) {
            let mut head = Head::of(&hapi::Release {
                name: "db".into(),
                ..hapi::Release::default()
            });
            head.deleted = description
                .starts_with("Deletion")
                .then_some(Timestamp::UNIX_EPOCH);
            found.see(&Head {
                revision,
                code: *code,
                description: (*description).to_owned(),
                ..head
            });
        }
        found.get()
    }

    #[test]
    fn a_superseded_revision_was_not_always_good() {
        let good = (Code::Superseded, "Install complete");
        assert_eq!(
            last_deployed(&[good, (Code::Superseded, "Preparing upgrade")]),
            Some(1)
        );
        assert_eq!(
            last_deployed(&[(Code::Superseded, "Release \"db\" failed: no")]),
            None
        );
        assert_eq!(
            last_deployed(&[
                good,
                (Code::Superseded, "Deletion complete"),
                (Code::Failed, "")
            ]),
            None
        );
    }

    #[test]
    fn an_interim_revision_recalls_the_last_good_one() {
        let interim = (
            Code::Deployed,
            "Recovering from a failure; last good revision: 1",
        );
        assert_eq!(last_deployed(&[(Code::Failed, ""), interim]), Some(1));
        assert_eq!(
            last_deployed(&[(Code::Deployed, &Head::interim(None))]),
            None
        );
        let [good, stuck] = ["Install complete", "Rollback to 1"].map(|it| (Code::Superseded, it));
        assert_eq!(last_deployed(&[good, stuck, interim]), Some(1));
        let superseded = (Code::Superseded, interim.1);
        assert_eq!(last_deployed(&[good, superseded, stuck]), Some(3));
    }

    #[test]
    fn a_rollback_that_left_a_revision_deployed_was_never_good() {
        let rollback = (Code::Superseded, "Rollback to 1");
        let failed = (Code::Failed, "Rollback \"db\" failed: no");
        for (first, expected) in [(Code::Deployed, 1), (Code::Superseded, 2)] {
            let history = [(first, "Install complete"), rollback, failed];
            assert_eq!(last_deployed(&history), Some(expected));
        }
    }
}
