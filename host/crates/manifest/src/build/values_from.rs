//! The items of a chart's `values_from`.

use serde_json::Value;

use super::{names, values};
use crate::findings::Findings;
use crate::format::{At, ValuesItem, ValuesItemData};
use crate::{ClusterKey, PluginCall, ValuePath, ValuesFrom, ValuesOrigin};

/// `namespace` is the chart's own.
pub fn build(
    items: Option<&Vec<At<ValuesItem>>>,
    namespace: &str,
    findings: &mut Findings,
) -> Vec<ValuesFrom> {
    let build = |At { at, value }: &At<ValuesItem>| {
        let (origin, path, optional) = match value {
            ValuesItem::File(name) => (
                ValuesOrigin::File {
                    name: name.clone(),
                    literal: false,
                },
                None,
                None,
            ),
            ValuesItem::Detailed(data) => {
                let origin = origin(data, namespace, findings);
                let origin = origin
                    .map_err(|(message, hint)| findings.invalid(at, message, hint))
                    .ok()?;
                (origin, data.at.as_ref(), data.optional)
            }
        };
        let path = path.and_then(|At { at, value }| {
            let path = ValuePath::parse(value);
            if path.is_none() {
                let hint = "write it as for `helm --set`: `a.b`, `a[0].b`, or `a\\.b` for a key with a dot";
                findings.invalid(at, "`at` is not a path, or has an index over 255", hint);
            }
            path
        });
        Some(ValuesFrom {
            at: at.clone(),
            origin,
            path,
            optional: optional.unwrap_or(false),
        })
    };
    items.into_iter().flatten().filter_map(build).collect()
}

/// An error is its message and its hint.
fn origin(
    data: &ValuesItemData,
    namespace: &str,
    findings: &mut Findings,
) -> Result<ValuesOrigin, (&'static str, &'static str)> {
    let in_cluster = |is_secret, address: &String| {
        let (namespace, name) = address.split_once('/').unwrap_or((namespace, address));
        if !names::is_subdomain(namespace) || !names::is_subdomain(name) {
            return Err((
                "Kubernetes would refuse this name",
                "write NAME, or NAMESPACE/NAME",
            ));
        }
        let key = data.key.clone().ok_or((
            "this item has no `key`",
            "add the key of the Secret or ConfigMap to read",
        ))?;
        Ok(ValuesOrigin::Cluster(ClusterKey {
            is_secret,
            namespace: namespace.into(),
            name: name.into(),
            key,
        }))
    };
    let literal = data.literal.unwrap_or(false);
    let given = [
        data.file
            .clone()
            .map(|name| Ok(ValuesOrigin::File { name, literal })),
        data.env.clone().map(|name| Ok(ValuesOrigin::Env(name))),
        data.secret
            .as_ref()
            .map(|address| in_cluster(true, address)),
        data.config_map
            .as_ref()
            .map(|address| in_cluster(false, address)),
        data.plugin.as_ref().map(|At { at, value }| {
            Ok(ValuesOrigin::Plugin(PluginCall {
                at: at.clone(),
                plugin: value.clone(),
                with: values::of_plugin(data.with.as_ref(), findings),
            }))
        }),
        data.value
            .0
            .as_ref()
            .map(|node| Ok(ValuesOrigin::Value(values::of_node(node, findings)))),
    ];
    let mut given = given.into_iter().flatten();
    let (Some(origin), None) = (given.next(), given.next()) else {
        return Err((
            "an item of `values_from` has exactly one of `file`, `env`, `secret`, `config_map`, `plugin` and `value`",
            "start each item with `- `",
        ));
    };
    match origin? {
        _ if data.with.is_some() && data.plugin.is_none() => {
            Err(("`with` goes with `plugin`", "remove it"))
        }
        ValuesOrigin::Value(value) if data.at.is_none() && !matches!(value, Value::Object(_)) => {
            Err((
                "this `value` is not a mapping",
                "say with `at` where it goes",
            ))
        }
        // Not quoted, since `$TOKEN` in place of `TOKEN` may have put the secret here.
        ValuesOrigin::Env(name) if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            Err((
                "`env` is not a variable's name",
                "write the name alone, with no `$`",
            ))
        }
        origin @ ValuesOrigin::Cluster(_) => Ok(origin),
        _ if data.key.is_some() => Err((
            "`key` goes with `secret` or `config_map`",
            "to say where a value goes, use `at`",
        )),
        origin => Ok(origin),
    }
}
