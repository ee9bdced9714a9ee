//! `requirements.yaml`, which under Helm 2 the client processes (pkg/chartutil/requirements.go).

use serde_json::Value;

use super::range;
use diagnostics::{Error, Result, code};
use manifest::chart::Chart;
use manifest::{Values, yaml};

const FILE: &str = "requirements.yaml";

/// A chart or subchart of a release.
#[derive(Clone)]
pub(super) struct ChartNode<'a> {
    pub chart: &'a Chart,
    /// Its alias, if it has one.
    pub name: String,
    pub subcharts: Vec<ChartNode<'a>>,
    requirements: Option<Vec<Requirement>>,
    /// Read only in a tree that has requirements.
    defaults: Values,
    /// Whether `defaults` now stands in for `values.yaml`.
    merged: bool,
}

#[derive(Clone)]
struct Requirement {
    name: String,
    version: String,
    alias: Option<String>,
    condition: String,
    tags: Vec<String>,
    /// The path of a table in the subchart's values, and where it goes in the parent's.
    imports: Vec<(String, String)>,
}

impl<'a> ChartNode<'a> {
    /// The tree as it lies on disk, with no requirement carried out.
    fn plain(chart: &'a Chart) -> Self {
        Self {
            chart,
            name: chart.name().to_owned(),
            subcharts: chart
                .subcharts()
                .iter()
                .map(|subchart| Self::plain(subchart))
                .collect(),
            requirements: None,
            defaults: Values::new(),
            merged: false,
        }
    }

    /// The tree with aliases made, subcharts switched off and values imported.
    pub(super) fn resolved(chart: &'a Chart, overrides: &Values) -> Result<Self> {
        let mut top = Self::plain(chart);
        if top.has_requirements() {
            top.read()?;
            top.enable(overrides, "")?;
            top.import(true);
        }
        Ok(top)
    }

    /// The defaults, if they are no longer those of `values.yaml`.
    pub(super) fn merged_defaults(&self) -> Option<&Values> {
        self.merged.then_some(&self.defaults)
    }

    /// Whether carrying out the requirements did more than merge defaults, as Tiller would anyway.
    pub(super) fn is_reshaped(&self) -> bool {
        self.name != self.chart.name()
            || self.subcharts.len() != self.chart.subcharts().len()
            || self
                .requirements
                .iter()
                .flatten()
                .any(|requirement| !requirement.imports.is_empty())
            || self.subcharts.iter().any(Self::is_reshaped)
    }

    fn has_requirements(&self) -> bool {
        self.chart.files().contains_key(FILE) || self.subcharts.iter().any(Self::has_requirements)
    }

    fn read(&mut self) -> Result<()> {
        let chart = self.chart;
        let parse = |path: &str| {
            let text = chart.files().get(path).filter(|text| !text.is_empty())?;
            Some(table(&String::from_utf8_lossy(text)).map_err(|why| malformed(chart, path, &why)))
        };
        self.defaults = parse("values.yaml").transpose()?.unwrap_or_default();
        if let Some(file) = parse(FILE).transpose()? {
            let requirements = list(file.get("dependencies"))
                .and_then(|entries| entries.iter().map(Requirement::read).collect());
            self.requirements = Some(requirements.map_err(|why| malformed(chart, FILE, &why))?);
        }
        self.subcharts.iter_mut().try_for_each(Self::read)
    }

    /// Helm 2 goes no deeper than the first chart without requirements.
    fn enable(&mut self, overrides: &Values, path: &str) -> Result<()> {
        let Some(requirements) = self.requirements.clone() else {
            return Ok(());
        };
        let present = std::mem::take(&mut self.subcharts);
        let unlisted = present.iter().filter(|node| {
            !requirements
                .iter()
                .any(|requirement| requirement.names(node))
        });
        let listed = requirements.iter().filter_map(|requirement| {
            let node = present.iter().find(|node| requirement.names(node))?;
            Some(ChartNode {
                name: requirement.known_as().to_owned(),
                ..node.clone()
            })
        });
        self.subcharts = unlisted.cloned().chain(listed).collect();
        let values = self.coalesce(overrides)?;
        for off in requirements
            .iter()
            .filter(|requirement| !requirement.is_on(&values, path))
        {
            self.subcharts.retain(|node| node.name != off.known_as());
        }
        self.subcharts
            .iter_mut()
            .try_for_each(|node| node.enable(&values, &format!("{path}{}.", node.name)))
    }

    fn import(&mut self, is_top: bool) {
        self.subcharts
            .iter_mut()
            .for_each(|node| node.import(false));
        let Some(requirements) = self
            .requirements
            .as_ref()
            .filter(|_| is_top || !self.subcharts.is_empty())
        else {
            return;
        };
        // As in Helm 2, overrides may yet fix defaults that do not merge.
        let Ok(defaults) = self.coalesce(&Values::new()) else {
            return;
        };
        let mut imported = Values::new();
        for requirement in requirements {
            let name = requirement.known_as();
            if self.subcharts.iter().all(|node| node.name != name) {
                continue;
            }
            for (child, parent) in &requirement.imports {
                if let Some(Value::Object(found)) = lookup(&defaults, &format!("{name}.{child}")) {
                    let nest = |inner: Values, key: &str| {
                        Values::from_iter([(key.to_owned(), inner.into())])
                    };
                    let placed = parent
                        .rsplit('.')
                        .filter(|_| parent != ".")
                        .fold(found.clone(), nest);
                    imported = merge(&imported, &placed);
                }
            }
        }
        (self.defaults, self.merged) = (merge(&imported, &defaults), true);
    }

    /// The values that Tiller would render with.
    fn coalesce(&self, overrides: &Values) -> Result<Values> {
        let mut values = match self.defaults.is_empty() {
            true => overrides.clone(),
            false => merge(overrides, &self.defaults),
        };
        for node in &self.subcharts {
            let mut own = match values.remove(&node.name) {
                None => Values::new(),
                Some(Value::Object(own)) => own,
                Some(_) => {
                    let message = format!(
                        "the value `{}` is for a subchart, so it must be a map",
                        node.name
                    );
                    return Err(Error::new(code::tiller::CHART, message)
                        .hint("fix it in the document's `values`, or in values.yaml"));
                }
            };
            let globals = |values: &Values| {
                values
                    .get("global")
                    .and_then(Value::as_object)
                    .cloned()
                    .unwrap_or_default()
            };
            own.insert(
                "global".into(),
                merge(&globals(&values), &globals(&own)).into(),
            );
            values.insert(node.name.clone(), node.coalesce(&own)?.into());
        }
        Ok(values)
    }
}

impl Requirement {
    fn read(entry: &Value) -> Result<Self, String> {
        let name = text(&entry["name"]);
        let alias = Some(text(&entry["alias"])).filter(|alias| !alias.is_empty());
        let is_word = |alias: &str| {
            alias
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if name.is_empty() || !alias.as_deref().is_none_or(is_word) {
            return Err("each dependency needs a `name`, and an `alias` may have only letters, digits, `-` and `_`".into());
        }
        let import = |item: &Value| match (item, &item["child"], &item["parent"]) {
            (Value::String(export), ..) => Ok((format!("exports.{export}"), ".".to_owned())),
            (_, Value::String(child), Value::String(parent)) => Ok((child.clone(), parent.clone())),
            _ => Err(format!(
                "each of the `import-values` of `{name}` must be a name, or have `child` and `parent`"
            )),
        };
        Ok(Self {
            version: text(&entry["version"]),
            alias,
            condition: text(&entry["condition"]),
            tags: list(entry.get("tags"))?.iter().map(text).collect(),
            imports: list(entry.get("import-values"))?
                .iter()
                .map(import)
                .collect::<Result<_, _>>()?,
            name,
        })
    }

    fn known_as(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }

    fn names(&self, node: &ChartNode<'_>) -> bool {
        node.name == self.name
            && range::contains(&self.version, &text(&node.chart.metadata()["version"]))
    }

    fn is_on(&self, values: &Values, path: &str) -> bool {
        let conditions = self
            .condition
            .trim()
            .split(',')
            .filter(|condition| !condition.is_empty());
        let mut found =
            conditions.filter_map(|condition| lookup(values, &format!("{path}{condition}")));
        let by_condition = found
            .find(|value| !value.is_null() && !value.is_object())
            .and_then(Value::as_bool);
        let tags = self
            .tags
            .iter()
            .filter_map(|tag| values.get("tags")?.get(tag)?.as_bool());
        by_condition
            .or(tags.reduce(|any, tag| any || tag))
            .unwrap_or(true)
    }
}

/// A values file, which must be a map or empty.
pub(super) fn table(text: &str) -> Result<Values, String> {
    match yaml::parse_stream(text)
        .map_err(|error| error.to_string())?
        .into_iter()
        .next()
    {
        Some(Value::Object(values)) => Ok(values),
        None | Some(Value::Null) => Ok(Values::new()),
        Some(_) => Err("it is not a map".into()),
    }
}

/// A scalar where Helm wants text, as in `version: 1.0`.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

fn list(value: Option<&Value>) -> Result<&[Value], String> {
    match value {
        None | Some(Value::Null) => Ok(&[]),
        Some(Value::Array(items)) => Ok(items),
        Some(_) => Err("`dependencies`, `tags` and `import-values` must be lists".into()),
    }
}

fn lookup<'a>(values: &'a Values, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = values.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}

/// `over` on top of `under`. A null in `over` removes its key.
fn merge(over: &Values, under: &Values) -> Values {
    let mut merged = under.clone();
    for (key, value) in over {
        match (value, under.get(key)) {
            (Value::Null, _) => merged.remove(key),
            (Value::Object(over), Some(Value::Object(under))) => {
                merged.insert(key.clone(), merge(over, under).into())
            }
            _ => merged.insert(key.clone(), value.clone()),
        };
    }
    merged
}

fn malformed(chart: &Chart, path: &str, why: &str) -> Error {
    Error::new(
        code::tiller::CHART,
        format!("{path} of `{}`: {why}", chart.name()),
    )
    .hint("fix the file; `helm lint` checks a chart")
}
