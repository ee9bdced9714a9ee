//! Which sources a site needs, and how their charts fit together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::lfs::refuse_pointers;
use super::subcharts::Unbuilt;
use crate::range::Range;
use crate::version::Version;
use diagnostics::{Error, Result, code};
use manifest::chart::{Chart, Loader, Parts};
use manifest::{Dependency, Source};

/// A chart with its dependencies attached.
#[derive(Debug, Clone)]
pub struct Fetched {
    pub chart: Arc<Chart>,
    /// How long the slowest of its sources took.
    pub elapsed: Duration,
}

/// One document's source.
#[derive(Clone)]
pub(super) struct SourceRequest {
    /// The Chart document's name.
    pub name: String,
    pub source: Source,
    /// False when the document's `dependencies` replace `charts/`.
    pub subcharts: bool,
}

/// The charts that could be read, by document, and why the others could not.
#[derive(Default)]
pub(super) struct Loaded {
    pub charts: HashMap<String, Fetched>,
    /// The charts that lack subcharts, which `helm dependency build` would fetch.
    pub unbuilt: Vec<(SourceRequest, Unbuilt)>,
    pub errors: Vec<Error>,
}

impl SourceRequest {
    /// Says in an error which document it is about.
    pub fn locate(&self, error: Error) -> Error {
        let error = error.context(format!("chart `{}`", self.name));
        error.at(&self.source.at)
    }
}

impl Loaded {
    /// Reads the chart in `folder`. `explain` adds to an error.
    pub fn read(
        &mut self,
        request: SourceRequest,
        loader: &mut Loader<'_>,
        folder: &std::path::Path,
        started: Instant,
        explain: impl Fn(Error) -> Error,
    ) {
        // Armada gave Helm these as folders. The other types are packaged charts.
        let is_folder = matches!(request.source.kind.as_str(), "local" | "git" | "tar");
        let chart = loader.load(
            folder,
            Parts {
                ignore: is_folder,
                subcharts: request.subcharts,
            },
        );
        let chart = chart.and_then(|chart| {
            if is_folder && request.subcharts {
                let unbuilt = Unbuilt::read(&chart, &request.name, folder, loader)?;
                self.unbuilt
                    .extend(unbuilt.map(|unbuilt| (request.clone(), unbuilt)));
            }
            Ok(chart)
        });
        self.record(request, chart.map_err(explain), started);
    }

    pub fn record(&mut self, request: SourceRequest, chart: Result<Arc<Chart>>, started: Instant) {
        let elapsed = started.elapsed();
        // Whoever packed an archive chose its files, and its user could not fix them.
        let is_from_git = matches!(request.source.kind.as_str(), "git" | "local");
        let chart = chart.and_then(|chart| match is_from_git {
            true => refuse_pointers(&chart).map(|()| chart),
            false => Ok(chart),
        });
        match chart {
            Ok(chart) => drop(self.charts.insert(request.name, Fetched { chart, elapsed })),
            Err(error) => self.errors.push(request.locate(error)),
        }
    }
}

type Dependencies = Option<Vec<Arc<Dependency>>>;

/// Every document that `charts` need, each once.
pub(super) fn requests(charts: &[Arc<manifest::ChartDocument>]) -> Vec<SourceRequest> {
    let mut queue: Vec<(&String, &Source, &Dependencies)> = charts
        .iter()
        .rev()
        .map(|chart| (&chart.name, &chart.source, &chart.dependencies))
        .collect();
    let (mut seen, mut requests) = (HashSet::new(), Vec::new());
    while let Some((name, source, dependencies)) = queue.pop() {
        if seen.insert(name) {
            requests.push(SourceRequest {
                name: name.clone(),
                source: source.clone(),
                subcharts: dependencies.is_none(),
            });
            let below = dependencies.iter().flatten();
            queue.extend(below.map(|it| (&it.name, &it.source, &it.dependencies)));
        }
    }
    requests
}

/// Attaches each chart's dependencies, and checks that Helm can make a release of it.
pub(super) fn releases(
    charts: &[Arc<manifest::ChartDocument>],
    loaded: Loaded,
) -> Result<Vec<Fetched>, Vec<Error>> {
    let mut assembly = Assembly {
        loaded,
        done: HashMap::new(),
    };
    let mut releases = Vec::with_capacity(charts.len());
    for chart in charts {
        if let Some(fetched) = assembly.attach(&chart.name, &chart.source, &chart.dependencies) {
            assembly
                .loaded
                .errors
                .extend(check_release(chart, &fetched));
            releases.push(fetched);
        }
    }
    let mut errors = assembly.loaded.errors;
    errors.sort_by(|a, b| a.location.cmp(&b.location));
    match errors.is_empty() {
        true => Ok(releases),
        false => Err(errors),
    }
}

struct Assembly<'a> {
    loaded: Loaded,
    done: HashMap<&'a str, Option<Fetched>>,
}

impl<'a> Assembly<'a> {
    /// The chart with its dependencies. `None` if it or one of them failed; the error is in `loaded`.
    fn attach(
        &mut self,
        name: &'a str,
        source: &Source,
        below: &'a Dependencies,
    ) -> Option<Fetched> {
        let own = self.loaded.charts.get(name)?.clone();
        let Some(below) = below else {
            return Some(own);
        };
        if let Some(done) = self.done.get(name) {
            return done.clone();
        }
        let parts: Option<Vec<Fetched>> = below
            .iter()
            .map(|it| self.attach(&it.name, &it.source, &it.dependencies))
            .collect();
        let whole = parts.map(|parts| combine(&own, parts)).transpose();
        let whole = whole.unwrap_or_else(|error| {
            let error = error.context(format!("chart `{name}`")).at(&source.at);
            self.loaded.errors.push(error);
            None
        });
        self.done.insert(name, whole.clone());
        whole
    }
}

fn combine(own: &Fetched, parts: Vec<Fetched>) -> Result<Fetched> {
    let elapsed = parts
        .iter()
        .map(|part| part.elapsed)
        .fold(own.elapsed, Ord::max);
    let subcharts = parts.into_iter().map(|part| part.chart).collect();
    let chart = Arc::new(own.chart.with_subcharts(subcharts)?);
    Ok(Fetched { chart, elapsed })
}

fn check_release(
    document: &manifest::ChartDocument,
    Fetched { chart, .. }: &Fetched,
) -> Option<Error> {
    let name = &document.name;
    if chart.is_library() {
        let message = format!("chart `{name}` is a library chart, so it cannot be a release");
        let hint =
            "take it out of its group, and list it in the `dependencies` of the charts that use it";
        let error = Error::new(code::chart::LIBRARY, message);
        return Some(error.at(&document.at).hint(hint));
    }
    let missing: Vec<&str> = chart.missing_dependencies().collect();
    if missing.is_empty() {
        let error = wrong_version(chart)?.context(format_args!("chart `{name}`"));
        return Some(error.at(&document.at));
    }
    let (lacking, hint) = match document.dependencies {
        Some(_) => (
            "the document's `dependencies` lack",
            "that list replaces the chart's charts/ folder: add a Chart document to it, or remove the list",
        ),
        None => (
            "its charts/ folder lacks",
            "give it a `repository` in Chart.yaml, or list a Chart document for it under `dependencies`",
        ),
    };
    let missing = missing.join("`, `");
    let message = format!("chart `{name}` declares a dependency on `{missing}`, which {lacking}");
    let error = Error::new(code::chart::MISSING_DEPENDENCY, message);
    Some(error.at(&document.at).hint(hint))
}

/// A subchart, at any depth, outside the range that its parent's `Chart.yaml` asks for. Helm would
/// deploy it anyway, and without its alias (`pkg/chartutil/dependencies.go`). `requirements.yaml`
/// is not checked, because Armada's charts kept versions there that it never read.
fn wrong_version(chart: &Chart) -> Option<Error> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    for declared in chart.metadata()["dependencies"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let (name, wanted) = (text(&declared["name"]), text(&declared["version"]));
        let Some(range) = Range::parse(&wanted) else {
            continue;
        };
        let named = chart.subcharts().iter().filter(|it| it.name() == name);
        let found: Vec<String> = named.map(|it| text(&it.metadata()["version"])).collect();
        let fits = |version: &String| Version::parse(version).is_none_or(|it| range.allows(&it));
        if !found.is_empty() && !found.iter().any(fits) {
            let message = format!(
                "the Chart.yaml of `{}` asks for version `{wanted}` of `{name}`, but the subchart is {}",
                chart.name(),
                found.join(", ")
            );
            let hint = "run `helm dependency update` in the chart, or change the version in Chart.yaml or in the dependency's `source`";
            return Some(Error::new(code::chart::DEPENDENCY_VERSION, message).hint(hint));
        }
    }
    chart.subcharts().iter().find_map(|it| wrong_version(it))
}
