//! Reads the keys of Secrets and ConfigMaps that `values_from` names.

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{ApiType, Cluster};
use diagnostics::{Error, Result, code};
use manifest::{ClusterKey, Input, ValuesOrigin, ValuesReading};

use super::{ChartValues, Layer, ValuesReader};

impl ValuesReader<'_> {
    /// `values` with no key left to read.
    pub async fn complete(self, values: &ChartValues, cluster: &Cluster) -> Result<ChartValues> {
        let mut layers = Vec::new();
        for layer in &values.layers {
            let Layer::Later(
                item @ manifest::ValuesFrom {
                    origin: ValuesOrigin::Cluster(key),
                    ..
                },
            ) = layer
            else {
                layers.push(layer.clone());
                continue;
            };
            let Some(bytes) = read(key, cluster)
                .await
                .map_err(|error| error.at(&item.at))?
            else {
                if item.optional {
                    continue;
                }
                return Err(Error::new(code::run::VALUE_MISSING, format!("there is no {key}"))
                    .at(&item.at)
                    .hint("create it, put the chart that makes it in `needs`, or mark the item `optional: true`"));
            };
            let reading = ValuesReading {
                is_secret: key.is_secret,
                ..self.secret_reading()
            };
            let supplied = self
                .parse(
                    &Input {
                        name: key.to_string(),
                        bytes,
                    },
                    item.path.is_some(),
                    reading,
                )
                .map_err(|errors| {
                    let lines = errors.iter().map(|error| {
                        format!(
                            "line {}: {error}",
                            error.location.as_ref().map_or(0, |at| at.line)
                        )
                    });
                    Error::new(code::release::VALUES, format!("the {key} cannot be used"))
                        .at(&item.at)
                        .details(lines)
                        .hint("without `at`, it must hold a values file")
                })?;
            layers.push(Layer::Known(item.path.clone(), supplied));
        }
        Ok(ChartValues {
            layers,
            own: values.own.clone(),
        })
    }
}

async fn read(key: &ClusterKey, cluster: &Cluster) -> Result<Option<Vec<u8>>> {
    let kind = if key.is_secret {
        ApiType::secrets()
    } else {
        ApiType::config_maps()
    };
    let object = cluster
        .objects(&kind, Some(&key.namespace))
        .get(&key.name)
        .await?
        .unwrap_or_default();
    let field = |name: &str| object[name][&key.key].as_str();
    let decoded = |text| BASE64_STANDARD.decode(text).ok();
    Ok(match key.is_secret {
        true => field("data").and_then(decoded),
        false => field("data")
            .map(Vec::from)
            .or(field("binaryData").and_then(decoded)),
    })
}
