//! A Manifest with its groups and their charts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::dependencies::Resolver;
use super::reference::follow;
use super::{chart, names, order, values};
use crate::findings::{Findings, quoted};
use crate::format::{
    At, ChartData, DocumentIndex, DocumentsOfKind, ManifestData, PluginData, Typed,
};
use crate::{Capabilities, ChartDocument, Grant, Group, KubeRule, Labels, Presence, Site, Values};
use diagnostics::{Error, Location, code};

/// Builds the sites of the documents. What it cannot build, it reports and leaves out.
pub struct Builder<'a> {
    documents: &'a DocumentIndex,
    findings: &'a mut Findings,
    dependencies: Resolver<'a>,
    /// Several Manifests may list one chart.
    values: HashMap<&'a str, Arc<Values>>,
}

/// The charts of the site being built.
struct Listing<'a> {
    prefix: &'a str,
    /// Where each chart was listed.
    charts: HashMap<&'a str, Location>,
    /// The chart of each namespace and release.
    releases: HashMap<(String, String), &'a str>,
    namespace_labels: BTreeMap<String, Labels>,
}

impl<'a> Builder<'a> {
    /// A builder that reports to `findings`.
    pub fn new(documents: &'a DocumentIndex, findings: &'a mut Findings) -> Self {
        Self {
            documents,
            findings,
            dependencies: Resolver::new(&documents.charts),
            values: HashMap::new(),
        }
    }

    /// The site of the Manifest named `target`, or else of the only one.
    pub fn target(&mut self, target: Option<&str>) -> Option<Site> {
        let manifests = &self.documents.manifests;
        let chosen = match target {
            Some(name) => manifests.get_key_value(name),
            None => manifests.first_key_value().filter(|_| manifests.len() == 1),
        };
        if let Some((name, manifest)) = chosen {
            return self.site(name, manifest);
        }
        let names = || manifests.keys().map(String::as_str);
        let choose = format!(
            "pass `--target-manifest` with one of {}",
            quoted(names().take(20))
        );
        let (message, hint) = match target {
            _ if manifests.is_empty() => (
                "the input has no Manifest document".into(),
                "add an `armada/Manifest/v2` document, or pass the file that has one".into(),
            ),
            None => (
                format!("the input has {} Manifest documents", manifests.len()),
                choose,
            ),
            Some(name) => (
                format!("no Manifest document is named `{name}`"),
                self.findings.did_you_mean(name, names()).unwrap_or(choose),
            ),
        };
        self.findings
            .error(Error::new(code::manifest::TARGET, message).hint(hint));
        None
    }

    /// The site of every Manifest.
    pub fn all(&mut self) -> Vec<Site> {
        /// Each Manifest may list every chart, so the work grows as Manifests times charts.
        const MAX_MANIFESTS: usize = 32;

        let manifests = &self.documents.manifests;
        if manifests.len() > MAX_MANIFESTS {
            let message = format!("the input has more than {MAX_MANIFESTS} Manifest documents");
            let hint = "check them one at a time, with `--target-manifest`";
            self.findings
                .error(Error::new(code::manifest::LIMIT, message).hint(hint));
            return Vec::new();
        }
        if manifests.is_empty() {
            let message = "the input has no Manifest document, so it deploys nothing and its references are not checked";
            let hint = "pass the file that has the Manifest as well";
            self.findings
                .warning(Error::new(code::manifest::IGNORED, message).hint(hint));
        }
        manifests
            .iter()
            .filter_map(|(name, manifest)| self.site(name, manifest))
            .collect()
    }

    fn site(&mut self, name: &str, manifest: &'a Typed<ManifestData>) -> Option<Site> {
        let data = manifest.data.as_ref()?;
        let mut listing = Listing {
            prefix: names::prefix(&data.release_prefix, self.findings),
            charts: HashMap::new(),
            releases: HashMap::new(),
            namespace_labels: BTreeMap::new(),
        };
        let mut groups = Vec::new();
        let mut listed = HashMap::new();
        match (&data.charts, &data.chart_groups) {
            (Some(all), None) => groups.push(self.all_charts(&all.at, &mut listing)),
            (None, Some(_)) => {}
            (Some(all), Some(_)) => self.findings.invalid(
                &all.at,
                "`charts` stands in place of `chart_groups`",
                "remove one of the two",
            ),
            (None, None) => {
                let message = format!("Manifest `{name}`: `data` has no `chart_groups`");
                let hint = "add `chart_groups`, or `charts: all` to deploy every chart";
                self.findings
                    .fail(code::manifest::MISSING_KEY, &manifest.at, message, hint);
            }
        }
        for reference in data.chart_groups.iter().flatten() {
            match listed.insert(&reference.value, &reference.at) {
                Some(first) => self.listed_twice("chart group", reference, first),
                None => groups.extend(self.group(name, reference, &mut listing)),
            }
        }
        let mut site = Site {
            name: name.into(),
            at: manifest.at.clone(),
            namespace_labels: listing.namespace_labels,
            release_prefix: data.release_prefix.value.clone(),
            groups,
            unrendered: manifest.unrendered.clone(),
            grants: grants(&self.documents.plugins),
            gates: super::plugins::gates(&data.gates, self.findings),
            observers: super::plugins::observers(&data.notify, self.findings),
            ..Site::default()
        };
        order::check_needs(
            &site,
            &self.documents.charts,
            &listing.charts,
            self.findings,
        );
        order::set_aside_absent(&mut site);
        Some(site)
    }

    /// One group of every chart that has a release, each after those that it needs.
    fn all_charts(&mut self, at: &Location, listing: &mut Listing<'a>) -> Group {
        let mut documents = Vec::from_iter(&self.documents.charts);
        documents.retain(|(_, chart)| {
            chart
                .data
                .as_ref()
                .is_none_or(|data| data.release.0.value.is_some())
        });
        documents.sort_by_key(|(_, chart)| &chart.at);
        let needs =
            |data: &'a ChartData| data.needs.iter().flatten().map(|need| need.value.as_str());
        let charts = documents
            .into_iter()
            .map(|(name, chart)| (name.as_str(), chart.data.iter().flat_map(needs).collect()));
        let mut group = Group {
            name: "all".into(),
            ..Group::default()
        };
        for name in order::needs_first(&Vec::from_iter(charts)) {
            let reference = At {
                at: at.clone(),
                value: name.to_owned(),
            };
            group
                .charts
                .extend(self.release("", &reference, None, listing).map(Arc::new));
        }
        group
    }

    fn group(
        &mut self,
        manifest: &str,
        reference: &At<String>,
        listing: &mut Listing<'a>,
    ) -> Option<Group> {
        let who = format!("Manifest `{manifest}` lists");
        let document = follow(
            &self.documents.groups,
            "chart group",
            &who,
            reference,
            self.findings,
        )?;
        let data = document.data.as_ref()?;
        if let Some(switch) = &data.test_charts {
            self.findings
                .old_spelling(&switch.at, "test_charts", "test.enabled");
        }
        let test_charts = data.test_charts.as_ref().map(|switch| switch.value);
        let who = format!("chart group `{}` lists", reference.value);
        let charts = data
            .chart_group
            .iter()
            .filter_map(|chart| self.release(&who, chart, test_charts, listing));
        Some(Group {
            name: reference.value.clone(),
            charts: charts.map(Arc::new).collect(),
            description: data.description.clone().or_else(|| data.name.clone()),
            unrendered: document.unrendered.clone(),
            sequenced: data.sequenced.unwrap_or(false),
        })
    }

    /// A chart that a group lists. It is an error if it, or its release, has been listed before.
    fn release(
        &mut self,
        who: &str,
        reference: &At<String>,
        test_charts: Option<bool>,
        listing: &mut Listing<'a>,
    ) -> Option<ChartDocument> {
        let document = follow(
            &self.documents.charts,
            "chart",
            who,
            reference,
            self.findings,
        )?;
        let name = self
            .documents
            .charts
            .get_key_value(&reference.value)?
            .0
            .as_str();
        if let Some(first) = listing.charts.insert(name, reference.at.clone()) {
            self.listed_twice("chart", reference, &first);
            return None;
        }
        let data = document.data.as_ref()?;
        let dependencies = self.dependencies.resolve(name, data, self.findings).0;
        let read_values = || Arc::new(values::of_chart(data.values.as_ref(), self.findings));
        let values = self.values.entry(name).or_insert_with(read_values).clone();
        let chart = ChartDocument {
            values,
            dependencies,
            ..chart::build(name, document, listing.prefix, test_charts, self.findings)?
        };
        if chart.presence != Presence::Installed {
            return Some(chart);
        }
        for (key, value) in names::labels(data.namespace_labels.as_ref(), self.findings) {
            let labels = listing
                .namespace_labels
                .entry(chart.namespace.clone())
                .or_default();
            if let Some(other) = labels
                .insert(key.clone(), value.clone())
                .filter(|other| *other != value)
            {
                let message = format!(
                    "chart `{name}` gives namespace `{}` the label `{key}={value}`, and another `{key}={other}`",
                    chart.namespace
                );
                self.findings
                    .invalid(&chart.at, message, "make their `namespace_labels` agree");
            }
        }
        if let Some(other) = listing
            .releases
            .insert((chart.namespace.clone(), chart.release.clone()), name)
        {
            let message = format!(
                "charts `{other}` and `{name}` are both release `{}` in namespace `{}`",
                chart.release, chart.namespace
            );
            let at = &data.release.0.at;
            let hint = "give one of them another `release`";
            self.findings
                .fail(code::manifest::DUPLICATE, at, message, hint);
        }
        Some(chart)
    }

    fn listed_twice(&mut self, noun: &str, reference: &At<String>, first: &Location) {
        let message = format!("{noun} `{}` is already listed at {first}", reference.value);
        let hint = "remove one of the two";
        self.findings
            .fail(code::manifest::DUPLICATE, &reference.at, message, hint);
    }
}

fn grants(plugins: &DocumentsOfKind<PluginData>) -> BTreeMap<String, Grant> {
    let grant = |document: &Typed<PluginData>| {
        let data = document.data.as_ref()?;
        let allow = data.allow.as_ref().map(|allow| Capabilities {
            kube: (allow.kube.iter().flatten())
                .map(|rule| KubeRule {
                    resources: rule.resources.clone(),
                    verbs: rule.verbs.clone(),
                    namespaces: rule.namespaces.clone().unwrap_or_default(),
                })
                .collect(),
            http: allow.http.clone().unwrap_or_default(),
            env: allow.env.clone().unwrap_or_default(),
            release: allow.release.unwrap_or(false),
        });
        Some(Grant {
            at: document.at.clone(),
            sha256: data.sha256.as_ref().map(|digest| digest.0.clone()),
            allow: allow.unwrap_or_default(),
        })
    };
    plugins
        .iter()
        .filter_map(|(name, document)| Some((name.clone(), grant(document)?)))
        .collect()
}
