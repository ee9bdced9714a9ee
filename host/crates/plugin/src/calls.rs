//! A run's calls of actions, waiters and sources, turned into the interface's terms and back.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::capability::reserved::{RESERVED, is_reserved};
use super::live::{CachedReader, ClusterAccess, Live, WriteGate};
use super::outside::Origin;
use super::registry::SitePlugin;
use super::sandbox::bindings::{action, source, waiter};
use super::sandbox::clock::Clock;
use super::sandbox::limits::{QUICK_CALL, SOURCE_CALL};
use super::sandbox::log::one_line;
use super::sandbox::{CallSubject, Scope};
use super::{Plugin, Plugins, ReleaseContext, download};
use cluster::wait::{Judgement, Verdict, Waiters};
use cluster::{ApiType, KubeObject, locked};
use diagnostics::{Error, Events, Result, code};
use fetch::source::PluginSources;
use manifest::{Action, ChartDocument, Source, WaitResource};

/// Keeps a waiter from turning the engine into a busy loop, or a timer from overflowing.
const ASK_AGAIN: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(86_400));

/// When an action runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionPhase {
    PreInstall,
    PostInstall,
    #[default]
    PreUpgrade,
    PostUpgrade,
}

impl From<ActionPhase> for action::Phase {
    fn from(phase: ActionPhase) -> Self {
        match phase {
            ActionPhase::PreInstall => Self::PreInstall,
            ActionPhase::PostInstall => Self::PostInstall,
            ActionPhase::PreUpgrade => Self::PreUpgrade,
            ActionPhase::PostUpgrade => Self::PostUpgrade,
        }
    }
}

/// The circumstances of an action.
#[derive(Clone, Copy)]
pub struct ActionCall<'a> {
    pub phase: ActionPhase,
    pub chart: &'a ChartDocument,
    pub context: &'a Arc<ReleaseContext>,
    pub deadline: Instant,
    pub events: &'a Events,
}

/// A `with` as a plugin gets it.
pub(super) fn settings(with: &Value) -> String {
    if with.is_null() {
        "{}".into()
    } else {
        with.to_string()
    }
}

/// A `source` key as a plugin gets it: without the location's credentials.
pub(super) fn source_call(source: &Source) -> source::Call {
    let origin = Origin::parse(&source.location).filter(Origin::has_credentials);
    source::Call {
        source_type: source.kind.clone(),
        location: origin.map_or_else(|| source.location.clone(), |origin| origin.url.into()),
        reference: source.reference.clone(),
        settings: settings(&source.with),
    }
}

impl Plugins {
    /// Runs one action. Dropping the future stops the plugin. `before_write` runs before its first
    /// write to the cluster, and not at all if it makes none. Returns how long it was queued for
    /// memory, which is no part of the chart's timeout.
    pub async fn act(
        &self,
        action: &Action,
        call: ActionCall<'_>,
        before_write: impl Future<Output = Result<()>>,
    ) -> Result<Duration> {
        let ActionCall { chart, events, .. } = call;
        let member = self.0.member(&action.plugin)?;
        let compiled = self.0.compiled(member, events).await?;
        let left = call.deadline.saturating_duration_since(Instant::now());
        let time = action.timeout.map_or(left, |timeout| timeout.min(left));
        let (gate, failed_to_prepare) = WriteGate::new(before_write);
        let mut scope = self.scope(member, chart, time, Some(gate), events);
        scope.subject = Some(CallSubject::of(chart, Some(call.context)));
        let clock = scope.clock.clone();
        let call = action::Call {
            phase: call.phase.into(),
            chart: chart.name.clone(),
            release: chart.release.clone(),
            namespace: chart.namespace.clone(),
            settings: settings(&action.with),
        };
        tokio::select! {
            biased;
            error = failed_to_prepare => Err(error),
            ended = compiled.run(&call, scope) => ended.map(|()| clock.time_queued()).map_err(|error| error.at(&action.at)),
        }
    }

    /// The scope of a call about `chart`.
    pub(super) fn scope(
        &self,
        member: &SitePlugin,
        chart: &ChartDocument,
        time: Duration,
        gate: Option<WriteGate>,
        events: &Events,
    ) -> Scope {
        let connection = self.0.connection.get().cloned();
        let link = connection.map(|(cluster, engine)| ClusterAccess {
            cluster,
            engine,
            chart: chart.name.clone(),
            changes: member.changes.clone(),
            gate,
            events: events.clone(),
        });
        Scope {
            permissions: member.permissions.clone(),
            outside: Some(Arc::new(Live {
                web: self.0.web.clone(),
                link,
                reader: None,
            })),
            subject: Some(CallSubject::of(chart, None)),
            origin: None,
            is_dry: self.0.is_dry.load(Ordering::Relaxed),
            clock: Clock::real(time),
            events: events.clone(),
        }
    }

    async fn ask(
        &self,
        plugin: &Plugin,
        call: waiter::Call,
        chart: &ChartDocument,
        events: &Events,
    ) -> Result<Judgement> {
        let member = self.0.member(plugin.name())?;
        let compiled = self.0.compiled(member, events).await?;
        let events = &member.log_filter.filter(&chart.name, events);
        let answer = compiled
            .judge(&call, self.scope(member, chart, QUICK_CALL, None, events))
            .await?;
        let verdict = match answer.verdict {
            waiter::Verdict::Ready => Verdict::Ready,
            waiter::Verdict::Waiting(why) => Verdict::Waiting(one_line(&why, events)),
            waiter::Verdict::Stuck(why) => Verdict::Stuck(one_line(&why, events)),
            waiter::Verdict::Failed(why) => Verdict::Failed(one_line(&why, events)),
        };
        let ask_again = answer
            .ask_again
            .map(|it| Duration::from_millis(it).clamp(ASK_AGAIN.0, ASK_AGAIN.1));
        Ok(Judgement { verdict, ask_again })
    }

    fn observed_for(&self, object: &Value) -> u64 {
        let key = format!(
            "{} {}",
            object["metadata"]["uid"], object["metadata"]["generation"]
        );
        let since = *locked(&self.0.first_seen)
            .entry(key)
            .or_insert_with(Instant::now);
        u64::try_from(since.elapsed().as_millis()).unwrap_or(u64::MAX)
    }
}

#[async_trait]
impl Waiters for Plugins {
    async fn judge(
        &self,
        kind: &ApiType,
        entry: Option<&WaitResource>,
        chart: &ChartDocument,
        object: &Value,
        events: &Events,
    ) -> Option<Result<Judgement>> {
        let resource = kind.name();
        let plugin = match self.0.catalog.waiter(&resource, entry)? {
            Ok(plugin) => plugin,
            Err(error) => return Some(Err(error)),
        };
        if is_reserved(&resource, object) {
            let message = format!("plugin `{}` {RESERVED}", plugin.name());
            return Some(Err(Error::new(code::plugin::DENIED, message)));
        }
        let call = waiter::Call {
            resource_type: resource,
            object: object.to_string(),
            settings: settings(entry.map_or(&Value::Null, |entry| &entry.with)),
            observed_for: self.observed_for(object),
        };
        let at = entry.map_or(&chart.at, |entry| &entry.at);
        let answer = self.ask(plugin, call, chart, events).await;
        let mut answer = answer.map_err(|error| error.context(object.title()).at(at));
        // An object that is being deleted may still report ready. Only a finished Job counts then.
        if let Ok(Judgement { verdict, .. }) = &mut answer
            && *verdict == Verdict::Ready
            && object.is_terminating()
            && !kind.is("batch", "Job")
        {
            *verdict = Verdict::Waiting("is being deleted".into());
        }
        Some(answer)
    }
}

#[async_trait]
impl PluginSources for Plugins {
    fn source_types(&self) -> Vec<String> {
        self.0
            .catalog
            .plugins()
            .flat_map(|it| it.descriptor.claims.source.clone())
            .collect()
    }

    async fn fetch(&self, source: &Source, events: &Events) -> Result<Vec<u8>> {
        let plugin = self.0.catalog.source_for(&source.kind).ok_or_else(|| {
            Error::new(
                code::plugin::UNKNOWN,
                format!("no plugin claims the source type `{}`", source.kind),
            )
        })?;
        let member = self.0.member(plugin.name())?;
        let compiled = self.0.compiled(member, events).await?;
        let web = match &source.proxy_server {
            Some(proxy) => Arc::new(self.0.web.for_sources(Some(proxy))),
            None => self.0.source_web.clone(),
        };
        let live = |reader| Live {
            web: web.clone(),
            link: None,
            reader,
        };
        let (origin, permissions) = (Origin::parse(&source.location), &member.permissions);
        let reader = CachedReader::new(self.0.reads.clone());
        let scope = Scope {
            permissions: permissions.clone(),
            outside: Some(Arc::new(live(Some(reader)))),
            origin: origin.clone(),
            ..Scope::empty(SOURCE_CALL, events)
        };
        let archive = match compiled.fetch(&source_call(source), scope).await {
            Ok(source::Chart::Archive(bytes)) => Ok(bytes),
            Ok(source::Chart::Download(link)) => {
                let (name, outside) = (plugin.name(), live(None));
                download::fetch(name, &link, origin, permissions, &outside, events).await
            }
            Err(error) => Err(error),
        };
        archive.map_err(|mut error| {
            // Nothing has changed yet, and it is the site that needs fixing.
            if error.code == code::plugin::FAILED || error.code == code::plugin::DENIED {
                error.code = code::plugin::SOURCE;
            }
            error.at(&source.at)
        })
    }
}
