//! Installs and upgrades through `helm`, and confirms that the revision is the one we labelled.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::command::HelmCommand;
use super::record::HelmRecord;
use super::{compare, read::Helm};
use crate::{
    Backend, CallContext, Content, Desired, Release, ReleaseId, ReleaseLabels, ReleaseReader,
    Rollback, Status, Uninstall, Write, WriteKind, mentions,
};
use cluster::KubeObject;
use diagnostics::{Error, Result, code};

/// How long a chart with no hooks goes before we watch for its revision, to free the slot. Helm has
/// mostly ended by then, which saves the watch.
const WITHOUT_HOOKS: Duration = Duration::from_secs(1);

#[async_trait]
impl Backend for Helm {
    async fn write(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        write: Write,
        call: &CallContext,
    ) -> Result<Release> {
        let Write {
            kind,
            wait,
            mut labels,
            hooks,
            slot,
        } = write;
        let id = &desired.id;
        let next = over.map_or(0, |over| over.revision).saturating_add(1);
        labels.inputs = Some((next, compare::digest(desired)));
        let (major, folder) = self.set_up(desired).await?;
        self.remove_leftover_hooks(hooks, id, call).await?;
        if let Some(failed) = over.filter(|over| over.status == Status::Failed) {
            // Helm encodes a record before it labels it (`newSecretsObject` in pkg/storage/driver), so
            // a signal between the two leaves one that is labelled failed, and pending within.
            self.storage.mark_failed(failed).await?;
        }
        let none = ReleaseLabels::default();
        let inherited = match (kind, over) {
            (WriteKind::Upgrade(_), Some(over)) => &over.labels,
            _ => {
                // Helm's `--create-namespace` doubles its cost.
                self.cluster.ensure_namespace(&id.namespace).await?;
                &none
            }
        };
        let line = HelmCommand::write(major, kind, desired, &folder, call)
            .replace(kind == WriteKind::Install && over.is_some())
            .keep_history(kind != WriteKind::Install && labels.residue.is_some())
            .wait(wait)
            .labels(&labels, inherited);
        self.storage.forget(id);
        let free_slot = async {
            if !mentions(desired, "helm.sh/hook") {
                tokio::time::sleep(WITHOUT_HOOKS).await;
            }
            // If the watch fails, freeing the slot early is the side that cannot deadlock.
            let _ = self
                .storage
                .until(id, next, |status| status.is_some())
                .await;
            drop(slot);
            std::future::pending().await
        };
        let output = tokio::select! {
            output = self.program.run(line.invocation, call) => output?,
            never = free_slot => never,
        };
        let release = self.confirm(id, next, &labels).await?;
        self.pass_on_warnings(&release, &output.stderr, call)
            .await?;
        Ok(release)
    }

    async fn set_labels(
        &self,
        release: &Release,
        mut labels: ReleaseLabels,
        adopt: Option<&Desired>,
    ) -> Result<Release> {
        if let Some(desired) = adopt {
            labels.inputs = Some((release.revision, compare::digest(desired)));
        }
        self.storage.set_labels(release, labels).await
    }

    async fn replace_manifest(&self, release: &Release, manifest: String) -> Result<()> {
        self.storage.replace_manifest(release, manifest).await
    }

    async fn mark_failed(&self, release: &Release, _: &CallContext) -> Result<()> {
        self.storage.mark_failed(release).await
    }

    async fn rollback(
        &self,
        release: &Release,
        to: Rollback,
        call: &CallContext,
    ) -> Result<Release> {
        let line = HelmCommand::rollback(self.program.major().await?, &release.id, to, call)
            .keep_history(release.first_failed().is_some());
        self.storage.forget(&release.id);
        self.program.run(line.invocation, call).await?;
        let latest = self.storage.observe(&release.id).await?;
        latest
            .filter(|latest| latest.status == Status::Deployed)
            .ok_or_else(|| raced(&release.id))
    }

    async fn uninstall(&self, release: &Release, how: Uninstall, call: &CallContext) -> Result<()> {
        let line = HelmCommand::uninstall(self.program.major().await?, &release.id, how, call);
        self.storage.forget(&release.id);
        self.program.run(line.invocation, call).await.map(drop)
    }

    async fn test(&self, release: &Release, call: &CallContext) -> Result<Vec<String>> {
        let line = HelmCommand::test(self.program.major().await?, &release.id, call);
        let tests = |content: &Content| content.hooks.iter().filter(|hook| hook.is_test()).count();
        // The timeout is for each test, and they run in turn.
        let count = u32::try_from(tests(&*self.content(release).await?))
            .unwrap_or(u32::MAX)
            .max(1);
        let whole = CallContext {
            timeout: call.timeout.saturating_mul(count),
            cancel: call.cancel.clone(),
            events: call.events.clone(),
        };
        let Err(error) = self.program.run(line.invocation, &whole).await else {
            return Ok(Vec::new());
        };
        if error.code == code::run::INTERRUPTED {
            return Err(error);
        }
        let failed = self
            .storage
            .body::<HelmRecord>(release)
            .await?
            .failed_tests();
        if failed.is_empty() {
            Err(error)
        } else {
            Ok(failed)
        }
    }
}

impl Helm {
    /// The revision that Helm has just written, or a race error if it is not the predicted one.
    async fn confirm(
        &self,
        id: &ReleaseId,
        predicted: u32,
        labels: &ReleaseLabels,
    ) -> Result<Release> {
        let ours = |release: &Release| {
            release.status == Status::Deployed && release.labels.inputs == labels.inputs
        };
        if let Some(release) = self.storage.revision(id, predicted).await?.filter(ours) {
            return Ok(release);
        }
        // Our label names the predicted revision, so the next upgrade, by anyone, would seem ours.
        let latest = self.storage.observe(id).await?;
        if let Some(lower) = latest.filter(|latest| latest.revision < predicted) {
            let labels = ReleaseLabels {
                inputs: None,
                lock: None,
                ..lower.labels.clone()
            };
            self.storage.set_labels(&lower, labels).await?;
        }
        Err(raced(id))
    }

    /// A hook that failed or was interrupted, in whichever revision, and whose policy keeps it, would
    /// fail every later attempt with "already exists".
    async fn remove_leftover_hooks(
        &self,
        mut hooks: Vec<Value>,
        id: &ReleaseId,
        call: &CallContext,
    ) -> Result<()> {
        hooks.retain(|hook| !crate::is_replaced_hook(hook) && !hook.is_test());
        crate::remove_hooks(&self.cluster, hooks, id, call, crate::is_leftover_hook).await
    }

    async fn pass_on_warnings(
        &self,
        release: &Release,
        stderr: &str,
        call: &CallContext,
    ) -> Result<()> {
        let warnings: Vec<String> = stderr.lines().filter_map(server_warning).collect();
        if !warnings.is_empty() {
            // A warning may quote an object, so its secrets must be known first.
            self.content(release).await?.objects(&call.events)?;
        }
        for warning in warnings {
            call.events.warn(Error::new(
                code::release::SERVER_WARNING,
                format!("the API server warns: {warning}"),
            ));
        }
        Ok(())
    }
}

/// The text of a line in which Helm logs a warning from the API server.
fn server_warning(line: &str) -> Option<String> {
    let Some((_, text)) = line.split_once("\"Warning: ") else {
        // The client library of older Helms logs it bare.
        let (_, text) = line.split_once(" warnings.go:")?.1.split_once("] ")?;
        return Some(text.to_owned());
    };
    Some(text.strip_suffix('"').unwrap_or(text).replace("\\\"", "\""))
}

fn raced(id: &ReleaseId) -> Error {
    Error::new(
        code::release::RACE,
        format!("someone else changed {id} while Helm was writing it"),
    )
    .hint("run again")
}
