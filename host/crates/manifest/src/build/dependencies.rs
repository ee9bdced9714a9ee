//! Charts that are embedded in others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Builder, chart};
use crate::Dependency;
use crate::format::{At, ChartData};
use diagnostics::{Error, Location, code};

/// The most subcharts in one chart, each counted as often as it is embedded.
const MAX_SUBCHARTS: usize = 1000;
/// The longest chain of dependencies.
const MAX_CHAIN: usize = 32;

/// The dependencies built so far, each once.
#[derive(Default)]
pub(super) struct ResolvedDependencies<'a> {
    built: HashMap<&'a str, Option<Built>>,
    /// The charts being built, outermost first.
    trail: Vec<&'a str>,
}

#[derive(Clone)]
struct Built {
    dependency: Arc<Dependency>,
    extent: Extent,
}

/// How much lies below a chart.
#[derive(Clone, Copy, Default)]
struct Extent {
    subcharts: usize,
    chain: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn dependencies_of(
        &mut self,
        name: &'a str,
        data: &'a ChartData,
    ) -> Option<Vec<Arc<Dependency>>> {
        self.subcharts(name, data).0
    }

    fn subcharts(
        &mut self,
        name: &'a str,
        data: &'a ChartData,
    ) -> (Option<Vec<Arc<Dependency>>>, Extent) {
        let mut extent = Extent::default();
        let Some(references) = &data.dependencies else {
            return (None, extent);
        };
        self.dependencies.trail.push(name);
        let mut list = Vec::new();
        let mut seen = HashSet::new();
        for reference in references
            .iter()
            .filter(|reference| seen.insert(&reference.value))
        {
            let Some(built) = self.dependency(name, reference) else {
                continue;
            };
            extent.subcharts += built.extent.subcharts + 1;
            extent.chain = extent.chain.max(built.extent.chain + 1);
            if extent.subcharts > MAX_SUBCHARTS || extent.chain > MAX_CHAIN {
                self.findings.error(too_many(name, &reference.at));
                extent = Extent::default();
                list.clear();
                break;
            }
            list.push(built.dependency);
        }
        self.dependencies.trail.pop();
        (Some(list), extent)
    }

    fn dependency(&mut self, parent: &str, reference: &'a At<String>) -> Option<Built> {
        let name = reference.value.as_str();
        let trail = &self.dependencies.trail;
        if trail.contains(&name) {
            let circle: Vec<&str> = trail
                .iter()
                .copied()
                .skip_while(|step| *step != name)
                .collect();
            let message = format!(
                "charts depend on each other in a circle: {} -> {name}",
                circle.join(" -> ")
            );
            let hint = "remove one of these from `dependencies`; to order releases, use `needs`";
            self.findings
                .fail(code::manifest::CYCLE, &reference.at, message, hint);
            return None;
        }
        if let Some(built) = self.dependencies.built.get(name) {
            return built.clone();
        }
        if trail.len() > MAX_CHAIN {
            self.findings.error(too_many(trail.first()?, &reference.at));
            return None;
        }
        let who = format!("chart `{parent}` depends on");
        let document = self.follow(&self.catalog.charts, "chart", &who, reference)?;
        let built = document.data.as_ref().map(|data| {
            let (dependencies, extent) = self.subcharts(name, data);
            let source = chart::source(&data.source);
            Built {
                dependency: Arc::new(Dependency {
                    name: name.into(),
                    source,
                    dependencies,
                }),
                extent,
            }
        });
        self.dependencies.built.insert(name, built.clone());
        built
    }
}

fn too_many(chart: &str, at: &Location) -> Error {
    let message = format!(
        "chart `{chart}` has more than {MAX_SUBCHARTS} subcharts, or more than {MAX_CHAIN} levels of them"
    );
    Error::new(code::manifest::LIMIT, message)
        .at(at)
        .hint("`dependencies` embeds charts; to order releases, use `needs`")
}
