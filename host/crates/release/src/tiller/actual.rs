//! What a failed write left in an object.
//!
//! Tiller patches from one stored manifest to the next, and never looks at the object. After a
//! failure, each field on which the manifests disagree may hold any of their values.

use serde_json::{Map, Value};

use crate::same_value;

/// The manifest that `live` now answers to, given each one that may have been applied to it.
pub(super) fn manifest(live: &Value, candidates: &[&Value]) -> Value {
    let candidates: Vec<_> = candidates.iter().copied().map(Some).collect();
    field(Some(live), &candidates).unwrap_or_default()
}

fn field(live: Option<&Value>, candidates: &[Option<&Value>]) -> Option<Value> {
    let first = *candidates.first()?;
    if candidates.iter().all(|other| *other == first) {
        return first.cloned();
    }
    let given = || candidates.iter().flatten();
    let value = match live? {
        Value::Object(live) => {
            let mut fields = Map::new();
            for key in given()
                .filter_map(|value| value.as_object())
                .flat_map(Map::keys)
            {
                if !fields.contains_key(key) {
                    let inner: Vec<_> = candidates.iter().map(|value| (*value)?.get(key)).collect();
                    fields.extend(field(live.get(key), &inner).map(|value| (key.clone(), value)));
                }
            }
            Value::Object(fields)
        }
        Value::Array(live) if live.iter().all(Value::is_object) => {
            let item = |(index, item)| {
                let inner: Vec<_> = candidates
                    .iter()
                    .map(|list| counterpart(live, index, (*list)?.as_array()?))
                    .collect();
                field(Some(item), &inner)
            };
            live.iter().enumerate().filter_map(item).collect()
        }
        live => live.clone(),
    };
    let may_be_unset = candidates.contains(&None);
    let is_default =
        may_be_unset && !has_substance(&value) && !given().any(|given| same_value(given, &value));
    (!is_default).then_some(value)
}

/// False for what may be the server's default. A quantity comes back spelt in the server's way.
fn has_substance(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => items.iter().any(Value::is_object),
        Value::String(text) => {
            text.starts_with(|c: char| c.is_ascii_digit()) && text.matches('.').count() <= 1
        }
        _ => false,
    }
}

/// The item of `list` that stands for `live[index]`: the same by name, or else by position.
fn counterpart<'a>(live: &[Value], index: usize, list: &'a [Value]) -> Option<&'a Value> {
    let name = |item: &Value| {
        ["mountPath", "name"]
            .iter()
            .find_map(|key| item.get(key))
            .cloned()
    };
    let wanted = name(live.get(index)?);
    let earlier = live
        .iter()
        .take(index)
        .filter(|item| name(item) == wanted)
        .count();
    list.iter().filter(|item| name(item) == wanted).nth(earlier)
}

/// Whether the patch from `base` to `wanted` is sure to turn `actual` into `wanted`.
pub(super) fn patch_suffices(
    base: Option<&Value>,
    actual: Option<&Value>,
    wanted: Option<&Value>,
) -> bool {
    let same =
        |a: Option<&Value>, b: Option<&Value>| a.zip(b).map_or(a == b, |(a, b)| same_value(a, b));
    if same(actual, base) || same(actual, wanted) {
        return true;
    }
    let all = || [base, actual, wanted].into_iter().flatten();
    if all().all(Value::is_object) {
        let mut keys = all().filter_map(Value::as_object).flat_map(Map::keys);
        return keys.all(|key| {
            let [base, actual, wanted] = [base, actual, wanted].map(|value| value?.get(key));
            patch_suffices(base, actual, wanted)
        });
    }
    // A list is patched in parts, and we do not know by which key.
    !same(base, wanted) && all().all(|value| !value.is_array() && !value.is_object())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_disputed_fields_are_read_from_the_object() {
        let pod =
            |image: &str| json!({"replicas": 1, "containers": [{"name": "main", "image": image}]});
        let live = json!({"replicas": 7, "uid": "u", "containers": [{"name": "injected"}, {"name": "main", "image": "b", "tty": false}]});
        assert_eq!(manifest(&live, &[&pod("a"), &pod("b")]), pod("b"));
    }

    #[test]
    fn a_default_is_not_mistaken_for_a_change_that_went_through() {
        let (old, new) = (
            json!({"size": 1}),
            json!({"size": 1, "class": "fast", "limits": {"cpu": "2000m"}}),
        );
        assert_eq!(
            manifest(&json!({"size": 1, "class": "standard"}), &[&old, &new]),
            old
        );
        let applied = json!({"size": 1, "class": "fast", "limits": {"cpu": "2"}});
        assert_eq!(manifest(&applied, &[&old, &new]), applied);
    }

    #[test]
    fn an_empty_patch_does_not_undo_a_failed_change() {
        let [a, b, c] = ["a", "b", "c"].map(|image| json!({"image": image}));
        assert!(!patch_suffices(Some(&a), Some(&b), Some(&a)));
        assert!(patch_suffices(Some(&a), Some(&b), Some(&b)));
        assert!(patch_suffices(Some(&a), Some(&b), Some(&c)));
        assert!(!patch_suffices(
            Some(&a),
            Some(&json!({"image": "b", "tty": true})),
            Some(&c)
        ));
    }

    fn object() -> impl Strategy<Value = Value> {
        let map = |inner| {
            prop::collection::btree_map("[a-c]", inner, 0..3)
                .prop_map(|fields| Value::Object(fields.into_iter().collect()))
        };
        let leaf = "[x-z]".prop_map(Value::from);
        map(leaf.prop_recursive(2, 8, 3, map).boxed())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_manifest_that_was_applied_is_found(a in object(), b in object()) {
            prop_assert_eq!(&manifest(&a, &[&a, &b]), &a);
            prop_assert_eq!(&manifest(&b, &[&a, &b]), &b);
        }
    }
}
