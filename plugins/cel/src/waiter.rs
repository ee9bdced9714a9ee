//! Rules for when an object is ready, and when it has failed.

use std::time::Duration;

use armada_run_sdk::prelude::*;
use serde::Deserialize;

use crate::Cel;
use crate::expression::{Expression, Undecided, context, from_json};

/// How often a rule that reads `now` is evaluated while its object does not change.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    ready: String,
    failed: Option<String>,
}

impl Settings {
    /// In the order in which they are evaluated.
    fn rules(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let failed = self.failed.iter().map(|text| ("failed", text));
        failed.chain([("ready", &self.ready)])
    }
}

impl Waiter for Cel {
    type Settings = Settings;
    type Object = Value;

    fn check(with: &Settings) -> Result<Needs> {
        for (key, text) in with.rules() {
            Expression::check(key, text, &["object", "now"])?;
        }
        Ok(Needs::default())
    }

    fn judge(host: &Host, _: &WaiterCall, object: Value, with: Settings) -> Result<Judgement> {
        let observed = object["status"]["observedGeneration"].as_i64();
        if observed.is_some() && observed < object["metadata"]["generation"].as_i64() {
            return Ok(
                Verdict::Waiting("its controller has not seen this change yet".into()).into(),
            );
        }
        let mut context = context(host)?;
        context.add_variable_from_value("object", from_json(&object));
        let (mut why, mut ask_again) = (String::new(), None);
        for (key, text) in with.rules() {
            let expression = Expression::parse(key, text)?;
            ask_again = ask_again.or(expression.reads("now").then_some(INTERVAL));
            let text = text.trim();
            why = match expression.holds(&context) {
                Ok(true) if key == "ready" => return Ok(Verdict::Ready.into()),
                Ok(true) => return Ok(Verdict::Failed(format!("`{text}` holds")).into()),
                Ok(false) => format!("`{text}` does not hold yet"),
                Err(Undecided::Missing(why)) => format!("`{text}` does not hold yet ({why})"),
                Err(Undecided::Invalid(why)) => {
                    return Err(Error::invalid(format!(
                        "with.{key} cannot be evaluated: {why}"
                    )));
                }
            };
        }
        Ok(Judgement {
            verdict: Verdict::Waiting(why),
            ask_again,
        })
    }
}
