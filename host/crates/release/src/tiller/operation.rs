//! One write's calls to Tiller, each noted beforehand so that a later run can tell what was tried.

use std::sync::Arc;

use jiff::Timestamp;

use super::calls::{TillerRequest, seconds};
use super::client::Ending;
use super::failure::raced;
use super::hapi::Code;
use super::hapi::release::Hook;
use super::notes::{Attempt, is_unsettled};
use super::storage::ReleaseState;
use super::stored::{Head, Stored};
use super::{Tiller, hooks};
use crate::{CallContext, Release, ReleaseId, ReleaseLabels, interrupted};
use diagnostics::{Error, Result, code};

/// The calls that lead to one new revision.
pub(super) struct Operation<'a> {
    pub tiller: &'a Tiller,
    pub id: &'a ReleaseId,
    pub call: &'a CallContext,
    pub known: ReleaseState,
    pub labels: ReleaseLabels,
}

impl<'a> Operation<'a> {
    pub(super) async fn begin(
        tiller: &'a Tiller,
        id: &'a ReleaseId,
        over: u32,
        labels: ReleaseLabels,
        call: &'a CallContext,
    ) -> Result<Self> {
        let known = tiller.storage.at(id, over).await?;
        Ok(Self {
            tiller,
            id,
            call,
            known,
            labels,
        })
    }

    /// Writes a revision that only prepares for the wanted one.
    pub(super) async fn interim(&mut self, change: TillerRequest, may_fail: bool) -> Result<()> {
        let before = self.known.revision();
        let result = self.send(change, &[], false).await?;
        let stored = self.known.head().filter(|head| head.revision > before);
        match (result, stored.map(|head| head.code)) {
            (Ok(()), _) => Ok(()),
            (Err(_), Some(Code::Failed)) if may_fail => Ok(()),
            (Err(error), _) => Err(error.context("cannot recover from the last failure")),
        }
    }

    /// Writes the wanted revision.
    pub(super) async fn finish(
        mut self,
        change: TillerRequest,
        hooks: &[&Hook],
        waits: bool,
    ) -> Result<Release> {
        hooks::remove_leftovers(&self.tiller.cluster, hooks, self.id, self.call).await?;
        let before = self.known.revision();
        let result = self.send(change, hooks, waits).await?;
        let stored = self.known.head().filter(|head| head.revision > before);
        let in_hook = stored.is_none_or(|head| {
            is_unsettled(head) || head.description.contains("failed post-install")
        });
        result.map_err(|error| {
            // Tiller's message does not say that it was a hook that failed.
            let may_be_hook = [code::release::TIMEOUT, code::release::HOOK].contains(&error.code);
            if !(may_be_hook && in_hook && !hooks.is_empty()) {
                return error;
            }
            error
                .with_code(code::release::HOOK)
                .hint("fix the hook and run again")
                .context("a hook failed")
        })?;
        let release = self.known.release(&self.id.name);
        release.ok_or_else(|| raced(self.id))
    }

    /// The inner result is Tiller's answer, after which `known` is up to date.
    async fn send(
        &mut self,
        change: TillerRequest,
        hooks: &[&Hook],
        waits: bool,
    ) -> Result<Result<()>> {
        let (storage, name) = (&self.tiller.storage, self.id.name.as_str());
        if self.call.cancel.is_cancelled() {
            return Err(interrupted());
        }
        let revision = self.known.revision().saturating_add(1);
        let mut attempt = Attempt {
            namespace: self.id.namespace.clone(),
            revision,
            labels: self.labels.to_labels(),
            began: Timestamp::now(),
            timeout: seconds(self.call).unsigned_abs(),
            installs: matches!(change, TillerRequest::Install(_)),
            waits,
            jobs: hooks::jobs(hooks, self.id),
        };
        self.record_attempt(&attempt).await?;
        let answer = match storage
            .client
            .change(name, change, hooks::steps(hooks), self.call)
            .await
        {
            Ending::Answered(answer) => answer,
            Ending::Unanswered(error) => {
                if error.code == code::tiller::UNREACHABLE && waits {
                    // Most likely it died, and the next run need not sit out its wait.
                    attempt.waits = false;
                    let _ = self.record_attempt(&attempt).await;
                }
                return Err(error);
            }
        };
        let result = match answer {
            // Only an install keeps quiet when its record cannot be stored.
            Ok(record) if !attempt.installs => {
                let latest = Stored::of(record);
                self.known.last_deployed = self
                    .known
                    .last_deployed
                    .max(latest.head.was_good().then_some(latest.head.revision));
                self.known.latest = Some(Arc::new(latest));
                Ok(())
            }
            answer => {
                self.known = storage.observe(name).await?;
                answer.and_then(|_| self.confirm_install(revision))
            }
        };
        // After a lost race, the pending revision is someone else's and must not count as ended.
        let lost = result
            .as_ref()
            .is_err_and(|error| error.code == code::release::RACE)
            || self.known.revision() > revision;
        if lost {
            let mut note = self.known.note.clone();
            note.attempt = None;
            storage.put_note(name, &mut self.known, note).await?;
            return Err(result.err().unwrap_or_else(|| raced(self.id)));
        }
        storage.settle(name, &mut self.known).await?;
        Ok(result)
    }

    async fn record_attempt(&mut self, attempt: &Attempt) -> Result<()> {
        let (storage, name) = (&self.tiller.storage, self.id.name.as_str());
        let mut note = self.known.settled_note();
        note.attempt = Some(attempt.clone());
        let written = storage.put_note(name, &mut self.known, note).await;
        storage.forget(name);
        written
    }

    fn confirm_install(&self, revision: u32) -> Result<()> {
        let is_stored = |head: &Head| head.revision >= revision && head.code == Code::Deployed;
        if self.known.head().is_some_and(is_stored) {
            return Ok(());
        }
        Err(Error::new(
            code::tiller::STORAGE,
            format!(
                "Tiller made the objects of {}, but could not store the release",
                self.id
            ),
        )
        .hint("Tiller's log says why; fix that, delete the objects, and run again"))
    }
}
