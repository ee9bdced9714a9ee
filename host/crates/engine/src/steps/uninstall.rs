//! Uninstalls a release.

use cluster::KubeObject;
use diagnostics::{Result, code};
use release::{CallContext, Release, ReleaseId};
use serde_json::Value;

use crate::connection::Writer;

/// The command that deletes one release.
pub fn delete_command(ReleaseId { namespace, name }: &ReleaseId) -> String {
    format!("armada-run delete --releases {name} --namespace {namespace}")
}

/// Also waits until the objects are gone, or a new install would adopt one that is about to vanish.
pub async fn uninstall(
    writer: &Writer,
    release: &Release,
    purge: bool,
    call: &CallContext,
) -> Result<()> {
    // A revision that cannot be read must still be deletable.
    let content = writer.releases().content(release).await;
    let objects = content.and_then(|content| content.objects(&call.events));
    writer
        .backend()
        .await?
        .uninstall(release, purge, call)
        .await?;
    for object in &objects.unwrap_or_default() {
        let gone = async {
            let Some(objects) = writer
                .cluster
                .objects_like(object, &release.id.namespace)
                .await?
            else {
                return Ok(());
            };
            // One that is not being deleted was kept on purpose.
            let gone_or_kept =
                |live: Option<&Value>| live.is_none_or(|live| !live.is_terminating());
            objects.until_metadata(object.name(), gone_or_kept).await
        };
        match call
            .bound(&format!("waiting for {} to go", object.title()), gone)
            .await
        {
            // The back end may have more rights than we do, and a CRD may have gone with the release.
            Err(error)
                if [code::cluster::FORBIDDEN, code::cluster::NOT_FOUND].contains(&error.code) => {}
            gone => gone?,
        }
    }
    Ok(())
}
