//! Patches differences away.

use diagnostics::{Result, code};
use serde_json::{Map, Value};

use super::compare::{Difference, as_stored};
use crate::{KubeObject, Objects};

/// A controller may write the object's status between our reading and our writing.
const MAX_CONFLICTS: u32 = 10;

/// How much is put back for a difference. It widens while the server refuses the patch, since what
/// stands beside a field may exclude it: a probe has one handler, and `Recreate` no `rollingUpdate`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchScope {
    Field,
    ParentOfAbsent,
    Parent,
}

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
        widest: PatchScope,
        dry_run: bool,
    ) -> Result<Option<Value>> {
        let (mut conflicts, mut refusal, mut scope) = (0, None, PatchScope::Field);
        loop {
            let Some(live) = self.get(wanted.name()).await? else {
                return Ok(None);
            };
            let repaired = repaired(wanted, &live, differences, scope);
            match self.patch_to(&live, &repaired, dry_run).await {
                Err(error)
                    if error.code == code::cluster::CONFLICT && conflicts < MAX_CONFLICTS =>
                {
                    conflicts += 1
                }
                Err(error) if error.code == code::cluster::REFUSED && scope != widest => {
                    scope = if refusal.is_none() {
                        PatchScope::ParentOfAbsent
                    } else {
                        PatchScope::Parent
                    };
                    refusal.get_or_insert(error);
                }
                patched => return patched.map(Some).map_err(|error| refusal.unwrap_or(error)),
            }
        }
    }
}

/// `live` without these differences.
pub(super) fn repaired(
    wanted: &Value,
    live: &Value,
    differences: &[&Difference],
    scope: PatchScope,
) -> Value {
    let (wanted, mut repaired) = (as_stored(wanted), live.clone());
    for Difference { path, .. } in differences {
        let is_wide = scope == PatchScope::Parent
            || scope == PatchScope::ParentOfAbsent && path.get(live).is_none();
        let path = if is_wide && path.0.len() > 2 {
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
