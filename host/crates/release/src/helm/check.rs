//! What Helm 3 and 4 would refuse or silently drop, found before anything changes.

use super::values;
use crate::{Desired, inspect::template_with_hook};
use diagnostics::{Error, Events, Result, code};

/// Helm 2's hooks that `events` in Helm's pkg/release/v1/util/manifest_sorter.go lacks.
const DROPPED: [(&str, &str); 2] = [
    ("crd-install", "move the CRD to the chart's `crds/` folder"),
    (
        "test-failure",
        "rewrite the test so that it passes on success, as a `test` hook",
    ),
];

pub(super) fn check(desired: &Desired, events: &Events) -> Result<()> {
    for (hook, hint) in DROPPED {
        if let Some(path) = template_with_hook(&desired.chart, |events| events.contains(hook)) {
            let message = format!("{path} has a `{hook}` hook, which Helm 3 and 4 drop");
            events.warn(Error::new(code::release::IGNORED_HOOK, message).hint(hint));
        }
    }
    match values::overlong_key(&desired.values) {
        None => Ok(()),
        Some(key) => {
            let start: String = key.chars().take(30).collect();
            Err(Error::new(
                code::release::VALUES,
                format!("the key `{start}…` in the values is too long for Helm"),
            )
            .hint("keep keys under 1,000 characters"))
        }
    }
}
