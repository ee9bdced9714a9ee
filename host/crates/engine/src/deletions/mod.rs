//! Works out what an operation would delete, and keeps what must stay.

mod dependents;

use std::collections::HashMap;

use cluster::{ApiType, KubeObject, Propagation};
use diagnostics::{Events, Result, code};
use release::deletions::{Dropped, Fate, GUARD, Intent, for_uninstall, guard};
use release::{CallContext, POLICY, ReleaseId};
use serde_json::{Value, json};

use self::dependents::{claims_of, holder_of};
use crate::connection::{Connection, Writer};
use crate::output::DataEntry;

/// The live objects that a release is about to lose, each with its fate.
#[derive(Default)]
pub struct Deletions {
    id: ReleaseId,
    objects: Vec<(Dropped, Fate)>,
}

impl Deletions {
    /// `dropped` are the objects that go, each with whether only failed revisions had it. A Namespace or a
    /// CRD is not kept for the sake of a release in `leaving`, which is being deleted too.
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
                Err(error) if error.code == code::cluster::FORBIDDEN => {
                    let mut rendered = object.clone();
                    rendered["metadata"]["namespace"] = api.namespace().into();
                    Some(rendered)
                }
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

    /// The objects that need a guard during a write: those to keep, unless the user's own policy keeps them.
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
            } else if dropped.only_failed {
                self.remove_leftover(writer, live, events).await?;
            }
        }
        Ok(())
    }

    /// Tiller removes such an object as it writes over the failed revision. If it is still there,
    /// nothing tells that it is this release's.
    async fn remove_leftover(&self, writer: &Writer, live: &Value, events: &Events) -> Result<()> {
        let (cluster, title) = (writer.cluster().await?, live.title());
        let Some(objects) = cluster.objects_like(live, &self.id.namespace).await? else {
            return Ok(());
        };
        if ReleaseId::owner_of(live).is_some() {
            events.info(format!(
                "deleting {title}, which only a failed revision had"
            ));
            let uid = live["metadata"]["uid"].as_str();
            objects
                .delete(live.name(), uid, Propagation::Background)
                .await?;
        } else if let Ok(Some(now)) = objects.get(live.name()).await
            && !now.is_terminating()
        {
            events.info(format!(
                "keeping {title}: only a failed revision had it, but it names no release as its owner"
            ));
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

/// The entry for an object that is deleted or, if `kept` gives a reason, kept.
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
