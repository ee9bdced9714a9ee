//! Hook objects that an earlier operation left behind, and that would fail the next with "already exists".

use cluster::{Cluster, KubeObject};
use diagnostics::{Result, code};
use serde_json::Value;

use crate::backend::CallContext;
use crate::kinds::{STATEFUL_KINDS, is_stateless};
use crate::model::ReleaseId;
use crate::objects::{has_condition, remove_and_wait, type_of};

pub(crate) const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// Whether a live hook is there only because its event never ended. Helm deletes those that are
/// `hook-succeeded` only once all of the event's hooks are done: `execHook` in pkg/action/hooks.go.
pub fn is_leftover_hook(live: &Value) -> bool {
    goes_on_success(live)
        || live.kind() == "Job" && !has_condition(live, "Complete")
        || live.kind() == "Pod" && live["status"]["phase"] != "Succeeded"
}

/// Whether Helm deletes an earlier copy of a hook before it makes the next, as it does by default.
pub fn is_replaced_hook(hook: &Value) -> bool {
    let policy = hook.annotation(DELETE_POLICY);
    policy.is_none_or(|policy| policy.contains("before-hook-creation"))
}

fn goes_on_success(hook: &Value) -> bool {
    let policy = hook.annotation(DELETE_POLICY);
    policy.is_some_and(|policy| policy.contains("hook-succeeded"))
}

/// Deletes the live copies of those `hooks` that hold no data, where `is_in_the_way` says so.
pub async fn remove_hooks(
    cluster: &Cluster,
    hooks: Vec<Value>,
    id: &ReleaseId,
    call: &CallContext,
    is_in_the_way: fn(&Value) -> bool,
) -> Result<()> {
    // A chart that has Helm delete a hook on success keeps nothing in it, whatever its type.
    let is_disposable = |hook: &Value| {
        is_stateless(hook) || goes_on_success(hook) && !STATEFUL_KINDS.contains(&hook.kind())
    };
    for hook in hooks
        .iter()
        .filter(|hook| is_disposable(hook) && !hook.name().is_empty())
    {
        let Some(kind) = type_of(cluster, hook).await? else {
            continue;
        };
        let (namespace, name) = (hook.namespace_or(&id.namespace), hook.name());
        let live = match cluster.objects(&kind, Some(namespace)).get(name).await {
            // Tiller has its own rights, and says so if something is in its way.
            Err(error)
                if [code::cluster::FORBIDDEN, code::cluster::BAD_NAME].contains(&error.code) =>
            {
                None
            }
            live => live?,
        };
        if live.is_some_and(|live| live.hook_events().next().is_some() && is_in_the_way(&live)) {
            call.events
                .info(format!("deleting the earlier hook {}", hook.title()));
            remove_and_wait(cluster, &kind, namespace, name, call).await?;
        }
    }
    Ok(())
}
