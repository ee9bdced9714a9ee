//! Explaining a write that blocks: Helm and Tiller say nothing while they wait for hooks or pods.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::finding::Finding;
use super::follow::Follower;
use super::plan::{Check, Own, Plan, Role};
use super::{Target, Verdict, Wait, rules};
use diagnostics::{Error, Result};

/// After so long, a release that is not ready may well be waiting for its own hook.
const SUSPICION: Duration = Duration::from_secs(20);
/// How long the explanation of a failure may keep its error waiting.
const POST_MORTEM: Duration = Duration::from_secs(10);

/// A revision that the back end is writing.
#[derive(Debug, Clone, Default)]
pub struct Writing {
    /// Its rendered objects, hooks aside.
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    /// The hooks' event, such as `post-install`, that the back end holds back until all is ready.
    pub deferred: Option<&'static str>,
}

impl Wait {
    /// Reports on the revision's hooks and objects for as long as the write blocks. Returns only
    /// if the write is not worth finishing.
    pub async fn accompany(&self, writing: &Writing) -> Error {
        let mut follower = self.follower.lock().await;
        follower.tell_again();
        match self.until_hopeless(&mut follower, writing).await {
            Ok(fatal) => follower
                .error(&fatal)
                .await
                .details(self.cycle(&follower, writing)),
            Err(error) => {
                follower
                    .looker
                    .events
                    .debug(format!("cannot follow the write: {error}"));
                std::future::pending().await
            }
        }
    }

    /// Lines that say what a failed write was waiting for.
    pub async fn explain(&self, writing: &Writing) -> Vec<String> {
        let mut follower = self.follower.lock().await;
        follower.fall_silent();
        follower.looker.distrust();
        let look = async { look(&mut follower, &self.plan_of(writing).await?).await };
        if !matches!(timeout(POST_MORTEM, look).await, Ok(Ok(()))) {
            return Vec::new();
        }
        let mut lines = follower
            .witness
            .details(&follower.findings.not_ready())
            .await;
        lines.extend(self.cycle(&follower, writing));
        lines
    }

    async fn until_hopeless(&self, follower: &mut Follower, writing: &Writing) -> Result<Finding> {
        let plan = self.plan_of(writing).await?;
        let mut suspicion = Some(Instant::now() + SUSPICION);
        loop {
            look(follower, &plan).await?;
            // What the write has not touched yet may be the very thing that it comes to mend.
            if let Some(fatal) =
                follower.review(|finding| finding.is_written && !finding.is_spent_hook)
            {
                return Ok(fatal);
            }
            let is_stuck = follower
                .findings
                .all()
                .any(|finding| matches!(finding.verdict, Verdict::Stuck(_)));
            match suspicion {
                Some(moment) if !is_stuck && Instant::now() < moment => {
                    follower.findings.look_again_at(moment)
                }
                Some(_) => {
                    if let Some(cycle) = self.cycle(follower, writing) {
                        follower.looker.events.info(cycle);
                        suspicion = None;
                    }
                }
                None => {}
            }
            follower.changed().await;
        }
    }

    async fn plan_of(&self, writing: &Writing) -> Result<Plan> {
        let mut checks = self.plan(&writing.objects).await?.checks;
        checks.retain(|check| check.role == Role::Own);
        checks.extend(self.hooks(writing).map(|hook| Check::of(&hook, Role::Hook)));
        Ok(Plan {
            checks,
            ..Plan::default()
        })
    }

    /// The hooks that a write can block on.
    fn hooks<'a>(&self, writing: &'a Writing) -> impl Iterator<Item = Own<'a>> + use<'a> {
        let hooks = Own::all(&writing.hooks, &[], &self.chart.namespace).into_iter();
        hooks.filter(|hook| {
            (hook.is_job() || hook.kind.is("", "Pod")) && !rules::is_test(hook.object)
        })
    }

    /// Says so if objects that are not ready keep hooks from starting, which they may depend on.
    fn cycle(&self, follower: &Follower, writing: &Writing) -> Option<String> {
        let event = writing.deferred?;
        let name = |hook: &Own| {
            follower
                .looker
                .name(&hook.kind.kind, &hook.query.namespace, hook.name)
        };
        let (deferred, earlier): (Vec<Own>, Vec<Own>) = self
            .hooks(writing)
            .partition(|hook| rules::hook_events(hook.object).any(|one| one == event));
        let (deferred, earlier): (Vec<String>, Vec<String>) = (
            deferred.iter().map(name).collect(),
            earlier.iter().map(name).collect(),
        );
        let not_ready = follower.findings.not_ready();
        let is_elsewhere = deferred.iter().any(|hook| follower.findings.has(hook))
            || not_ready
                .iter()
                .any(|finding| earlier.contains(&finding.name));
        let blocker = not_ready.iter().find(|finding| finding.own_job.is_none())?;
        (!deferred.is_empty() && !is_elsewhere).then(|| {
            format!(
                "with the native wait on, the {event} hooks ({}) start only once {} is ready; if it needs them, \
                 each waits for the other: set `wait.native.enabled: false`",
                deferred.join(", "),
                blocker.name
            )
        })
    }
}

/// A look that leaves out what the back end has yet to make.
async fn look(follower: &mut Follower, plan: &Plan) -> Result<()> {
    let looked = follower.look(plan, &Target::default()).await;
    follower.findings.retain(|finding| finding.object.is_some());
    looked
}
