//! Which differences are not drift, and which drift must not be repaired. No I/O.

use std::collections::BTreeMap;

use cluster::KubeObject;
use cluster::live::{Cause, quantity};
use diagnostics::{Error, Redactor, code};
use manifest::{DriftIgnore, DriftMode};
use release::ReleaseId;
use serde_json::json;

use super::finding::{Deviation, Finding};

/// Whether it is expected of any release, or allowed by the chart's `drift.ignore`.
pub fn is_allowed(finding: &Finding, ignore: &[DriftIgnore]) -> bool {
    let object = &*finding.object;
    let allows = |entry: &DriftIgnore| {
        let is_within = |path: &String| {
            finding
                .field()
                .is_some_and(|field| field.path.is_within(path))
        };
        entry.kind.eq_ignore_ascii_case(object.kind())
            && entry.name.as_ref().is_none_or(|name| name == object.name())
            && (entry.paths.is_empty() || entry.paths.iter().any(is_within))
    };
    let is_expected = match &finding.deviation {
        // The wait judges a Job that is gone. A pod that runs to its end is collected like one.
        Deviation::Missing => {
            object.is("batch", "Job")
                || object.is("", "Pod")
                    && object["spec"]["restartPolicy"]
                        .as_str()
                        .is_some_and(|policy| policy != "Always")
        }
        // A claim can only grow, and the rest of its spec cannot change at all.
        Deviation::Field(field) if is_claim(finding) && field.path.is_within("/spec") => {
            let [wanted, live] =
                [&field.wanted, &field.live].map(|size| size.as_ref().and_then(quantity));
            wanted.is_none() || live > wanted
        }
        _ => false,
    };
    is_expected || ignore.iter().any(allows)
}

fn is_claim(finding: &Finding) -> bool {
    finding.object.is("", "PersistentVolumeClaim")
}

/// Why drift fails the chart, in place of being repaired.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    SecretReset,
    SecretRolledBack,
    SecretChanged,
    ClaimMissing,
    TakenOver,
    ModeFail,
    Protected,
    Foreign,
    NeverReady,
    ChangedAgain,
}

/// What decides whether a release's drift is repaired.
#[derive(Debug, Clone, Copy, Default)]
pub struct RepairPolicy {
    pub mode: DriftMode,
    pub protected: bool,
    /// Another tool wrote the revision, and no run has yet found it free of drift.
    pub foreign: bool,
    pub never_ready: bool,
}

impl RepairPolicy {
    pub fn refusal(&self, finding: &Finding) -> Option<Refusal> {
        Refusal::of_loss(finding).or(match self.mode {
            _ if finding.cause() == Some(Cause::Stale) => None,
            DriftMode::Force => None,
            DriftMode::Fail => Some(Refusal::ModeFail),
            _ if self.protected => Some(Refusal::Protected),
            _ if self.foreign => Some(Refusal::Foreign),
            _ if self.never_ready && finding.is_of_workload() && !finding.is_missing() => {
                Some(Refusal::NeverReady)
            }
            _ => None,
        })
    }
}

impl Refusal {
    /// The refusal, if a repair would destroy the only copy of something, or hide that it is lost.
    pub fn of_loss(finding: &Finding) -> Option<Self> {
        match &finding.deviation {
            Deviation::OwnedBy(_) => Some(Self::TakenOver),
            Deviation::Missing if is_claim(finding) => Some(Self::ClaimMissing),
            Deviation::Field(field)
                if finding.object.is("", "Secret") && field.path.is_within("/data") =>
            {
                (field.live.is_some() && field.cause != Cause::Stale).then_some(Self::SecretChanged)
            }
            _ => None,
        }
    }

    /// Fails if any of the findings is refused, and gives the most serious reason.
    pub fn check(
        id: &ReleaseId,
        findings: &[Finding],
        redactor: &Redactor,
        refusal: impl Fn(&Finding) -> Option<Self>,
    ) -> Result<(), Error> {
        let refused = Vec::from_iter(findings.iter().filter(|finding| refusal(finding).is_some()));
        let worst = findings.iter().filter_map(&refusal).min();
        worst.map_or(Ok(()), |reason| Err(reason.error(id, &refused, redactor)))
    }

    /// The error for refused drift, with the `drift.ignore` entries that would allow it.
    fn error(self, id: &ReleaseId, findings: &[&Finding], redactor: &Redactor) -> Error {
        let (why, hint) = match self {
            Self::SecretReset => (
                "the upgrade would overwrite a Secret whose live value may be the only copy",
                "put the live value into the site, or overwrite it with --redeploy",
            ),
            Self::SecretRolledBack => (
                "the rollback would overwrite a Secret whose live value may be the only copy",
                "save the live value and delete the Secret, or overwrite it with --force",
            ),
            Self::SecretChanged => (
                "the live value of the Secret may be the only copy",
                "put the live value into the site, or overwrite it with --redeploy",
            ),
            Self::ClaimMissing => (
                "a new, empty claim would hide the loss",
                "restore the claim, or make an empty one with --redeploy",
            ),
            Self::TakenOver => (
                "another release now owns an object of it",
                "take the object out of one of the two charts",
            ),
            Self::ModeFail => ("its drift mode is `fail`", "repair it with --drift repair"),
            Self::Protected => ("it is protected", "repair it with --drift force"),
            Self::Foreign => (
                "its revision was not written by this version of armada-run, so the difference may be intended",
                "repair it with --drift force",
            ),
            Self::NeverReady => (
                "its revision was never ready, so someone may have undone a bad rollout",
                "fix the site, or repair it with --drift force",
            ),
            Self::ChangedAgain => (
                "it changed while this run was watching",
                "find out who changes it, and run again",
            ),
        };
        let mut paths: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for finding in findings {
            let object = paths
                .entry((finding.object.kind(), finding.object.name()))
                .or_default();
            object.extend(finding.field().map(|_| finding.pointer()));
        }
        let entries = paths
            .into_iter()
            .map(|((kind, name), paths)| match paths.is_empty() {
                true => format!("      - {{kind: {kind}, name: {}}}", json!(name)),
                false => format!(
                    "      - {{kind: {kind}, name: {}, paths: {}}}",
                    json!(name),
                    json!(paths)
                ),
            });
        let error = Error::new(
            code::release::DRIFT,
            format!("release {id} has drifted, and {why}"),
        )
        .details(
            findings
                .iter()
                .map(|finding| finding.entry(true, redactor).to_string()),
        )
        .hint(hint);
        // `drift.ignore` would not help: Helm overwrites the Secret all the same.
        if matches!(self, Self::SecretReset | Self::SecretRolledBack) {
            return error;
        }
        error
            .details([
                "to accept it, add to the chart's `data`:",
                "  drift:",
                "    ignore:",
            ])
            .details(entries)
    }
}
