//! Makes each document's data: its actions on its parent's, and then its substitutions.

use super::graph::{Graph, Inputs};
use super::limits::{self, RenderLimits};
use super::metadata::{Destination, LayerAction, LayeredDocument, Method, Substitution};
use super::pattern::{Pattern, Patterns};
use super::secrets::{self, Secrets};
use super::{edit, python};
use crate::findings::Findings;
use crate::yaml::{Node, NodeStyle};
use diagnostics::{Error, Result, code};

/// The data of each document; `None` where it, or one of its inputs, has an error.
pub fn render(graph: &Graph, secrets: &mut Secrets, findings: &mut Findings) -> Vec<Option<Node>> {
    let order = graph.order(findings);
    let mut renderer = Renderer {
        documents: &graph.documents,
        rendered: vec![None; graph.documents.len()],
        limits: RenderLimits::default(),
        patterns: Patterns::default(),
        secrets,
        findings,
    };
    for index in order {
        let document = &graph.documents[index];
        let Some(inputs) = &graph.inputs[index] else {
            continue;
        };
        match renderer.document(document, inputs) {
            Ok(data) => renderer.rendered[index] = data,
            Err(limit) => {
                renderer
                    .findings
                    .error(limit.at(&document.tree.at).context(document));
                break;
            }
        }
    }
    renderer.rendered
}

struct Renderer<'a> {
    documents: &'a [LayeredDocument],
    rendered: Vec<Option<Node>>,
    limits: RenderLimits,
    patterns: Patterns,
    secrets: &'a mut Secrets,
    findings: &'a mut Findings,
}

impl Renderer<'_> {
    /// Fails only at a limit. After any other error it still reads the remaining sources, to report
    /// theirs, but writes no more: a write may depend on the one that failed.
    fn document(&mut self, document: &LayeredDocument, inputs: &Inputs) -> Result<Option<Node>> {
        let mut data = match inputs.parent.map(|parent| self.rendered[parent].clone()) {
            None => Some(document.data.clone()),
            Some(None) => None,
            Some(Some(inherited)) => {
                let inherited = self.limits.add(&inherited)?;
                let layered = document.actions.iter().try_fold(inherited, |data, action| {
                    self.act(&data, &document.data, action)
                        .map_err(|error| error.at(&action.path.at))
                });
                self.report(document, layered)?
            }
        };
        for (substitution, source) in document.substitutions.iter().zip(&inputs.sources) {
            let value = source
                .and_then(|source| Some((&self.documents[source], self.rendered[source].clone()?)));
            let value = value
                .map(|(source, data)| self.read(source, &data, substitution))
                .transpose();
            let value = self
                .report(
                    document,
                    value.map_err(|error| error.at(&substitution.path.at)),
                )?
                .flatten();
            let written = data.zip(value).map(|(data, value)| {
                substitution
                    .destinations
                    .iter()
                    .try_fold(data, |data, destination| {
                        let written = self.write(&data, &value, destination);
                        written.map_err(|error| of_substitution(error).at(&destination.path.at))
                    })
            });
            data = self.report(document, written.transpose())?.flatten();
        }
        if let Some(data) = &data {
            limits::check_document(data)?;
            if secrets::is_secret(&document.tree) {
                self.secrets.add_document(&document.tree, data);
            }
        }
        Ok(data)
    }

    /// Reports an error, unless it is a limit, which ends the rendering.
    fn report<T>(&mut self, document: &LayeredDocument, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.code != code::manifest::LIMIT => {
                self.findings.error(error.context(document));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn act(
        &mut self,
        data: &Node,
        own: &Node,
        LayerAction { method, path }: &LayerAction,
    ) -> Result<Node> {
        let (searched, whose) = match method {
            Method::Delete => (data, "the inherited data"),
            Method::Merge | Method::Replace => (own, "its own `data`"),
        };
        let found = edit::find(searched, &path.steps, &mut self.limits)?;
        let is_whole = *method == Method::Delete && path.steps.is_empty();
        let value = found.filter(|value| is_whole || !value.is_null()).ok_or_else(|| {
            Error::new(code::manifest::LAYERING, format!("{whose} has no value at {path}"))
                .hint("correct the path, or remove the action; a document that adds nothing has `data: {}`")
        })?;
        edit::rewrite(
            data,
            path,
            &mut self.limits,
            &mut |old, limits| match method {
                Method::Merge => edit::merge(old, &value, limits).map(Some),
                Method::Replace => limits.add(&value).map(Some),
                Method::Delete => Ok(None),
            },
        )
    }

    /// The value that a substitution takes from its source's `data`.
    fn read(
        &mut self,
        source: &LayeredDocument,
        data: &Node,
        substitution: &Substitution,
    ) -> Result<Node> {
        let Substitution { path, group, .. } = substitution;
        // Deckhand takes a text or a list whole, whatever the path.
        let steps = data.mapping().map_or(&[][..], |_| &path.steps);
        let value = edit::find(data, steps, &mut self.limits)?
            .filter(|value| !value.is_null())
            .ok_or_else(|| {
                refuse(format!("its source {source} has no value at {path}")).hint(format!(
                    "correct the path, or add the value at {}",
                    source.tree.at
                ))
            })?;
        let Some(typed) = &substitution.pattern else {
            return Ok(value);
        };
        let pattern = self
            .patterns
            .get(&typed.text, &mut self.limits)
            .map_err(|error| error.at(&typed.at))?;
        if *group > pattern.groups() {
            return Err(refuse(format!("the pattern has no group {group}"))
                .at(&typed.at)
                .hint("correct `match_group`"));
        }
        let text = python::string(&value).ok_or_else(|| {
            refuse(format!(
                "a pattern needs text, which {path} of its source {source} is not"
            ))
            .hint(format!(
                "correct the path, or quote the value at {}",
                value.at
            ))
        })?;
        let Some(found) = pattern.search(text, 0, &mut self.limits)? else {
            let message = format!(
                "this pattern does not match the value of {source}, so the whole value is used"
            );
            self.findings
                .surprising(&typed.at, message, "correct the pattern, or remove it");
            return Ok(value);
        };
        let Some(part) = found.get(*group) else {
            return Ok(Node::scalar("", NodeStyle::Plain, &value.at));
        };
        self.limits.write_text(part.len())?;
        self.secrets.note_cut(text, part.as_str());
        Ok(Node::scalar(part.as_str(), NodeStyle::Text, &value.at))
    }

    fn write(&mut self, data: &Node, value: &Node, destination: &Destination) -> Result<Node> {
        let path = &destination.path;
        let Some(typed) = &destination.pattern else {
            return match path.steps.is_empty() {
                true => overwrite_root(data, &self.limits.add(value)?, &mut self.limits),
                false => edit::rewrite(data, path, &mut self.limits, &mut |_, limits| {
                    limits.add(value).map(Some)
                }),
            };
        };
        let pattern = self
            .patterns
            .get(&typed.text, &mut self.limits)
            .map_err(|error| error.at(&typed.at))?;
        let mut replacer = Replacer {
            pattern: &pattern,
            typed: &typed.text,
            value: python::to_text(&self.limits.add(value)?),
            is_secret: self.secrets.is_under(value),
            secrets: self.secrets,
        };
        edit::rewrite(data, path, &mut self.limits, &mut |old, limits| {
            Ok(Some(match (old, destination.depth) {
                (Some(old), _) if python::string(old).is_some() => replacer.in_text(old, limits)?,
                (Some(old), Some(depth)) if old.text().is_none() => {
                    replacer.below(old, depth, limits)?
                }
                (None, Some(_)) => Node::map([], &path.at),
                _ => {
                    let found =
                        old.map_or("nothing".into(), |old| format!("the value at {}", old.at));
                    return Err(refuse(format!("a pattern needs text at {path}, but finds {found}"))
                        .hint("put text that holds the pattern there; for a mapping or a list, add `recurse: {depth: -1}`"));
                }
            }))
        })
    }
}

/// At `.`, a mapping replaces only the keys that it has.
fn overwrite_root(data: &Node, value: &Node, limits: &mut RenderLimits) -> Result<Node> {
    match (data.mapping(), value.mapping()) {
        (Some(old), Some(new)) => {
            limits.visit(old.entries().len())?;
            Ok(Node::map(
                old.entries().iter().chain(new.entries().iter()).cloned(),
                &data.at,
            ))
        }
        _ if python::is_falsy(value) => Err(refuse(
            "the whole `data` cannot become empty, 0 or false".into(),
        )
        .hint(format!("check the value at {}", value.at))),
        _ => Ok(value.clone()),
    }
}

/// Puts one value in place of a pattern.
struct Replacer<'a> {
    pattern: &'a Pattern,
    typed: &'a str,
    value: String,
    is_secret: bool,
    secrets: &'a mut Secrets,
}

impl Replacer<'_> {
    fn in_text(&mut self, node: &Node, limits: &mut RenderLimits) -> Result<Node> {
        let before = node.text().unwrap_or_default();
        let after = self.pattern.replace_all(before, &self.value, limits)?;
        if after == before {
            return Ok(node.clone());
        }
        self.secrets
            .note_replacement(before, &after, self.is_secret);
        limits.add(&Node::scalar(&after, NodeStyle::Text, &node.at))
    }

    /// Replaces down to `depth`. As in Deckhand, only in texts that contain the pattern's own text.
    fn below(&mut self, node: &Node, depth: i64, limits: &mut RenderLimits) -> Result<Node> {
        match node.text() {
            Some(text) => {
                limits.spend(text.len() / 8)?;
                match text.contains(self.typed) && python::string(node).is_some() {
                    true => self.in_text(node, limits),
                    false => Ok(node.clone()),
                }
            }
            None if depth == 0 => Ok(node.clone()),
            None => edit::map_members(node, limits, &mut |member, limits| {
                member
                    .map(|member| self.below(member, depth - 1, limits))
                    .transpose()
            }),
        }
    }
}

fn refuse(message: String) -> Error {
    Error::new(code::manifest::SUBSTITUTION, message)
}

/// `edit` reports a failed write as a layering error. This makes it a substitution error.
fn of_substitution(error: Error) -> Error {
    match error.code {
        code::manifest::LAYERING => error.with_code(code::manifest::SUBSTITUTION),
        _ => error,
    }
}
