//! Runs cases against the real component, in the real sandbox.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::case::{Case, CaseCall};
use super::expect::Answer;
use super::script::Script;
use crate::calls::settings;
use crate::gate::{describe, shown_to};
use crate::grant::Permissions;
use crate::outside::Origin;
use crate::prepare::wants;
use crate::sandbox::bindings::{action, gate, observer, source, value_source, waiter};
use crate::sandbox::clock::Clock;
use crate::sandbox::limits::{
    GATE_CALL, OBSERVER_CALL, QUICK_CALL, SOURCE_CALL, VALUE_SOURCE_CALL,
};
use crate::sandbox::{CallSubject, Compiled, Sandbox, Scope, SettingsCheck};
use crate::source::source_call;
use crate::{Plugin, SuppliedValue};
use cluster::{KubeObject, locked};
use diagnostics::{Error, EventKind, Events, Result, code};
use fetch::net::sha256_hex;
use manifest::{Grant, Source};

/// 2026-01-01T00:00:00Z, so that a case gives the same result on every day.
const DEFAULT_NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);
const DEFAULT_ACTION_TIME: Duration = Duration::from_secs(300);
const LOG_LINES_SHOWN: usize = 20;

/// A plugin under test.
pub struct CaseRunner {
    plugin: Arc<Plugin>,
    compiled: Compiled,
}

impl CaseRunner {
    /// Compiles the plugin.
    pub async fn new(plugin: Plugin, cache_dir: Option<&Path>, events: &Events) -> Result<Self> {
        let plugin = Arc::new(plugin);
        let compiled = Sandbox::default()
            .compile(plugin.clone(), cache_dir.map(Path::to_owned), events)
            .await?;
        Ok(Self { plugin, compiled })
    }

    /// Fails unless the plugin does what the case expects.
    pub async fn run(&self, case: &Case) -> Result<()> {
        let log = Arc::new(Mutex::new(Vec::new()));
        let sink = log.clone();
        let events = Events::new(Arc::default(), move |event| match event.kind {
            EventKind::Debug(line) | EventKind::PluginLog { line, .. } => locked(&sink).push(line),
            EventKind::Warning(warning) => locked(&sink).push(warning.message.clone()),
            _ => {}
        });
        let script = Arc::new(Script::new(&case.spec.calls, &case.spec.env));
        let outcome = self
            .call(case, self.scope(case, script.clone(), &events))
            .await;

        let log = locked(&log);
        let mut lines: Vec<_> = script.deviation().into_iter().collect();
        lines.extend(case.spec.expect.differences(&outcome, &log));
        if lines.is_empty() {
            return Ok(());
        }
        let tail = log.iter().skip(log.len().saturating_sub(LOG_LINES_SHOWN));
        Err(Error::new(
            code::plugin::CASE_FAILED,
            format!("case `{}` failed", case.name),
        )
        .at(&case.at)
        .details(lines)
        .details(tail.map(|line| format!("log: {line}"))))
    }

    fn scope(&self, case: &Case, script: Arc<Script>, events: &Events) -> Scope {
        let (spec, asks) = (&case.spec, &self.plugin.descriptor.asks);
        let grant = Grant {
            allow: spec.allow.as_ref().unwrap_or(asks).clone(),
            ..Grant::default()
        };
        let subject = |namespace: &str, has_values: bool, has_context: bool| {
            Some(CallSubject {
                namespace: namespace.to_owned(),
                values: has_values.then(|| Arc::new(spec.release.values.clone())),
                context: has_context.then(|| spec.context.with(&spec.release)),
            })
        };
        let (time, subject) = match &case.call {
            CaseCall::Action(it) => (DEFAULT_ACTION_TIME, subject(&it.namespace, true, true)),
            CaseCall::Gate(it) => (GATE_CALL, subject(&it.namespace, true, true)),
            CaseCall::Waiter(it) => (
                QUICK_CALL,
                subject(it.object.namespace_or("default"), true, false),
            ),
            CaseCall::ValueSource(it) => (VALUE_SOURCE_CALL, subject(&it.namespace, false, false)),
            CaseCall::Source(_) => (SOURCE_CALL, None),
            CaseCall::Observer(_) => (OBSERVER_CALL, None),
        };
        let origin = match &case.call {
            CaseCall::Source(it) => Origin::parse(&it.location),
            _ => None,
        };
        let time = spec
            .timeout
            .map_or(time, |seconds| Duration::from_secs(seconds.into()));
        Scope {
            permissions: Arc::new(Permissions::new(asks, Some(&grant), false)),
            outside: Some(script),
            subject,
            origin,
            is_dry: false,
            clock: Clock::simulated(time, spec.now.unwrap_or(DEFAULT_NOW)),
            events: events.clone(),
        }
    }

    async fn call(&self, case: &Case, scope: Scope) -> Result<Answer> {
        let (claims, settings) = (&self.plugin.descriptor.claims, settings(&case.spec.with));
        let claimed = |given: &Option<String>, claims: &[String]| {
            given
                .as_ref()
                .or(claims.first())
                .cloned()
                .unwrap_or_default()
        };
        match &case.call {
            CaseCall::Action(it) => {
                self.check(SettingsCheck::Action(settings.clone()), &scope)
                    .await?;
                let call = action::Call {
                    phase: it.phase.into(),
                    chart: it.chart.clone(),
                    release: it.release.clone(),
                    namespace: it.namespace.clone(),
                    settings,
                };
                self.compiled
                    .run(&call, scope)
                    .await
                    .map(|()| Answer::default())
            }
            CaseCall::Waiter(it) => {
                self.check(SettingsCheck::Waiter(settings.clone()), &scope)
                    .await?;
                let call = waiter::Call {
                    resource_type: claimed(&it.resource, &claims.waiter),
                    object: it.object.to_string(),
                    settings,
                    observed_for: u64::from(it.observed_for) * 1000,
                };
                self.compiled.judge(&call, scope).await.map(judged)
            }
            CaseCall::Source(it) => {
                let call = source_call(&Source {
                    kind: claimed(&it.kind, &claims.source),
                    location: it.location.clone(),
                    reference: it.reference.clone(),
                    with: case.spec.with.clone(),
                    ..Source::default()
                });
                self.check(SettingsCheck::Source(call.clone()), &scope)
                    .await?;
                self.compiled.fetch(&call, scope).await.map(fetched)
            }
            CaseCall::Gate(it) => {
                self.check(SettingsCheck::Gate(settings.clone()), &scope)
                    .await?;
                let call = gate::Call {
                    chart: it.chart.clone(),
                    release: it.release.clone(),
                    namespace: it.namespace.clone(),
                    step: it.step.into(),
                    before: shown_to(&scope.permissions, &it.before),
                    after: shown_to(&scope.permissions, &it.after),
                    settings,
                };
                self.compiled.review(&call, scope).await.map(reviewed)
            }
            CaseCall::Observer(it) => {
                self.check(SettingsCheck::Observer(settings.clone()), &scope)
                    .await?;
                let mut data = it.data.clone();
                data.insert("event".into(), it.event.clone().into());
                let call = observer::Call {
                    event: it.event.clone(),
                    data: serde_json::Value::Object(data).to_string(),
                    settings,
                };
                self.compiled
                    .notify(&call, scope)
                    .await
                    .map(|()| Answer::default())
            }
            CaseCall::ValueSource(it) => {
                self.check(SettingsCheck::ValueSource(settings.clone()), &scope)
                    .await?;
                let call = value_source::Call {
                    chart: it.chart.clone(),
                    release: it.release.clone(),
                    namespace: it.namespace.clone(),
                    settings,
                };
                let answer = self.compiled.value(&call, scope).await?;
                let supplied = SuppliedValue::read(self.plugin.name(), &answer)?;
                Ok(Answer {
                    value: Some(supplied.value),
                    public: Some(supplied.is_public),
                    ..Answer::default()
                })
            }
        }
    }

    /// Checks the settings and the grants that they need, as a run does before it changes anything.
    async fn check(&self, check: SettingsCheck, scope: &Scope) -> Result<()> {
        self.plugin.require(check.role())?;
        let needs = self
            .compiled
            .check(&check, Scope::empty(QUICK_CALL, &scope.events))
            .await?;
        let namespace = scope.subject.as_ref().map_or("default", |it| &it.namespace);
        let granted = |want| {
            scope
                .permissions
                .check(&want)
                .map_err(|refusal| refusal.explain(&want))
        };
        wants(needs, namespace)
            .and_then(|wants| wants.into_iter().try_for_each(granted))
            .map_err(|why| {
                Error::new(
                    code::plugin::NOT_GRANTED,
                    format!("plugin `{}` {why}", self.plugin.name()),
                )
            })
    }
}

fn judged(judgement: waiter::Judgement) -> Answer {
    let (verdict, reason) = match judgement.verdict {
        waiter::Verdict::Ready => ("ready", None),
        waiter::Verdict::Waiting(why) => ("waiting", Some(why)),
        waiter::Verdict::Stuck(why) => ("stuck", Some(why)),
        waiter::Verdict::Failed(why) => ("failed", Some(why)),
    };
    let ask_again = judgement.ask_again.map(|millis| millis as f64 / 1000.0);
    Answer {
        verdict: Some(verdict.into()),
        reason,
        ask_again,
        ..Answer::default()
    }
}

fn fetched(chart: source::Chart) -> Answer {
    let (url, sha256) = match chart {
        source::Chart::Archive(bytes) => (None, Some(sha256_hex(&bytes))),
        source::Chart::Download(download) => (Some(download.url), download.sha256),
    };
    Answer {
        url,
        sha256,
        ..Answer::default()
    }
}

fn reviewed(findings: Vec<gate::Finding>) -> Answer {
    let lines = |blocking| {
        let found = findings.iter().filter(|it| it.blocking == blocking);
        found.map(describe).collect()
    };
    Answer {
        blocks: lines(true),
        warns: lines(false),
        ..Answer::default()
    }
}
