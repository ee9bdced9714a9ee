//! The JSONPath of actions and substitutions: `jsonpath_ng`'s, without filters, slices and unions.

use std::fmt;

use crate::yaml::MAX_DEPTH;
use diagnostics::{Error, Location, Result, code};

/// Writing at an index pads the list up to it.
const MAX_INDEX: usize = 10_000;

/// A place in a document's `data`.
#[derive(Debug, Clone)]
pub struct DataPath {
    pub steps: Vec<PathStep>,
    pub at: Location,
    typed: String,
}

/// One part of a [`DataPath`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathStep {
    Key(String),
    /// A negative one counts from the end.
    Index(isize),
    /// `.*`
    EveryKey,
    /// `[*]`
    EveryItem,
    /// `..`: the next step applies at any depth.
    Descend,
}

impl DataPath {
    /// Reads a path such as `.a.'b.c'[2]`.
    pub fn parse(typed: &str, at: &Location) -> Result<Self> {
        let steps = steps(typed.trim()).ok_or_else(|| {
            Error::new(code::manifest::INVALID, format!("`{typed}` is not a path"))
                .at(at)
                .hint("write it like `.values.hosts[0].name`, with quotes around an unusual key: `.labels.'a.b/c'`")
        })?;
        let is_far = |step: &PathStep| matches!(step, PathStep::Index(index) if index.unsigned_abs() > MAX_INDEX);
        if steps.len() > MAX_DEPTH || steps.iter().any(is_far) {
            let message =
                format!("this path has more than {MAX_DEPTH} parts, or an index above {MAX_INDEX}");
            return Err(Error::new(code::manifest::LIMIT, message)
                .at(at)
                .hint("check the path"));
        }
        Ok(Self {
            steps,
            at: at.clone(),
            typed: typed.into(),
        })
    }

    /// Whether it can match only one value.
    pub fn is_definite(&self) -> bool {
        self.steps
            .iter()
            .all(|step| matches!(step, PathStep::Key(_) | PathStep::Index(_)))
    }
}

impl fmt::Display for DataPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.typed)
    }
}

fn steps(path: &str) -> Option<Vec<PathStep>> {
    let mut rest = path.strip_prefix('$').unwrap_or(path);
    let mut steps = Vec::new();
    if rest == "." {
        return Some(steps);
    }
    while !rest.is_empty() {
        let mut may_be_key = rest.len() == path.len();
        if let Some(after) = rest.strip_prefix("..") {
            steps.push(PathStep::Descend);
            (rest, may_be_key) = (after, true);
        } else if let Some(after) = rest.strip_prefix('.') {
            (rest, may_be_key) = (after, true);
        }
        let (step, after) = match rest.strip_prefix('[') {
            Some(inside) => subscript(inside)?,
            None => key(rest).filter(|_| may_be_key)?,
        };
        steps.push(step);
        rest = after;
    }
    (!path.is_empty()).then_some(steps)
}

/// What stands between brackets, and the text after them.
fn subscript(text: &str) -> Option<(PathStep, &str)> {
    let text = text.trim_start();
    let (step, rest) = match key(text)? {
        (PathStep::EveryKey, rest) => (PathStep::EveryItem, rest),
        (PathStep::Key(key), rest)
            if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') =>
        {
            (PathStep::Index(key.parse().ok()?), rest)
        }
        other => other,
    };
    Some((step, rest.trim_start().strip_prefix(']')?))
}

/// A bare key, a quoted one or `*`, and the text after it.
fn key(text: &str) -> Option<(PathStep, &str)> {
    let mut chars = text.chars();
    match chars.next()? {
        '*' => Some((PathStep::EveryKey, chars.as_str())),
        quote @ ('\'' | '"') => {
            let mut key = String::new();
            loop {
                match chars.next()? {
                    '\\' => key.push(chars.next()?),
                    end if end == quote => return Some((PathStep::Key(key), chars.as_str())),
                    other => key.push(other),
                }
            }
        }
        _ => {
            let is_bare = |c: char| c.is_alphanumeric() || "_-@/".contains(c);
            let (key, rest) = text.split_at(text.find(|c| !is_bare(c)).unwrap_or(text.len()));
            (!key.is_empty()).then(|| (PathStep::Key(key.into()), rest))
        }
    }
}
