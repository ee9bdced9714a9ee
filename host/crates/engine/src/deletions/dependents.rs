//! What depends on an object that is to be deleted: the volume claims that it owns, and other releases.

use std::collections::HashMap;

use cluster::{ApiType, KubeObject};
use diagnostics::{Events, Result, code};
use release::deletions::Dropped;
use release::{ReleaseId, Status};
use serde_json::Value;

use crate::connection::Connection;

/// How many levels of owner references are followed from a claim.
const MAX_OWNERS: usize = 4;

/// By namespace, each claim with the references to its owners and to theirs.
type OwnedClaims = HashMap<Option<String>, Vec<(Value, Vec<Value>)>>;

/// The claims that would be deleted with `live`.
pub async fn claims_of(
    connection: &Connection,
    live: &Value,
    known: &mut OwnedClaims,
) -> Result<Vec<Value>> {
    let is_namespace = live.is("", "Namespace");
    let namespace = if is_namespace {
        Some(live.name())
    } else {
        live.namespace()
    };
    // Built-in cluster-wide objects own no claims, so all namespaces are searched only for an operator's.
    if namespace.is_none() && release::is_built_in(live.api_version()) {
        return Ok(Vec::new());
    }
    let key = namespace.map(str::to_owned);
    if !known.contains_key(&key) {
        let claims = match connection
            .cluster
            .objects(&ApiType::volume_claims(), namespace)
            .list_metadata("")
            .await
        {
            Err(error) if error.code == code::cluster::FORBIDDEN && !may_own_claims(live) => {
                return Ok(Vec::new());
            }
            claims => claims.map_err(|error| {
                error.context(format_args!(
                    "cannot tell whether {} owns a volume claim",
                    live.title()
                ))
            })?,
        };
        let mut owned = Vec::new();
        for claim in claims.into_iter().filter(|claim| !claim.is_terminating()) {
            let owners = owners_of(connection, &claim).await?;
            owned.push((claim, owners));
        }
        known.insert(key.clone(), owned);
    }
    let claims = known.get(&key).into_iter().flatten();
    // An object that we may not read is known only as it was rendered, with no uid.
    let is_it = |owner: &Value| match &live["metadata"]["uid"] {
        Value::Null => owner.kind() == live.kind() && owner["name"] == live.name(),
        uid => owner["uid"] == *uid,
    };
    let claims = claims.filter(|(_, owners)| is_namespace || owners.iter().any(is_it));
    Ok(claims.map(|(claim, _)| claim.clone()).collect())
}

fn may_own_claims(object: &Value) -> bool {
    !release::is_built_in(object.api_version())
        || object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

/// The references to a claim's owners, and to theirs. Pods are left out: a claim that a pod owns is scratch space.
async fn owners_of(connection: &Connection, claim: &Value) -> Result<Vec<Value>> {
    let (mut owners, mut level) = (Vec::new(), vec![claim.clone()]);
    for _ in 0..MAX_OWNERS {
        let references = level.iter().flat_map(|object| {
            object["metadata"]["ownerReferences"]
                .as_array()
                .cloned()
                .unwrap_or_default()
        });
        let references = Vec::from_iter(references.filter(|owner| owner.kind() != "Pod"));
        level.clear();
        for owner in references {
            owners.push(owner.clone());
            if let Some(objects) = connection
                .cluster
                .objects_like(&owner, claim.namespace_or(""))
                .await?
            {
                match objects
                    .get(owner["name"].as_str().unwrap_or_default())
                    .await
                {
                    Err(error) if error.code == code::cluster::FORBIDDEN => {}
                    found => level.extend(found?),
                }
            }
        }
    }
    Ok(owners)
}

/// A release that stays, and that has an object in this Namespace or of this CRD.
pub async fn holder_of(
    connection: &Connection,
    id: &ReleaseId,
    Dropped { live, .. }: &Dropped,
    leaving: &[ReleaseId],
) -> Result<Option<String>> {
    let is_namespace = live.is("", "Namespace");
    if !is_namespace && live.kind() != "CustomResourceDefinition" {
        return Ok(None);
    }
    let releases = match connection.list(None).await {
        Err(error) if error.code == code::cluster::FORBIDDEN => {
            return Ok(Some("a release that this identity may not list".into()));
        }
        releases => releases?,
    };
    let is_inside = |object: &Value| match is_namespace {
        true => object.namespace() == Some(live.name()),
        false => {
            live["spec"]["group"] == object.group()
                && live["spec"]["names"]["kind"] == object.kind()
        }
    };
    let mut staying = Vec::from_iter(releases.iter().filter(|other| {
        other.id != *id && other.status != Status::Uninstalled && !leaving.contains(&other.id)
    }));
    staying.sort_by_key(|other| other.id.namespace != live.name());
    for other in staying {
        // Silent events, so that this run's redactor does not learn the secrets of unrelated releases.
        let objects = async || {
            connection
                .releases()
                .content(other)
                .await?
                .readable_part()
                .objects(&Events::silent())
        };
        if is_namespace && other.id.namespace == live.name()
            || objects()
                .await
                .is_ok_and(|objects| objects.iter().any(is_inside))
        {
            return Ok(Some(format!("release {}", other.id)));
        }
    }
    Ok(None)
}
