//! Checks a chart's `drift` and `upgrade.options.crds` keys.

use crate::drift::{CrdPolicy, DriftIgnore, DriftMode, DriftSpec};
use crate::findings::Findings;
use crate::format::{At, ChartData, DriftData, DriftIgnoreData};

pub(super) fn build(data: Option<&DriftData>, findings: &mut Findings) -> DriftSpec {
    let mut spec = DriftSpec::default();
    if let Some(At { value, at }) = data.and_then(|data| data.mode.as_ref()) {
        match DriftMode::parse(value) {
            Some(mode) => spec.mode = mode,
            None => findings.invalid(
                at,
                format!("`{value}` is not a drift mode"),
                "use `repair`, `force`, `fail` or `ignore`",
            ),
        }
    }
    for DriftIgnoreData { kind, name, paths } in
        data.iter().flat_map(|data| data.ignore.iter().flatten())
    {
        for At { value, at } in paths
            .iter()
            .flatten()
            .filter(|path| !path.value.starts_with('/'))
        {
            findings.invalid(
                at,
                format!("`{value}` is not a JSON pointer"),
                "write it as `status` shows it, such as /spec/replicas",
            );
        }
        spec.ignore.push(DriftIgnore {
            kind: kind.clone(),
            name: name.clone(),
            paths: paths
                .iter()
                .flatten()
                .map(|path| path.value.trim_end_matches('/').to_owned())
                .collect(),
        });
    }
    spec
}

pub(super) fn crds(chart: &ChartData, findings: &mut Findings) -> CrdPolicy {
    let options = chart
        .upgrade
        .as_ref()
        .and_then(|upgrade| upgrade.options.as_ref());
    let Some(At { value, at }) = options.and_then(|options| options.crds.as_ref()) else {
        return CrdPolicy::Auto;
    };
    match value.as_str() {
        "auto" => {}
        "force" => return CrdPolicy::Force,
        "skip" => return CrdPolicy::Skip,
        _ => findings.invalid(
            at,
            format!("`crds` cannot be `{value}`"),
            "use `auto`, `force` or `skip`",
        ),
    }
    CrdPolicy::Auto
}
