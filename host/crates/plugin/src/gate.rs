//! Has gates review a change, and turns their findings into warnings or an error.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::Value;

use crate::calls::settings;
use crate::grant::{Permission, Permissions};
use crate::sandbox::CallSubject;
use crate::sandbox::bindings::gate;
use crate::sandbox::limits::GATE_CALL;
use crate::sandbox::log::one_line;
use crate::{Plugins, ReleaseContext};
use cluster::{KubeObject, locked};
use diagnostics::{Error, Events, Result, code};
use manifest::{ChartDocument, PluginCall};

/// How many blocking findings of one review are shown, and how many others. The rest are counted.
const FINDINGS_SHOWN: usize = 50;

/// What is about to happen to a release.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStep {
    #[default]
    Install,
    Upgrade,
    Reinstall,
    Repair,
    Keep,
    Delete,
}

impl From<GateStep> for gate::Step {
    fn from(step: GateStep) -> Self {
        match step {
            GateStep::Install => Self::Install,
            GateStep::Upgrade => Self::Upgrade,
            GateStep::Reinstall => Self::Reinstall,
            GateStep::Repair => Self::Repair,
            GateStep::Keep => Self::Keep,
            GateStep::Delete => Self::Delete,
        }
    }
}

/// One release's planned change.
pub struct GateCall<'a> {
    pub chart: &'a ChartDocument,
    pub step: GateStep,
    /// Objects, hooks and CRDs.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
    pub context: Arc<ReleaseContext>,
}

/// The changes that have passed their gates in this run, as keyed hashes.
#[derive(Default)]
pub(super) struct Reviews {
    hasher: RandomState,
    passed: Mutex<HashSet<u64>>,
}

/// Objects as a gate with these permissions gets them.
pub(super) fn shown_to(permissions: &Permissions, objects: &[Value]) -> Vec<String> {
    let sees_secrets = permissions.check(&Permission::Release).is_ok();
    let text = |object: &Value| {
        if sees_secrets || !object.is("", "Secret") {
            return object.to_string();
        }
        let mut secret = object.clone();
        for key in ["data", "stringData"] {
            match secret.get_mut(key) {
                Some(Value::Object(data)) => data.values_mut().for_each(|it| *it = "".into()),
                Some(other) => *other = Value::Null,
                None => {}
            }
        }
        secret.to_string()
    };
    objects.iter().map(text).collect()
}

/// A finding on one line.
pub(super) fn describe(finding: &gate::Finding) -> String {
    match &finding.object {
        Some(object) => format!("{object}: {}", finding.message),
        None => finding.message.clone(),
    }
}

impl Plugins {
    /// Whether any gate reviews this chart's changes.
    pub fn has_gates(&self, chart: &ChartDocument) -> bool {
        !self.0.gates.is_empty() || !chart.gates.is_empty()
    }

    /// Fails unless every gate lets the change pass. One that has passed is not reviewed again, so
    /// a freeze window that begins during a run does not stop it half way.
    pub async fn review(&self, change: &GateCall<'_>, events: &Events) -> Result<()> {
        let GateCall {
            chart,
            step,
            before,
            after,
            ..
        } = change;
        let reviews = &self.0.reviews;
        let key = (&chart.namespace, &chart.release, step, before, after);
        let key = reviews.hasher.hash_one(key);
        if locked(&reviews.passed).contains(&key) {
            return Ok(());
        }
        let mut errors = Vec::new();
        for entry in self.0.gates.iter().chain(&chart.gates) {
            let asked = self.ask_gate(entry, change, events).await;
            errors.extend(asked.err().map(|error| error.at(&entry.at)));
        }
        let all = errors.into_iter().reduce(|first, other| {
            first
                .details([other.message.clone()])
                .details(other.details.clone())
        });
        all.map_or(Ok(()), Err)?;
        locked(&reviews.passed).insert(key);
        Ok(())
    }

    async fn ask_gate(
        &self,
        entry: &PluginCall,
        change: &GateCall<'_>,
        events: &Events,
    ) -> Result<()> {
        let (chart, name) = (change.chart, &entry.plugin);
        let member = self.0.member(name)?;
        let compiled = self.0.compiled(member, events).await?;
        let call = gate::Call {
            chart: chart.name.clone(),
            release: chart.release.clone(),
            namespace: chart.namespace.clone(),
            step: change.step.into(),
            before: shown_to(&member.permissions, &change.before),
            after: shown_to(&member.permissions, &change.after),
            settings: settings(&entry.with),
        };
        let mut scope = self.scope(member, chart, GATE_CALL, None, events);
        scope.subject = Some(CallSubject::of(chart, Some(&change.context)));
        let findings = compiled.review(&call, scope).await?;
        let lines = |blocking: bool| {
            let mut found = findings.iter().filter(|it| it.blocking == blocking);
            let shown = found.by_ref().take(FINDINGS_SHOWN);
            let mut lines = Vec::from_iter(shown.map(|it| one_line(&describe(it), events)));
            let more = found.count();
            lines.extend((more > 0).then(|| format!("and {more} more")));
            lines
        };
        for line in lines(false) {
            let message = format!("gate `{name}`: {line}");
            events.warn(Error::new(code::plugin::FINDING, message).at(&entry.at));
        }
        let blocking = lines(true);
        if blocking.is_empty() {
            return Ok(());
        }
        let message = format!("gate `{name}` blocks the change");
        Err(Error::new(code::plugin::BLOCKED, message)
            .details(blocking)
            .hint("fix what it names, or change the gate in the site; no flag skips it"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use manifest::Capabilities;

    #[test]
    fn only_the_grant_release_shows_a_secrets_values() {
        let secret = [
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA=="}, "stringData": "x"}),
        ];
        let blanked =
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": ""}, "stringData": null});
        let asks = Capabilities {
            release: true,
            ..Capabilities::default()
        };
        for (is_granted, expected) in [(false, &blanked), (true, &secret[0])] {
            let permissions = Permissions::new(&asks, None, is_granted);
            assert_eq!(shown_to(&permissions, &secret), [expected.to_string()]);
        }
    }
}
