//! Which objects a chart waits for. It follows from the chart's `wait` and the release's manifest,
//! and so does not depend on what exists yet.

mod autoscaler;
mod own;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde_json::Value;

use autoscaler::Autoscaler;
pub use own::OwnObject;
use own::query;

use super::rules::{Criteria, HeldBack};
use crate::ApiType;
use crate::store::{Query, Selector};
use manifest::{ChartDocument, Labels, Version, WaitResource};

/// Some objects of one type, and what is asked of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub kind: ApiType,
    pub query: Query,
    pub role: CheckRole,
    pub criteria: Criteria,
    /// For a custom resource, its entry's position in `wait.resources`.
    pub entry: Option<usize>,
}

/// Why a [`Check`]'s objects matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckRole {
    /// One object that must exist.
    Own,
    /// One object, if it exists. That it is missing is drift, and no matter of readiness.
    IfPresent,
    /// One of the release's hooks, which comes and goes as the back end decides.
    Hook,
    /// Whatever matches. If `required`, something must.
    Selected { required: bool },
}

/// Everything that one wait looks at.
#[derive(Debug, Default)]
pub struct WaitPlan {
    pub checks: Vec<Check>,
    /// Required types that the cluster does not serve yet.
    pub unserved: Vec<String>,
    /// `wait.labels` describe none of the release's workloads and Jobs, so they were set aside.
    pub labels_unused: bool,
}

impl Check {
    /// The plain check of one object that must exist.
    pub fn named(kind: ApiType, namespace: &str, name: &str) -> Self {
        Self {
            query: query(&kind, namespace, Selector::Name(name.into())),
            kind,
            role: CheckRole::Own,
            criteria: Criteria::default(),
            entry: None,
        }
    }

    /// The plain check of one of the release's objects or hooks.
    pub fn of(own: &OwnObject, role: CheckRole) -> Self {
        Self {
            role,
            ..Self::named(own.kind.clone(), &own.query.namespace, own.name)
        }
    }

    fn is_of(&self, own: &OwnObject) -> bool {
        matches!(self.role, CheckRole::Own | CheckRole::IfPresent)
            && self.query == own.query
            && self.kind == own.kind
    }
}

/// The type of an entry that has one of Armada's names.
pub fn built_in(entry: &WaitResource) -> Option<ApiType> {
    Some(match entry.kind.as_str() {
        "pod" => ApiType::pods(),
        "job" => ApiType::jobs(),
        "deployment" => ApiType::deployments(),
        "daemonset" => ApiType::daemon_sets(),
        "statefulset" => ApiType::stateful_sets(),
        _ => return None,
    })
}

impl WaitPlan {
    /// `types` has the type of each entry of `wait.resources`, where the cluster serves it.
    pub fn new(chart: &ChartDocument, types: &[Option<ApiType>], objects: &[Value]) -> Self {
        let served: Vec<&ApiType> = types.iter().flatten().collect();
        let own = OwnObject::all(objects, &served, &chart.namespace);
        let workloads = || own.iter().filter(|own| own.has_pods());
        let mut plan = Self {
            labels_unused: chart.wait.resources.iter().any(|entry| entry.is_default)
                && workloads().next().is_some()
                && !workloads().any(|own| own.has_labels(&chart.wait.labels)),
            ..Self::default()
        };
        let mut entries: Vec<_> = chart.wait.resources.iter().zip(types).enumerate().collect();
        // An entry for pods gives way to those for their controllers, so it comes last.
        entries.sort_by_key(|(_, (entry, _))| entry.kind == "pod");
        for (at, (entry, kind)) in entries {
            match kind {
                Some(kind) => plan.add(
                    &Entry {
                        chart,
                        entry,
                        at,
                        kind,
                    },
                    &own,
                ),
                None if entry.required => plan.unserved.push(entry.kind.clone()),
                None => {}
            }
        }
        for own in own
            .iter()
            .filter(|own| chart.wait.native && own.is_native())
        {
            if !plan.covers(own) {
                plan.checks.push(Check::of(own, CheckRole::Own));
            }
            for check in plan.checks.iter_mut().filter(|check| check.is_of(own)) {
                check.criteria.native = true;
            }
        }
        plan.apply_autoscalers(&Autoscaler::all(objects, &chart.namespace));
        plan
    }

    /// Adds the objects that no wait names and the final check looks at. `custom` has the type of
    /// each custom resource that it covers.
    pub fn add_implied(
        &mut self,
        chart: &ChartDocument,
        types: &[Option<ApiType>],
        custom: &[ApiType],
        objects: &[Value],
    ) {
        let mut unlabelled = ChartDocument {
            version: chart.version,
            namespace: chart.namespace.clone(),
            wait: chart.wait.clone(),
            ..ChartDocument::default()
        };
        unlabelled.wait.labels.clear();
        let mut checks = Self::new(&unlabelled, types, objects).checks;
        checks.retain(|check| check.role == CheckRole::Own);
        let own = OwnObject::all(objects, &Vec::from_iter(custom), &chart.namespace);
        let others = own
            .iter()
            .filter(|own| custom.contains(&own.kind) || own.kind == ApiType::volume_claims());
        checks.extend(others.map(|own| Check::of(own, CheckRole::Own)));
        // The workload that an autoscaler scales may be another release's.
        let autoscalers = Autoscaler::all(objects, &chart.namespace);
        if chart.wait.resources.iter().any(|entry| entry.is_default) {
            let targets = autoscalers.iter().filter_map(Autoscaler::workload);
            let foreign = targets.filter(|(kind, query)| {
                !own.iter()
                    .any(|own| own.kind == *kind && own.query == *query)
            });
            checks.extend(foreign.map(|(kind, query)| Check {
                query,
                ..Check::named(kind, "", "")
            }));
        }
        let named = self
            .checks
            .iter()
            .filter(|check| check.role == CheckRole::Own);
        let named: HashSet<_> = named.map(|check| (&check.kind, &check.query)).collect();
        checks.retain(|check| !named.contains(&(&check.kind, &check.query)));
        for mut check in checks {
            check.role = CheckRole::IfPresent;
            (check.criteria.implied, check.criteria.held_back) = (true, HeldBack::Accepted);
            self.checks.push(check);
        }
        self.apply_autoscalers(&autoscalers);
    }

    fn apply_autoscalers(&mut self, autoscalers: &[Autoscaler]) {
        for check in &mut self.checks {
            let own = autoscalers
                .iter()
                .filter(|it| it.targets(&check.kind, &check.query));
            check.criteria.min_replicas = own.map(|it| it.min_replicas).max().unwrap_or_default();
        }
    }

    /// Whether it waits for this object of the release.
    pub fn covers(&self, own: &OwnObject) -> bool {
        self.checks.iter().any(|check| check.is_of(own))
    }

    fn add(&mut self, entry: &Entry, own: &[OwnObject]) {
        let selector = entry.selector();
        let set_aside = self.labels_unused && entry.entry.is_default;
        let none = Labels::new();
        let described = entry.described(own, if set_aside { &none } else { &selector });
        for own in &described {
            if own.kind == *entry.kind {
                self.checks
                    .push(entry.check(own.query.clone(), CheckRole::Own));
            } else if entry.takes_controller(own, self.covers(own), &described) {
                self.checks.push(Check::of(own, CheckRole::Own));
            }
        }
        let required = entry.entry.required && described.is_empty();
        let selector = match &entry.entry.name {
            Some(name) if described.is_empty() => Selector::Name(name.as_str().into()),
            None if !selector.is_empty() => Selector::Labels(selector),
            // Objects outside the release count only for an explicit entry that matches nothing in it.
            None if required && !entry.entry.is_default => Selector::Labels(selector),
            _ => return,
        };
        let query = query(entry.kind, &entry.chart.namespace, selector);
        self.checks
            .push(entry.check(query, CheckRole::Selected { required }));
    }
}

/// An entry of `wait.resources`, with its type.
struct Entry<'a> {
    chart: &'a ChartDocument,
    entry: &'a WaitResource,
    at: usize,
    kind: &'a ApiType,
}

impl Entry<'_> {
    fn selector(&self) -> Labels {
        let mut labels = self.chart.wait.labels.clone();
        labels.extend(self.entry.labels.clone());
        labels
    }

    /// The release's objects that it matches. An entry for pods also matches their controllers.
    fn described<'o, 'v>(
        &self,
        own: &'o [OwnObject<'v>],
        labels: &Labels,
    ) -> Vec<&'o OwnObject<'v>> {
        let describes = |own: &&OwnObject| match &self.entry.name {
            Some(name) => own.kind == *self.kind && own.name == name,
            None if !self.kind.is("", "Pod") => own.kind == *self.kind && own.has_labels(labels),
            None if self.entry.is_default => own.has_pods() && own.has_labels(labels),
            None => own.pods_have_labels(labels),
        };
        own.iter().filter(describes).collect()
    }

    /// Whether an entry for pods waits for a controller of those pods.
    fn takes_controller(&self, own: &OwnObject, covered: bool, described: &[&OwnObject]) -> bool {
        let written = !self.entry.is_default;
        if own.is_job() {
            return written && !covered && described.iter().all(|own| own.is_job());
        }
        // In v2 these have entries of their own, which may ask for less or be switched off.
        let has_entry = matches!(
            own.kind.kind.as_str(),
            "Deployment" | "StatefulSet" | "DaemonSet"
        );
        self.chart.version == Version::V1 || (written || !has_entry) && !covered
    }

    fn check(&self, query: Query, role: CheckRole) -> Check {
        let criteria = Criteria {
            min_ready: self.entry.min_ready,
            held_back: match self.entry.allow_async_updates {
                true => HeldBack::Awaited,
                false => HeldBack::Unexpected,
            },
            condition: self.entry.condition.clone(),
            ..Criteria::default()
        };
        let entry = (!self.kind.is_well_known()).then_some(self.at);
        Check {
            kind: self.kind.clone(),
            query,
            role,
            criteria,
            entry,
        }
    }
}
