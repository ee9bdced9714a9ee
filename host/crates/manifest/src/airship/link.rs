//! Finds each document's parent and sources.

use std::collections::{BTreeMap, HashMap};

use super::fields::Label;
use super::graph::{Graph, Inputs};
use super::limits::RenderLimits;
use super::metadata::{LayeredDocument, Substitution};
use crate::findings::{Findings, quoted};
use crate::yaml::Node;
use diagnostics::{Error, Location, Result, code};

pub const POLICY: &str = "deckhand/LayeringPolicy/v1";
const MAX_LAYERS: usize = 100;

/// Fails only where no document can be rendered. Other errors go to `findings`.
pub fn link(documents: Vec<LayeredDocument>, findings: &mut Findings) -> Result<Graph> {
    let layers = layer_order(&documents, findings)?;
    let mut linker = Linker::new(&documents, &layers, findings);
    let mut parents = Vec::new();
    for index in 0..documents.len() {
        match linker.parent(index) {
            Err(error) if error.code == code::manifest::LIMIT => return Err(error),
            parent => parents.push(parent.map_err(|error| linker.findings.error(error)).ok()),
        }
    }
    let inputs = parents
        .into_iter()
        .zip(&documents)
        .map(|(parent, document)| {
            let sources = document
                .substitutions
                .iter()
                .map(|it| linker.source(document, it))
                .collect();
            let parent = parent.filter(|_| !document.is_broken)?;
            let parent = parent.map(|parent| {
                if document.is_replacement {
                    parent
                } else {
                    linker.final_replacement(parent)
                }
            });
            Some(Inputs { parent, sources })
        });
    let inputs = inputs.collect();
    let replaced_by = linker.replaced_by;
    Ok(Graph {
        documents,
        inputs,
        replaced_by,
    })
}

/// The layers, from general to specific.
fn layer_order(documents: &[LayeredDocument], findings: &mut Findings) -> Result<Vec<String>> {
    let mut policies = documents
        .iter()
        .filter(|document| document.schema == POLICY);
    let policy = policies.next().ok_or_else(|| {
        Error::new(
            code::manifest::LAYERING,
            format!("the input has no `{POLICY}` document"),
        )
        .hint("pass the file or the repository that has it; it is usually in `global/`")
    })?;
    let read = |policy: &LayeredDocument| -> Option<Vec<String>> {
        let order = policy.data.get("layerOrder")?;
        order
            .items()?
            .iter()
            .map(|layer: &Node| Some(layer.text()?.to_owned()))
            .collect()
    };
    let layers = read(policy)
        .filter(|layers| layers.len() <= MAX_LAYERS)
        .ok_or_else(|| {
            Error::new(
                code::manifest::INVALID,
                format!("`layerOrder` must be a list of at most {MAX_LAYERS} names"),
            )
            .at(&policy.data.at)
            .hint("write `layerOrder: [global, type, site]` under `data`")
        })?;
    for other in policies.filter(|other| read(other).as_ref() != Some(&layers)) {
        let message = format!(
            "this layering policy is not used, since there is one at {}",
            policy.tree.at
        );
        findings.ignored(&other.tree.at, message, "remove one of the two");
    }
    Ok(layers)
}

struct Linker<'a> {
    documents: &'a [LayeredDocument],
    layers: &'a [String],
    findings: &'a mut Findings,
    limits: RenderLimits,
    by_label: HashMap<&'a Label, Vec<usize>>,
    /// By schema and name, leaving out replacements.
    by_name: HashMap<(&'a str, &'a str), usize>,
    replaced_by: HashMap<usize, usize>,
}

impl<'a> Linker<'a> {
    fn new(
        documents: &'a [LayeredDocument],
        layers: &'a [String],
        findings: &'a mut Findings,
    ) -> Self {
        let (mut by_label, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (index, document) in documents.iter().enumerate() {
            for label in &document.labels {
                by_label.entry(label).or_default().push(index);
            }
            if document.is_replacement {
                continue;
            }
            let first = *by_name
                .entry((&*document.schema, &*document.name))
                .or_insert(index);
            if first != index && document.layer.is_some() && !document.is_broken {
                let message = format!(
                    "{document} is already defined at {}",
                    documents[first].tree.at
                );
                let hint = "rename one, or have the one in the later layer select the other and say `replacement: true`";
                findings.fail(code::manifest::DUPLICATE, &document.tree.at, message, hint);
            }
        }
        Self {
            documents,
            layers,
            findings,
            limits: RenderLimits::default(),
            by_label,
            by_name,
            replaced_by: HashMap::new(),
        }
    }

    /// The position of a document's layer in the policy.
    fn rank(&self, document: &LayeredDocument) -> Option<usize> {
        let layer = document.layer.as_ref()?;
        self.layers.iter().position(|name| *name == layer.text)
    }

    /// The parent that a document selects. A replacement is recorded as one.
    fn parent(&mut self, index: usize) -> Result<Option<usize>> {
        let document = &self.documents[index];
        let Some(layer) = &document.layer else {
            return Ok(None);
        };
        let Some(rank) = self.rank(document) else {
            let hint = format!(
                "the layering policy has {}",
                quoted(self.layers.iter().map(String::as_str))
            );
            return Err(refuse(
                document,
                &layer.at,
                format!("there is no layer `{}`", layer.text),
            )
            .hint(hint));
        };
        let parent = self.select(index, rank)?;
        if document.is_replacement && !document.is_broken {
            self.replace(parent, index)?;
        }
        Ok(parent)
    }

    fn select(&mut self, index: usize, rank: usize) -> Result<Option<usize>> {
        let document = &self.documents[index];
        let labelled = document
            .selector
            .iter()
            .map(|label| self.by_label.get(label).map_or(&[][..], Vec::as_slice));
        let labelled = Vec::from_iter(labelled);
        let fewest = labelled
            .iter()
            .copied()
            .min_by_key(|list| list.len())
            .unwrap_or_default();
        self.limits
            .visit(fewest.len() * labelled.len())
            .map_err(|error| {
                error
                    .at(&document.selector_at)
                    .hint("give parents labels that few other documents have")
            })?;
        let is_match = |other: &&usize| {
            **other != index
                && labelled
                    .iter()
                    .all(|list| list.binary_search(other).is_ok())
        };
        let mut by_rank = BTreeMap::new();
        for &candidate in fewest.iter().filter(is_match) {
            let other = &self.documents[candidate];
            // An unknown layer is reported for the document that names it.
            let Some(other_rank) = self.rank(other) else {
                continue;
            };
            let problem = if other.schema != document.schema {
                "which has another schema".into()
            } else if other_rank >= rank {
                "which is not in an earlier layer".into()
            } else if let Some(rival) = by_rank.insert(other_rank, candidate) {
                format!(
                    "and in the same layer the one at {}",
                    self.documents[rival].tree.at
                )
            } else {
                continue;
            };
            let message = format!(
                "`parentSelector` matches {other} at {}, {problem}",
                other.tree.at
            );
            return Err(refuse(document, &document.selector_at, message)
                .hint("change the selector or the labels, so that it matches only the parent"));
        }
        Ok(by_rank.pop_last().map(|(_, nearest)| nearest))
    }

    fn replace(&mut self, parent: Option<usize>, index: usize) -> Result<()> {
        let document = &self.documents[index];
        let refuse = |message: String, hint| {
            Err(refuse(document, &document.selector_at, message).hint(hint))
        };
        let Some(parent) = parent.filter(|&parent| self.documents[parent].name == document.name)
        else {
            let hint =
                "select the labels of the document that it replaces, or remove `replacement`";
            return refuse("a replacement needs a parent of its own name".into(), hint);
        };
        let replaced = &self.documents[parent];
        if replaced.is_replacement && !replaced.is_abstract {
            return refuse(
                format!("its parent at {} is itself a replacement", replaced.tree.at),
                "merge the two replacements",
            );
        }
        match *self.replaced_by.entry(parent).or_insert(index) {
            first if first == index => Ok(()),
            first => refuse(
                format!(
                    "its parent is already replaced at {}",
                    self.documents[first].tree.at
                ),
                "merge the two replacements",
            ),
        }
    }

    /// A document, and then whatever replaces it.
    fn replacements(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |index| self.replaced_by.get(index).copied())
    }

    fn final_replacement(&self, index: usize) -> usize {
        self.replacements(index).last().unwrap_or(index)
    }

    fn source(&mut self, document: &LayeredDocument, substitution: &Substitution) -> Option<usize> {
        let (schema, name) = (
            substitution.schema.text.as_str(),
            substitution.name.text.as_str(),
        );
        let (problem, hint) = match self.by_name.get(&(schema, name)) {
            Some(&index)
                if self
                    .replacements(index)
                    .any(|it| !self.documents[it].is_abstract) =>
            {
                return Some(self.final_replacement(index));
            }
            Some(_) => ("is abstract", "name a document that is not".into()),
            None => {
                // A search of every document, for each of many errors, would be quadratic.
                let searched = self
                    .limits
                    .visit(self.documents.len())
                    .map_or(&[][..], |()| self.documents);
                let names = searched
                    .iter()
                    .filter(|it| it.schema == schema)
                    .map(|it| it.name.as_str());
                let hint = match self
                    .findings
                    .suggest(name, names)
                    .filter(|near| *near != name)
                {
                    Some(near) => format!("did you mean `{near}`? If not, add the document"),
                    None => "add the document, or pass the repository that has it".into(),
                };
                ("is not in the input", hint)
            }
        };
        let error = refuse(
            document,
            &substitution.name.at,
            format!("its source {schema} `{name}` {problem}"),
        );
        self.findings
            .error(error.with_code(code::manifest::SUBSTITUTION).hint(hint));
        None
    }
}

fn refuse(document: &LayeredDocument, at: &Location, message: String) -> Error {
    Error::new(code::manifest::LAYERING, message)
        .at(at)
        .context(document)
}
