//! `recreate_pods` for a back end that has no such option: a rolling restart.

use jiff::Timestamp;
use serde_json::json;

use super::Connection;
use super::revision::Revision;
use cluster::ApiType;
use diagnostics::{Error, Events, Result, code};
use release::place;

/// Restarts the release's own workloads, as `kubectl rollout restart` would.
pub(super) async fn workloads(
    connection: &Connection,
    revision: &Revision,
    events: &Events,
) -> Result<()> {
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now().to_string()});
    let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
    for kind in ApiType::workloads() {
        for object in revision
            .objects()
            .iter()
            .filter(|object| object["apiVersion"] == "apps/v1" && object["kind"] == kind.kind)
        {
            let (namespace, name) = place(object, &revision.release.id);
            if object["spec"]["updateStrategy"]["type"] == "OnDelete" {
                let message = format!(
                    "{}/{name} is not restarted, because its update strategy is OnDelete",
                    kind.kind
                );
                events.warn(
                    Error::new(code::release::NOT_RESTARTED, message)
                        .hint("add an `upgrade.post.delete` of its pods"),
                );
                continue;
            }
            events.info(format!("restarting {}/{name}", kind.kind));
            connection
                .cluster
                .objects(&kind, Some(namespace))
                .merge_patch(name, &patch)
                .await?;
        }
    }
    Ok(())
}
