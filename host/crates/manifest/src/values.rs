//! `values_from`: where further values come from, and how Helm reads and merges them.

use diagnostics::{Error, Events, Location, Result, code};
use serde_json::Value;

use crate::environment::{Environment, Filler};
use crate::findings::Findings;
use crate::yaml::{self, Budget, Dialect, MAX_DEPTH, Node};
use crate::{Input, Values, placeholders};

/// A list is padded up to its index, so those of one path may add up to no more than this.
const MAX_INDEXES: usize = 255;

/// One item of `values_from`.
#[derive(Clone)]
pub struct ValuesFrom {
    pub at: Location,
    pub origin: ValuesOrigin,
    /// Where its text goes, as one value. With none, the text is a values file.
    pub path: Option<ValuePath>,
    /// Whether it may be missing.
    pub optional: bool,
}

/// What an item of `values_from` reads.
#[derive(Clone)]
pub enum ValuesOrigin {
    /// `literal` leaves its `${{ … }}` as text.
    File {
        name: String,
        literal: bool,
    },
    Env(String),
    Cluster(ClusterKey),
    Value(Value),
    Plugin(crate::PluginCall),
}

/// A key of a Secret or a ConfigMap.
#[derive(Debug, Clone)]
pub struct ClusterKey {
    pub is_secret: bool,
    pub namespace: String,
    pub name: String,
    pub key: String,
}

impl ClusterKey {
    pub fn kind(&self) -> &'static str {
        if self.is_secret {
            "Secret"
        } else {
            "ConfigMap"
        }
    }
}

impl std::fmt::Display for ClusterKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "key `{}` of {} {}/{}",
            self.key,
            self.kind(),
            self.namespace,
            self.name
        )
    }
}

/// A path as in `helm --set`, such as `clients[0].secret`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValuePath(Vec<PathStep>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum PathStep {
    Key(String),
    Index(usize),
}

impl ValuePath {
    /// `None` if it is malformed. A backslash makes the next character part of a key.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut steps, mut chars, mut room) = (Vec::new(), text.chars().peekable(), MAX_INDEXES);
        loop {
            let mut key = String::new();
            while let Some(c) = chars.next_if(|c| !matches!(c, '.' | '[')) {
                key.push(if c == '\\' { chars.next()? } else { c });
            }
            steps.push(PathStep::Key(Some(key).filter(|key| !key.is_empty())?));
            while chars.next_if_eq(&'[').is_some() {
                let digits =
                    String::from_iter(std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)));
                chars.next_if_eq(&']')?;
                let index = digits.parse().ok()?;
                room = room.checked_sub(index)?;
                steps.push(PathStep::Index(index));
            }
            match chars.next() {
                Some('.') if steps.len() < MAX_DEPTH => {}
                None if steps.len() <= MAX_DEPTH => return Some(Self(steps)),
                _ => return None,
            }
        }
    }
}

/// Lays `value` over what `values` has at `path`, or over all of it. Mappings merge key by key and
/// all else replaces, as in `mergeMaps` of Helm's pkg/cli/values/options.go.
pub fn merge_values(values: &mut Value, path: Option<&ValuePath>, value: &Value) {
    let mut target = values;
    for step in path.iter().flat_map(|path| &path.0) {
        target = match step {
            PathStep::Key(key) => {
                if !target.is_object() {
                    *target = Values::new().into();
                }
                &mut target[key]
            }
            PathStep::Index(index) => {
                let mut items = target
                    .as_array_mut()
                    .map(std::mem::take)
                    .unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *target = items.into();
                &mut target[index]
            }
        };
    }
    match (target, value) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in new {
                merge_values(old.entry(key).or_insert(Value::Null), None, value);
            }
        }
        (target, _) => *target = value.clone(),
    }
}

/// How a values file is read.
#[derive(Clone, Copy, Default)]
pub struct ValuesReading<'a> {
    /// Whose variables it may refer to.
    pub environment: Option<&'a Environment>,
    /// It was decrypted, or came from a Secret or a variable.
    pub is_secret: bool,
    pub allow_unrendered: bool,
}

impl ValuesReading<'_> {
    /// The mapping that `helm -f` makes of the file.
    pub fn read(self, file: &Input, events: &Events) -> Result<Value, Vec<Error>> {
        let mut findings = Findings::default();
        let values = self.tree(file, &mut findings).unwrap_or_else(|error| {
            findings.error(error);
            Value::Null
        });
        findings.finish(Some(values), events)
    }

    fn tree(self, file: &Input, findings: &mut Findings) -> Result<Value> {
        let stream = yaml::read(
            &file.text()?,
            &file.name,
            Dialect::Helm,
            &mut Budget::for_site(),
        )?;
        stream
            .duplicates
            .into_iter()
            .for_each(|warning| findings.warning(warning));
        let invalid = |at: &Location, message: &str, hint: &str| {
            Error::new(code::manifest::INVALID, message)
                .at(at)
                .hint(hint)
        };
        let mut tree = match stream.documents.as_slice() {
            [] => return Ok(Values::new().into()),
            [tree] if tree.mapping().is_some() => tree.clone(),
            [other] => {
                let hint =
                    "write `key: value`; to use its text as one value, give the item an `at`";
                return Err(invalid(&other.at, "values must be a mapping", hint));
            }
            [_, second, ..] => {
                let hint =
                    "Helm 3 and 4 read those differently: remove the `---`, or split the file";
                return Err(invalid(
                    &second.at,
                    "this values file has a second document",
                    hint,
                ));
            }
        };
        if let Some(at) = oddly_indented(&tree) {
            let message =
                "this line is indented with no-break spaces, which would become part of its key";
            return Err(invalid(&at, message, "indent it with ordinary spaces"));
        }
        if let Some(environment) = self.environment {
            let mut filler = Filler::new(environment);
            filler.is_lenient = self.is_secret;
            tree = filler.fill(&tree);
            filler
                .errors
                .into_iter()
                .for_each(|error| findings.error(error));
        }
        placeholders::check(&tree, self.allow_unrendered, findings);
        Ok(tree.to_json(Dialect::Helm))
    }
}

/// Where a key begins with a space that YAML does not count as one, as in text from a web page.
fn oddly_indented(node: &Node) -> Option<Location> {
    let is_odd = |c: char| c.is_whitespace() && !c.is_ascii();
    let in_entry = |entry: &yaml::Entry| match entry.key.style() == Some(yaml::NodeStyle::Plain)
        && entry.name().starts_with(is_odd)
    {
        true => Some(entry.key.at.clone()),
        false => oddly_indented(&entry.value),
    };
    match node.mapping() {
        Some(map) => map.entries().iter().find_map(in_entry),
        None => node.items()?.iter().find_map(oddly_indented),
    }
}
