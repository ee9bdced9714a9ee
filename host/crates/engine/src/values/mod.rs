//! A chart's final values: the items of `values_from` in order, and then its own `values`.

mod cluster;
mod plugins;
mod read;

use std::sync::Arc;

use diagnostics::Redactor;
use manifest::{ChartDocument, ValuePath, Values, ValuesFrom, merge_values};
use serde_json::Value;

pub use plugins::supply_early;
pub use read::{Secrets, ValuesReader};

/// What one item gave.
#[derive(Default)]
struct Supplied {
    value: Value,
    /// The part of `value` that came from a secret.
    secret: Value,
}

#[derive(Clone)]
enum Layer {
    Known(Option<ValuePath>, Arc<Supplied>),
    /// It can be read only at the chart's turn.
    Later(ValuesFrom),
}

/// The items of one chart, as far as they have been read.
#[derive(Clone, Default)]
pub struct ChartValues {
    layers: Vec<Layer>,
    own: Arc<Values>,
}

impl ChartValues {
    /// The items that have yet to be read.
    pub fn later(&self) -> impl Iterator<Item = &ValuesFrom> {
        self.layers.iter().filter_map(|layer| match layer {
            Layer::Later(item) => Some(item),
            Layer::Known(..) => None,
        })
    }

    /// Whether every item has been read.
    pub fn are_complete(&self) -> bool {
        self.later().next().is_none()
    }

    fn known(&self) -> impl Iterator<Item = (Option<&ValuePath>, &Supplied)> {
        self.layers.iter().filter_map(|layer| match layer {
            Layer::Known(path, supplied) => Some((path.as_ref(), &**supplied)),
            Layer::Later(_) => None,
        })
    }

    /// The same, with `text` in place of each single value that has yet to be read.
    pub fn with_placeholder(&self, text: &str) -> Self {
        let fill = |layer: &Layer| match layer {
            Layer::Later(ValuesFrom { path: None, .. }) => None,
            Layer::Later(item) => Some(Layer::Known(
                item.path.clone(),
                Arc::new(Supplied {
                    value: text.into(),
                    ..Supplied::default()
                }),
            )),
            known => Some(known.clone()),
        };
        Self {
            layers: self.layers.iter().filter_map(fill).collect(),
            own: self.own.clone(),
        }
    }

    /// `chart` with all that is known as its values, whose secrets the redactor learns.
    pub fn merged_into(
        &self,
        chart: &Arc<ChartDocument>,
        redactor: &Redactor,
    ) -> Arc<ChartDocument> {
        if self.layers.is_empty() {
            return chart.clone();
        }
        let mut merged = Value::Object(Values::new());
        for (path, supplied) in self.known() {
            merge_values(&mut merged, path, &supplied.value);
        }
        merge_values(&mut merged, None, &Value::Object((*self.own).clone()));
        let values = merged
            .as_object_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        redactor.learn_values(&values);
        Arc::new(ChartDocument {
            values: values.into(),
            ..(**chart).clone()
        })
    }

    /// Teaches the redactor a stored revision's values at the paths that now hold secrets: likely the old secrets.
    pub fn learn_former_secrets(&self, stored: &Values, redactor: &Redactor) {
        for (path, supplied) in self
            .known()
            .filter(|(_, supplied)| !supplied.secret.is_null())
        {
            let mut secret = Value::Null;
            merge_values(&mut secret, path, &supplied.secret);
            stored
                .iter()
                .for_each(|(key, value)| learn_at(&secret[key], value, redactor));
        }
    }
}

/// Learns what `stored` has wherever `secret` has a value.
fn learn_at(secret: &Value, stored: &Value, redactor: &Redactor) {
    match secret {
        Value::Null => {}
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| learn_at(field, &stored[key], redactor)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| learn_at(item, &stored[at], redactor)),
        _ => redactor.learn_all(stored),
    }
}
