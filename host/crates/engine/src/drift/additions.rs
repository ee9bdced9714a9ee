//! What people have added to an object, where the next revision cannot stand beside it.

use cluster::live::{Cause, Difference, PatchScope};
use diagnostics::{Result, code};
use release::ReleaseId;

use super::{Drift, Finding};
use crate::connection::Connection;

/// The additions for which the server would refuse a write, such as a port that was changed by hand
/// and so has the name of the wanted one. `drift` is that from the next revision. Changes nothing.
pub async fn additions_in_the_way(
    connection: &Connection,
    id: &ReleaseId,
    drift: &Drift,
) -> Result<Vec<Finding>> {
    let mut in_the_way = Vec::new();
    for findings in drift.drifted.chunk_by(|a, b| a.object == b.object) {
        let Some(Finding { object, .. }) = findings.first() else {
            continue;
        };
        let mut fields = Vec::from_iter(findings.iter().filter_map(Finding::field));
        let is_rival = |added: &Difference| {
            let parent = added.path.parent();
            let comes_beside = |it: &&Difference| it.live.is_none() && it.path.parent() == parent;
            added.cause == Cause::Added && fields.iter().any(comes_beside)
        };
        let notes = drift.notes.iter().filter(|note| note.object == *object);
        let rivals = Vec::from_iter(notes.filter(|note| note.field().is_some_and(is_rival)));
        let objects = connection.cluster.objects_like(object, &id.namespace);
        let Some(objects) = objects.await?.filter(|_| !rivals.is_empty()) else {
            continue;
        };
        let beside = objects.patch_differences(object, &fields, PatchScope::Field, true);
        if !beside
            .await
            .is_err_and(|it| it.code == code::cluster::REFUSED)
        {
            continue;
        }
        fields.extend(rivals.iter().filter_map(|rival| rival.field()));
        // Of several, only those go that must: a variable that someone added may be no obstacle.
        let is_accepted = async |fields: &[&Difference]| {
            let patched = objects.patch_differences(object, fields, PatchScope::Field, true);
            patched.await.is_ok()
        };
        if !is_accepted(&fields).await {
            continue;
        }
        for rival in rivals {
            let mut without = fields.clone();
            without.retain(|field| Some(*field) != rival.field());
            match is_accepted(&without).await {
                true => fields = without,
                false => in_the_way.push(rival.clone()),
            }
        }
    }
    Ok(in_the_way)
}
