//! Puts objects back as their release has them.

use cluster::{KubeObject, live::PatchScope};
use diagnostics::{Error, Result, code};
use release::{CallContext, ReleaseId};

use super::finding::Finding;
use crate::connection::Writer;

/// Patches the fields that differ, and creates the objects that are missing.
pub async fn patch(
    writer: &Writer,
    id: &ReleaseId,
    findings: &[Finding],
    call: &CallContext,
) -> Result<()> {
    patch_within(writer, id, findings, PatchScope::Parent, call).await
}

/// The same, with a limit on how far a patch widens when the server refuses it.
pub async fn patch_within(
    writer: &Writer,
    id: &ReleaseId,
    findings: &[Finding],
    widest: PatchScope,
    call: &CallContext,
) -> Result<()> {
    for findings in findings.chunk_by(|a, b| a.object == b.object) {
        let Some(Finding { object, .. }) = findings.first() else {
            continue;
        };
        for finding in findings {
            call.events.info(format!(
                "repairing {}",
                finding.entry(true, call.events.redactor())
            ));
        }
        let patch = async {
            let Some(objects) = writer
                .cluster()
                .await?
                .objects_like(object, &id.namespace)
                .await?
            else {
                let message = format!("the cluster does not serve {}", object.api_version());
                return Err(
                    Error::new(code::release::UNKNOWN_KIND, message).hint("install its CRD again")
                );
            };
            let fields = Vec::from_iter(findings.iter().filter_map(Finding::field));
            if !fields.is_empty() {
                return objects
                    .patch_differences(object, &fields, widest, false)
                    .await
                    .map(drop);
            }
            let is_gone = |live: Option<&_>| {
                live.is_none_or(|live: &serde_json::Value| !live.is_terminating())
            };
            call.bound(
                "waiting for it to go",
                objects.until_metadata(object.name(), is_gone),
            )
            .await?;
            match objects
                .create(&writer.releases().as_created(object, id))
                .await
            {
                Err(error) if error.code == code::cluster::CONFLICT => Ok(()),
                created => created.map(drop),
            }
        };
        patch
            .await
            .map_err(|error| error.context(format_args!("cannot repair {}", object.title())))?;
    }
    Ok(())
}
