//! What the labels of Helm's storage objects say of a release.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{Release, ReleaseId, ReleaseLabels, Status};
use cluster::KubeObject;
use manifest::Labels;

/// The revision that a storage object's metadata describes.
pub(super) fn revision_of(object: &Value) -> Option<Release> {
    let labels = Labels::deserialize(&object["metadata"]["labels"]).ok()?;
    let revision = labels.get("version")?.parse().ok()?;
    let status = Status::parse(labels.get("status")?);
    // An uninstall makes no new record, so it began when Helm last wrote this one.
    let uninstall_began = (status == Status::Uninstalling).then(|| {
        let writes = object["metadata"]["managedFields"].as_array()?.iter();
        writes
            .filter(|write| write["manager"] != "armada-run")
            .filter_map(|write| write["time"].as_str()?.parse().ok())
            .max()
    });
    Some(Release {
        id: ReleaseId {
            namespace: object.namespace()?.to_owned(),
            name: labels.get("name")?.clone(),
        },
        revision,
        status,
        // An upgrade inherits a stale `modifiedAt` label, so only the server's own stamp tells the age.
        since: uninstall_began.flatten().max(Some(object.created()?))?,
        last_deployed: matches!(status, Status::Deployed | Status::Superseded).then_some(revision),
        labels: ReleaseLabels::from_labels(&labels),
    })
}

/// Each release's numerically highest revision. Older ones may still say deployed or pending.
pub(super) fn latest_of(objects: &[Value]) -> BTreeMap<ReleaseId, Release> {
    let mut history = Vec::from_iter(objects.iter().filter_map(revision_of));
    history.sort_by_key(|release| release.revision);
    let mut latest: BTreeMap<ReleaseId, (Release, Option<u32>)> = BTreeMap::new();
    for mut release in history {
        let (before, deployed) = latest.remove(&release.id).unzip();
        if let Some(before) = before
            .as_ref()
            .filter(|it| it.status != Status::Uninstalled)
            && release.is_foreign()
        {
            release.labels.residue = before.labels.residue_left();
        }
        let deployed = match release.status {
            Status::Deployed => Some(release.revision),
            Status::Uninstalled => None,
            _ => deployed.flatten(),
        };
        // Helm also supersedes a failed revision, in a rollback, and an uninstalled one, in an install
        // (pkg/action/rollback.go and install.go). So our `good` label is trusted over that status.
        release.last_deployed = match release.status {
            Status::Deployed | Status::Uninstalled => deployed,
            _ if release.is_foreign() => release
                .last_deployed
                .or(before.and_then(|before| before.last_deployed)),
            _ => deployed.max(
                release
                    .labels
                    .good
                    .map(|(_, good)| good)
                    .filter(|good| *good > 0),
            ),
        };
        latest.insert(release.id.clone(), (release, deployed));
    }
    BTreeMap::from_iter(latest.into_iter().map(|(id, (release, _))| (id, release)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_numerically_highest_revision_tells_the_state() {
        let row = |version: &str, status: &str| {
            let labels = json!({"name": "db", "version": version, "status": status});
            json!({"metadata": {"namespace": "shop", "creationTimestamp": "2026-01-01T00:00:00Z", "labels": labels}})
        };
        let rows = [
            row("10", "failed"),
            row("2", "superseded"),
            row("9", "deployed"),
            row("x", "deployed"),
        ];
        let latest: Vec<_> = latest_of(&rows)
            .into_values()
            .map(|r| (r.revision, r.status, r.last_deployed))
            .collect();
        assert_eq!(latest, [(10, Status::Failed, Some(9))]);
    }
}
