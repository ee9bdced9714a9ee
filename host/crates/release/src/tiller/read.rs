//! The half of the Tiller back end that changes nothing.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Tiller, check, compare, convert};
use super::{failure::raced, hapi::rpc, notes::Note, pending::POLL, stored::Stored};
use crate::{
    CallContext, Content, Desired, Inputs, Release, ReleaseId, ReleaseReader, interrupted,
};
use diagnostics::{Events, Result};

/// The name that a dry run goes by while the real one is taken.
const DRY_RUN_NAME: &str = "armada-run-dry-run";

#[async_trait]
impl ReleaseReader for Tiller {
    fn name(&self) -> String {
        format!("Tiller {}", self.version())
    }

    fn recreates_pods(&self) -> bool {
        true
    }

    fn check(&self, desired: &Desired, events: &Events) -> Result<()> {
        check::check(desired, events)
    }

    async fn list(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>> {
        let mut releases = self.storage.list().await?;
        releases.retain(|release| {
            namespaces.is_none_or(|namespaces| namespaces.contains(&release.id.namespace))
        });
        Ok(releases)
    }

    async fn prefetch(&self, ids: &[ReleaseId]) -> Result<()> {
        self.storage
            .prefetch(ids.iter().map(|id| id.name.clone()).collect())
            .await
    }

    fn peek(&self, id: &ReleaseId) -> Option<Arc<Content>> {
        let latest = self.storage.remembered(&id.name)?.latest?;
        let content = (latest.head.status() == crate::Status::Deployed).then(|| latest.content());
        content?.ok().map(Arc::new)
    }

    async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>> {
        Ok(self.storage.get_cached(&id.name).await?.release(&id.name))
    }

    async fn observe(&self, id: &ReleaseId) -> Result<Option<Release>> {
        if let Some(preview) = self.in_flight.get(&id.name).await {
            return Ok(Some(Note::default().describe(&preview.head, None)));
        }
        Ok(self.storage.observe(&id.name).await?.release(&id.name))
    }

    async fn history(&self, id: &ReleaseId) -> Result<Vec<Release>> {
        self.storage.history(&id.name).await
    }

    async fn changed(&self, release: &Release) -> Result<()> {
        let name = &release.id.name;
        loop {
            tokio::time::sleep(POLL).await;
            let now = self.storage.latest(name).await?.release(name);
            if now
                .is_none_or(|now| (now.revision, now.status) != (release.revision, release.status))
            {
                return Ok(());
            }
        }
    }

    async fn content(&self, release: &Release) -> Result<Arc<Content>> {
        let preview = self.in_flight.get(&release.id.name).await;
        let stored = match preview.filter(|preview| preview.head.revision == release.revision) {
            Some(preview) => preview,
            None => self.stored(release).await?,
        };
        Ok(Arc::new(stored.content()?))
    }

    async fn compare(
        &self,
        release: &Release,
        desired: &Desired,
        _: &CallContext,
    ) -> Result<Inputs> {
        let is_ours = release
            .labels
            .inputs
            .as_ref()
            .is_some_and(|(revision, _)| *revision == release.revision);
        compare::inputs(&*self.stored(release).await?, desired, is_ours)
    }

    async fn render(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        call: &CallContext,
    ) -> Result<Content> {
        let upgrades = over.is_some_and(|over| over.last_deployed.is_some());
        self.preview(desired, over, upgrades, call).await?.content()
    }
}

impl Tiller {
    /// The next revision, as Tiller would store it.
    ///
    /// Tiller refuses a dry run over most states of a release. So this is always the dry install
    /// of a free name, with a template that puts the real name and revision into `.Release` before any other runs.
    pub(super) async fn preview(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        upgrades: bool,
        call: &CallContext,
    ) -> Result<Stored> {
        let (mut chart, mut name) = (convert::chart(desired)?, desired.id.name.clone());
        if let Some(over) = over {
            let revision = if upgrades {
                over.revision.saturating_add(1)
            } else {
                1
            };
            let facts = [
                ("Name", Value::from(name)),
                ("IsUpgrade", upgrades.into()),
                ("IsInstall", (!upgrades).into()),
                ("Revision", revision.into()),
            ];
            let text = facts
                .map(|(key, value)| format!("{{{{ $_ := set .Release \"{key}\" {value} }}}}"))
                .concat();
            // The deepest path is rendered first (`sortTemplates` in pkg/engine/engine.go).
            chart.templates.push(convert::template(
                &format!("templates/{}release.yaml", "first/".repeat(200)),
                text,
            ));
            name = DRY_RUN_NAME.to_owned();
        }
        let request = rpc::InstallRequest {
            name,
            namespace: desired.id.namespace.clone(),
            chart: Some(chart),
            values: Some(convert::config(&desired.values)),
            disable_crd_hook: upgrades,
            ..rpc::InstallRequest::default()
        };
        let dry_run = call
            .cancel
            .run_until_cancelled(self.storage.client.dry_run(request));
        let record = dry_run.await.ok_or_else(interrupted)??;
        check::check_size(&record)?;
        Ok(Stored::of(record))
    }

    pub(super) async fn stored(&self, release: &Release) -> Result<Arc<Stored>> {
        let Release { id, revision, .. } = release;
        let newest = self
            .storage
            .remembered(&id.name)
            .and_then(|known| known.newest(&id.name));
        match newest.filter(|newest| newest.head.revision == *revision) {
            Some(stored) => Ok(stored),
            None => {
                let record = self.storage.client.revision(&id.name, *revision).await?;
                Ok(Arc::new(Stored::of(record.ok_or_else(|| raced(id))?)))
            }
        }
    }
}
