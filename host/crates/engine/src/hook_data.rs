//! Hooks that hold data. Helm deletes a hook's live object to make it again, whatever its resource
//! policy (`execHook` in pkg/action/hooks.go), so no guard can keep one.

use cluster::KubeObject;
use diagnostics::{Error, Result, code};
use release::deletions::{Dropped, Intent};
use release::{Content, Desired, ReleaseId, is_stateless, mentions};
use serde_json::Value;

use crate::connection::Connection;
use crate::deletions::{self, Deletions};
use crate::output::DataEntry;

/// Whether a first install is worth a render, to look for such hooks.
pub fn may_have(desired: &Desired) -> bool {
    mentions(desired, "helm.sh/hook")
        && (mentions(desired, "PersistentVolume") || mentions(desired, "kind: Namespace"))
}

/// The data that the hooks of `verb`, such as `upgrade`, replace. A chart may ask that for a claim of
/// its own, but this fails if anything else would be lost.
pub async fn replaced(
    connection: &Connection,
    id: &ReleaseId,
    content: &Content,
    verb: &str,
) -> Result<Vec<DataEntry>> {
    let is_replaced = |hook: &Value| {
        // Helm never deletes a CRD that is a hook.
        !is_stateless(hook)
            && hook.kind() != "CustomResourceDefinition"
            && hook.hook_events().any(|event| event.ends_with(verb))
            && release::is_replaced_hook(hook)
    };
    let hooks = content.hook_objects().filter(is_replaced);
    let hooks = Vec::from_iter(hooks.map(|hook| (hook, false)));
    let deletions = Deletions::plan(connection, id, hooks, Intent::Delete, &[]).await?;
    let mut entries = Vec::new();
    for hook in deletions.objects().filter(|hook| hook.is_data()) {
        if let Some(loss) = loss(hook, id) {
            let message = format!(
                "{} is a hook, which Helm would delete to make it again, but {loss}",
                hook.live.title()
            );
            return Err(Error::new(code::release::DATA, message).hint(
                "take `helm.sh/hook` off it in the chart, or delete it yourself if it should go",
            ));
        }
        entries.push(DataEntry {
            reason: Some("it is a hook, and is made again".into()),
            ..deletions::entry(&hook.live, None, true)
        });
    }
    Ok(entries)
}

fn loss(hook: &Dropped, id: &ReleaseId) -> Option<String> {
    match (&hook.holder, hook.claims.first()) {
        (Some(holder), _) => Some(format!("{holder} uses it")),
        (_, Some(claim)) => Some(format!("{} would go with it", claim.title())),
        _ if hook.live.hook_events().next().is_none() => {
            Some("the live one is no hook, and may hold data".into())
        }
        _ => (hook.live.is("", "Namespace") && hook.live.name() == id.namespace)
            .then(|| "this release is in it".into()),
    }
}
