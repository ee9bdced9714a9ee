//! Asks a waiter whether an object is ready.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::time::Instant;

use crate::calls::settings;
use crate::capability::reserved::{RESERVED, is_reserved};
use crate::sandbox::bindings::waiter;
use crate::sandbox::limits::QUICK_CALL;
use crate::sandbox::log::one_line;
use crate::{Plugin, Plugins};
use cluster::wait::{Judgement, Verdict, Waiters};
use cluster::{ApiType, KubeObject, locked};
use diagnostics::{Error, Events, Result, code};
use manifest::{ChartDocument, WaitResource};

/// The bounds on `ask_again`, so that a waiter can cause neither a busy loop nor a timer's overflow.
const ASK_AGAIN: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(86_400));

impl Plugins {
    async fn ask_waiter(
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

    /// Milliseconds since a waiter was first asked about this generation of the object.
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
        let answer = self.ask_waiter(plugin, call, chart, events).await;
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
