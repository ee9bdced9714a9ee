//! Reads and labels Helm's release storage through the API server, with no `helm` process.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::record::Driver;
use crate::{Release, ReleaseId, ReleaseLabels, Status};
use cluster::{ApiType, Cluster, KubeObject, Objects, locked};
use diagnostics::{Error, Result, code};
use manifest::Labels;

/// How long a cached release is used.
const FRESH_FOR: Duration = Duration::from_secs(10);
const NAMESPACES_AT_ONCE: usize = 32;

/// Helm's storage, and what we last saw in it.
pub(super) struct HelmStorage {
    cluster: Cluster,
    driver: Driver,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    latest: HashMap<ReleaseId, (Option<Release>, Instant)>,
    /// Still encoded, and handed out once: most are needed just once, and some never.
    bodies: HashMap<(ReleaseId, u32), String>,
}

impl HelmStorage {
    pub(super) fn new(cluster: Cluster, driver: Driver) -> Self {
        Self {
            cluster,
            driver,
            seen: Mutex::default(),
        }
    }

    fn objects(&self, namespace: Option<&str>) -> Objects {
        let kind = match self.driver {
            Driver::Secret => ApiType::secrets(),
            Driver::ConfigMap => ApiType::config_maps(),
        };
        self.cluster.objects(&kind, namespace)
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        locked(&self.seen)
    }

    fn remember(&self, id: &ReleaseId, release: Option<Release>) {
        self.seen()
            .latest
            .insert(id.clone(), (release, Instant::now()));
    }

    /// Drops what we know of a release that is about to change.
    pub(super) fn forget(&self, id: &ReleaseId) {
        let mut seen = self.seen();
        if let Some((Some(release), _)) = seen.latest.remove(id) {
            seen.bodies.remove(&(release.id, release.revision));
        }
    }

    /// The latest revision of every release in one namespace, or in all.
    pub(super) async fn list(&self, namespace: Option<&str>) -> Result<Vec<Release>> {
        let revisions = self.objects(namespace).list_metadata("owner=helm").await?;
        Ok(latest_of(&revisions).into_values().collect())
    }

    /// Reads these releases with two requests a namespace: every revision's labels, and the
    /// bodies of those that are deployed and bear our `prefix`.
    pub(super) async fn prefetch(&self, ids: &[ReleaseId], prefix: &str) -> Result<()> {
        let mut namespaces: BTreeMap<String, BTreeSet<ReleaseId>> = BTreeMap::new();
        for id in ids {
            namespaces
                .entry(id.namespace.clone())
                .or_default()
                .insert(id.clone());
        }
        let ours = format!("owner=helm,status=deployed,armada-run/prefix={prefix}");
        stream::iter(namespaces)
            .map(|(namespace, ids)| self.prefetch_namespace(namespace, ids, &ours))
            .buffer_unordered(NAMESPACES_AT_ONCE)
            .try_collect()
            .await
    }

    async fn prefetch_namespace(
        &self,
        namespace: String,
        ids: BTreeSet<ReleaseId>,
        ours: &str,
    ) -> Result<()> {
        let objects = self.objects(Some(&namespace));
        let (revisions, deployed) =
            tokio::try_join!(objects.list_metadata("owner=helm"), objects.list(ours))?;
        let mut latest = latest_of(&revisions);
        for object in deployed {
            if let Some(release) = revision_of(&object).filter(|release| ids.contains(&release.id))
            {
                self.keep_body(&release, object);
            }
        }
        for id in &ids {
            self.remember(id, latest.remove(id));
        }
        Ok(())
    }

    fn keep_body(&self, release: &Release, mut object: Value) {
        if let Some(Value::String(body)) = object.pointer_mut("/data/release").map(Value::take) {
            self.seen()
                .bodies
                .insert((release.id.clone(), release.revision), body);
        }
    }

    /// The latest revision, from memory while that is fresh.
    pub(super) async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>> {
        let Some((known, at)) = self.seen().latest.get(id).cloned() else {
            return self.observe(id).await;
        };
        if at.elapsed() < FRESH_FOR {
            return Ok(known);
        }
        // A list makes the server read the whole namespace, so ask by name whether anything moved.
        let revision = known.as_ref().map_or(0, |release| release.revision);
        let (same, next) = tokio::try_join!(
            self.revision(id, revision),
            self.revision(id, revision.saturating_add(1))
        )?;
        if next.is_none() && same == known {
            Ok(known)
        } else {
            self.observe(id).await
        }
    }

    /// The latest revision, read now.
    pub(super) async fn observe(&self, id: &ReleaseId) -> Result<Option<Release>> {
        self.forget(id);
        let release = latest_of(&self.records(id).await?).remove(id);
        self.remember(id, release.clone());
        Ok(release)
    }

    pub(super) async fn history(&self, id: &ReleaseId) -> Result<Vec<Release>> {
        Ok(self
            .records(id)
            .await?
            .iter()
            .filter_map(revision_of)
            .collect())
    }

    async fn records(&self, id: &ReleaseId) -> Result<Vec<Value>> {
        let selector = format!("owner=helm,name={}", id.name);
        self.objects(Some(&id.namespace))
            .list_metadata(&selector)
            .await
    }

    /// One revision, read now. Its `last_good` is right only if it is deployed.
    pub(super) async fn revision(&self, id: &ReleaseId, revision: u32) -> Result<Option<Release>> {
        if revision == 0 {
            return Ok(None);
        }
        let Some(object) = self
            .objects(Some(&id.namespace))
            .get(&object_name(id, revision))
            .await?
        else {
            return Ok(None);
        };
        Ok(revision_of(&object).inspect(|release| self.keep_body(release, object)))
    }

    /// Waits until the status of a revision, or `None` for its absence, satisfies `done`.
    pub(super) async fn until(
        &self,
        id: &ReleaseId,
        revision: u32,
        done: impl Fn(Option<Status>) -> bool + Send + Sync,
    ) -> Result<()> {
        let status =
            |object: Option<&Value>| object.and_then(revision_of).map(|release| release.status);
        self.objects(Some(&id.namespace))
            .until_metadata(&object_name(id, revision), |object| done(status(object)))
            .await
    }

    /// A revision's JSON.
    pub(super) async fn body<T: DeserializeOwned>(&self, release: &Release) -> Result<T> {
        let kept = self
            .seen()
            .bodies
            .remove(&(release.id.clone(), release.revision));
        match kept {
            Some(body) => self.decode(release, &body),
            None => self.decode(release, body_of(&self.get(release).await?)),
        }
    }

    fn decode<T: DeserializeOwned>(&self, release: &Release, body: &str) -> Result<T> {
        self.driver
            .decode(body)
            .map_err(|error| error.context(object_name(&release.id, release.revision)))
    }

    async fn get(&self, Release { id, revision, .. }: &Release) -> Result<Value> {
        let objects = self.objects(Some(&id.namespace));
        let object = objects.get(&object_name(id, *revision)).await?;
        object.ok_or_else(|| {
            let message = format!("revision {revision} of {id} was deleted just now");
            Error::new(code::release::RACE, message).hint("run again")
        })
    }

    /// Replaces our labels on a revision.
    pub(super) async fn set_labels(
        &self,
        release: &Release,
        labels: ReleaseLabels,
    ) -> Result<Release> {
        let patch = json!({"metadata": {"labels": labels.changes_from(&release.labels)}});
        self.patch(release, &patch).await?;
        let updated = Release {
            labels,
            ..release.clone()
        };
        self.remember(&release.id, Some(updated.clone()));
        Ok(updated)
    }

    /// Sets a revision's status to failed, unless it has moved on. Helm reads the body, we the label.
    pub(super) async fn fail(&self, release: &Release) -> Result<()> {
        self.forget(&release.id);
        let object = self.get(release).await?;
        if revision_of(&object).is_none_or(|now| now.status != release.status) {
            return Ok(());
        }
        let mut record: Value = self.decode(release, body_of(&object))?;
        if let Some(info) = record.get_mut("info").and_then(Value::as_object_mut) {
            info.insert("status".into(), "failed".into());
            info.insert(
                "description".into(),
                format!("Abandoned in {}", release.status).into(),
            );
        }
        let patch = json!({
            "metadata": {
                "resourceVersion": object["metadata"]["resourceVersion"],
                "labels": {"status": "failed"},
            },
            "data": {"release": self.driver.encode(&record)?},
        });
        match self.patch(release, &patch).await {
            Err(error) if error.code == code::cluster::CONFLICT => Ok(()),
            other => other,
        }
    }

    pub(super) async fn replace_manifest(&self, release: &Release, manifest: String) -> Result<()> {
        self.seen()
            .bodies
            .remove(&(release.id.clone(), release.revision));
        let object = self.get(release).await?;
        let mut record: serde_json::Map<String, Value> = self.decode(release, body_of(&object))?;
        record.insert("manifest".into(), manifest.into());
        let patch = json!({
            "metadata": {"resourceVersion": object["metadata"]["resourceVersion"]},
            "data": {"release": self.driver.encode(&record.into())?},
        });
        self.patch(release, &patch).await
    }

    async fn patch(&self, release: &Release, patch: &Value) -> Result<()> {
        let name = object_name(&release.id, release.revision);
        self.objects(Some(&release.id.namespace))
            .merge_patch(&name, patch)
            .await
            .map(drop)
    }
}

/// As `makeKey` in Helm's pkg/storage/storage.go.
fn object_name(id: &ReleaseId, revision: u32) -> String {
    format!("sh.helm.release.v1.{}.v{revision}", id.name)
}

fn body_of(object: &Value) -> &str {
    object["data"]["release"].as_str().unwrap_or_default()
}

/// The revision that a storage object's metadata describes.
fn revision_of(object: &Value) -> Option<Release> {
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
fn latest_of(objects: &[Value]) -> BTreeMap<ReleaseId, Release> {
    let mut history = Vec::from_iter(objects.iter().filter_map(revision_of));
    history.sort_by_key(|release| release.revision);
    let mut latest: BTreeMap<ReleaseId, (Release, Option<u32>)> = BTreeMap::new();
    for mut release in history {
        let (before, deployed) = latest.remove(&release.id).unzip();
        let deployed = match release.status {
            Status::Deployed => Some(release.revision),
            Status::Uninstalled => None,
            _ => deployed.flatten(),
        };
        // Helm also supersedes a failed revision, in a rollback, and an uninstalled one, in an install
        // (pkg/action/rollback.go and install.go). So our own label knows better than that status.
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
