//! What each document is made from, and an order in which to render them.

use std::collections::HashMap;

use super::metadata::LayeredDocument;
use crate::findings::Findings;
use diagnostics::{Error, code};

/// The documents, which refer to each other by their positions.
pub struct Graph {
    pub documents: Vec<LayeredDocument>,
    /// What each is made from; `None` where an error has been reported.
    pub inputs: Vec<Option<Inputs>>,
    pub replaced_by: HashMap<usize, usize>,
}

/// The documents that one is made from, with replacements in place of what they replace.
pub struct Inputs {
    pub parent: Option<usize>,
    /// One for each substitution; `None` where an error has been reported.
    pub sources: Vec<Option<usize>>,
}

impl Graph {
    /// Whether a document is neither abstract nor replaced.
    pub fn is_output(&self, index: usize) -> bool {
        !self.documents[index].is_abstract && !self.replaced_by.contains_key(&index)
    }

    /// For each document, whether it is a root that is output, or goes into one.
    pub fn reached_from(&self, is_root: impl Fn(&LayeredDocument) -> bool) -> Vec<bool> {
        let mut is_reached = vec![false; self.documents.len()];
        let mut open = Vec::from_iter(
            (0..is_reached.len())
                .filter(|&index| self.is_output(index) && is_root(&self.documents[index])),
        );
        while let Some(index) = open.pop() {
            if !std::mem::replace(&mut is_reached[index], true) {
                open.extend(self.needs(index));
            }
        }
        is_reached
    }

    /// The documents, each after its inputs unless they form a cycle, which is reported.
    pub fn order(&self, findings: &mut Findings) -> Vec<usize> {
        let count = self.documents.len();
        let (mut order, mut is_seen, mut depths) =
            (Vec::new(), vec![false; count], vec![None; count]);
        // The path from a root to the document in hand, with the inputs that each has yet to visit.
        let mut path = Vec::new();
        for root in 0..count {
            let mut next = Some(root);
            loop {
                match next {
                    Some(index) if !std::mem::replace(&mut is_seen[index], true) => {
                        depths[index] = Some(path.len());
                        path.push((index, self.needs(index)));
                    }
                    Some(index) => {
                        if let Some(depth) = depths[index] {
                            findings.error(
                                self.cycle(index, path[depth..].iter().map(|(member, _)| *member)),
                            );
                        }
                    }
                    None => {
                        if let Some((index, _)) = path.pop() {
                            depths[index] = None;
                            order.push(index);
                        }
                    }
                }
                let Some((_, needs)) = path.last_mut() else {
                    break;
                };
                next = needs.next();
            }
        }
        order
    }

    fn needs(&self, index: usize) -> impl Iterator<Item = usize> {
        let inputs = self.inputs[index].iter();
        inputs.flat_map(|inputs| {
            inputs
                .parent
                .into_iter()
                .chain(inputs.sources.iter().flatten().copied())
        })
    }

    fn cycle(&self, first: usize, members: impl Iterator<Item = usize>) -> Error {
        const MAX_SHOWN: usize = 20;

        let document = &self.documents[first];
        let others = members
            .skip(1)
            .take(MAX_SHOWN)
            .map(|index| &self.documents[index]);
        Error::new(
            code::manifest::CYCLE,
            format!("{document} is made from itself"),
        )
        .at(&document.tree.at)
        .details(others.map(|other| format!("through {other} at {}", other.tree.at)))
        .hint("move the value that is needed to a document of its own")
    }
}
