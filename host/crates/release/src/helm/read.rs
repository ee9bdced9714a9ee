//! The half of the Helm back end that changes nothing.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::command::HelmCommand;
use super::compare::{self, StoredRelease};
use super::folders::Folders;
use super::program::{Major, Program};
use super::record::{self, Driver, HelmRecord};
use super::{check, storage::HelmStorage};
use crate::{
    CallContext, Content, Desired, Hook, Inputs, Release, ReleaseId, ReleaseReader, Status,
    WriteKind, awaits_crd,
};
use cluster::{Cluster, KubeObject};
use diagnostics::{Error, Events, Result, code};
use manifest::{UpgradeOptions, yaml};
use serde_json::Value;

/// The back end for Helm 3 and 4.
pub struct Helm {
    pub(super) cluster: Cluster,
    pub(super) storage: HelmStorage,
    pub(super) program: Program,
    folders: Folders,
}

impl Helm {
    /// Starts nothing and asks nothing.
    pub fn new(cluster: &Cluster, program: PathBuf, driver: Driver, release_prefix: &str) -> Self {
        Self {
            cluster: cluster.clone(),
            storage: HelmStorage::new(cluster.clone(), driver, release_prefix),
            program: Program::new(
                program,
                cluster.env().clone(),
                Some((cluster.clone(), driver)),
            ),
            folders: Folders::new(),
        }
    }

    /// The site's deployed releases in these namespaces, which a later `prefetch` need not read again.
    pub async fn read_deployed(&self, namespaces: &[String]) -> Result<Vec<ReleaseId>> {
        self.storage.read_deployed(namespaces).await
    }

    /// Fails unless the program is a Helm that we can drive.
    pub async fn probe(&self) -> Result<()> {
        self.program.major().await.map(drop)
    }

    /// The version of Helm, and a copy of the chart for it to read.
    pub(super) async fn set_up(&self, desired: &Desired) -> Result<(Major, PathBuf)> {
        tokio::try_join!(self.program.major(), self.folders.of(&desired.chart))
    }

    /// The next revision as Helm would store it, in JSON.
    async fn dry_run(
        &self,
        desired: &Desired,
        kind: WriteKind,
        call: &CallContext,
    ) -> Result<Vec<u8>> {
        let (major, folder) = self.set_up(desired).await?;
        let line = HelmCommand::write(major, kind, desired, &folder, call)
            .replace(kind == WriteKind::Install)
            .dry_run();
        Ok(self.program.run(line.invocation, call).await?.stdout)
    }

    async fn template(
        &self,
        desired: &Desired,
        upgrades: bool,
        call: &CallContext,
    ) -> Result<Content> {
        let ((major, folder), mut capabilities) =
            tokio::try_join!(self.set_up(desired), self.cluster.capabilities())?;
        for crd in crate::crds::shipped(desired, &call.events) {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let (group, kind) = (
                text(&crd["spec"]["group"]),
                text(&crd["spec"]["names"]["kind"]),
            );
            for version in crd["spec"]["versions"].as_array().into_iter().flatten() {
                let api = format!("{group}/{}", text(&version["name"]));
                capabilities.1.extend([format!("{api}/{kind}"), api]);
            }
        }
        let line = HelmCommand::template(major, desired, &folder, upgrades, capabilities, call);
        let output = self.program.run(line.invocation, call).await?;
        let mut content = Content {
            values: (*desired.values).clone(),
            ..Content::default()
        };
        for object in yaml::parse_stream(&String::from_utf8_lossy(&output.stdout))? {
            let manifest = format!("---\n{}", yaml::to_string(&object));
            if object.hook_events().next().is_none() {
                content.manifest += &manifest;
                continue;
            }
            let event = |event: &str| {
                if event.starts_with("test") {
                    "test"
                } else {
                    event
                }
                .to_owned()
            };
            content.hooks.push(Hook {
                kind: object.kind().to_owned(),
                name: object.name().to_owned(),
                events: object.hook_events().map(event).collect(),
                manifest,
                ..Hook::default()
            });
        }
        Ok(content)
    }

    /// Compares a revision that bears no label of its own with what is wanted.
    async fn compare_stored(
        &self,
        release: &Release,
        desired: &Desired,
        call: &CallContext,
    ) -> Result<Inputs> {
        let stored: StoredRelease = self.storage.body(release).await?;
        if !stored.has_values(desired) {
            return Ok(Inputs::ValuesChanged);
        }
        let subcharts = stored.shows_subcharts() || !desired.chart.subcharts().is_empty();
        if !subcharts && stored.has_chart(&desired.chart) {
            return Ok(Inputs::Adoptable {
                subcharts_render_differently: false,
            });
        }
        let upgrade = WriteKind::Upgrade(UpgradeOptions::default());
        let next: StoredRelease = match self.dry_run(desired, upgrade, call).await {
            // What is deployed did render, so this is another chart; its CRD may be yet to come.
            Err(error) if awaits_crd(&error) || is_stored_api_gone(&error) => {
                return Ok(Inputs::ChartChanged);
            }
            json => record::from_json(&json?)?,
        };
        let differs = subcharts && !stored.renders_like(&next);
        // An inherited label shows a hand-run change to a release of ours, which is to be undone.
        let changed_by_hand = release.labels.inputs.is_some();
        Ok(
            if !stored.has_chart_of(&next) || (differs && changed_by_hand) {
                Inputs::ChartChanged
            } else {
                Inputs::Adoptable {
                    subcharts_render_differently: differs,
                }
            },
        )
    }
}

#[async_trait]
impl ReleaseReader for Helm {
    fn name(&self) -> String {
        "Helm".into()
    }

    fn recreates_pods(&self) -> bool {
        false
    }

    fn patches_three_way(&self) -> bool {
        true
    }

    fn installs_crds(&self) -> bool {
        true
    }

    fn object_selector(&self) -> &'static str {
        "app.kubernetes.io/managed-by=Helm"
    }

    fn as_created(&self, object: &Value, id: &ReleaseId) -> Value {
        let mut object = object.clone();
        for (map, key, value) in [
            ("labels", "app.kubernetes.io/managed-by", "Helm"),
            ("annotations", crate::model::OWNER_NAME, &id.name),
            ("annotations", crate::model::OWNER_NAMESPACE, &id.namespace),
        ] {
            if let Some(metadata) = object.get_mut("metadata").and_then(|it| it.as_object_mut()) {
                let mut entries = metadata
                    .get(map)
                    .and_then(|it| it.as_object().cloned())
                    .unwrap_or_default();
                entries.insert(key.into(), value.into());
                metadata.insert(map.into(), entries.into());
            }
        }
        object
    }

    fn check(&self, desired: &Desired, events: &Events) -> Result<()> {
        check::check(desired, events)
    }

    async fn list(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>> {
        let Some(namespaces) = namespaces else {
            return self.storage.list(None).await;
        };
        let lists = namespaces
            .iter()
            .map(|namespace| self.storage.list(Some(namespace)));
        Ok(futures::future::try_join_all(lists).await?.concat())
    }

    async fn prefetch(&self, ids: &[ReleaseId]) -> Result<()> {
        self.storage.prefetch(ids).await
    }

    fn peek(&self, id: &ReleaseId) -> Option<Arc<Content>> {
        self.storage.peek(id)
    }

    async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>> {
        self.storage.get_cached(id).await
    }

    async fn observe(&self, id: &ReleaseId) -> Result<Option<Release>> {
        self.storage.observe(id).await
    }

    async fn history(&self, id: &ReleaseId) -> Result<Vec<Release>> {
        self.storage.history(id).await
    }

    async fn changed(&self, release: &Release) -> Result<()> {
        let Release {
            id,
            revision,
            status,
            ..
        } = release;
        let moved = self
            .storage
            .until(id, *revision, |now| now != Some(*status));
        // A rollback by hand leaves the pending revision as it is, and adds one.
        let next = revision.saturating_add(1);
        let overtaken = self.storage.until(id, next, |next| next.is_some());
        tokio::select! {
            moved = moved => moved,
            overtaken = overtaken => overtaken,
        }
    }

    async fn content(&self, release: &Release) -> Result<Arc<Content>> {
        self.storage.content(release).await
    }

    async fn compare(
        &self,
        release: &Release,
        desired: &Desired,
        call: &CallContext,
    ) -> Result<Inputs> {
        match compare::by_label(release, desired) {
            Some(inputs) => Ok(inputs),
            None => self.compare_stored(release, desired, call).await,
        }
    }

    async fn render(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        call: &CallContext,
    ) -> Result<Content> {
        // Helm refuses even a dry upgrade of anything else.
        let upgrades = over.is_some_and(|over| {
            matches!(over.status, Status::Deployed | Status::Failed) && over.last_deployed.is_some()
        });
        let kind = if upgrades {
            WriteKind::Upgrade(UpgradeOptions::default())
        } else {
            WriteKind::Install
        };
        match self.dry_run(desired, kind, call).await {
            // An install brings the chart's `crds/` along, and so do we for an upgrade, but not for a dry run.
            Err(error)
                if awaits_crd(&error)
                    && !is_stored_api_gone(&error)
                    && (!upgrades || crate::crds::ships_any(&desired.chart)) =>
            {
                if !crate::crds::ships_any(&desired.chart) {
                    call.events.warn(Error::new(
                        code::release::CRD_TO_COME,
                        "rendered without checking its kinds, as a CRD is not installed yet",
                    ));
                }
                self.template(desired, upgrades, call).await
            }
            // A failed revision may be pending within, which only a write mends.
            Err(error)
                if is_stored_api_gone(&error)
                    || error.code == code::release::RACE
                        && over.is_some_and(|over| over.status == Status::Failed) =>
            {
                self.template(desired, upgrades, call).await
            }
            json => {
                let json = json?;
                record::check_size(&json)?;
                Ok(record::from_json::<HelmRecord>(&json)?.into_content())
            }
        }
    }
}

/// Even a dry upgrade builds the objects of the deployed revision: `performUpgrade` in pkg/action/upgrade.go.
fn is_stored_api_gone(error: &Error) -> bool {
    error.message.contains("current release manifest")
}
