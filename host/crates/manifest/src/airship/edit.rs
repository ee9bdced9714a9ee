//! Reads and writes at a path. Documents share their unchanged parts, so nothing here changes a
//! mapping in place: a write makes new ones along its path.

use super::limits::RenderLimits;
use super::path::{DataPath, PathStep};
use crate::yaml::{Entry, MAX_DEPTH, Node, NodeKind, NodeStyle};
use diagnostics::{Error, Result, code};

/// Given the value at a path, or `None` if there is none, yields what is to stand there.
pub type Change<'a> = dyn FnMut(Option<&Node>, &mut RenderLimits) -> Result<Option<Node>> + 'a;

/// The first value that `steps` lead to, null included.
pub fn find(node: &Node, steps: &[PathStep], limits: &mut RenderLimits) -> Result<Option<Node>> {
    limits.visit(1)?;
    let Some((step, rest)) = steps.split_first() else {
        return Ok(Some(node.clone()));
    };
    let (candidates, rest) = match (step, &node.kind) {
        (PathStep::Key(key), NodeKind::Map(map)) => (
            Vec::from_iter(map.entry(key).map(|entry| entry.value)),
            rest,
        ),
        (PathStep::Index(index), NodeKind::List(items)) => (
            Vec::from_iter(
                position(*index, items.len())
                    .and_then(|at| items.get(at))
                    .cloned(),
            ),
            rest,
        ),
        (PathStep::EveryKey, NodeKind::Map(_)) | (PathStep::EveryItem, NodeKind::List(_)) => {
            (members(node), rest)
        }
        (PathStep::Descend, _) => match find(node, rest, limits)? {
            None => (members(node), steps),
            found => return Ok(found),
        },
        _ => return Ok(None),
    };
    limits.visit(candidates.len())?;
    candidates
        .iter()
        .find_map(|candidate| find(candidate, rest, limits).transpose())
        .transpose()
}

/// A mapping's entries in the order in which they were written.
pub fn as_written(node: &Node) -> Vec<Entry> {
    let mut entries = node
        .mapping()
        .map(|map| map.entries().clone())
        .unwrap_or_default();
    entries.sort_by(|a, b| a.key.at.cmp(&b.key.at));
    entries
}

/// A list's items, or a mapping's values.
pub fn members(node: &Node) -> Vec<Node> {
    match node.items() {
        Some(items) => items.to_vec(),
        None => as_written(node)
            .into_iter()
            .map(|entry| entry.value)
            .collect(),
    }
}

/// `node` with `change` applied to each of its members.
pub fn map_members(
    node: &Node,
    limits: &mut RenderLimits,
    change: &mut Change<'_>,
) -> Result<Node> {
    let mut changed = |member| {
        limits
            .visit(1)
            .and_then(|()| change(Some(member), limits))
            .transpose()
    };
    Ok(match &node.kind {
        NodeKind::Scalar(..) => node.clone(),
        NodeKind::List(items) => Node::list(
            items
                .iter()
                .filter_map(changed)
                .collect::<Result<Vec<_>>>()?,
            &node.at,
        ),
        NodeKind::Map(map) => {
            let mut entries = Vec::new();
            for entry in map.entries().iter() {
                entries.extend(
                    changed(&entry.value)
                        .transpose()?
                        .map(|value| entry.with_value(value)),
                );
            }
            Node::map(entries, &node.at)
        }
    })
}

/// Two mappings merge, at any depth. In any other pairing `over` wins.
pub fn merge(base: Option<&Node>, over: &Node, limits: &mut RenderLimits) -> Result<Node> {
    let (Some(base), Some(map)) = (base.and_then(Node::mapping), over.mapping()) else {
        return limits.add(over);
    };
    let mut entries = base.entries().clone();
    limits.visit(entries.len() + map.entries().len())?;
    for entry in map.entries().iter() {
        let old = base.entry(entry.name()).map(|old| old.value);
        entries.push(entry.with_value(merge(old.as_ref(), &entry.value, limits)?));
    }
    Ok(Node::map(entries, &over.at))
}

/// `data` with `change` applied at each match of `path`. A path without wildcards makes the
/// mappings and lists that it lacks.
pub fn rewrite(
    data: &Node,
    path: &DataPath,
    limits: &mut RenderLimits,
    change: &mut Change<'_>,
) -> Result<Node> {
    let mut rewriter = Rewriter {
        path,
        creates: path.is_definite(),
        change,
        has_matched: false,
    };
    let data = rewriter.visit(Some(data), &path.steps, 0, limits)?;
    if !rewriter.has_matched {
        return Err(rewriter.refuse("it matches nothing"));
    }
    Ok(data.unwrap_or_else(|| Node::map([], &path.at)))
}

fn position(index: isize, length: usize) -> Option<usize> {
    usize::try_from(index)
        .ok()
        .or(length.checked_add_signed(index))
}

struct Rewriter<'a, 'change> {
    path: &'a DataPath,
    creates: bool,
    change: &'a mut Change<'change>,
    has_matched: bool,
}

impl Rewriter<'_, '_> {
    fn visit(
        &mut self,
        node: Option<&Node>,
        steps: &[PathStep],
        depth: usize,
        limits: &mut RenderLimits,
    ) -> Result<Option<Node>> {
        if depth > MAX_DEPTH {
            let message = format!("the result is nested more than {MAX_DEPTH} deep");
            return Err(Error::new(code::manifest::LIMIT, message).hint("check the path"));
        }
        if node.is_none() && !self.creates {
            return Ok(None);
        }
        let Some((step, rest)) = steps.split_first() else {
            self.has_matched = true;
            return (self.change)(node, limits);
        };
        let mut on_members = |node, steps, limits: &mut RenderLimits| {
            map_members(node, limits, &mut |member, limits| {
                self.visit(member, steps, depth + 1, limits)
            })
        };
        match (step, node) {
            (PathStep::Key(key), _) => self.at_key(node, key, rest, depth, limits),
            (PathStep::Index(index), _) => self.at_index(node, *index, rest, depth, limits),
            (PathStep::EveryKey, Some(node)) if node.mapping().is_some() => {
                on_members(node, rest, limits).map(Some)
            }
            (PathStep::EveryItem, Some(node)) if node.items().is_some() => {
                on_members(node, rest, limits).map(Some)
            }
            // The members go first, so that what is written is not searched in turn.
            (PathStep::Descend, Some(node)) => {
                let node = on_members(node, steps, limits)?;
                self.visit(Some(&node), rest, depth, limits)
            }
            _ => Ok(node.cloned()),
        }
    }

    fn at_key(
        &mut self,
        node: Option<&Node>,
        key: &str,
        rest: &[PathStep],
        depth: usize,
        limits: &mut RenderLimits,
    ) -> Result<Option<Node>> {
        let mut entries = match node.map(|node| (node, node.mapping())) {
            None => Vec::new(),
            Some((_, Some(map))) => map.entries().clone(),
            Some((other, None)) => return self.blocked(other, "a mapping"),
        };
        limits.visit(entries.len() + 1)?;
        limits.spend(key.len())?;
        let (Ok(place) | Err(place)) = entries.binary_search_by(|entry| entry.name().cmp(key));
        let old = entries
            .get(place)
            .is_some_and(|entry| entry.name() == key)
            .then(|| entries.remove(place));
        if let Some(value) =
            self.visit(old.as_ref().map(|old| &old.value), rest, depth + 1, limits)?
        {
            let key = match old {
                Some(old) => old.key,
                None => limits.add(&Node::scalar(key, NodeStyle::Text, &self.path.at))?,
            };
            entries.insert(place, Entry { key, value });
        }
        Ok(Some(Node::map(
            entries,
            node.map_or(&self.path.at, |node| &node.at),
        )))
    }

    fn at_index(
        &mut self,
        node: Option<&Node>,
        index: isize,
        rest: &[PathStep],
        depth: usize,
        limits: &mut RenderLimits,
    ) -> Result<Option<Node>> {
        let mut items = match node.map(|node| (node, node.items())) {
            None => Vec::new(),
            Some((_, Some(items))) => items.to_vec(),
            Some((other, None)) => return self.blocked(other, "a list"),
        };
        limits.visit(items.len() + 1)?;
        let Some(place) = position(index, items.len()) else {
            return Ok(node.cloned());
        };
        let old = (place < items.len()).then(|| items.remove(place));
        if let Some(value) = self.visit(old.as_ref(), rest, depth + 1, limits)? {
            while items.len() < place {
                items.push(limits.add(&Node::map([], &self.path.at))?);
            }
            items.insert(place, value);
        }
        Ok(Some(Node::list(
            items,
            node.map_or(&self.path.at, |node| &node.at),
        )))
    }

    /// A wildcard passes over a value of the wrong type, and any other path fails on it.
    fn blocked(&self, node: &Node, wanted: &str) -> Result<Option<Node>> {
        match self.creates {
            true => Err(self.refuse(&format!("the value at {} is not {wanted}", node.at))),
            false => Ok(Some(node.clone())),
        }
    }

    fn refuse(&self, why: &str) -> Error {
        Error::new(
            code::manifest::LAYERING,
            format!("cannot write at {}: {why}", self.path),
        )
        .hint("check the path; an empty mapping is written `{}`, and an empty list `[]`")
    }
}
