//! How two revisions differ, in values and in objects, with secrets masked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

mod volatile;

use super::objects::unpack;
use super::{Content, POLICY, ReleaseId};
use cluster::KubeObject;
use diagnostics::{Redactor, Result};
use manifest::{Values, yaml};

/// Unchanged lines that are shown around a change.
const CONTEXT: usize = 3;
/// After this long, a correct but longer diff will do.
const EFFORT: Duration = Duration::from_secs(1);

/// The differences between two revisions.
///
/// Each diff is of YAML with sorted keys. Its lines start with `+`, `-` or a space, and a hunk
/// that is not at the top starts with `@@` and the keys that lead to it.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    /// Empty if the values are the same. It shows a text only if an object that is not a Secret does.
    #[serde(rename = "values_diff")]
    pub values: String,
    pub objects: Vec<ObjectDiff>,
    /// What differs between two renders of the same input, which `objects` leaves out.
    pub volatile: Vec<String>,
    /// Why the objects could not be compared.
    #[serde(rename = "unrendered")]
    pub unreadable: Option<String>,
}

/// One object that differs.
#[derive(Debug, Serialize)]
pub struct ObjectDiff {
    pub kind: String,
    /// As written in the object.
    pub namespace: Option<String>,
    pub name: String,
    pub hook: bool,
    pub change: Change,
    pub diff: String,
}

/// What becomes of an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Added,
    Changed,
    Removed,
    /// Gone from the chart, but kept in the cluster.
    Orphaned,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    hook: bool,
    kind: String,
    name: String,
    group: String,
    /// The count of earlier objects with the same fields above, in order of namespace. The
    /// namespace itself is no part of it, since writing out the default makes no new object.
    copy: usize,
}

impl Diff {
    /// Compares values, and objects too unless there is a reason why `after` is `unrendered`.
    /// `again` is a second render of the same input.
    pub fn new(
        release: &ReleaseId,
        before: Option<&Content>,
        (after, again): (&Content, Option<&Content>),
        unrendered: Option<String>,
        redactor: &Redactor,
    ) -> Self {
        let empty = Content::default();
        let before = before.unwrap_or(&empty);
        let mut diff = Self::default();
        // All is learnt before anything is shown: a value may be secret only by ending up in a Secret.
        redactor.learn_values(&before.values);
        redactor.learn_values(&after.values);
        let read = |content| objects(content, &release.namespace, redactor);
        let (old, new) = (read(before), read(after));
        let (mut old_values, mut new_values) =
            (as_stored(&before.values), as_stored(&after.values));
        redactor.conceal_unpublished(&mut [
            (
                &mut old_values,
                old.iter().flat_map(BTreeMap::values).collect(),
            ),
            (
                &mut new_values,
                new.iter().flat_map(BTreeMap::values).collect(),
            ),
        ]);
        match old.and_then(|old| Ok((old, new?))) {
            _ if unrendered.is_some() => diff.unreadable = unrendered,
            Ok((old, mut new)) => {
                if let Some(Ok(again)) = again.map(read) {
                    diff.volatile = volatile::fold(&old, &mut new, &again);
                }
                diff.objects = compare(old, new, &release.namespace, redactor);
            }
            Err(error) => diff.unreadable = Some(error.message.clone()),
        }
        let unless_empty = |values: Value| Some(values).filter(|it| *it != json!({}));
        diff.values = lines(unless_empty(old_values), unless_empty(new_values), redactor);
        diff
    }
}

fn objects(
    content: &Content,
    namespace: &str,
    redactor: &Redactor,
) -> Result<BTreeMap<Identity, Value>> {
    let hooks = content.hooks.iter().map(|hook| (true, &hook.manifest));
    let mut all = Vec::new();
    for (hook, stream) in std::iter::once((false, &content.manifest)).chain(hooks) {
        all.extend(
            yaml::parse_stream(stream)?
                .into_iter()
                .flat_map(unpack)
                .map(|object| (hook, object)),
        );
    }
    all.sort_by(|a, b| a.1.namespace_or(namespace).cmp(b.1.namespace_or(namespace)));
    let mut objects = BTreeMap::new();
    for (hook, object) in all {
        redactor.learn_object(&object);
        let mut identity = Identity {
            hook,
            kind: object.kind().to_owned(),
            name: object.name().to_owned(),
            group: object.group().to_owned(),
            copy: 0,
        };
        while objects.contains_key(&identity) {
            identity.copy += 1;
        }
        objects.insert(identity, object);
    }
    Ok(objects)
}

fn compare(
    old: BTreeMap<Identity, Value>,
    new: BTreeMap<Identity, Value>,
    namespace: &str,
    redactor: &Redactor,
) -> Vec<ObjectDiff> {
    let mut pairs: BTreeMap<Identity, (Option<Value>, Option<Value>)> = BTreeMap::new();
    for (identity, object) in old {
        pairs.entry(identity).or_default().0 = Some(object);
    }
    for (identity, object) in new {
        pairs.entry(identity).or_default().1 = Some(object);
    }
    let differing = pairs.into_iter().filter(|(_, (old, new))| old != new);
    differing
        .flat_map(|(identity, pair)| match pair {
            // Helm deletes it from the one namespace, and makes another in the other.
            (Some(old), Some(new))
                if old.namespace_or(namespace) != new.namespace_or(namespace) =>
            {
                vec![
                    (identity.clone(), (Some(old), None)),
                    (identity, (None, Some(new))),
                ]
            }
            pair => vec![(identity, pair)],
        })
        .map(|(identity, (old, new))| ObjectDiff {
            kind: identity.kind,
            namespace: new
                .as_ref()
                .or(old.as_ref())
                .and_then(Value::namespace)
                .map(Into::into),
            name: identity.name,
            hook: identity.hook,
            change: match (&old, &new) {
                (None, _) => Change::Added,
                (Some(old), None) if old.annotation(POLICY) == Some("keep") => Change::Orphaned,
                (_, None) => Change::Removed,
                _ => Change::Changed,
            },
            diff: lines(old, new, redactor),
        })
        .collect()
}

/// Values as they read once stored: Helm passes every number through a float, so `1.0` is `1`.
fn as_stored(values: &Values) -> Value {
    fn round(value: &mut Value) {
        match value {
            Value::Number(number) => match number.as_f64() {
                Some(float) if float.fract() == 0.0 && float.abs() < 9e18 => {
                    *value = (float as i64).into()
                }
                Some(float) => *value = float.into(),
                None => {}
            },
            Value::Array(items) => items.iter_mut().for_each(round),
            Value::Object(fields) => fields.values_mut().for_each(round),
            _ => {}
        }
    }
    let mut value = Value::Object(values.clone());
    round(&mut value);
    value
}

/// Lines are masked after they are compared, so that a secret that changed shows as a change.
fn lines(old: Option<Value>, new: Option<Value>, redactor: &Redactor) -> String {
    let [old, new] = [old, new].map(|value| {
        let Some(mut value) = value else {
            return String::new();
        };
        value.sort_all_objects();
        redactor.conceal(&mut value);
        yaml::to_string(&value)
    });
    let diff = TextDiff::configure().timeout(EFFORT).diff_lines(&old, &new);
    let mut text = String::new();
    for hunk in diff.grouped_ops(CONTEXT) {
        let start = hunk.first().map_or(0, |first| first.new_range().start);
        if start > 0 {
            let header = format!("@@ {}", path(diff.new_slices(), start));
            text.push_str(redactor.text(&header).trim_end());
            text.push('\n');
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let line = format!("{sign} {}", redactor.text(change.value()));
            text.push_str(line.trim_end_matches('\n'));
            text.push('\n');
        }
    }
    text
}

/// The keys that enclose line `at` of block YAML, such as `spec.template.spec`.
fn path(lines: &[&str], at: usize) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut depth = lines.get(at).map_or(0, |line| indent(line));
    let mut keys = Vec::new();
    for line in lines
        .iter()
        .take(at)
        .rev()
        .filter(|line| !line.trim().is_empty())
    {
        if depth == 0 {
            break;
        }
        if indent(line) < depth {
            depth = indent(line);
            let head = line[depth..].trim_end_matches(['\n', ' ', '|', '-', '+']);
            keys.extend(head.strip_suffix(':'));
        }
    }
    keys.reverse();
    keys.join(".")
}
