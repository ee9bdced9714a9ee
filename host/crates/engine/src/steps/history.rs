//! Writing over what is there: failed revisions, whose changes Helm does not undo, and hand edits.
//!
//! Helm patches from the last deployed revision (`prepareUpgrade` in pkg/action/upgrade.go), and for a
//! custom resource, like Tiller for any object, without reading the live one (`createPatch` in
//! pkg/kube/client.go).

use cluster::live::{Cause, as_stored};
use cluster::{KubeObject, Propagation};
use diagnostics::{Error, Events, Result, code};
use release::{CallContext, POLICY, ReleaseId, is_disposable};
use serde_json::Value;

use crate::connection::{Connection, Writer};
use crate::drift::{self, Finding};
use crate::revision::Revision;

/// The objects of the revisions that may have left something in the cluster.
#[derive(Default)]
pub struct AppliedObjects {
    /// Those of the last deployed revision, which a write patches from.
    pub deployed: Vec<Value>,
    /// Those of the failed revisions since.
    pub failed: Vec<Value>,
}

impl AppliedObjects {
    pub async fn read(connection: &Connection, latest: &Revision, events: &Events) -> Self {
        let (release, mut applied) = (&latest.release, Self::default());
        let first = release.first_failed().unwrap_or(release.revision);
        let first = first
            .saturating_sub(u32::from(release.first_failed().is_some()))
            .max(1);
        let earlier = latest.earlier(connection, first).await;
        let earlier = earlier
            .iter()
            .map(|(revision, content)| (*revision, content.objects(events).unwrap_or_default()));
        for (revision, objects) in
            std::iter::once((release.revision, latest.objects().to_vec())).chain(earlier)
        {
            if Some(revision) == release.last_deployed {
                applied.deployed = objects;
            } else {
                let known = std::mem::take(&mut applied.failed);
                applied.failed = objects
                    .into_iter()
                    .filter(|object| !known.contains(object))
                    .collect();
                applied.failed.extend(known);
            }
        }
        applied
    }

    pub fn all(&self) -> Vec<Value> {
        [&*self.deployed, &*self.failed].concat()
    }

    /// What these revisions have left in the live counterparts of `wanted`.
    pub async fn stale(
        &self,
        connection: &Connection,
        id: &ReleaseId,
        wanted: &[Value],
        events: &Events,
    ) -> Result<Vec<Finding>> {
        let check = drift::DriftCheck {
            connection,
            id,
            mode: manifest::DriftMode::Ignore,
            ignore: &[],
            expected: &Default::default(),
            events,
        };
        Ok(check
            .run(wanted, &self.all(), drift::Reading::Fresh)
            .await?
            .drifted)
    }

    /// Whether the last deployed revision has what a finding wants, so that a write may not patch it.
    pub fn is_unchanged(&self, finding: &Finding, id: &ReleaseId) -> bool {
        let Some(deployed) = finding.object.find_in(&self.deployed, &id.namespace) else {
            return false;
        };
        finding
            .field()
            .is_none_or(|field| field.path.get(&as_stored(deployed)) == field.wanted.as_ref())
    }

    /// Of the drift from the next revision, what to patch before that is written: what the write
    /// would skip, or trip over. The revision's own changes wait for its pre-upgrade hooks.
    pub fn ahead_of_write(&self, drifted: &[Finding], id: &ReleaseId) -> Vec<Finding> {
        let is_residue = |finding: &Finding| {
            let is_new = finding
                .object
                .find_in(&self.deployed, &id.namespace)
                .is_none();
            finding.field().is_some_and(|field| field.wanted.is_none())
                && (is_new || self.is_unchanged(finding, id))
        };
        let replaces_residue = |finding: &Finding| {
            let parent = |finding: &Finding| finding.field().map(|field| field.path.parent());
            let mut siblings = drifted
                .iter()
                .filter(|other| other.object == finding.object && parent(other) == parent(finding));
            finding.field().is_some_and(|field| field.live.is_none()) && siblings.any(is_residue)
        };
        let is_due = |finding: &&Finding| match finding.cause() {
            None => false,
            // The write may generate other values than its dry run did.
            Some(Cause::Stale) if finding.object.kind() == "Secret" => false,
            // Where a port that only a failed revision had goes, the wanted one must come.
            _ => self.is_unchanged(finding, id) || is_residue(finding) || replaces_residue(finding),
        };
        drifted.iter().filter(is_due).cloned().collect()
    }
}

/// Patches ahead of a write. What cannot be patched now, the write or the comparison after it names.
pub async fn patch_ahead(
    writer: &Writer,
    id: &ReleaseId,
    findings: &[Finding],
    call: &CallContext,
) {
    for findings in findings.chunk_by(|a, b| a.object == b.object) {
        if let Err(error) = drift::patch(writer, id, findings, call).await {
            call.events.debug(error.to_string());
        }
    }
}

/// After a write: removes the fields and the objects that only earlier revisions had.
pub async fn clear_residue(
    writer: &Writer,
    applied: &AppliedObjects,
    written: &mut Revision,
    call: &CallContext,
) -> Result<()> {
    if written.release.labels.residue.is_none() {
        return Ok(());
    }
    let id = &written.release.id;
    let stale = applied
        .stale(writer, id, written.objects(), &call.events)
        .await?;
    drift::patch(writer, id, &stale, call).await?;
    let mut seen = written.objects().to_vec();
    for object in &applied.failed {
        if object.find_in(&seen, &id.namespace).is_none()
            && object.find_in(&applied.deployed, &id.namespace).is_none()
        {
            seen.push(object.clone());
            if let Err(error) = prune(writer, object, id, &call.events).await {
                let message = format!(
                    "{}, which only a failed revision had, is still there: {error}",
                    object.title()
                );
                return Err(Error::new(code::release::WRITE, message)
                    .hint("delete it by hand, and run again"));
            }
        }
    }
    writer
        .update_labels(&mut written.release, |labels| labels.residue = None)
        .await
}

async fn prune(writer: &Writer, failed: &Value, id: &ReleaseId, events: &Events) -> Result<()> {
    let Some(objects) = writer
        .cluster()
        .await?
        .objects_like(failed, &id.namespace)
        .await?
    else {
        return Ok(());
    };
    let is_ours =
        |live: &Value| ReleaseId::owner_of(live).as_ref() == Some(id) && !live.is_terminating();
    let live = match objects.get(failed.name()).await {
        // The back end may have more rights than we do, and a name may be why the revision failed.
        Err(error) if [code::cluster::FORBIDDEN, code::cluster::BAD_NAME].contains(&error.code) => {
            None
        }
        live => live?,
    };
    let Some(live) = live.filter(is_ours) else {
        return Ok(());
    };
    let title = live.title();
    if is_disposable(&live) && live.annotation(POLICY).is_none() {
        events.info(format!(
            "deleting {title}, which only a failed revision had"
        ));
        objects
            .delete(
                live.name(),
                live["metadata"]["uid"].as_str(),
                Propagation::Background,
            )
            .await?;
    } else {
        events.info(format!("keeping {title}, which only a failed revision had"));
    }
    Ok(())
}
