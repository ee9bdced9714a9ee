//! The pure comparison of a wanted object with the live one.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::managers::{FieldManager, ManagerKind, Managers};
use super::path::{FieldPath, Segment, key_of};
use super::values::{covers, holds_quantities, is_empty, is_omitted};
use crate::KubeObject;

/// Maps that others write to as well. They are compared by entry, and never removed whole.
const SHARED: [&str; 4] = ["annotations", "data", "labels", "metadata"];
/// What `kubectl rollout restart` adds.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// One field that is not as wanted.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub path: FieldPath,
    /// `None` if the field should not be there.
    pub wanted: Option<Value>,
    pub live: Option<Value>,
    pub cause: Cause,
    pub manager: Option<FieldManager>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// An earlier revision left it so.
    Stale,
    /// A person changed or removed it, as far as the server can say.
    Edited,
    /// A controller now manages it.
    Controller,
    /// A person added it to the spec, and the chart does not set it.
    Added,
}

/// The fields of a rendered object that can be compared, in the form that the server stores.
pub fn as_stored(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| !["apiVersion", "kind", "status"].contains(&name.as_str()));
    let metadata = &object["metadata"];
    let metadata = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    fields.insert("metadata".into(), metadata);
    if object.is("", "Secret") {
        // Go's decoder skips line breaks, and `stringData` wins over `data`.
        let encoded = |name: &str, encode: fn(&str) -> String| {
            let entries = object[name].as_object().into_iter().flatten();
            entries.filter_map(move |(key, text)| {
                Some((key.clone(), Value::from(encode(text.as_str()?))))
            })
        };
        let data = encoded("data", |text| text.replace(['\r', '\n'], ""));
        let data = data.chain(encoded("stringData", |text| BASE64_STANDARD.encode(text)));
        fields.insert("data".into(), Value::Object(data.collect()));
        fields.remove("stringData");
    }
    if object.kind() == "ClusterRole" && !object["aggregationRule"].is_null() {
        fields.remove("rules");
    }
    fields.into()
}

/// How `live` differs from `wanted`. `earlier` are other versions of it that may have been applied.
/// What the server defaulted or normalised, or a webhook mutated, is no difference.
pub fn compare(wanted: &Value, live: &Value, earlier: &[&Value]) -> Vec<Difference> {
    let (wanted, managers) = (as_stored(wanted), Managers::of(live));
    let earlier = Vec::from_iter(earlier.iter().map(|object| as_stored(object)));
    let field = Field {
        wanted: Some(&wanted),
        live: Some(live),
        earlier: earlier.iter().map(Some).collect(),
        managers,
        path: FieldPath::default(),
        as_quantity: false,
    };
    let mut found = Vec::new();
    field.compare(&mut found);
    found
}

/// One field, in each version of an object.
struct Field<'a> {
    wanted: Option<&'a Value>,
    live: Option<&'a Value>,
    earlier: Vec<Option<&'a Value>>,
    managers: Managers<'a>,
    path: FieldPath,
    as_quantity: bool,
}

impl Field<'_> {
    fn compare(&self, found: &mut Vec<Difference>) {
        let is_plain = !self.is_disputed() && !self.managers.has(ManagerKind::Editor);
        let cause = match (self.wanted, self.live) {
            (None, None) => None,
            (None, Some(_)) if is_plain => None,
            (Some(wanted), Some(live)) if is_plain && self.covers(wanted, live) => None,
            (Some(wanted), None) => self.absent(wanted),
            (wanted, Some(live)) => match self.children(live) {
                Some(children) => {
                    return children
                        .into_iter()
                        .for_each(|child| self.child(child).compare(found));
                }
                None => {
                    wanted.map_or_else(|| self.unwanted(live), |wanted| self.changed(wanted, live))
                }
            },
        };
        let is_named = |(kind, _): &(ManagerKind, _)| *kind != ManagerKind::Release;
        found.extend(cause.map(|cause| Difference {
            path: self.path.clone(),
            wanted: self.wanted.cloned(),
            live: self.live.cloned(),
            cause,
            manager: self.managers.owner().filter(is_named).map(|owner| owner.1),
        }));
    }

    fn absent(&self, wanted: &Value) -> Option<Cause> {
        // Not `owner`: a map that has lost its last entry looks like one that is owned whole.
        if self.managers.has(ManagerKind::Release) {
            None
        } else if self.owner() == Some(ManagerKind::Controller) {
            (!is_omitted(self.name(), wanted)).then_some(Cause::Controller)
        } else if self.is_disputed() && (wanted.is_string() || !is_empty(wanted)) {
            Some(Cause::Stale)
        } else {
            (!is_omitted(self.name(), wanted)).then_some(Cause::Edited)
        }
    }

    fn changed(&self, wanted: &Value, live: &Value) -> Option<Cause> {
        // An item of a list may have all that is wanted, and also a field of an earlier revision.
        let is_left = self
            .versions()
            .any(|old| self.covers(old, live) && !self.covers(old, wanted));
        match self.owner() {
            Some(ManagerKind::Controller) => {
                (!self.covers(wanted, live) && !is_empty(wanted)).then_some(Cause::Controller)
            }
            _ if is_left => Some(Cause::Stale),
            _ if self.covers(wanted, live) || is_empty(wanted) => None,
            Some(ManagerKind::Release) => self.is_disputed().then_some(Cause::Stale),
            _ => Some(Cause::Edited),
        }
    }

    fn unwanted(&self, live: &Value) -> Option<Cause> {
        if self.is_shared() {
            let is_added =
                self.owner() == Some(ManagerKind::Editor) && self.path.is_within("/spec");
            return (is_added && self.name() != RESTARTED_AT).then_some(Cause::Added);
        }
        // The server fills in the defaults of a structure, so only a plain value can be recognised.
        let is_structure = |old: &Value| old.is_object() || old[0].is_object();
        self.versions()
            .any(|old| is_structure(old) || self.covers(old, live))
            .then_some(Cause::Stale)
    }

    /// The fields or items to compare one by one; `None` if this is compared as one value.
    fn children(&self, live: &Value) -> Option<Vec<Segment>> {
        let is_ours_too = self.managers.has(ManagerKind::Release) && self.is_shared();
        if self.wanted.is_none()
            && !(is_ours_too || self.path.0.len() == 1 || SHARED.contains(&self.name()))
        {
            return None;
        }
        if let (None | Some(Value::Object(_)), Value::Object(fields)) = (self.wanted, live) {
            let wanted = self.wanted.and_then(Value::as_object).into_iter().flatten();
            let names = BTreeSet::from_iter(wanted.chain(fields).map(|(name, _)| name));
            return Some(names.into_iter().cloned().map(Segment::Field).collect());
        }
        let wanted = match self.wanted {
            Some(wanted) => wanted.as_array()?.as_slice(),
            None => &[],
        };
        let live = live.as_array()?;
        // After a restore from backup there are no managers, and most lists go by name.
        let are_named = |items: &[Value]| {
            BTreeSet::from_iter(items.iter().filter_map(|item| item["name"].as_str())).len()
                == items.len()
        };
        let by_name = (self.managers.is_empty() && are_named(wanted) && are_named(live))
            .then(|| vec!["name".to_owned()]);
        let names = self.managers.item_keys().or(by_name)?;
        let mut keys = Vec::new();
        let mut children = Vec::new();
        for (index, item) in wanted.iter().enumerate().chain(live.iter().enumerate()) {
            let key = key_of(item, &names);
            if !key.is_empty() && !keys.contains(&key) {
                keys.push(key.clone());
                children.push(Segment::Item { index, key });
            }
        }
        Some(children)
    }

    fn child(&self, segment: Segment) -> Self {
        let get = |parent: Option<_>| segment.get(parent?);
        let mut child = Self {
            wanted: get(self.wanted),
            live: get(self.live),
            earlier: self.earlier.iter().copied().map(get).collect(),
            managers: self.managers.child(&segment),
            path: self.path.clone(),
            as_quantity: self.as_quantity,
        };
        child.path.0.push(segment);
        child.as_quantity |= holds_quantities(child.name());
        child
    }

    fn name(&self) -> &str {
        match self.path.0.last() {
            Some(Segment::Field(name)) => name,
            _ => "",
        }
    }

    fn covers(&self, wanted: &Value, live: &Value) -> bool {
        covers(wanted, live, self.as_quantity)
    }

    fn owner(&self) -> Option<ManagerKind> {
        self.managers.owner().map(|owner| owner.0)
    }

    /// Whether anyone but the release has set it, or something inside it.
    fn is_shared(&self) -> bool {
        self.managers.has(ManagerKind::Editor) || self.managers.has(ManagerKind::Controller)
    }

    /// Whether an earlier revision wanted something else here.
    fn is_disputed(&self) -> bool {
        self.earlier.iter().any(|old| *old != self.wanted)
    }

    /// What earlier revisions set here.
    fn versions(&self) -> impl Iterator<Item = &Value> {
        self.earlier
            .iter()
            .flatten()
            .copied()
            .filter(|old| !is_empty(old))
    }
}
