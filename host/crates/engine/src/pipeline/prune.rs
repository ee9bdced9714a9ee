//! Clears up after failed revisions. Helm works out what to remove from the last good one
//! (`prepareUpgrade` in pkg/action/upgrade.go), so what only a failed one added would stay for ever.

use cluster::{Cluster, KubeObject, Propagation};
use diagnostics::{Error, Events, Result, code};
use release::{POLICY, ReleaseId, is_disposable};
use serde_json::Value;

use crate::revision::Revision;

/// Maps that others write to as well, so only the failed revision's own entries go.
const SHARED: [&str; 4] = ["annotations", "data", "labels", "metadata"];

/// Removes the `failed` objects and fields that `wanted` lacks. What it cannot remove, it names.
pub async fn prune(cluster: &Cluster, failed: &[Value], wanted: &Revision, events: &Events) {
    let id = &wanted.release.id;
    for object in failed {
        let successor = object.find_in(wanted.objects(), &id.namespace);
        if successor.is_some_and(|successor| !prune_fields(&mut object.clone(), object, successor))
        {
            continue;
        }
        if let Err(error) = prune_object(cluster, object, successor, id, events).await {
            let title = object.title();
            let message =
                format!("what a failed revision added to {title} is still there: {error}");
            events.warn(Error::new(code::release::WRITE, message).hint("remove it by hand"));
        }
    }
}

async fn prune_object(
    cluster: &Cluster,
    failed: &Value,
    successor: Option<&Value>,
    id: &ReleaseId,
    events: &Events,
) -> Result<()> {
    let Some(objects) = cluster.objects_like(failed, &id.namespace).await? else {
        return Ok(());
    };
    let (name, title) = (failed.name(), failed.title());
    // A controller may write the object's status between our reading and our writing.
    let mut tries = 0;
    loop {
        let Some(mut live) = objects.get(name).await?.filter(|live| is_owned(live, id)) else {
            return Ok(());
        };
        let Some(successor) = successor else {
            if is_disposable(&live)
                && live.annotation(POLICY).is_none()
                && live.namespace().is_some()
            {
                events.info(format!(
                    "deleting {title}, which only a failed revision had"
                ));
                let uid = live["metadata"]["uid"].as_str();
                objects.delete(name, uid, Propagation::Background).await?;
            } else {
                events.info(format!("keeping {title}, which only a failed revision had"));
            }
            return Ok(());
        };
        if !prune_fields(&mut live, failed, successor) {
            return Ok(());
        }
        tries += 1;
        match objects.replace(name, &live).await {
            Err(error) if error.code == code::cluster::CONFLICT && tries < 10 => {}
            replaced => {
                replaced?;
                events.info(format!(
                    "removed from {title} what only a failed revision had"
                ));
                return Ok(());
            }
        }
    }
}

fn is_owned(live: &Value, id: &ReleaseId) -> bool {
    live.annotation("meta.helm.sh/release-name") == Some(&id.name)
        && live.annotation("meta.helm.sh/release-namespace") == Some(&id.namespace)
        && !live.is_terminating()
}

/// Takes out of `live` the keys and named list items that `failed` has and `wanted` lacks, and
/// tells whether there were any. A plain value that someone has changed since is left.
fn prune_fields(live: &mut Value, failed: &Value, wanted: &Value) -> bool {
    let mut changed = false;
    match (live, failed) {
        (Value::Object(live), Value::Object(failed)) => {
            for (key, added) in failed {
                let Some(now) = live.get_mut(key) else {
                    continue;
                };
                let shared = added.is_object() && SHARED.contains(&key.as_str());
                if !wanted[key].is_null() || shared {
                    changed |= prune_fields(now, added, &wanted[key]);
                } else if !is_blank(added)
                    && !["namespace", "status"].contains(&key.as_str())
                    && (added.is_object() || added.is_array() || *now == *added)
                {
                    live.remove(key);
                    changed = true;
                }
            }
        }
        (Value::Array(live), Value::Array(failed)) => {
            for added in failed.iter().filter(|item| item["name"].is_string()) {
                let is_it = |item: &Value| item["name"] == added["name"];
                // Names are not unique in every list: one volume may be mounted twice.
                if live.iter().filter(|item| is_it(item)).count() != 1 {
                    continue;
                }
                let mut still = wanted.as_array().into_iter().flatten();
                match still.find(|item| is_it(item)) {
                    Some(kept) => {
                        if let Some(now) = live.iter_mut().find(|item| is_it(item)) {
                            changed |= prune_fields(now, added, kept);
                        }
                    }
                    None => {
                        live.retain(|item| !is_it(item));
                        changed = true;
                    }
                }
            }
        }
        _ => {}
    }
    changed
}

/// What a template leaves for an unset value. The server may have filled it in.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}
