//! The subcharts that a chart's folder declares and lacks, as `helm dependency build` finds them.

use std::path::Path;
use std::sync::Arc;

use diagnostics::{Error, Result, code};
use manifest::Source;
use manifest::chart::{Chart, Loader, Parts};
use serde_json::Value;

use super::assemble::{Fetched, Loaded, SourceRequest};
use super::repositories::HelmRepositories;
use crate::range::Range;
use crate::version::Version;

/// How many `file://` dependencies one chart may have at any depth, which also ends a cycle of them.
const MAX_FOLDERS: usize = 200;

/// A chart, and the subcharts that are yet to be put into it.
pub(super) struct Unbuilt {
    chart: Arc<Chart>,
    folders: Vec<Unbuilt>,
    downloads: Vec<Declared>,
}

struct Declared {
    name: String,
    version: String,
    repository: String,
    /// The name of its [`SourceRequest`]: `CHART/NAME`.
    request: String,
}

impl Unbuilt {
    /// `None` if the chart in `folder` lacks nothing. Blocking.
    pub fn read(
        chart: &Arc<Chart>,
        name: &str,
        folder: &Path,
        loader: &mut Loader<'_>,
    ) -> Result<Option<Self>> {
        if chart.missing_dependencies().next().is_none() {
            return Ok(None);
        }
        Self::walk(chart.clone(), name, folder, loader, &mut 0).map(Some)
    }

    fn walk(
        chart: Arc<Chart>,
        name: &str,
        folder: &Path,
        loader: &mut Loader<'_>,
        count: &mut usize,
    ) -> Result<Self> {
        let mut unbuilt = Self {
            chart,
            folders: Vec::new(),
            downloads: Vec::new(),
        };
        for mut declared in missing(&unbuilt.chart)? {
            declared.request = format!("{name}/{}", declared.name);
            let Some(path) = declared.repository.strip_prefix("file://") else {
                if unbuilt
                    .downloads
                    .iter()
                    .any(|other| other.name == declared.name)
                {
                    declared.request += &format!("/{}", declared.version);
                }
                unbuilt.downloads.push(declared);
                continue;
            };
            *count += 1;
            if *count > MAX_FOLDERS {
                let message =
                    format!("it has over {MAX_FOLDERS} `file://` dependencies, or a cycle of them");
                return Err(Error::new(code::chart::TOO_LARGE, message)
                    .hint("check `dependencies` in each Chart.yaml"));
            }
            let folder = folder.join(path);
            let subchart = loader.load(
                &folder,
                Parts {
                    ignore: true,
                    subcharts: true,
                },
            );
            let subchart = subchart.map_err(|error| {
                let code = if error.code == code::chart::NOT_FOUND {
                    code::chart::MISSING_DEPENDENCY
                } else {
                    error.code
                };
                error
                    .context(format_args!("dependency `{}`", declared.name))
                    .with_code(code)
            })?;
            unbuilt.folders.push(Self::walk(
                subchart,
                &declared.request,
                &folder,
                loader,
                count,
            )?);
        }
        Ok(unbuilt)
    }

    /// Adds a request for each download. `parent` is the source of the chart itself.
    pub fn requests(
        &self,
        parent: &Source,
        known: &HelmRepositories,
        requests: &mut Vec<SourceRequest>,
    ) -> Result<()> {
        for Declared {
            name,
            version,
            repository,
            request,
        } in &self.downloads
        {
            let url = known.url(repository).ok_or_else(|| {
                let message = format!("dependency `{name}` is in `{}`, which is neither an HTTP(S) or OCI URL nor a repository that Helm knows", crate::net::shown(repository));
                Error::new(code::chart::MISSING_DEPENDENCY, message).hint("write its URL in Chart.yaml, or run `helm repo add`")
            })?;
            let (kind, location, with) = chart_in(&url, name);
            let source = Source {
                at: parent.at.clone(),
                kind: kind.into(),
                location,
                subpath: ".".into(),
                reference: Some(version.clone()),
                with,
                ..Source::default()
            };
            requests.push(SourceRequest {
                name: request.clone(),
                source,
                subcharts: true,
            });
        }
        self.folders
            .iter()
            .try_for_each(|folder| folder.requests(parent, known, requests))
    }

    /// The whole chart. `None` if a download failed; the error is in `downloads`.
    pub fn build(&self, downloads: &Loaded) -> Option<Result<Arc<Chart>>> {
        let mut subcharts = self.chart.subcharts().to_vec();
        for declared in &self.downloads {
            let Fetched { chart, .. } = downloads.charts.get(&declared.request)?;
            subcharts.push(chart.clone());
        }
        for folder in &self.folders {
            match folder.build(downloads)? {
                Ok(chart) => subcharts.push(chart),
                failed => return Some(failed),
            }
        }
        Some(self.chart.with_subcharts(subcharts).map(Arc::new))
    }
}

/// The `type`, `location` and `with` of the chart `name` in the repository at `url`.
fn chart_in(url: &str, name: &str) -> (&'static str, String, Value) {
    let location = format!("{}/{name}", url.trim_end_matches('/'));
    match url {
        _ if url.starts_with("oci://") => ("oci", location, Value::Null),
        _ if url.contains('?') => ("helm-repo", url.into(), serde_json::json!({"chart": name})),
        _ => ("helm-repo", location, Value::Null),
    }
}

/// What the chart lacks and names a repository for, each at the version in its lock if it has one.
fn missing(chart: &Chart) -> Result<Vec<Declared>> {
    let (file, lock) = match chart.files().contains_key("requirements.yaml") {
        true => ("requirements.yaml", "requirements.lock"),
        false => ("Chart.yaml", "Chart.lock"),
    };
    let list = |file| {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            _ => value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        };
        let read = |entry: &Value| Declared {
            name: text(&entry["name"]),
            version: Some(text(&entry["version"]))
                .filter(|it| !it.is_empty())
                .unwrap_or("*".into()),
            repository: text(&entry["repository"]),
            request: String::new(),
        };
        chart.document(file).map(|tree| {
            Vec::from_iter(
                tree["dependencies"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(read),
            )
        })
    };
    let (mut missing, locked) = (Vec::<Declared>::new(), list(lock)?);
    for (position, mut declared) in list(file)?.into_iter().enumerate() {
        if declared.repository.is_empty()
            || chart
                .missing_dependencies()
                .all(|name| name != declared.name)
        {
            continue;
        }
        if chart.files().contains_key(lock) && !declared.repository.starts_with("file://") {
            let fits = |entry: &&Declared| {
                let is_in_range = Range::parse(&declared.version)
                    .zip(Version::parse(&entry.version))
                    .is_some_and(|(range, version)| range.allows(&version));
                // The lock has the URL of a repository that is declared by its name.
                let is_there =
                    entry.repository == declared.repository || !declared.repository.contains("://");
                entry.name == declared.name
                    && is_there
                    && (is_in_range || entry.version == declared.version)
            };
            // The lock is in the order of the declarations, which tells two aliases of one chart apart.
            let entry = locked
                .get(position)
                .filter(fits)
                .or_else(|| locked.iter().find(fits))
                .ok_or_else(|| {
                    let message = format!(
                        "its {lock} does not fit the dependency `{}` in {file}",
                        declared.name
                    );
                    Error::new(code::chart::DEPENDENCY_VERSION, message)
                        .hint("run `helm dependency update` in the chart")
                })?;
            (declared.version, declared.repository) =
                (entry.version.clone(), entry.repository.clone());
        }
        if missing
            .iter()
            .all(|other| (&other.name, &other.version) != (&declared.name, &declared.version))
        {
            missing.push(declared);
        }
    }
    Ok(missing)
}
