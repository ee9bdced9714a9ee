//! Compares a release's objects with the live ones, and sorts out what is drift.

use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::live::{Cause, PatchScope, compare};
use cluster::{KubeObject, Objects};
use diagnostics::{Error, Events, Result, code};
use futures::future::try_join_all;
use manifest::{DriftIgnore, DriftMode};
use release::ReleaseId;
use serde_json::Value;

use super::finding::{Deviation, Finding};
use super::rules::is_allowed;
use crate::connection::Connection;
use crate::output::DriftEntry;

/// How the live objects are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// From lists that all releases share, a few seconds old at most.
    Shared,
    /// Each by its name, now.
    Fresh,
}

/// The comparison of one release.
pub struct DriftCheck<'a> {
    pub connection: &'a Connection,
    pub id: &'a ReleaseId,
    pub mode: DriftMode,
    pub ignore: &'a [DriftIgnore],
    /// The digests of the differences that the release's labels record as expected.
    pub expected: &'a BTreeSet<String>,
    pub events: &'a Events,
}

/// What a comparison found.
#[derive(Default)]
pub struct Drift {
    pub drifted: Vec<Finding>,
    /// Not drift, but worth showing: a controller's fields, a person's additions, what is unchecked.
    pub notes: Vec<Finding>,
    /// The digests of the expected differences that were met.
    pub expected: BTreeSet<String>,
}

impl Drift {
    pub fn entries(&self, events: &Events) -> Vec<DriftEntry> {
        let entry = |is_drift| move |finding: &Finding| finding.entry(is_drift, events.redactor());
        let drifted = self.drifted.iter().map(entry(true));
        drifted.chain(self.notes.iter().map(entry(false))).collect()
    }
}

impl DriftCheck<'_> {
    /// `earlier` are the objects of other revisions that may have left something in these.
    pub async fn run(
        &self,
        objects: &[Value],
        earlier: &[Value],
        reading: Reading,
    ) -> Result<Drift> {
        let mut drift = Drift::default();
        if self.mode == DriftMode::Ignore && earlier.is_empty() {
            return Ok(drift);
        }
        let named = objects.iter().filter(|object| !object.name().is_empty());
        let checks = Vec::from_iter(named.map(|object| self.check(object, earlier, reading)));
        for one in self.connection.unless_stopped(try_join_all(checks)).await? {
            drift.drifted.extend(one.drifted);
            drift.notes.extend(one.notes);
            drift.expected.extend(one.expected);
        }
        Ok(drift)
    }

    async fn check(&self, object: &Value, earlier: &[Value], reading: Reading) -> Result<Drift> {
        let mut drift = Drift::default();
        let (objects, deviations) = match self.deviations(object, earlier, reading).await {
            Err(error) if error.code == code::cluster::FORBIDDEN => {
                (None, vec![Deviation::Unchecked(error.message.clone())])
            }
            compared => compared?,
        };
        if deviations.is_empty() {
            return Ok(drift);
        }
        let object = Arc::new(object.clone());
        for deviation in deviations {
            let finding = Finding {
                object: object.clone(),
                deviation,
            };
            match finding.cause() {
                Some(Cause::Stale) if is_allowed(&finding, &[]) => {}
                Some(Cause::Stale) => drift.drifted.push(finding),
                _ if self.mode == DriftMode::Ignore || is_allowed(&finding, self.ignore) => {}
                _ if matches!(finding.deviation, Deviation::Unchecked(_)) => {
                    drift.notes.push(finding)
                }
                _ if finding.pointer() == "/spec/replicas"
                    && self.is_autoscaled(&object).await? => {}
                Some(Cause::Added) => drift.notes.push(finding),
                Some(Cause::Controller) if self.mode != DriftMode::Force => {
                    drift.notes.push(finding)
                }
                _ if self.expected.contains(&finding.digest()) => {
                    drift.expected.insert(finding.digest());
                }
                _ => drift.drifted.push(finding),
            }
        }
        if let Some(objects) = objects {
            self.drop_unstorable(&objects, &object, &mut drift).await;
        }
        Ok(drift)
    }

    async fn deviations(
        &self,
        object: &Value,
        earlier: &[Value],
        reading: Reading,
    ) -> Result<(Option<Objects>, Vec<Deviation>)> {
        let (connection, namespace) = (self.connection, &self.id.namespace);
        let Some(objects) = connection.cluster.objects_like(object, namespace).await? else {
            let why = format!("the cluster does not serve {}", object.api_version());
            let is_gone = !release::is_built_in(object.api_version())
                && connection
                    .cluster
                    .resolve_any_version(object.group(), object.kind())
                    .await?
                    .is_none();
            return Ok((
                None,
                vec![if is_gone {
                    Deviation::Missing
                } else {
                    Deviation::Unchecked(why)
                }],
            ));
        };
        let live = match reading {
            Reading::Shared => connection.live.get(&objects, object.name()).await?,
            Reading::Fresh => objects.get(object.name()).await?,
        };
        let Some(live) = live.filter(|live| !live.is_terminating()) else {
            return Ok((None, vec![Deviation::Missing]));
        };
        if let Some(owner) = ReleaseId::owner_of(&live).filter(|owner| owner != self.id) {
            return Ok((None, vec![Deviation::OwnedBy(owner.to_string())]));
        }
        let is_version = |other: &&Value| {
            object
                .find_in(std::slice::from_ref(*other), namespace)
                .is_some()
        };
        let guarded = release::deletions::as_guarded(object, &live);
        let differences = compare(
            object,
            &live,
            &Vec::from_iter(earlier.iter().filter(is_version).chain(&guarded)),
        );
        if !differences.is_empty() {
            self.events.redactor().learn_object(&live);
        }
        Ok((
            Some(objects),
            differences.into_iter().map(Deviation::Field).collect(),
        ))
    }

    /// Whether a HorizontalPodAutoscaler targets the workload. True if we may not list them.
    async fn is_autoscaled(&self, workload: &Value) -> Result<bool> {
        let namespace = workload.namespace_or(&self.id.namespace);
        let Some(kind) = self
            .connection
            .cluster
            .resolve("horizontalpodautoscalers.autoscaling")
            .await?
        else {
            return Ok(false);
        };
        let autoscalers = self.connection.cluster.objects(&kind, Some(namespace));
        let targets = |autoscaler: &Value| {
            let target = &autoscaler["spec"]["scaleTargetRef"];
            target["kind"] == workload.kind() && target["name"] == workload.name()
        };
        match autoscalers.list("").await {
            Err(error) if error.code == code::cluster::FORBIDDEN => Ok(true),
            listed => Ok::<_, Error>(listed?.iter().any(targets)),
        }
    }

    /// Sets aside the fields that a patch would not change: those that the type does not have, or
    /// that a webhook overrules. Only a dry run tells them from a removal, which names no manager.
    async fn drop_unstorable(&self, objects: &Objects, object: &Value, drift: &mut Drift) {
        let is_doubtful = |finding: &Finding| {
            finding
                .field()
                .is_some_and(|field| field.manager.is_none() && field.cause == Cause::Edited)
        };
        let is_recorded = |finding: &Finding| self.expected.contains(&finding.dropped_digest());
        // A CRD may have gained the field since it was recorded.
        let is_settled =
            |finding: &Finding| is_recorded(finding) && release::is_built_in(object.api_version());
        let mut patched = None;
        if drift
            .drifted
            .iter()
            .any(|finding| is_doubtful(finding) && !is_settled(finding))
        {
            let fields = Vec::from_iter(drift.drifted.iter().filter_map(Finding::field));
            patched = objects
                .patch_differences(object, &fields, PatchScope::Parent, true)
                .await
                .ok()
                .flatten();
        }
        let is_dropped = |finding: &mut Finding| match (finding.field(), &patched) {
            _ if !is_doubtful(finding) => false,
            (Some(field), Some(patched)) => field.path.get(patched) == field.live.as_ref(),
            _ => is_recorded(finding),
        };
        let dropped = drift.drifted.extract_if(.., is_dropped);
        drift
            .expected
            .extend(dropped.map(|finding| finding.dropped_digest()));
    }
}
