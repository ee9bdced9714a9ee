//! Reads and labels Helm's release storage through the API server, with no `helm` process.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::record::{Driver, HelmRecord};
use super::revisions::{latest_of, revision_of};
use crate::{Content, Release, ReleaseId, ReleaseLabels, SiteOwner, Status};
use cluster::{ApiType, Cluster, Objects, locked};
use diagnostics::{Error, Result, code};

/// How long a cached release is used.
const FRESH_FOR: Duration = Duration::from_secs(10);
const NAMESPACES_AT_ONCE: usize = 32;

/// Helm's storage, and what we last saw in it.
pub(super) struct HelmStorage {
    cluster: Cluster,
    driver: Driver,
    /// Selects the deployed revisions that bear the site's release prefix.
    deployed: String,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    latest: HashMap<ReleaseId, (Option<Release>, Instant)>,
    /// Handed out once: most are needed just once, and some never.
    bodies: HashMap<(ReleaseId, u32), Arc<Body>>,
    /// By namespace, the bodies that were read before the run had its lock.
    unconfirmed: HashMap<String, Bodies>,
}

type Bodies = HashMap<ReleaseId, Arc<Body>>;

/// A revision's JSON, still encoded.
struct Body {
    resource_version: Value,
    encoded: String,
    content: OnceLock<Result<Arc<Content>>>,
}

impl Body {
    fn of(object: &Value) -> Arc<Self> {
        Arc::new(Self {
            resource_version: object["metadata"]["resourceVersion"].clone(),
            encoded: body_of(object).to_owned(),
            content: OnceLock::new(),
        })
    }

    fn content(&self, driver: Driver) -> Result<Arc<Content>> {
        let decode = || {
            Ok(Arc::new(
                driver.decode::<HelmRecord>(&self.encoded)?.into_content(),
            ))
        };
        self.content.get_or_init(decode).clone()
    }
}

impl HelmStorage {
    pub(super) fn new(cluster: Cluster, driver: Driver, release_prefix: &str) -> Self {
        let prefix = SiteOwner::new(release_prefix, "").prefix;
        Self {
            cluster,
            driver,
            deployed: format!("owner=helm,status=deployed,armada-run/prefix={prefix}"),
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

    /// Reads the site's deployed revisions, for [`Self::prefetch`] to confirm.
    pub(super) async fn read_deployed(&self, namespaces: &[String]) -> Result<Vec<ReleaseId>> {
        let reads = namespaces.iter().map(async |namespace| {
            let bodies = self.deployed_in(namespace).await?;
            let ids = Vec::from_iter(bodies.keys().cloned());
            self.seen().unconfirmed.insert(namespace.clone(), bodies);
            Ok(ids)
        });
        stream::iter(Vec::from_iter(reads))
            .buffer_unordered(NAMESPACES_AT_ONCE)
            .try_concat()
            .await
    }

    async fn deployed_in(&self, namespace: &str) -> Result<Bodies> {
        let objects = self.objects(Some(namespace)).list(&self.deployed).await?;
        let body = |object: Value| Some((revision_of(&object)?.id, Body::of(&object)));
        Ok(objects.into_iter().filter_map(body).collect())
    }

    /// What [`Self::read_deployed`] found for a release.
    pub(super) fn peek(&self, id: &ReleaseId) -> Option<Arc<Content>> {
        let body = self.seen().unconfirmed.get(&id.namespace)?.get(id)?.clone();
        body.content(self.driver).ok()
    }

    /// Reads these releases with two requests a namespace: every revision's labels, and the bodies
    /// of the site's deployed ones.
    pub(super) async fn prefetch(&self, ids: &[ReleaseId]) -> Result<()> {
        let mut namespaces: BTreeMap<String, BTreeSet<ReleaseId>> = BTreeMap::new();
        for id in ids {
            namespaces
                .entry(id.namespace.clone())
                .or_default()
                .insert(id.clone());
        }
        stream::iter(namespaces)
            .map(|(namespace, ids)| self.prefetch_namespace(namespace, ids))
            .buffer_unordered(NAMESPACES_AT_ONCE)
            .try_collect()
            .await
    }

    async fn prefetch_namespace(&self, namespace: String, ids: BTreeSet<ReleaseId>) -> Result<()> {
        let objects = self.objects(Some(&namespace));
        let earlier = self.seen().unconfirmed.get(&namespace).cloned();
        let bodies = async {
            match earlier {
                Some(bodies) => Ok(bodies),
                None => self.deployed_in(&namespace).await,
            }
        };
        let (revisions, bodies) = tokio::try_join!(objects.list_metadata("owner=helm"), bodies)?;
        self.seen().unconfirmed.remove(&namespace);
        for object in &revisions {
            if let Some(release) = revision_of(object).filter(|release| ids.contains(&release.id))
                && let Some(body) = bodies.get(&release.id)
                && body.resource_version == object["metadata"]["resourceVersion"]
            {
                self.keep_body(&release, body.clone());
            }
        }
        let mut latest = latest_of(&revisions);
        for id in &ids {
            self.remember(id, latest.remove(id));
        }
        Ok(())
    }

    fn keep_body(&self, release: &Release, body: Arc<Body>) {
        let key = (release.id.clone(), release.revision);
        self.seen().bodies.insert(key, body);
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

    /// One revision, read now. Its `last_deployed` is right only if it is deployed.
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
        Ok(revision_of(&object).inspect(|release| self.keep_body(release, Body::of(&object))))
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

    /// What a revision holds.
    pub(super) async fn content(&self, release: &Release) -> Result<Arc<Content>> {
        let content = self.take_body(release).await?.content(self.driver);
        content.map_err(|error| error.context(object_name(&release.id, release.revision)))
    }

    /// A revision's JSON.
    pub(super) async fn body<T: DeserializeOwned>(&self, release: &Release) -> Result<T> {
        self.decode(release, &self.take_body(release).await?.encoded)
    }

    async fn take_body(&self, release: &Release) -> Result<Arc<Body>> {
        let key = (release.id.clone(), release.revision);
        let kept = self.seen().bodies.remove(&key);
        match kept {
            Some(body) => Ok(body),
            None => Ok(Body::of(&self.get(release).await?)),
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

    /// Sets a revision's status to failed, unless it has moved on. Helm reads the status from
    /// the body and we read it from the label, so both are set.
    pub(super) async fn mark_failed(&self, release: &Release) -> Result<()> {
        self.forget(&release.id);
        let object = self.get(release).await?;
        if revision_of(&object).is_none_or(|now| now.status != release.status) {
            return Ok(());
        }
        let mut record: Value = self.decode(release, body_of(&object))?;
        if release.status == Status::Failed && record["info"]["status"] == "failed" {
            return Ok(());
        }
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
