//! Works out what an operation would delete, and keeps what must stay.

use std::collections::HashMap;

use cluster::{ApiType, KubeObject, Propagation};
use diagnostics::{Events, Result, code};
use release::deletions::{Dropped, Fate, GUARD, Intent, for_uninstall, guard};
use release::{CallContext, POLICY, ReleaseId, Status};
use serde_json::{Value, json};

use crate::connection::{Connection, Writer};
use crate::output::DataEntry;

/// How many owners lie between a claim and a release's object, at most.
const MAX_OWNERS: usize = 4;

/// The live objects that a release is about to lose, each with its fate.
#[derive(Default)]
pub struct Deletions {
    id: ReleaseId,
    objects: Vec<(Dropped, Fate)>,
}

impl Deletions {
    /// `dropped` are the objects that go, each with whether only failed revisions had it. The
    /// releases that are `leaving` too hold nothing back.
    pub async fn plan(
        connection: &Connection,
        id: &ReleaseId,
        dropped: Vec<(Value, bool)>,
        intent: Intent,
        leaving: &[ReleaseId],
    ) -> Result<Self> {
        let (mut objects, mut owned) = (Vec::new(), HashMap::new());
        for (object, only_failed) in dropped {
            let Some(api) = connection
                .cluster
                .objects_like(&object, &id.namespace)
                .await?
            else {
                continue;
            };
            let live = match api.get(object.name()).await {
                // Tiller may have more rights than we do.
                Err(error) if error.code == code::cluster::FORBIDDEN => Some(object.clone()),
                Err(error) if error.code == code::cluster::BAD_NAME => None,
                live => live?,
            };
            let Some(live) = live.filter(|live| !live.is_terminating()) else {
                continue;
            };
            let mut dropped = Dropped {
                object,
                live,
                only_failed,
                ..Dropped::default()
            };
            dropped.claims = claims_of(connection, &dropped.live, &mut owned).await?;
            if intent == Intent::Delete {
                dropped.holder = holder_of(connection, id, &dropped, leaving).await?;
            }
            let fate = dropped.fate(id, intent);
            objects.push((dropped, fate));
        }
        Ok(Self {
            id: id.clone(),
            objects,
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = &Dropped> {
        self.objects.iter().map(|(dropped, _)| dropped)
    }

    /// The data that is deleted, and all that is kept.
    pub fn entries(&self) -> Vec<DataEntry> {
        let mut entries = Vec::new();
        for (dropped, fate) in &self.objects {
            let claims = dropped.claims.iter();
            let is_ours = dropped.holder.is_none()
                && ReleaseId::owner_of(&dropped.live).is_none_or(|owner| owner == self.id);
            match fate {
                Fate::Kept(why) => entries.push(entry(&dropped.live, Some(why), is_ours)),
                Fate::DeletedWithoutClaims => {
                    entries.extend(claims.map(|claim| entry(claim, Some("it holds data"), true)))
                }
                Fate::Deleted if dropped.is_data() => entries.extend(
                    [&dropped.live]
                        .into_iter()
                        .chain(claims)
                        .map(|data| entry(data, None, true)),
                ),
                Fate::Deleted => {}
            }
        }
        entries.sort_by(|a, b| {
            (&a.kind, &a.namespace, &a.name).cmp(&(&b.kind, &b.namespace, &b.name))
        });
        entries
            .dedup_by(|a, b| (&a.kind, &a.namespace, &a.name) == (&b.kind, &b.namespace, &b.name));
        entries
    }

    /// The objects that a write must be kept from deleting as they are.
    fn guarded(&self) -> impl Iterator<Item = &(Dropped, Fate)> {
        self.objects.iter().filter(|(Dropped { live, .. }, fate)| {
            *fate != Fate::Deleted
                && (live.annotation(POLICY) != Some("keep") || live.annotation(GUARD).is_some())
        })
    }

    /// Before a write: tells Helm and Tiller what to keep.
    pub async fn guard(&self, writer: &Writer, call: &CallContext) -> Result<()> {
        for (dropped, fate) in self.guarded() {
            let (object, live) = (&dropped.object, &dropped.live);
            let keep = async {
                self.patch(writer, object, &guard(fate)).await?;
                if *fate == Fate::DeletedWithoutClaims {
                    // The controller would tie the claims to it again, for as long as it has the old policy.
                    let sets = writer
                        .cluster
                        .objects(&ApiType::stateful_sets(), live.namespace());
                    let is_seen = |set: Option<&Value>| {
                        set.is_none_or(|set| {
                            set["status"]["observedGeneration"] == set["metadata"]["generation"]
                        })
                    };
                    call.bound(
                        "waiting for its controller",
                        sets.until(live.name(), is_seen),
                    )
                    .await?;
                    for claim in &dropped.claims {
                        let owners = claim["metadata"]["ownerReferences"]
                            .as_array()
                            .into_iter()
                            .flatten();
                        let others = Vec::from_iter(
                            owners.filter(|owner| owner["uid"] != live["metadata"]["uid"]),
                        );
                        self.patch(
                            writer,
                            claim,
                            &json!({"metadata": {"ownerReferences": others}}),
                        )
                        .await?;
                    }
                }
                Ok::<_, diagnostics::Error>(())
            };
            keep.await.map_err(|error| {
                error.context(format_args!("cannot keep the data of {}", object.title()))
            })?;
        }
        Ok(())
    }

    /// After a write has succeeded: takes the guards off, and deletes what only failed revisions had,
    /// which Helm overlooks. After a failure Tiller may still be at work, so the guards stay until a later run.
    pub async fn finish(&self, writer: &Writer, events: &Events) -> Result<()> {
        for (Dropped { object, .. }, _) in self
            .guarded()
            .filter(|(_, fate)| matches!(fate, Fate::Kept(_)))
        {
            let annotations = json!({GUARD: null, POLICY: object.annotation(POLICY)});
            self.patch(
                writer,
                object,
                &json!({"metadata": {"annotations": annotations}}),
            )
            .await?;
        }
        for (dropped, fate) in &self.objects {
            let live = &dropped.live;
            if let Fate::Kept(why) = fate {
                events.info(format!("keeping {}: {why}", live.title()));
            } else if dropped.only_failed && ReleaseId::owner_of(live).is_some() {
                events.info(format!(
                    "deleting {}, which only a failed revision had",
                    live.title()
                ));
                if let Some(objects) = writer
                    .cluster()
                    .await?
                    .objects_like(live, &self.id.namespace)
                    .await?
                {
                    objects
                        .delete(
                            live.name(),
                            live["metadata"]["uid"].as_str(),
                            Propagation::Background,
                        )
                        .await?;
                }
            }
        }
        Ok(())
    }

    /// The manifest from which an uninstall gives each object its fate, given the `stored` one.
    pub fn manifest(&self, stored: &[Value]) -> Vec<Value> {
        let mut objects = stored.to_vec();
        for (Dropped { object, .. }, fate) in &self.objects {
            let wanted = for_uninstall(object, fate);
            match objects.iter_mut().find(|listed| *listed == object) {
                Some(listed) => *listed = wanted,
                None => objects.push(wanted),
            }
        }
        objects
    }

    async fn patch(&self, writer: &Writer, object: &Value, patch: &Value) -> Result<()> {
        let Some(objects) = writer
            .cluster()
            .await?
            .objects_like(object, &self.id.namespace)
            .await?
        else {
            return Ok(());
        };
        match objects.merge_patch(object.name(), patch).await {
            Err(error) if error.code != code::cluster::NOT_FOUND => Err(error),
            _ => Ok(()),
        }
    }
}

/// An object that is deleted, or with a reason kept.
pub fn entry(live: &Value, kept: Option<&str>, is_ours: bool) -> DataEntry {
    let group = Some(live.group()).filter(|group| !group.is_empty());
    let kind =
        live.kind().to_lowercase() + &group.map(|group| format!(".{group}")).unwrap_or_default();
    let namespace = live
        .namespace()
        .map(|name| format!(" --namespace {name}"))
        .unwrap_or_default();
    DataEntry {
        kind: live.kind().to_owned(),
        namespace: live.namespace().map(Into::into),
        name: live.name().to_owned(),
        deleted: kept.is_none(),
        reason: kept.map(Into::into),
        command: kept
            .filter(|_| is_ours)
            .map(|_| format!("kubectl delete {kind} {}{namespace}", live.name())),
    }
}

/// By namespace, each claim with the uids of its owners and of theirs.
type OwnedClaims = HashMap<Option<String>, Vec<(Value, Vec<Value>)>>;

/// The claims that would be deleted with `live`.
async fn claims_of(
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
            Err(error)
                if error.code == code::cluster::FORBIDDEN
                    && release::is_built_in(live.api_version()) =>
            {
                Vec::new()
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
    let claims =
        claims.filter(|(_, owners)| is_namespace || owners.contains(&live["metadata"]["uid"]));
    Ok(claims.map(|(claim, _)| claim.clone()).collect())
}

/// A pod's claim is scratch space, and so counts for none of the pod's owners.
async fn owners_of(connection: &Connection, claim: &Value) -> Result<Vec<Value>> {
    let (mut uids, mut level) = (Vec::new(), vec![claim.clone()]);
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
            uids.push(owner["uid"].clone());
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
    Ok(uids)
}

/// A release that stays, and that has an object in this Namespace or of this CRD.
async fn holder_of(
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
        // Not the run's own events: a stranger's secrets are none of its redactor's business.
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
