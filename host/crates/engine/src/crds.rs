//! Updates live CRDs from a chart's `crds/` folder. Helm records no owner for them, and two charts may
//! ship the same one, so by default only those that are plainly this chart's are changed.

use cluster::live::other_spec_manager;
use cluster::{ApiType, KubeObject};
use diagnostics::{Error, Events, Result, code};
use manifest::CrdPolicy;
use release::{CallContext, ReleaseId, crds};
use serde_json::Value;

use crate::connection::{Connection, Writer};
use crate::output::{CrdAction, CrdEntry};
use crate::site::{PreparedSite, Target};

/// The chart's CRDs that are missing, or differ from the live ones.
#[derive(Default)]
pub struct CrdPlan {
    changes: Vec<CrdChange>,
    /// Why one of the changes would lose data.
    refusal: Option<Error>,
}

struct CrdChange {
    wanted: Value,
    live: Option<Value>,
    /// Why it is left as it is.
    left: Option<String>,
}

impl CrdPlan {
    pub async fn new(site: &PreparedSite, target: &Target, events: &Events) -> Result<Self> {
        let (connection, mut plan) = (&site.connection, Self::default());
        if !connection.releases().installs_crds() {
            return Ok(plan);
        }
        let definitions = connection.cluster.objects(&ApiType::definitions(), None);
        let shipped = crds::shipped(&target.desired, events);
        let live = Vec::from_iter(shipped.iter().map(|crd| definitions.get(crd.name())));
        let live = futures::future::join_all(live).await;
        for (wanted, live) in shipped.into_iter().zip(live) {
            let live = match live {
                Err(error) if error.code == code::cluster::FORBIDDEN => {
                    events.debug(format!("{} is unchecked: {error}", wanted.title()));
                    continue;
                }
                live => live?,
            };
            let mut left =
                (target.chart.crds == CrdPolicy::Skip).then(|| "`crds` is `skip`".to_owned());
            if let Some(live) = &live {
                if !crds::differs(&wanted, live) {
                    continue;
                }
                // The server drops what it does not know of a schema, which only a dry run shows.
                let patched = definitions
                    .patch_to(live, &patched(&wanted, live), true)
                    .await;
                if patched.is_ok_and(|patched| patched["spec"] == live["spec"]) {
                    continue;
                }
                if target.chart.crds == CrdPolicy::Auto {
                    left = reason_to_leave(site, target, &wanted, live);
                }
                if left.is_none() && plan.refusal.is_none() {
                    plan.refusal = loss(connection, &wanted, live).await?.map(|why| {
                        Error::new(code::release::CRD, format!("the chart's CRD {} {why}", wanted.name()))
                            .hint("migrate the existing objects first, or set `upgrade.options.crds: skip`")
                    });
                }
            }
            plan.changes.push(CrdChange { wanted, live, left });
        }
        Ok(plan)
    }

    /// Whether any CRD is created or changed.
    pub fn writes(&self) -> bool {
        self.changes.iter().any(|change| change.left.is_none())
    }

    pub fn leaves_any(&self) -> bool {
        self.changes.iter().any(|change| change.left.is_some())
    }

    pub fn entries(&self) -> Vec<CrdEntry> {
        let entry = |change: &CrdChange| CrdEntry {
            name: change.wanted.name().to_owned(),
            action: match (&change.left, &change.live) {
                (Some(_), _) => CrdAction::Leave,
                (None, Some(_)) => CrdAction::Update,
                (None, None) => CrdAction::Create,
            },
            reason: change.left.clone(),
        };
        self.changes.iter().map(entry).collect()
    }

    /// Fails if a change would lose data, or if a CRD that is left would drop a field of these objects.
    pub fn check(&self, objects: &[Value]) -> Result<()> {
        for CrdChange { wanted, live, left } in &self.changes {
            let Some((live, why)) = live.as_ref().zip(left.as_ref()) else {
                continue;
            };
            for object in objects {
                let unknown = crds::pruned_fields(wanted, object);
                if let Some(field) = crds::pruned_fields(live, object)
                    .iter()
                    .find(|field| !unknown.contains(field))
                {
                    let message = format!(
                        "the live CRD {} lacks the field {field} of {}, and is not updated because {why}",
                        live.name(),
                        object.title()
                    );
                    return Err(Error::new(code::release::CRD, message)
                        .hint("update the CRD, or set `upgrade.options.crds: force`"));
                }
            }
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Applies the changes, and waits until each CRD is established.
    pub async fn apply(&self, writer: &Writer, call: &CallContext) -> Result<()> {
        for CrdChange { wanted, live, left } in &self.changes {
            let name = wanted.name();
            if let Some(why) = left {
                let message = format!(
                    "CRD {name} differs from the chart's, and is left as it is because {why}"
                );
                call.events
                    .warn(Error::new(code::release::CRD_LEFT, message));
                continue;
            }
            let definitions = writer
                .cluster()
                .await?
                .objects(&ApiType::definitions(), None);
            call.events.info(format!(
                "{} CRD {name}",
                if live.is_some() {
                    "updating"
                } else {
                    "creating"
                }
            ));
            let written = match live {
                Some(live) => {
                    definitions
                        .patch_to(live, &patched(wanted, live), false)
                        .await
                }
                None => definitions.create(wanted).await,
            };
            match written {
                // Another chart that ships it came first.
                Err(error) if error.code == code::cluster::CONFLICT && live.is_none() => {}
                written => drop(written?),
            }
        }
        for change in self.changes.iter().filter(|change| change.left.is_none()) {
            writer.cluster.forget_types();
            let name = change.wanted.name();
            let versions = change.wanted["spec"]["versions"].as_array();
            if versions
                .into_iter()
                .flatten()
                .any(|version| version["served"] == true)
            {
                let served = async {
                    writer.cluster.until_served(name).await;
                    Ok(())
                };
                call.bound(&format!("waiting for CRD {name} to be established"), served)
                    .await?;
            }
        }
        Ok(())
    }
}

/// The live CRD with the chart's spec, labels and annotations.
fn patched(wanted: &Value, live: &Value) -> Value {
    const CA: &str = "/spec/conversion/webhook/clientConfig/caBundle";
    let mut patched = live.clone();
    patched["spec"] = wanted["spec"].clone();
    // A controller injects the webhook's certificate authority.
    let webhook = patched
        .pointer_mut("/spec/conversion/webhook/clientConfig")
        .and_then(Value::as_object_mut);
    if let Some((webhook, injected)) = webhook.zip(live.pointer(CA)) {
        webhook.insert("caBundle".into(), injected.clone());
    }
    for map in ["labels", "annotations"] {
        for (key, value) in wanted["metadata"][map].as_object().into_iter().flatten() {
            patched["metadata"][map][key] = value.clone();
        }
    }
    patched
}

fn reason_to_leave(
    site: &PreparedSite,
    target: &Target,
    wanted: &Value,
    live: &Value,
) -> Option<String> {
    let owner = ReleaseId::owner_of(live).filter(|owner| *owner != target.desired.id);
    let ships_it = |other: &&Target| {
        other.chart.name != target.chart.name && other.crd_names().contains(wanted.name())
    };
    other_spec_manager(live)
        .map(|manager| format!("{manager} manages it"))
        .or(owner.map(|owner| format!("release {owner} owns it")))
        .or_else(|| {
            site.selected()
                .find(ships_it)
                .map(|other| format!("chart `{}` ships it too", other.chart.name))
        })
        .or_else(|| crds::downgrade(wanted, live))
        .or_else(|| {
            let is_partial = site.targets.iter().any(Option::is_none);
            (is_partial && crds::narrows(wanted, live))
                .then(|| "it would lose fields, which a chart that is not selected may ship".into())
        })
}

/// What would be lost by changing `live` to `wanted`.
async fn loss(connection: &Connection, wanted: &Value, live: &Value) -> Result<Option<String>> {
    if let Some(version) = crds::dropped_version(wanted, live) {
        return Ok(Some(format!(
            "lacks the version {version}, in which objects are stored"
        )));
    }
    let Some(mut kind) = connection.cluster.resolve(live.name()).await? else {
        return Ok(None);
    };
    let versions = live["spec"]["versions"].as_array().into_iter().flatten();
    let mut stored =
        versions.filter(|version| version["storage"] == true && version["served"] == true);
    if let Some(version) = stored.find_map(|version| version["name"].as_str()) {
        version.clone_into(&mut kind.version);
    }
    let existing = connection.cluster.objects(&kind, None).list("").await?;
    Ok(existing.iter().find_map(|object| {
        let field = crds::pruned_fields(wanted, object).into_iter().next()?;
        Some(format!(
            "lacks the field {field}, which {} in `{}` uses",
            object.title(),
            object.namespace_or("the cluster")
        ))
    }))
}
