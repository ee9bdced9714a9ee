//! The reply of a command that ran, from what `report` rendered.

use serde_json::Value;

use super::{Context, Reply};
use crate::terminal::{self, Rendered};
use diagnostics::Error;
use engine::Summary;

impl Reply {
    /// The end of a run. It may have changed the cluster, so no failure counts as bad input.
    pub fn of_run(summary: &Summary, plugins: Value, cx: &Context) -> Self {
        let errors: Vec<Error> = summary.all_errors().cloned().collect();
        let exit = (!errors.is_empty()).then_some(1);
        Self {
            errors,
            exit,
            ..terminal::summary(summary, plugins, cx.colour).into()
        }
    }
}

impl From<Rendered> for Reply {
    fn from(rendered: Rendered) -> Self {
        Self::new(rendered.text, rendered.json)
    }
}
