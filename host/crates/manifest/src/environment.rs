//! Environments, and the `${{ … }}` references to their variables.

use std::collections::BTreeMap;

use diagnostics::{Error, Location, Result, closest, code};

use crate::document::{Document, DocumentKind};
use crate::findings::{Findings, MAX_SHOWN, quoted};
use crate::yaml::{Budget, Dialect, Entry, Node, NodeKind, NodeStyle};

const OPEN: &str = "${{";

/// The keys that are kept of a switched-off chart that uses variables which this environment lacks.
const KEYS_WHEN_OFF: &str =
    "enabled installed needs release namespace source dependencies protected";

/// An `Environment` document.
#[derive(Clone)]
pub struct Environment {
    pub name: String,
    pub at: Location,
    /// The only kubeconfig context that it may be deployed to.
    pub kube_context: Option<String>,
    vars: Variable,
}

/// Leaves the variables out, since they may hold secrets.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Environment").field(&self.name).finish()
    }
}

/// A variable as it was typed. Unlike a [`Node`], it can be shared between threads.
#[derive(Clone)]
enum Variable {
    Scalar(String, NodeStyle),
    List(Vec<Variable>),
    Map(BTreeMap<String, Variable>),
}

impl Variable {
    fn of(node: &Node) -> Self {
        match &node.kind {
            NodeKind::Scalar(text, style) => Self::Scalar(text.to_string(), *style),
            NodeKind::List(items) => Self::List(items.iter().map(Self::of).collect()),
            NodeKind::Map(map) => {
                let entry = |entry: &Entry| (entry.name().to_owned(), Self::of(&entry.value));
                Self::Map(map.entries().iter().map(entry).collect())
            }
        }
    }

    fn to_node(&self, at: &Location) -> Node {
        match self {
            Self::Scalar(text, style) => Node::scalar(text, *style, at),
            Self::List(items) => Node::list(items.iter().map(|item| item.to_node(at)), at),
            Self::Map(map) => Node::map(
                map.iter()
                    .map(|(key, item)| Entry::new(key, item.to_node(at))),
                at,
            ),
        }
    }
}

impl Environment {
    /// The environments among `documents`. Their keys are checked with those of all documents.
    pub(crate) fn all(documents: &[Document], findings: &mut Findings) -> Vec<Self> {
        let documents = documents
            .iter()
            .filter(|it| it.kind == DocumentKind::Environment);
        let read = |document: &Document| {
            let mut environment = Self {
                name: document.name.clone(),
                at: document.at.clone(),
                kube_context: None,
                vars: Variable::Map(BTreeMap::new()),
            };
            // With no variables yet, so that one cannot refer to another.
            let mut filler = Filler::new(&environment);
            let data = filler.fill(&document.data);
            filler
                .errors
                .into_iter()
                .for_each(|error| findings.error(error));
            environment.kube_context = data
                .get("kube_context")
                .and_then(|it| it.text().map(str::to_owned));
            if let Some(vars) = data.get("vars") {
                environment.vars = Variable::of(&vars);
            }
            environment
        };
        documents.map(read).collect()
    }

    /// The one that is `named`, or else the only one.
    pub(crate) fn choose<'a>(all: &'a [Self], named: Option<&str>) -> Result<Option<&'a Self>> {
        let names = || all.iter().map(|it| it.name.as_str());
        let choose = format!("pass `-e` with one of {}", quoted(names().take(20)));
        let (message, hint) = match named {
            None if all.len() <= 1 => return Ok(all.first()),
            None => (format!("the input has {} environments", all.len()), choose),
            Some(name) => {
                if let Some(found) = all.iter().find(|it| it.name == name) {
                    return Ok(Some(found));
                }
                let hint = match closest(name, names()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None if all.is_empty() => "add an `armada-run/Environment/v1` document, or leave out `-e` and ARMADA_RUN_ENVIRONMENT".into(),
                    None => choose,
                };
                (format!("no environment is named `{name}`"), hint)
            }
        };
        let mut error = Error::new(code::manifest::ENVIRONMENT, message).hint(hint);
        error.location = all.first().map(|it| it.at.clone());
        Err(error)
    }

    /// Replaces the references in every document but the environments.
    pub(crate) fn fill_documents(&self, documents: &mut [Document], findings: &mut Findings) {
        let mut filler = Filler::new(self);
        for document in documents
            .iter_mut()
            .filter(|it| it.kind != DocumentKind::Environment)
        {
            document.labels = document.labels.as_ref().map(|labels| filler.fill(labels));
            document.data = filler.fill(&document.data);
            let is_false = |key| {
                document
                    .data
                    .get(key)
                    .is_some_and(|it| it.to_json(Dialect::Armada) == false)
            };
            if document.kind == DocumentKind::Chart
                && (is_false("enabled") || is_false("installed"))
                && !filler.errors.is_empty()
                && let Some(map) = document.data.mapping()
            {
                let mut entries = map.entries().clone();
                entries.retain(|entry| KEYS_WHEN_OFF.split(' ').any(|key| key == entry.name()));
                document.data = Node::map(entries, &document.data.at);
                filler
                    .errors
                    .retain(|error| error.code != code::manifest::VARIABLE);
            }
            filler
                .errors
                .drain(..)
                .for_each(|error| findings.error(error));
        }
    }
}

/// Replaces references in parsed text, so that a variable's value can never become YAML.
pub(crate) struct Filler<'a> {
    environment: &'a Environment,
    /// What the variables may add in all.
    budget: Budget,
    /// Whether a `${{` that begins no reference is text, as it may be in a password.
    pub is_lenient: bool,
    pub errors: Vec<Error>,
}

impl<'a> Filler<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            budget: Budget::for_site(),
            is_lenient: false,
            errors: Vec::new(),
        }
    }

    /// A copy of the tree. A scalar with an error stays as it is.
    pub fn fill(&mut self, node: &Node) -> Node {
        match &node.kind {
            NodeKind::Scalar(..) => self.scalar(node, true),
            NodeKind::List(items) => Node::list(items.iter().map(|item| self.fill(item)), &node.at),
            NodeKind::Map(map) => {
                let entry = |entry: &Entry| Entry {
                    key: self.scalar(&entry.key, false),
                    value: self.fill(&entry.value),
                };
                Node::map(map.entries().iter().map(entry), &node.at)
            }
        }
    }

    fn scalar(&mut self, node: &Node, keeps_type: bool) -> Node {
        let may_go_on = !self.budget.is_exhausted() && self.errors.len() < MAX_SHOWN;
        let Some(text) = node.text().filter(|text| may_go_on && text.contains(OPEN)) else {
            return node.clone();
        };
        self.replace(text, keeps_type, &node.at)
            .unwrap_or_else(|error| {
                self.errors.push(error.at(&node.at));
                node.clone()
            })
    }

    fn replace(&mut self, text: &str, keeps_type: bool, at: &Location) -> Result<Node> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once(OPEN) {
            let escaped = before.strip_suffix('$');
            let Some((name, tail)) = reference(after).filter(|_| escaped.is_none()) else {
                if escaped.is_none() && !self.is_lenient {
                    return Err(unknown("`${{` must begin `${{ vars.NAME }}` or `${{ environment }}`".into())
                        .hint("there is no logic and there are no functions; for the text `${{`, write `$${{`"));
                }
                done.extend([escaped.unwrap_or(before), OPEN]);
                rest = after;
                continue;
            };
            let value = self.look_up(name, at)?;
            self.budget.charge(&value)?;
            if keeps_type && before.is_empty() && tail.is_empty() && rest.len() == text.len() {
                return Ok(value);
            }
            let Some(part) = value.text().filter(|_| !value.is_null()) else {
                return Err(unknown(format!(
                    "`{name}` is a list, a mapping or empty, so it cannot be part of a text"
                ))
                .hint(
                    "make the reference the whole value, or give the variable a text such as \"\"",
                ));
            };
            done.extend([before, part]);
            rest = tail;
        }
        Ok(Node::scalar(&(done + rest), NodeStyle::Text, at))
    }

    fn look_up(&self, name: &str, at: &Location) -> Result<Node> {
        let Environment {
            name: environment,
            vars,
            at: defined,
            ..
        } = self.environment;
        let Some(path) = name.strip_prefix("vars.") else {
            return Ok(Node::scalar(environment, NodeStyle::Text, at));
        };
        let mut found = vars;
        for key in path.split('.') {
            let map = match found {
                Variable::Map(map) => Some(map),
                _ => None,
            };
            found = map.and_then(|map| map.get(key)).ok_or_else(|| {
                let hint = match closest(
                    key,
                    map.into_iter()
                        .flat_map(|map| map.keys())
                        .map(String::as_str)
                        .take(1000),
                ) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("add it under `vars`, at {defined}"),
                };
                unknown(format!(
                    "environment `{environment}` has no variable `{path}`"
                ))
                .hint(hint)
            })?;
        }
        Ok(found.to_node(at))
    }
}

fn unknown(message: String) -> Error {
    Error::new(code::manifest::VARIABLE, message)
}

/// The name at the start of `text`, which follows a `${{`, and what follows its `}}`.
fn reference(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"._-".contains(c))?);
    let is_known = name == "environment" || name.starts_with("vars.") && name.len() < 256;
    Some((name, rest.trim_start().strip_prefix("}}")?)).filter(|_| is_known)
}
