//! Runs the stages that turn a site's files into a [`Site`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::airship::{self, Layering};
use super::build::Builder;
use super::document::{self, Document};
use super::findings::Findings;
use super::format::DocumentIndex;
use super::yaml::{self, Budget, Dialect, Node};
use super::{
    Environment, HookCommand, Input, Overrides, Site, flat, overrides, placeholders, sops,
    spelling, stream,
};
use diagnostics::{Error, Events, Location, Result, code};

/// The most that a site's files and `--values` files may hold together.
pub const MAX_INPUT_BYTES: u64 = 16 << 20;

/// The documents of a site, and what the caller says about them.
#[derive(Default)]
pub struct SiteInput {
    pub files: Vec<Input>,
    pub overrides: Overrides,
    /// Values in `files` and `overrides` that came from a secret, which whoever runs the site must mask.
    pub secrets: Vec<serde_json::Value>,
    /// The Manifest to use, where there are several.
    pub target: Option<String>,
    /// `--allow-unrendered`: placeholders that another tool should have filled in pass as they are.
    pub allow_unrendered: bool,
    /// The Environment to use, where there are several.
    pub environment: Option<String>,
    /// By chart. They are no part of a document, so that no site can ever run a program.
    pub commands: BTreeMap<String, Vec<HookCommand>>,
    /// A user and a password by OCI registry.
    pub registry_logins: BTreeMap<String, (String, String)>,
    /// See [`Site::shares_name`].
    pub shares_name: bool,
    /// `--site` or `--layered`: the files are Deckhand's layered documents.
    pub layering: Option<Layering>,
}

impl SiteInput {
    /// The site of the one Manifest, or of the target, or else every error found.
    /// Warnings go to `events`, whose redactor learns the site's secrets.
    pub fn load(&self, events: &Events) -> Result<Site, Vec<Error>> {
        let mut findings = Findings::default();
        let site = self.documents(&mut findings).and_then(|documents| {
            let (documents, chosen) = self.in_environment(documents, &mut findings)?;
            let documents = DocumentIndex::read(&documents, &mut findings);
            let site = Builder::new(&documents, &mut findings).target(self.target.as_deref())?;
            Some(self.complete(site, chosen.as_ref()))
        });
        if let Some(site) = &site {
            learn_secrets(site, events);
        }
        findings.finish(site, events)
    }

    /// Like [`Self::load`], but with no target it checks every Manifest, and there may be none.
    /// With no environment named, it gives a site for each.
    pub fn validate(&self, events: &Events) -> Result<Vec<Site>, Vec<Error>> {
        let mut findings = Findings::default();
        let sites = self.documents(&mut findings).and_then(|documents| {
            let environments = Environment::all(&documents, &mut findings);
            let chosen = match Environment::choose(&environments, self.environment.as_deref()) {
                Err(_) if self.environment.is_none() => environments.iter().map(Some).collect(),
                chosen => vec![chosen.map_err(|error| findings.error(error)).ok()?],
            };
            let mut sites = Vec::new();
            for environment in chosen {
                let Some(documents) = self.fill_in(documents.clone(), environment, &mut findings)
                else {
                    continue;
                };
                for unrendered in documents.iter().filter_map(|it| it.unrendered.clone()) {
                    findings.warning(unrendered);
                }
                let documents = DocumentIndex::read(&documents, &mut findings);
                let mut builder = Builder::new(&documents, &mut findings);
                let built = match self.target.as_deref() {
                    None => builder.all(),
                    target => Vec::from_iter(builder.target(target)),
                };
                sites.extend(
                    built
                        .into_iter()
                        .map(|site| self.complete(site, environment)),
                );
            }
            Some(sites)
        });
        sites
            .iter()
            .flatten()
            .for_each(|site| learn_secrets(site, events));
        findings.finish(sites, events)
    }

    /// The documents as they are in the chosen environment, and that environment.
    fn in_environment(
        &self,
        documents: Vec<Document>,
        findings: &mut Findings,
    ) -> Option<(Vec<Document>, Option<Environment>)> {
        let environments = Environment::all(&documents, findings);
        let chosen = Environment::choose(&environments, self.environment.as_deref());
        let chosen = chosen.map_err(|error| findings.error(error)).ok()?;
        Some((self.fill_in(documents, chosen, findings)?, chosen.cloned()))
    }

    /// Adds what does not come from the Manifest.
    fn complete(&self, mut site: Site, environment: Option<&Environment>) -> Site {
        for chart in site.groups.iter_mut().flat_map(|group| &mut group.charts) {
            if let Some(commands) = self.commands.get(&chart.name) {
                Arc::make_mut(chart).commands.clone_from(commands);
            }
        }
        Site {
            environment: environment.cloned(),
            shares_name: self.shares_name,
            ..site
        }
    }

    /// Our documents with their overrides and variables applied, as a YAML stream that Armada can read.
    pub fn merged(&self, events: &Events) -> Result<String, Vec<Error>> {
        let mut findings = Findings::default();
        let write = |it: &Document| {
            let mut schemas = document::SCHEMAS.iter();
            let schema = schemas.find(|known| (known.1, known.2) == (it.kind, it.version));
            let tree = serde_json::json!({
                "schema": schema.map(|known| known.0),
                "metadata": {"schema": "metadata/Document/v1", "name": it.name},
                "data": it.data.to_json(Dialect::Armada),
            });
            format!("---\n{}", yaml::to_string(&tree))
        };
        let documents = self.documents(&mut findings).and_then(|documents| {
            let mut documents = self.in_environment(documents, &mut findings)?.0;
            documents.retain(|it| it.kind != document::DocumentKind::Environment);
            Some(documents)
        });
        let stream = documents.map(|documents| documents.iter().map(write).collect());
        findings.finish(stream, events)
    }

    /// The files' documents as a YAML stream: rendered if layered, without overrides, and unmasked.
    pub fn stream(&self, events: &Events) -> Result<String, Vec<Error>> {
        let mut findings = Findings::default();
        let trees = self.trees(&mut findings);
        findings.finish(trees.map(|(trees, _)| stream::write(&trees)), events)
    }

    /// The documents of the files, rendered if they are layered, and those of the overrides.
    fn trees(&self, findings: &mut Findings) -> Option<(Vec<Node>, Vec<Node>)> {
        let mut budget = Budget::for_site();
        let trees = parse(&self.files, false, &mut budget, findings);
        let overlays = parse(&self.overrides.files, true, &mut budget, findings);
        // Past a file that does not parse, every reference into it would be one more error.
        if findings.has_errors() {
            return None;
        }
        Some((airship::prepare(trees, self, findings)?, overlays))
    }

    /// Our documents, with their overrides applied.
    fn documents(&self, findings: &mut Findings) -> Option<Vec<Document>> {
        let (trees, overlays) = self.trees(findings)?;
        let mut documents: Vec<Document> = trees
            .iter()
            .flat_map(|tree| recognise(tree, findings))
            .collect();
        if documents.is_empty() && !findings.has_errors() {
            findings.error(no_documents(&self.files));
            return None;
        }
        document::drop_conflicting(&mut documents, findings);
        if let Err(error) = overrides::apply(&documents, &overlays, &self.overrides, findings) {
            findings.error(error);
            return None;
        }
        let sources = airship::Sources::of(&trees);
        for document in &mut documents {
            document.unrendered = sources.unmade(document);
        }
        Some(documents)
    }

    /// The documents with their variables filled in, and in today's spelling.
    fn fill_in(
        &self,
        mut documents: Vec<Document>,
        environment: Option<&Environment>,
        findings: &mut Findings,
    ) -> Option<Vec<Document>> {
        if let Some(environment) = environment {
            environment.fill_documents(&mut documents, findings);
            // An unfilled `${{ … }}` would be reported a second time, as a value of the wrong type.
            if findings.has_errors() {
                return None;
            }
        }
        for document in &mut documents {
            placeholders::check(&document.data, self.allow_unrendered, findings);
            spelling::modernise(document, findings);
        }
        Some(documents)
    }
}

/// The documents that `tree` stands for: one, none if it is foreign, or many in the flat format.
fn recognise(tree: &Node, findings: &mut Findings) -> Vec<Document> {
    if let (None, Some(site)) = (tree.get("schema"), tree.get("armada"))
        && site.get("charts").is_some()
    {
        return flat::unfold(&site, findings);
    }
    match document::schema_of(tree) {
        Some((kind, version)) => Vec::from_iter(document::identify(tree, kind, version, findings)),
        None => {
            document::warn_if_meant_for_us(tree, findings);
            Vec::new()
        }
    }
}

fn parse(
    inputs: &[Input],
    are_overrides: bool,
    budget: &mut Budget,
    findings: &mut Findings,
) -> Vec<Node> {
    let mut trees = Vec::new();
    for input in inputs {
        if budget.is_exhausted() {
            break;
        }
        let read = input.text().and_then(|text| {
            let mut stream = yaml::read(&text, &input.name, Dialect::Armada, budget)?;
            // `armada --api apply --set` posts its documents as one list.
            if let Some(items) = stream.documents.first().and_then(Node::items)
                && !are_overrides
                && items.iter().any(|item| document::schema_of(item).is_some())
            {
                let items = items.to_vec();
                stream.documents.splice(..1, items);
            }
            if are_overrides {
                overrides::refuse_empty(&input.name, &text, &stream)?;
                refuse_joined_documents(&stream, code::manifest::OVERRIDE)?;
            } else if stream.documents.iter().any(document::may_be_ours) {
                refuse_joined_documents(&stream, code::manifest::INVALID)?;
            }
            let mut ours = stream
                .documents
                .iter()
                .filter(|tree| are_overrides || document::may_be_ours(tree));
            ours.try_for_each(sops::refuse_sops_file)?;
            Ok(stream)
        });
        match read {
            Ok(stream) => {
                if stream.documents.is_empty() {
                    let hint = "check whatever should have written it";
                    findings.ignored(&Location::file(&input.name), "this file is empty", hint);
                }
                trees.extend(stream.documents);
                for warning in stream.duplicates {
                    findings.warning(warning);
                }
            }
            Err(error) => findings.error(error),
        }
    }
    trees
}

fn no_documents(inputs: &[Input]) -> Error {
    let error = Error::new(code::manifest::TARGET, "the input has no Armada documents")
        .hint("each needs a `schema` such as `armada/Chart/v2`, a `metadata.name` and `data`");
    match inputs {
        [only] => error.at(&Location::file(&only.name)),
        _ => error,
    }
}

/// Tells the redactor the site's names, which it must not mask, and its values and plugin settings.
fn learn_secrets(site: &Site, events: &Events) {
    let redactor = events.redactor();
    let groups = site.groups.iter().map(|group| &group.name);
    let charts = site
        .charts()
        .flat_map(|chart| [&chart.name, &chart.release, &chart.namespace]);
    for name in [&site.name, &site.release_prefix]
        .into_iter()
        .chain(groups)
        .chain(charts)
    {
        redactor.learn_name(name);
    }
    let learn = |settings: &serde_json::Value| {
        if let Some(settings) = settings.as_object() {
            redactor.learn_values(settings);
        }
    };
    let observers = site.observers.iter().map(|observer| &observer.call);
    observers
        .chain(&site.gates)
        .for_each(|call| learn(&call.with));
    for chart in site.charts() {
        redactor.learn_values(&chart.values);
        for item in &chart.values_from {
            match &item.origin {
                crate::ValuesOrigin::Value(value) => {
                    let mut values = serde_json::Value::Null;
                    crate::merge_values(&mut values, item.path.as_ref(), value);
                    learn(&values);
                }
                crate::ValuesOrigin::Plugin(call) => learn(&call.with),
                _ => {}
            }
        }
        let (install, upgrade) = (&chart.install, &chart.upgrade);
        let actions = [&install.pre, &install.post, &upgrade.pre, &upgrade.post];
        (actions.into_iter().flatten().map(|action| &action.with))
            .chain(chart.gates.iter().map(|gate| &gate.with))
            .chain(chart.wait.resources.iter().map(|entry| &entry.with))
            .chain(chart.sources().into_iter().map(|source| &source.with))
            .for_each(learn);
    }
}

/// A lost `---` would drop the document before it, and cleanup would then delete its release.
fn refuse_joined_documents(stream: &yaml::Stream, code: diagnostics::Code) -> Result<()> {
    let Some(key) = &stream.repeated_top_key else {
        return Ok(());
    };
    let name = key.text().unwrap_or_default();
    let message = format!("`{name}` is given again, which would discard the one before it");
    Err(Error::new(code, message)
        .at(&key.at)
        .hint("put a line with `---` between two documents"))
}
