//! Patches differences away.

use diagnostics::{Result, code};
use serde_json::{Map, Value};

use super::compare::{Difference, as_stored};
use crate::{KubeObject, Objects};

/// A controller may write the object's status between our reading and our writing.
const MAX_CONFLICTS: u32 = 10;

impl Objects {
    /// Changes an object from `live` to `wanted`, unless it has changed since it was read.
    pub async fn patch_to(&self, live: &Value, wanted: &Value, dry_run: bool) -> Result<Value> {
        let mut patch = merge_patch(live, wanted);
        // A merge patch replaces whole lists, so they must not have changed since.
        patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        self.send_merge_patch(live.name(), &patch, dry_run).await
    }

    /// Sets each field as `wanted` has it, and returns the object as the server then has it, or
    /// with `dry_run` would have it. `None` if it does not exist.
    pub async fn patch_differences(
        &self,
        wanted: &Value,
        differences: &[&Difference],
        dry_run: bool,
    ) -> Result<Option<Value>> {
        let (mut conflicts, mut refusal) = (0, None);
        loop {
            let Some(live) = self.get(wanted.name()).await? else {
                return Ok(None);
            };
            let repaired = repaired(wanted, &live, differences, refusal.is_some());
            match self.patch_to(&live, &repaired, dry_run).await {
                Err(error)
                    if error.code == code::cluster::CONFLICT && conflicts < MAX_CONFLICTS =>
                {
                    conflicts += 1
                }
                Err(error) if error.code == code::cluster::REFUSED && refusal.is_none() => {
                    refusal = Some(error)
                }
                patched => return patched.map(Some).map_err(|error| refusal.unwrap_or(error)),
            }
        }
    }
}

/// `live` without these differences. With `whole`, the map or list around each absent field is put
/// back too: what took its place may exclude it, as a probe has one handler and a port one name.
pub(super) fn repaired(
    wanted: &Value,
    live: &Value,
    differences: &[&Difference],
    whole: bool,
) -> Value {
    let (wanted, mut repaired) = (as_stored(wanted), live.clone());
    for Difference { path, .. } in differences {
        let path = if whole && path.0.len() > 2 && path.get(live).is_none() {
            &path.parent()
        } else {
            path
        };
        path.set(&mut repaired, path.get(&wanted).cloned());
    }
    repaired
}

/// The JSON merge patch from one value to another.
fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return to.clone();
    };
    let changed = old
        .keys()
        .chain(new.keys())
        .filter(|name| from[name] != to[name]);
    Map::from_iter(changed.map(|name| (name.clone(), merge_patch(&from[name], &to[name])))).into()
}
