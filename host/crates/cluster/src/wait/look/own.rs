//! The objects that a release's manifest names, which must be accounted for even when gone.

use std::time::Duration;

use super::Looker;
use crate::store::Pick;
use crate::wait::finding::{Finding, Findings};
use crate::wait::plan::Check;
use crate::wait::{Target, Verdict, rules};
use diagnostics::Result;

/// How long the watch may take to tell how a Job ended, once a read has shown that it is gone.
const LAST_WORDS: Duration = Duration::from_secs(10);

impl Looker {
    pub(super) async fn own(
        &mut self,
        check: &Check,
        target: &Target,
        findings: &mut Findings,
    ) -> Result<()> {
        let Pick::Name(name) = &check.query.pick else {
            return Ok(());
        };
        let title = self.name(&check.kind.kind, &check.query.namespace, name);
        let is_job = check.kind.is("batch", "Job");
        let mut finding = match self.view.select(&check.kind, &check.query).await?.first() {
            Some(object) => {
                let value = object.value();
                let mut finding = self.examine(check, object, &value, findings).await?;
                if is_job && rules::is_terminating(&value) && self.view.is_old(&check.kind, object)
                {
                    finding.verdict =
                        Verdict::Waiting("is of an earlier revision, and being deleted".into());
                }
                finding
            }
            None if is_job => self.gone_job(check, name, title, target, findings).await?,
            None => self.absent(title, "does not exist", findings),
        };
        finding.is_own = true;
        if is_job {
            finding.own_job = Some((check.query.namespace.to_string(), name.to_string()));
            if finding.is_ready() && self.records_jobs {
                self.completed
                    .send_if_modified(|jobs| jobs.insert(name.to_string()));
            }
        }
        findings.add(finding);
        Ok(())
    }

    async fn gone_job(
        &mut self,
        check: &Check,
        name: &str,
        title: String,
        target: &Target,
        findings: &mut Findings,
    ) -> Result<Finding> {
        let departed = self.view.departed(&check.query).await;
        let pending = departed.news_pending && self.within(LAST_WORDS, &title, findings);
        // Until the watch has caught up, the last Job of this name may be a forerunner of ours.
        if let Some(job) = departed
            .last
            .as_ref()
            .filter(|_| departed.is_new || !pending)
        {
            let value = job.value();
            if matches!(
                rules::judge(&check.kind, &value, &check.terms),
                Verdict::Ready | Verdict::Failed(_)
            ) {
                return self.examine(check, job, &value, findings).await;
            }
        }
        let seen =
            target.jobs_seen_complete.contains(name) || self.completed.borrow().contains(name);
        let verdict = if seen || target.adopted && departed.last.is_none() {
            Verdict::Ready
        } else if pending {
            Verdict::Waiting("is gone, and its outcome is not known yet".into())
        } else {
            Verdict::Failed("is gone, and no run saw it complete".into())
        };
        Ok(Finding::new(title, verdict))
    }

    /// A hook has a finding only once this write has made it.
    pub(super) async fn hook(&mut self, check: &Check, findings: &mut Findings) -> Result<()> {
        let mut hook = self.view.select(&check.kind, &check.query).await?.pop();
        if hook.is_none() && check.kind.is("batch", "Job") {
            hook = self.view.departed(&check.query).await.last;
        }
        if let Some(hook) = hook.filter(|hook| !self.view.is_old(&check.kind, hook)) {
            let value = hook.value();
            let mut finding = self.examine(check, &hook, &value, findings).await?;
            finding.is_own = true;
            finding.is_spent_hook = match check.kind.is("", "Pod") {
                true => value["status"]["phase"] == "Failed",
                false => rules::judge(&check.kind, &value, &check.terms).is_failed(),
            };
            findings.add(finding);
        }
        Ok(())
    }
}
