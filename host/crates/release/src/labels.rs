//! What we record on a release, as labels. This is a stored format: keys and meanings never change.
//!
//! Helm copies labels to each new revision, whoever makes it, so a label that is about one
//! revision carries that revision's number.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use manifest::{Labels, Site};

const PREFIX: &str = "armada-run/";
const JOB: &str = "job-";
const NAMESPACE: &str = "armada-run/namespace-";
const EXPECTED: &str = "armada-run/differs-";

/// Our labels on a release.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReleaseLabels {
    /// A revision, and the digest of the inputs that it was made from.
    pub inputs: Option<(u32, String)>,
    pub owner: Option<SiteOwner>,
    pub protected: bool,
    /// Its site has set labels on its namespace.
    pub labels_namespace: bool,
    /// A revision, and the lock under which a run began it. Removed once it is seen to fail, so
    /// a failed revision that bears it was interrupted.
    pub lock: Option<(u32, String)>,
    /// The revision on which pre actions began, so that it may lack objects.
    pub disturbed: Option<u32>,
    /// The revision that a run began to purge, in order to install it again.
    pub purging: Option<u32>,
    /// Work that is owed once the release is ready.
    pub pending: BTreeSet<PendingStep>,
    /// The revision that someone else wrote and we took over.
    pub adopted: Option<u32>,
    /// By digest of a Job's name, the revision at which we saw it complete.
    pub jobs: BTreeMap<String, u32>,
    /// A revision, and the last good one as of then: itself once it was seen ready, and 0 for none.
    pub good: Option<(u32, u32)>,
    /// The first of the failed revisions whose changes may still be in the cluster.
    pub residue: Option<u32>,
    /// The digests of the differences between rendered and live objects that are not drift.
    pub expected: BTreeSet<String>,
    /// On a few releases of a site, the digests of the namespaces that the site has deployed to.
    pub namespaces: BTreeSet<String>,
}

/// The site that a release belongs to, in a form that fits a label.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SiteOwner {
    pub prefix: String,
    pub manifest: String,
    pub environment: Option<String>,
}

impl SiteOwner {
    /// The owner for a release prefix and a Manifest's name.
    pub fn new(prefix: &str, manifest: &str) -> Self {
        Self {
            prefix: label_value(prefix),
            manifest: label_value(manifest),
            environment: None,
        }
    }

    pub fn of(site: &Site) -> Self {
        Self {
            environment: site.environment.as_ref().map(|it| label_value(&it.name)),
            ..Self::new(&site.release_prefix, &site.name)
        }
    }

    fn has_prefix(&self) -> bool {
        self.prefix != label_value("")
    }

    /// [`Site::lock_name`], as far as the labels tell it.
    pub fn lock_name(&self) -> &str {
        if self.has_prefix() {
            &self.prefix
        } else {
            &self.manifest
        }
    }

    /// Whether a release of `other` is this site's. A site that gains its first Environment document
    /// is still the same site.
    pub fn owns(&self, other: &Self) -> bool {
        (&self.prefix, &self.manifest) == (&other.prefix, &other.manifest)
            && (other.environment.is_none() || self.environment == other.environment)
    }

    /// Whether a release of `other` is closed to this site. Airship's sites share releases between
    /// Manifests on purpose, so the Manifest's name alone closes none.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let environments = self.environment.as_ref().zip(other.environment.as_ref());
        self.prefix != other.prefix || environments.is_some_and(|(own, other)| own != other)
    }
}

impl std::fmt::Display for SiteOwner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Manifest `{}`", self.manifest)?;
        if self.has_prefix() {
            write!(f, " with the prefix `{}`", self.prefix)?;
        }
        self.environment
            .iter()
            .try_for_each(|name| write!(f, " in environment `{name}`"))
    }
}

/// Work that follows a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PendingStep {
    /// The rolling restart of `recreate_pods`.
    Restart,
    PostInstall,
    PostUpgrade,
}

impl PendingStep {
    const WORDS: [(Self, &'static str); 3] = [
        (Self::Restart, "restart"),
        (Self::PostInstall, "post-install"),
        (Self::PostUpgrade, "post-upgrade"),
    ];
}

impl ReleaseLabels {
    /// Reads our labels among any others. One that is malformed counts as absent.
    pub fn from_labels(labels: &Labels) -> Self {
        let get = |key: &str| labels.get(&format!("{PREFIX}{key}")).map(String::as_str);
        let revision = |key: &str| get(key)?.parse().ok();
        let bound = |key: &str| {
            let (revision, rest) = get(key)?.split_once('-')?;
            Some((revision.parse().ok()?, rest.to_owned()))
        };
        let pending: Vec<&str> = get("due").unwrap_or_default().split('.').collect();
        let job = |(key, value): (&String, &String)| {
            Some((
                key.strip_prefix(PREFIX)?.strip_prefix(JOB)?.to_owned(),
                value.parse().ok()?,
            ))
        };
        let set = |prefix| {
            labels
                .keys()
                .filter_map(|key| Some(key.strip_prefix(prefix)?.to_owned()))
                .collect()
        };
        Self {
            inputs: bound("inputs"),
            owner: get("prefix")
                .zip(get("manifest"))
                .map(|(prefix, manifest)| SiteOwner {
                    prefix: prefix.to_owned(),
                    manifest: manifest.to_owned(),
                    environment: get("environment").map(str::to_owned),
                }),
            protected: get("protected") == Some("true"),
            labels_namespace: get("labels-namespace") == Some("true"),
            lock: bound("lock"),
            disturbed: revision("disturbed"),
            purging: revision("purging"),
            pending: PendingStep::WORDS
                .iter()
                .filter(|(_, word)| pending.contains(word))
                .map(|pair| pair.0)
                .collect(),
            adopted: revision("adopted"),
            jobs: labels.iter().filter_map(job).collect(),
            good: bound("good").and_then(|(revision, good)| Some((revision, good.parse().ok()?))),
            residue: revision("residue"),
            expected: set(EXPECTED),
            namespaces: set(NAMESPACE),
        }
    }

    /// These as Kubernetes labels.
    pub fn to_labels(&self) -> Labels {
        let bound = |label: &Option<(u32, String)>| {
            label
                .as_ref()
                .map(|(revision, rest)| format!("{revision}-{rest}"))
        };
        let pending: Vec<&str> = PendingStep::WORDS
            .iter()
            .filter(|(pending, _)| self.pending.contains(pending))
            .map(|pair| pair.1)
            .collect();
        let plain = [
            ("inputs", bound(&self.inputs)),
            (
                "prefix",
                self.owner.as_ref().map(|owner| owner.prefix.clone()),
            ),
            (
                "manifest",
                self.owner.as_ref().map(|owner| owner.manifest.clone()),
            ),
            ("protected", self.protected.then(|| "true".to_owned())),
            (
                "environment",
                self.owner
                    .as_ref()
                    .and_then(|owner| owner.environment.clone()),
            ),
            (
                "labels-namespace",
                self.labels_namespace.then(|| "true".to_owned()),
            ),
            ("lock", bound(&self.lock)),
            (
                "disturbed",
                self.disturbed.map(|revision| revision.to_string()),
            ),
            ("purging", self.purging.map(|revision| revision.to_string())),
            ("due", (!pending.is_empty()).then(|| pending.join("."))),
            (
                "good",
                self.good
                    .map(|(revision, good)| format!("{revision}-{good}")),
            ),
            ("residue", self.residue.map(|revision| revision.to_string())),
            ("adopted", self.adopted.map(|revision| revision.to_string())),
        ];
        let plain = plain
            .into_iter()
            .filter_map(|(key, value)| Some((format!("{PREFIX}{key}"), value?)));
        let jobs = self
            .jobs
            .iter()
            .map(|(job, revision)| (format!("{PREFIX}{JOB}{job}"), revision.to_string()));
        let sets = [(EXPECTED, &self.expected), (NAMESPACE, &self.namespaces)].into_iter();
        let sets = sets.flat_map(|(prefix, set)| {
            set.iter()
                .map(move |digest| (format!("{prefix}{digest}"), "true".to_owned()))
        });
        plain.chain(jobs).chain(sets).collect()
    }

    /// The labels to set, and with `None` to remove, on a release that bears `old`.
    pub fn changes_from(&self, old: &Self) -> BTreeMap<String, Option<String>> {
        let removed = old.to_labels().into_keys().map(|key| (key, None));
        removed
            .chain(
                self.to_labels()
                    .into_iter()
                    .map(|(key, value)| (key, Some(value))),
            )
            .collect()
    }

    /// The labels that speak of the release as a whole, which each new revision gets too.
    pub fn lasting(&self) -> Self {
        Self {
            owner: self.owner.clone(),
            protected: self.protected,
            labels_namespace: self.labels_namespace,
            expected: self.expected.clone(),
            namespaces: self.namespaces.clone(),
            ..Self::default()
        }
    }

    /// The `residue` of a revision that another tool writes over one with these labels. If that was
    /// never seen ready, it may have failed.
    pub(crate) fn residue_left(&self) -> Option<u32> {
        let unfinished = self.good.filter(|(revision, good)| revision != good);
        self.residue.or(unfinished.map(|(revision, _)| revision))
    }

    /// Records that a Job was seen complete.
    pub fn record_job(&mut self, name: &str, revision: u32) {
        self.jobs.insert(short_digest(name), revision);
    }

    /// Whether a Job was seen complete at this revision.
    pub fn saw_job(&self, name: &str, revision: u32) -> bool {
        self.jobs.get(&short_digest(name)) == Some(&revision)
    }
}

/// Sixteen hex digits that stand for `text`.
pub fn short_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// `text` itself if Helm's `--labels` can carry it, else its digest.
fn label_value(text: &str) -> String {
    let inside = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let edge = |c: char| c.is_ascii_alphanumeric();
    // Helm reads the value `null` as an order to remove the label
    // (`mergeCustomLabels` in its pkg/action/upgrade.go).
    let fits = text.len() <= 63 && text != "null" && text.chars().all(inside);
    if fits && text.starts_with(edge) && text.ends_with(edge) {
        text.to_owned()
    } else {
        short_digest(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full() -> ReleaseLabels {
        let mut labels = ReleaseLabels {
            inputs: Some((3, "abc".into())),
            owner: Some(SiteOwner::new("osh", "full-site")),
            protected: true,
            lock: Some((3, "def".into())),
            disturbed: Some(2),
            purging: Some(2),
            pending: [PendingStep::Restart, PendingStep::PostUpgrade].into(),
            adopted: Some(1),
            ..ReleaseLabels::default()
        };
        labels.record_job("db-sync", 3);
        labels
    }

    #[test]
    fn the_stored_format_stays_as_released() {
        let labels: Labels = [
            ("armada-run/adopted", "1"),
            ("armada-run/disturbed", "2"),
            ("armada-run/due", "restart.post-upgrade"),
            ("armada-run/inputs", "3-abc"),
            ("armada-run/job-af484e3f2d33d8df", "3"),
            ("armada-run/lock", "3-def"),
            ("armada-run/manifest", "full-site"),
            ("armada-run/prefix", "osh"),
            ("armada-run/protected", "true"),
            ("armada-run/purging", "2"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
        assert_eq!(full().to_labels(), labels);
        assert_eq!(ReleaseLabels::from_labels(&labels), full());
    }

    #[test]
    fn a_job_counts_only_at_the_revision_that_saw_it() {
        assert!(full().saw_job("db-sync", 3));
        assert!(!full().saw_job("db-sync", 4));
        assert!(!full().saw_job("db-init", 3));
    }

    #[test]
    fn dropped_labels_are_removed() {
        let changes = ReleaseLabels {
            protected: true,
            ..ReleaseLabels::default()
        }
        .changes_from(&full());
        assert_eq!(changes["armada-run/protected"].as_deref(), Some("true"));
        assert_eq!(changes["armada-run/due"], None);
    }

    #[test]
    fn names_that_fit_no_label_become_digests() {
        for name in ["", "null", "two words", "a,b=c", "-x", "é", &"x".repeat(64)] {
            assert_eq!(label_value(name), short_digest(name));
        }
    }
}
