//! Writing a new revision: the purge and the actions before it, and what follows its failure.

use serde_json::Value;

use super::blocked::Pending;
use super::revision::{Revision, remark};
use super::turn::{Assessment, Turn};
use super::{Outcome, delete, leftovers};
use cluster::{ApiType, Lock};
use diagnostics::{Error, Phase, Result, code};
use release::{
    CallContext, Guard, Release, ReleaseLabels, Status, Step, Write, WriteKind, may_have_hook,
    place, remove_and_wait,
};

impl Turn<'_> {
    /// Takes a step that installs or upgrades.
    pub(super) async fn change(&mut self, assessment: &Assessment, lock: &Lock) -> Result<Outcome> {
        self.connection.unless_stopped(self.wait.watch()).await?;
        let over = self.clear_the_way(assessment, lock).await?;
        let written = async {
            let failed = self.failed_objects(assessment).await;
            // Tiller recovers by making the failed revision good, and would then delete its claims.
            let id = &self.target.desired.id;
            let guard = Guard::over(&self.connection.cluster, &failed, id).await?;
            self.connection.may_write(lock).await?;
            guard.raise().await?;
            let written = self.write(assessment, over.as_ref(), lock).await?;
            guard.lift(written.objects(), id).await?;
            if !failed.is_empty() {
                self.connection.may_write(lock).await?;
                leftovers::clear(self.connection, &failed, &written, &self.ledger.events).await;
            }
            self.complete(written, assessment.objects(), lock).await
        };
        let ended = written.await;
        match (ended, over) {
            (Ok(()), _) => Ok(if matches!(assessment.step, Step::Upgrade(_)) {
                Outcome::Upgraded
            } else {
                Outcome::Installed
            }),
            (Err(error), Some(over))
                if self.run.options.rollback_on_failure
                    && !assessment.installs()
                    && !is_interruption(&error) =>
            {
                Err(self.undo(&over, error, lock).await)
            }
            (Err(error), _) => Err(error),
        }
    }

    /// The objects of each failed revision that the step writes over.
    async fn failed_objects(&self, assessment: &Assessment) -> Vec<Value> {
        let Some(latest) = assessment.written_over() else {
            return Vec::new();
        };
        let mut objects = latest.objects().to_vec();
        for content in latest.earlier_failures(self.connection).await {
            for object in content.objects(&self.ledger.events).unwrap_or_default() {
                if !objects.contains(&object) {
                    objects.push(object);
                }
            }
        }
        objects
    }

    /// Purges, deletes failed Jobs and runs the pre actions. Returns the revision to write over.
    async fn clear_the_way(
        &mut self,
        assessment: &Assessment,
        lock: &Lock,
    ) -> Result<Option<Release>> {
        let mut over = assessment.release().cloned();
        let actions = self.pre_actions(assessment.installs());
        let mut jobs = self.jobs_to_retry(assessment).await?;
        // A Job cannot be changed, and no `upgrade.pre` action runs before the first good revision.
        let first_jobs: Vec<&Value> = assessment
            .written_over()
            .filter(|_| assessment.installs())
            .into_iter()
            .flat_map(Revision::objects)
            .filter(|object| object["apiVersion"] == "batch/v1" && object["kind"] == "Job")
            .collect();
        let purge = matches!(assessment.step, Step::Reinstall(_));
        if !purge && actions.1.is_empty() && jobs.is_empty() && first_jobs.is_empty() {
            return Ok(over);
        }
        // What follows destroys things, so first make sure that there is something to put back.
        let objects = self
            .render(over.as_ref())
            .await?
            .objects(&self.ledger.events)?;
        let id = &self.target.desired.id;
        for job in first_jobs {
            let next = leftovers::counterpart(job, &objects, id);
            let (namespace, name) = place(job, id);
            let job_id = (namespace.to_owned(), name.to_owned());
            if next.is_some_and(|next| next["spec"] != job["spec"]) && !jobs.contains(&job_id) {
                jobs.push(job_id);
            }
        }
        self.connection.may_write(lock).await?;
        if let Some(latest) = assessment.latest.as_ref().filter(|_| purge) {
            self.purge(latest).await?;
            over = None;
        }
        if let Some(over) = &mut over {
            let revision = over.revision;
            remark(self.connection, over, |labels| {
                labels.disturbed = Some(revision)
            })
            .await?;
        }
        self.ledger.enter(Phase::PreActions);
        for (namespace, name) in &jobs {
            self.ledger
                .events
                .info(format!("deleting Job/{name}, to make it again"));
            remove_and_wait(
                &self.connection.cluster,
                &ApiType::jobs(),
                namespace,
                name,
                &self.call(),
            )
            .await?;
        }
        if assessment.installs() && !actions.1.is_empty() {
            self.connection
                .cluster
                .ensure_namespace(&self.target.chart.namespace)
                .await?;
        }
        self.act(actions, &objects, assessment.objects(), lock)
            .await?;
        Ok(over)
    }

    async fn jobs_to_retry(&self, assessment: &Assessment) -> Result<Vec<(String, String)>> {
        match &assessment.latest {
            Some(latest)
                if self.run.options.retry_failed_jobs
                    && !matches!(assessment.step, Step::Reinstall(_)) =>
            {
                Ok(self
                    .connection
                    .unless_stopped(self.wait.readiness(&latest.target))
                    .await?
                    .failed_jobs)
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn purge(&mut self, latest: &Revision) -> Result<()> {
        self.ledger.enter(Phase::Purging);
        let Release {
            id,
            revision,
            status,
            ..
        } = &latest.release;
        // The decision may rest on a reading that is seconds old, and this cannot be undone.
        let now = self.connection.backend.observe(id).await?;
        let Some(mut release) =
            now.filter(|now| (now.revision, now.status) == (*revision, *status))
        else {
            return Err(Error::new(
                code::release::RACE,
                format!("{id} changed just before its purge"),
            )
            .hint("run again"));
        };
        remark(self.connection, &mut release, |labels| {
            labels.purging = Some(*revision)
        })
        .await?;
        let call = self
            .connection
            .call(self.target.chart.delete_timeout, &self.ledger.events);
        delete::uninstall(self.connection, &release, true, &call).await?;
        self.ledger.result.purged = true;
        Ok(())
    }

    async fn write(
        &mut self,
        assessment: &Assessment,
        over: Option<&Release>,
        lock: &Lock,
    ) -> Result<Revision> {
        let (connection, chart, desired) =
            (self.connection, &self.target.chart, &self.target.desired);
        let (kind, phase, hook) = match assessment.step {
            Step::Upgrade(_) => (
                WriteKind::Upgrade(chart.upgrade_options),
                Phase::Upgrading,
                "post-upgrade",
            ),
            _ => (WriteKind::Install, Phase::Installing, "post-install"),
        };
        let runs_hooks = !matches!(kind, WriteKind::Upgrade(options) if options.no_hooks);
        // Our engine does the waiting, except where the timing of a hook depends on the back end's.
        let wait = chart.wait.native && runs_hooks && may_have_hook(desired, hook);
        let next = over.map_or(0, |over| over.revision).saturating_add(1);
        let labels = ReleaseLabels {
            lock: Some((next, self.run.lock_id.clone())),
            pending: self.due_after(assessment),
            ..ReleaseLabels::default()
        };
        let write = Write {
            kind,
            wait,
            labels: self.claimed(labels),
            slot: Some(self.slot().await?),
        };
        connection.may_write(lock).await?;
        self.wait.mark_baseline().await;
        self.ledger.enter(phase);

        let call = CallContext {
            cancel: connection.cancel.child_token(),
            ..self.call()
        };
        let mut writing = connection.backend.write(desired, over, write, &call);
        let pending = Pending {
            over,
            revision: next,
            deferred: wait.then_some(hook),
        };
        let written = tokio::select! {
            written = &mut writing => match written {
                Ok(release) => Ok(release),
                Err(error) => Err(self.explained(error, pending).await),
            },
            hopeless = self.monitor_write(pending) => {
                call.cancel.cancel();
                writing.await.map_err(|_| hopeless)
            }
        };
        match written {
            Ok(release) => {
                self.ledger.result.revision = Some(release.revision);
                Revision::written(connection, release, &self.ledger.events).await
            }
            Err(error) => {
                // The write's own error says more than any from tidying up after it.
                let _ = self.record_failure(next, &error).await;
                Err(error)
            }
        }
    }

    /// Notes on a failed revision that it was not interrupted. Reading it also teaches the
    /// redactor its secrets, which the error may quote.
    async fn record_failure(&mut self, next: u32, error: &Error) -> Result<()> {
        let connection = self.connection;
        let latest = connection
            .unless_stopped(connection.backend.observe(&self.target.desired.id))
            .await?;
        let Some(release) = latest.filter(|release| release.revision >= next) else {
            return Ok(());
        };
        self.ledger.result.revision = Some(release.revision);
        let mut failed = Revision::read(connection, release, &self.ledger.events)
            .await?
            .release;
        if failed.status == Status::Failed && !is_interruption(error) {
            remark(connection, &mut failed, |labels| labels.lock = None).await?;
        }
        Ok(())
    }
}

fn is_interruption(error: &Error) -> bool {
    error.code == code::run::INTERRUPTED
}
