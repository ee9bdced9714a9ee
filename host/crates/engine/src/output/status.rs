//! The results of `status`, `releases` and `history`.

use release::{Release, ReleaseId, Status};
use serde::Serialize;

use super::drift::DriftEntry;
use super::mask::mask_fields;
use super::summary::Kept;

/// Whether a site's releases are as it wants them, and ready.
#[derive(Debug, Serialize)]
pub struct SiteStatus {
    pub matches: bool,
    pub ready: bool,
    pub charts: Vec<ChartStatus>,
    /// Releases that the site once had.
    pub dropped: Vec<Kept>,
}

/// What `status` found of one chart.
#[derive(Debug, Serialize)]
pub struct ChartStatus {
    pub chart: String,
    pub release: ReleaseId,
    pub revision: Option<u32>,
    pub status: Option<Status>,
    /// Whether `apply` would leave it as it is.
    pub matches: bool,
    /// Why it does not match; else empty.
    pub reason: String,
    /// Whether it is deployed, and what it runs is up.
    pub ready: bool,
    /// Each object that is not ready, with the reason.
    pub not_ready: Vec<String>,
    pub drift: Vec<DriftEntry>,
}

/// The latest revision of each release, in order of namespace and name.
#[derive(Debug, Serialize)]
pub struct ReleaseList {
    pub releases: Vec<ListedRelease>,
}

#[derive(Debug, Serialize)]
pub struct ListedRelease {
    #[serde(flatten)]
    pub id: ReleaseId,
    pub status: Status,
    pub revision: u32,
    /// When the revision began, to the second.
    pub since: String,
    /// The Manifest that it belongs to.
    pub manifest: Option<String>,
}

/// The stored revisions of a release, oldest first.
#[derive(Debug, Default, Serialize)]
pub struct History {
    pub release: ReleaseId,
    pub revisions: Vec<HistoryEntry>,
}

#[derive(Debug, Serialize)]
pub struct HistoryEntry {
    pub revision: u32,
    pub status: Status,
    pub since: String,
    pub chart: String,
    pub chart_version: String,
    pub description: String,
}

mask_fields! {
    History { release, revisions; }
    HistoryEntry { chart, chart_version, description; revision, status, since }
    SiteStatus { charts, dropped; matches, ready }
    ChartStatus { chart, release, reason, not_ready, drift; revision, status, matches, ready }
    ReleaseList { releases; }
    ListedRelease { id, manifest; status, revision, since }
}

impl From<Vec<Release>> for ReleaseList {
    fn from(mut releases: Vec<Release>) -> Self {
        releases.sort_by(|a, b| a.id.cmp(&b.id));
        let row = |release: Release| ListedRelease {
            id: release.id,
            status: release.status,
            revision: release.revision,
            since: release.since.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            manifest: release.labels.owner.map(|owner| owner.manifest),
        };
        let releases = releases.into_iter().map(row).collect();
        Self { releases }
    }
}
