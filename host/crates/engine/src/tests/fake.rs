//! A back end and an empty API server, both in memory.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use cluster::{Cluster, Identity};
use diagnostics::{Events, Result};
use http::{Request, Response};
use kube::client::Body;
use release::{
    Backend, CallContext, Content, Desired, Inputs, Release, ReleaseId, ReleaseLabels,
    ReleaseReader, Rollback, Status, Write, WriteKind,
};
use serde_json::{Value, json};

/// One release, and the writes that it has been sent.
#[derive(Default)]
pub struct FakeBackend {
    pub latest: Mutex<Option<Release>>,
    pub content: Content,
    /// How a deployed revision compares; the same if not given.
    pub inputs: Option<Inputs>,
    /// When someone else's pending revision is deployed; never if not given.
    pub settles_after: Option<Duration>,
    pub writes: Mutex<Vec<&'static str>>,
}

impl FakeBackend {
    fn record(&self, verb: &'static str, latest: Option<Release>) {
        self.writes.lock().unwrap().push(verb);
        *self.latest.lock().unwrap() = latest;
    }
}

#[async_trait]
impl ReleaseReader for FakeBackend {
    fn name(&self) -> String {
        "Fake".into()
    }

    fn recreates_pods(&self) -> bool {
        true
    }

    fn check(&self, _: &Desired, _: &Events) -> Result<()> {
        Ok(())
    }

    async fn list(&self, _: Option<&[String]>) -> Result<Vec<Release>> {
        Ok(Vec::from_iter(self.latest.lock().unwrap().clone()))
    }

    async fn prefetch(&self, _: &[ReleaseId]) -> Result<()> {
        Ok(())
    }

    fn peek(&self, _: &ReleaseId) -> Option<Arc<Content>> {
        None
    }

    async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>> {
        self.observe(id).await
    }

    async fn observe(&self, _: &ReleaseId) -> Result<Option<Release>> {
        Ok(self.latest.lock().unwrap().clone())
    }

    async fn history(&self, id: &ReleaseId) -> Result<Vec<Release>> {
        Ok(Vec::from_iter(self.observe(id).await?))
    }

    async fn changed(&self, _: &Release) -> Result<()> {
        tokio::time::sleep(self.settles_after.unwrap_or(Duration::MAX)).await;
        self.latest.lock().unwrap().as_mut().unwrap().status = Status::Deployed;
        Ok(())
    }

    async fn content(&self, _: &Release) -> Result<Arc<Content>> {
        Ok(Arc::new(self.content.clone()))
    }

    async fn compare(&self, _: &Release, _: &Desired, _: &CallContext) -> Result<Inputs> {
        Ok(self.inputs.unwrap_or(Inputs::Same))
    }

    async fn render(&self, _: &Desired, _: Option<&Release>, _: &CallContext) -> Result<Content> {
        Ok(self.content.clone())
    }
}

#[async_trait]
impl Backend for FakeBackend {
    async fn write(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        write: Write,
        _: &CallContext,
    ) -> Result<Release> {
        let revision = over.map_or(1, |over| over.revision + 1);
        let release = Release {
            id: desired.id.clone(),
            revision,
            status: Status::Deployed,
            since: jiff::Timestamp::now(),
            last_deployed: Some(revision),
            labels: write.labels,
        };
        let verb = match write.kind {
            WriteKind::Install => "install",
            WriteKind::Upgrade(_) => "upgrade",
        };
        self.record(verb, Some(release.clone()));
        Ok(release)
    }

    async fn set_labels(
        &self,
        release: &Release,
        labels: ReleaseLabels,
        adopt: Option<&Desired>,
    ) -> Result<Release> {
        let release = Release {
            labels,
            ..release.clone()
        };
        self.writes.lock().unwrap().extend(adopt.map(|_| "adopt"));
        *self.latest.lock().unwrap() = Some(release.clone());
        Ok(release)
    }

    async fn replace_manifest(&self, _: &Release, _: String) -> Result<()> {
        self.writes.lock().unwrap().push("replace manifest");
        Ok(())
    }

    async fn mark_failed(&self, release: &Release, _: &CallContext) -> Result<()> {
        let status = Status::Failed;
        self.record(
            "mark failed",
            Some(Release {
                status,
                ..release.clone()
            }),
        );
        Ok(())
    }

    async fn rollback(&self, release: &Release, _: Rollback, _: &CallContext) -> Result<Release> {
        let release = release.at(release.revision + 1);
        self.record("rollback", Some(release.clone()));
        Ok(release)
    }

    async fn uninstall(&self, _: &Release, _: release::Uninstall, _: &CallContext) -> Result<()> {
        self.record("uninstall", None);
        Ok(())
    }

    async fn test(&self, _: &Release, _: &CallContext) -> Result<Vec<String>> {
        self.writes.lock().unwrap().push("test");
        Ok(Vec::new())
    }
}

/// A cluster that has no objects but the run's Lease, and the claim `data`.
pub fn empty_cluster(events: &Events) -> Cluster {
    let lease = Arc::<OnceLock<Value>>::default();
    let answer = move |request: Request<Body>| {
        let lease = Arc::clone(&lease);
        async move {
            let uri = request.uri().to_string();
            let sent = request.into_body().collect_bytes().await.unwrap();
            let (status, body) = if uri.contains("/leases") {
                let mut lease = lease
                    .get_or_init(|| serde_json::from_slice(&sent).unwrap())
                    .clone();
                lease["metadata"]["resourceVersion"] = "1".into();
                (200, lease.to_string())
            } else if uri.ends_with("/persistentvolumeclaims/data") {
                (200, json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}).to_string())
            } else if uri.contains("watch=") {
                (200, String::new())
            } else if uri.contains("limit=") {
                (
                    200,
                    json!({"metadata": {"resourceVersion": "1"}}).to_string(),
                )
            } else {
                (404, String::new())
            };
            let response = Response::builder().status(status);
            Ok::<_, Infallible>(response.body(Body::from(body.into_bytes())).unwrap())
        }
    };
    let client = kube::Client::new(tower::service_fn(answer), "default");
    Cluster::new(
        client,
        "memory".into(),
        Identity::default(),
        &Default::default(),
        events,
    )
}
