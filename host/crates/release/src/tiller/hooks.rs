//! Hooks under Tiller, which by default leaves their objects behind, and fails the next time
//! because they exist (`execHook` in pkg/tiller/release_server.go).

use serde_json::Value;

use super::hapi::release::Hook;
use super::hapi::release::hook::{DeletePolicy, Event};
use crate::hooks::DELETE_POLICY;
use crate::{CallContext, ReleaseId, is_leftover_hook, is_stateless, remove_hooks};
use cluster::{Cluster, KubeObject};
use diagnostics::Result;
use manifest::yaml;

/// The event as Helm 3 spells it.
pub(super) fn event_name(event: Event) -> String {
    match event {
        Event::ReleaseTestSuccess | Event::ReleaseTestFailure => "test".to_owned(),
        _ => event.as_str_name().to_lowercase().replace('_', "-"),
    }
}

/// The hooks that run at any of `events`.
pub(super) fn at<'a>(hooks: &'a [Hook], events: &[Event]) -> Vec<&'a Hook> {
    hooks
        .iter()
        .filter(|hook| hook.events().any(|event| events.contains(&event)))
        .collect()
}

/// How many times Tiller may spend its timeout: on each hook, and on the wait.
pub(super) fn steps(hooks: &[&Hook]) -> u32 {
    u32::try_from(hooks.len())
        .unwrap_or(u32::MAX)
        .saturating_add(1)
}

/// The namespace and name of each Job, the only kind of hook that Tiller waits for.
pub(super) fn jobs(hooks: &[&Hook], id: &ReleaseId) -> Vec<(String, String)> {
    let jobs = hooks
        .iter()
        .filter(|hook| hook.kind == "Job")
        .filter_map(|hook| object(hook));
    jobs.map(|job| (job.namespace_or(&id.namespace).into(), job.name().into()))
        .collect()
}

/// Whether a copy that succeeded is gone by the next run of the hook.
pub(super) fn is_repeatable(hook: &Hook) -> bool {
    has(hook, DeletePolicy::BeforeHookCreation)
        || has(hook, DeletePolicy::Succeeded)
        || (hook.delete_policies.is_empty()
            && object(hook).is_some_and(|object| is_stateless(&object)))
}

/// Deletes the earlier copies that Helm 3 would, and those that did not succeed.
pub(super) async fn remove_leftovers(
    cluster: &Cluster,
    hooks: &[&Hook],
    id: &ReleaseId,
    call: &CallContext,
) -> Result<()> {
    let hooks = hooks
        .iter()
        .filter(|hook| !has(hook, DeletePolicy::BeforeHookCreation));
    let is_in_the_way =
        |live: &Value| live.annotation(DELETE_POLICY).is_none() || is_leftover_hook(live);
    remove_hooks(
        cluster,
        hooks.filter_map(|hook| object(hook)).collect(),
        id,
        call,
        is_in_the_way,
    )
    .await
}

fn has(hook: &Hook, policy: DeletePolicy) -> bool {
    hook.delete_policies().any(|own| own == policy)
}

fn object(hook: &Hook) -> Option<Value> {
    yaml::parse_stream(&hook.manifest).ok()?.into_iter().next()
}
