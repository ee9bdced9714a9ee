//! Clears up after failed revisions. Helm works out what to remove from the last good one, so what
//! only a failed one added would stay for ever.

use serde_json::Value;

use super::Connection;
use super::revision::Revision;
use cluster::Propagation;
use diagnostics::{Error, Events, Result, code};
use release::{POLICY, ReleaseId, is_stateless, place, type_of};

/// Maps that others write to as well, so only the failed revision's own entries go.
const SHARED: [&str; 4] = ["annotations", "data", "labels", "metadata"];

/// Removes the `failed` objects and fields that `wanted` lacks. What it cannot remove, it names.
pub(super) async fn clear(
    connection: &Connection,
    failed: &[Value],
    wanted: &Revision,
    events: &Events,
) {
    let id = &wanted.release.id;
    for object in failed {
        let successor = counterpart(object, wanted.objects(), id);
        if successor.is_some_and(|successor| !prune(&mut object.clone(), object, successor)) {
            continue;
        }
        if let Err(error) = clear_one(connection, object, successor, id, events).await {
            let message = format!(
                "what a failed revision added to {} is still there: {error}",
                title(object, id)
            );
            events.warn(Error::new(code::release::WRITE, message).hint("remove it by hand"));
        }
    }
}

/// The same object in another revision.
pub(super) fn counterpart<'a>(
    object: &Value,
    among: &'a [Value],
    id: &ReleaseId,
) -> Option<&'a Value> {
    among
        .iter()
        .find(|other| other["kind"] == object["kind"] && place(other, id) == place(object, id))
}

fn title(object: &Value, id: &ReleaseId) -> String {
    let kind = object["kind"].as_str().unwrap_or_default();
    format!("{kind}/{}", place(object, id).1)
}

async fn clear_one(
    connection: &Connection,
    failed: &Value,
    successor: Option<&Value>,
    id: &ReleaseId,
    events: &Events,
) -> Result<()> {
    let cluster = &connection.cluster;
    let Some(kind) = type_of(cluster, failed).await? else {
        return Ok(());
    };
    let (namespace, name) = place(failed, id);
    let objects = cluster.objects(&kind, Some(namespace));
    let title = title(failed, id);
    // A controller may write the object's status between our reading and our writing.
    let mut tries = 0;
    loop {
        let Some(mut live) = objects.get(name).await?.filter(|live| is_owned(live, id)) else {
            return Ok(());
        };
        let Some(successor) = successor else {
            if is_disposable(&live) && kind.namespaced {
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
        if !prune(&mut live, failed, successor) {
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
    let annotations = &live["metadata"]["annotations"];
    annotations["meta.helm.sh/release-name"] == id.name
        && annotations["meta.helm.sh/release-namespace"] == id.namespace
        && live["metadata"]["deletionTimestamp"].is_null()
}

/// A Secret may hold the only key to a volume that stays.
fn is_disposable(live: &Value) -> bool {
    is_stateless(live)
        && live["kind"] != "Secret"
        && live["metadata"]["annotations"][POLICY].is_null()
}

/// Takes out of `live` the keys and named list items that `failed` has and `wanted` lacks, and
/// tells whether there were any. A plain value that someone has changed since is left.
fn prune(live: &mut Value, failed: &Value, wanted: &Value) -> bool {
    let mut changed = false;
    match (live, failed) {
        (Value::Object(live), Value::Object(failed)) => {
            for (key, added) in failed {
                let Some(now) = live.get_mut(key) else {
                    continue;
                };
                let shared = added.is_object() && SHARED.contains(&key.as_str());
                if !wanted[key].is_null() || shared {
                    changed |= prune(now, added, &wanted[key]);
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
                            changed |= prune(now, added, kept);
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
