//! Charts and manifests for tests.

use std::collections::BTreeMap;
use std::fs;

use super::{Object, Outcome, Sandbox, Value, json, set_path, to_yaml};

const DEFAULT_VALUES: &str = "version: \"1\"\noutcome: \"\"\ndelay: \"\"\npassword: \"\"\n";

/// A chart's folder, `charts/NAME`, together with its document in the manifest (v2, unless [`Chart::v1`]).
#[derive(Clone, Debug)]
#[must_use]
pub struct Chart {
    name: String,
    schema: &'static str,
    data: Value,
    files: BTreeMap<String, String>,
    dependencies: Vec<Chart>,
}

impl Chart {
    /// An empty `apiVersion: v1` chart, which every back end takes, with a timeout of two minutes.
    pub fn new(name: &str) -> Self {
        let source = json!({"type": "local", "location": format!("charts/{name}"), "subpath": "."});
        let data = json!({"release": name, "source": source, "wait": {"timeout": 120}});
        Self {
            name: name.to_owned(),
            schema: "armada/Chart/v2",
            data,
            files: BTreeMap::new(),
            dependencies: Vec::new(),
        }
        .file(
            "Chart.yaml",
            &format!("apiVersion: v1\nname: {name}\nversion: 1.0.0\n"),
        )
        .file("values.yaml", DEFAULT_VALUES)
    }

    /// Makes its document an `armada/Chart/v1`.
    pub fn v1(mut self) -> Self {
        self.schema = "armada/Chart/v1";
        let name = self.name.clone();
        self.set("chart_name", name)
    }

    /// Adds a template, in place of any for an object of the same kind and name.
    pub fn with(self, object: Object) -> Self {
        let text = |value: &Value| {
            value
                .as_str()
                .unwrap()
                .to_lowercase()
                .replace(|c: char| !c.is_alphanumeric(), "-")
        };
        let path = format!(
            "templates/{}-{}.yaml",
            text(&object.0["kind"]),
            text(&object.0["metadata"]["name"])
        );
        self.file(&path, &to_yaml(&object.0))
    }

    /// Adds or replaces any file of the chart.
    pub fn file(mut self, path: &str, contents: &str) -> Self {
        self.files.insert(path.to_owned(), contents.to_owned());
        self
    }

    /// Sets the field at a dotted path under the document's `data`, such as `wait.timeout`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        set_path(&mut self.data, path, value.into());
        self
    }

    /// Sets one of the document's `values`.
    pub fn value(self, path: &str, value: impl Into<Value>) -> Self {
        self.set(&format!("values.{path}"), value)
    }

    /// Sets the value `outcome`, which its pods follow.
    pub fn outcome(self, outcome: Outcome) -> Self {
        self.value("outcome", outcome.name())
    }

    /// Lists another chart in `dependencies`. Its folder and document are written too.
    pub fn depends_on(mut self, chart: &Chart) -> Self {
        self.dependencies.push(chart.clone());
        let listed = names(&self.dependencies);
        self.set("dependencies", listed)
    }

    fn collect<'a>(&'a self, all: &mut BTreeMap<&'a str, &'a Chart>) {
        all.insert(&self.name, self);
        for dependency in &self.dependencies {
            dependency.collect(all);
        }
    }

    fn document(&self, namespace: &str) -> Value {
        let mut data = self.data.clone();
        if data.get("namespace").is_none() {
            data["namespace"] = namespace.into();
        }
        document(self.schema, &self.name, data)
    }
}

/// A chart group. Unless [`Group::named`], the first is `group-1`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Group {
    name: Option<String>,
    sequenced: bool,
    charts: Vec<Chart>,
}

pub fn parallel<'a>(charts: impl IntoIterator<Item = &'a Chart>) -> Group {
    Group {
        name: None,
        sequenced: false,
        charts: charts.into_iter().cloned().collect(),
    }
}

pub fn sequenced<'a>(charts: impl IntoIterator<Item = &'a Chart>) -> Group {
    Group {
        sequenced: true,
        ..parallel(charts)
    }
}

impl Group {
    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..self
        }
    }
}

impl Sandbox {
    /// Writes `site.yaml`, whose Manifest is named `site`, and the charts' folders.
    pub fn write_site_for(&self, prefix: &str, namespace: &str, groups: &[Group]) {
        let mut charts = BTreeMap::new();
        for chart in groups.iter().flat_map(|group| &group.charts) {
            chart.collect(&mut charts);
        }
        let mut documents = Vec::new();
        for chart in charts.values() {
            self.write_chart(chart);
            documents.push(chart.document(namespace));
        }
        let mut group_names = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let name = group
                .name
                .clone()
                .unwrap_or_else(|| format!("group-{}", index + 1));
            let data = json!({"sequenced": group.sequenced, "chart_group": names(&group.charts)});
            documents.push(document("armada/ChartGroup/v2", &name, data));
            group_names.push(name);
        }
        documents.push(document(
            "armada/Manifest/v2",
            "site",
            json!({"release_prefix": prefix, "chart_groups": group_names}),
        ));
        self.write(
            "site.yaml",
            documents.iter().map(in_stream).collect::<String>(),
        );
    }

    /// Writes just a chart's folder, and returns its relative path.
    pub fn write_chart(&self, chart: &Chart) -> String {
        let folder = format!("charts/{}", chart.name);
        let _ = fs::remove_dir_all(self.path(&folder));
        for (path, contents) in &chart.files {
            self.write(format!("{folder}/{path}"), contents);
        }
        folder
    }

    /// Sets a key in the `data` of the Manifest in `site.yaml`.
    pub fn set_in_manifest(&self, key: &str, value: Value) {
        let mut documents = manifest::yaml::parse_stream(&self.read("site.yaml")).unwrap();
        let is_manifest = |it: &&mut Value| it["schema"] == "armada/Manifest/v2";
        documents.iter_mut().find(is_manifest).unwrap()["data"][key] = value;
        self.write(
            "site.yaml",
            documents.iter().map(in_stream).collect::<String>(),
        );
    }

    /// Appends a document, such as an `armada-run/Plugin/v1`, to `site.yaml`.
    pub fn add_document(&self, schema: &str, name: &str, data: Value) {
        self.write(
            "site.yaml",
            self.read("site.yaml") + &in_stream(&document(schema, name, data)),
        );
    }
}

fn names(charts: &[Chart]) -> Vec<String> {
    charts.iter().map(|chart| chart.name.clone()).collect()
}

fn document(schema: &str, name: &str, data: Value) -> Value {
    json!({"schema": schema, "metadata": {"schema": "metadata/Document/v1", "name": name}, "data": data})
}

fn in_stream(document: &Value) -> String {
    format!("---\n{}", to_yaml(document))
}
