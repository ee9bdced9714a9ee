//! Asks value source plugins for their items of `values_from`.

use std::sync::Arc;

use diagnostics::{Error, Events, Result, code};
use futures::{StreamExt, stream};
use manifest::{ChartDocument, ValuesFrom, ValuesOrigin};
use plugin::{Plugins, SuppliedValue};
use serde_json::Value;

use super::{ChartValues, Layer, Supplied};

/// Charts whose value sources are asked at once.
const AT_ONCE: usize = 8;

/// The values of each chart, with the items that need not wait for its turn. Nothing has changed
/// yet, so a failure counts as bad input.
pub async fn supply_early(
    values: Vec<ChartValues>,
    charts: &[Arc<ChartDocument>],
    plugins: &Plugins,
    events: &Events,
) -> Result<Vec<ChartValues>> {
    let mut supplied = stream::iter(values.into_iter().zip(charts))
        .map(async |(values, chart)| {
            let supplied = values
                .supply(chart, plugins, false, &events.for_chart(&chart.name))
                .await;
            supplied.map_err(|error| error.context(format_args!("chart `{}`", chart.name)))
        })
        .buffered(AT_ONCE);
    // The first failure ends it, since a server that is down would time out once for each chart.
    let mut all = Vec::new();
    while let Some(values) = supplied.next().await {
        all.push(values.map_err(|error| error.with_code(code::plugin::VALUES))?);
    }
    Ok(all)
}

impl ChartValues {
    /// Asks each value source. Those that read the cluster are asked only if it `is_its_turn`.
    pub async fn supply(
        mut self,
        chart: &ChartDocument,
        plugins: &Plugins,
        is_its_turn: bool,
        events: &Events,
    ) -> Result<Self> {
        for layer in std::mem::take(&mut self.layers) {
            match &layer {
                Layer::Later(
                    item @ ValuesFrom {
                        origin: ValuesOrigin::Plugin(call),
                        ..
                    },
                ) if is_its_turn || !plugins.reads_the_cluster(call) => {
                    match plugins.value(call, chart, events).await {
                        Err(error) if error.code == code::run::VALUE_MISSING && item.optional => {}
                        answer => self
                            .layers
                            .push(known(item, &call.plugin, answer?, events)?),
                    }
                }
                _ => self.layers.push(layer),
            }
        }
        Ok(self)
    }
}

fn known(item: &ValuesFrom, plugin: &str, answer: SuppliedValue, events: &Events) -> Result<Layer> {
    let SuppliedValue { value, is_public } = answer;
    let secret = if is_public {
        Value::Null
    } else {
        value.clone()
    };
    events.redactor().learn_all(&secret);
    if item.path.is_none() && !value.is_object() {
        let message = format!("the value of plugin `{plugin}` is not a mapping");
        return Err(Error::new(code::plugin::FAILED, message)
            .at(&item.at)
            .hint("say with `at` where it goes"));
    }
    Ok(Layer::Known(
        item.path.clone(),
        Arc::new(Supplied { value, secret }),
    ))
}
