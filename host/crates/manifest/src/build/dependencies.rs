//! Charts that are embedded in others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{chart, reference::follow};
use crate::Dependency;
use crate::findings::Findings;
use crate::format::{At, ChartData, DocumentsOfKind};
use diagnostics::{Error, Location, code};

/// The most subcharts in one chart, each counted as often as it is embedded.
const MAX_SUBCHARTS: usize = 1000;
/// The longest chain of dependencies.
const MAX_CHAIN: usize = 32;

/// The dependencies built so far, each once.
pub struct Resolver<'a> {
    charts: &'a DocumentsOfKind<ChartData>,
    built: HashMap<&'a str, Option<Built>>,
    /// The charts being built, outermost first.
    ancestors: Vec<&'a str>,
}

#[derive(Clone)]
struct Built {
    dependency: Arc<Dependency>,
    extent: Extent,
}

/// How much lies below a chart.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    subcharts: usize,
    chain: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(charts: &'a DocumentsOfKind<ChartData>) -> Self {
        Self {
            charts,
            built: HashMap::new(),
            ancestors: Vec::new(),
        }
    }

    pub fn resolve(
        &mut self,
        name: &'a str,
        data: &'a ChartData,
        findings: &mut Findings,
    ) -> (Option<Vec<Arc<Dependency>>>, Extent) {
        let mut extent = Extent::default();
        let Some(references) = &data.dependencies else {
            return (None, extent);
        };
        self.ancestors.push(name);
        let mut list = Vec::new();
        let mut seen = HashSet::new();
        for reference in references
            .iter()
            .filter(|reference| seen.insert(&reference.value))
        {
            let Some(built) = self.dependency(name, reference, findings) else {
                continue;
            };
            extent.subcharts += built.extent.subcharts + 1;
            extent.chain = extent.chain.max(built.extent.chain + 1);
            if extent.subcharts > MAX_SUBCHARTS || extent.chain > MAX_CHAIN {
                findings.error(too_many(name, &reference.at));
                extent = Extent::default();
                list.clear();
                break;
            }
            list.push(built.dependency);
        }
        self.ancestors.pop();
        (Some(list), extent)
    }

    fn dependency(
        &mut self,
        parent: &str,
        reference: &'a At<String>,
        findings: &mut Findings,
    ) -> Option<Built> {
        let name = reference.value.as_str();
        let ancestors = &self.ancestors;
        if ancestors.contains(&name) {
            let cycle: Vec<&str> = ancestors
                .iter()
                .copied()
                .skip_while(|step| *step != name)
                .collect();
            let message = format!(
                "charts depend on each other in a cycle: {} -> {name}",
                cycle.join(" -> ")
            );
            let hint = "remove one of these from `dependencies`; to order releases, use `needs`";
            findings.fail(code::manifest::CYCLE, &reference.at, message, hint);
            return None;
        }
        if let Some(built) = self.built.get(name) {
            return built.clone();
        }
        if ancestors.len() > MAX_CHAIN {
            findings.error(too_many(ancestors.first()?, &reference.at));
            return None;
        }
        let who = format!("chart `{parent}` depends on");
        let document = follow(self.charts, "chart", &who, reference, findings)?;
        let built = document.data.as_ref().map(|data| {
            let (dependencies, extent) = self.resolve(name, data, findings);
            let source = chart::source(&data.source, findings);
            Built {
                dependency: Arc::new(Dependency {
                    name: name.into(),
                    source,
                    dependencies,
                }),
                extent,
            }
        });
        self.built.insert(name, built.clone());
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
