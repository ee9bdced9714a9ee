//! `recreate_pods` for a back end that has no such option: a rolling restart.

use cluster::{ApiType, KubeObject};
use diagnostics::{Error, Events, Result, code};
use jiff::Timestamp;
use serde_json::json;

use crate::connection::Writer;
use crate::revision::Revision;

/// Restarts the release's workloads as kubectl does, in pkg/polymorphichelpers/objectrestarter.go.
pub async fn restart(writer: &Writer, revision: &Revision, events: &Events) -> Result<()> {
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now().to_string()});
    let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
    for kind in ApiType::workloads() {
        for object in revision
            .objects()
            .iter()
            .filter(|object| object.is("apps", &kind.kind))
        {
            let title = object.title();
            if object["spec"]["updateStrategy"]["type"] == "OnDelete" {
                let message =
                    format!("{title} is not restarted, because its update strategy is OnDelete");
                let hint = "add an `upgrade.post.delete` of its pods";
                events.warn(Error::new(code::release::NOT_RESTARTED, message).hint(hint));
                continue;
            }
            events.info(format!("restarting {title}"));
            let namespace = object.namespace_or(&revision.release.id.namespace);
            let objects = writer.cluster().await?.objects(&kind, Some(namespace));
            objects.merge_patch(object.name(), &patch).await?;
        }
    }
    Ok(())
}
