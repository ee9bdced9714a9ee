//! A waiter for the custom resources of well-known operators.

mod resource;
mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

use armada_run_sdk::prelude::*;
use serde::Deserialize;

use resource::Resource;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Rook: `HEALTH_WARN` will do.
    accept_health_warn: bool,
    /// Elasticsearch: `yellow` will do.
    accept_yellow: bool,
    /// Strimzi: the version of the operator that must have finished with a Kafka.
    operator_version: Option<String>,
    /// Seconds for which a status that names no generation is not believed, on every run.
    /// It is for slow operators: after its own change, the host already allows 5 s.
    settle: Option<u32>,
}

struct Operators;
export_waiter!(Operators);

impl Waiter for Operators {
    type Settings = Settings;
    type Object = Value;

    fn judge(_: &Host, call: &WaiterCall, object: Value, with: Settings) -> Result<Judgement> {
        let resource = Resource(&object);
        let verdict = rules::judge(resource, &with)
            .err()
            .unwrap_or(Verdict::Ready);
        let settle = Duration::from_secs(with.settle.unwrap_or(0).into());
        let left = settle.saturating_sub(call.observed_for);
        if matches!(verdict, Verdict::Ready | Verdict::Failed(_))
            && !left.is_zero()
            && resource.may_be_outdated()
        {
            let why = "its status names no generation, so the operator gets a moment to react";
            return Ok(Judgement {
                verdict: Verdict::Waiting(why.into()),
                ask_again: Some(left),
            });
        }
        Ok(verdict.into())
    }
}
