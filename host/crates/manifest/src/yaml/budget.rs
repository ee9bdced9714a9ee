//! Limits on what YAML may expand to, checked before anything is expanded.

use super::{Node, NodeKind};
use diagnostics::{Error, Location, Result, code};

/// The deepest nesting. Below serde_json's 128, so that values survive a trip through JSON.
pub const MAX_DEPTH: usize = 100;

/// The size of a node once every alias in it is written out.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weight {
    pub nodes: usize,
    pub bytes: usize,
}

impl Weight {
    /// One node that holds this much text.
    pub fn one(bytes: usize) -> Self {
        Self { nodes: 1, bytes }
    }
}

/// How much YAML may still be read. One budget serves all the files of an input.
#[derive(Debug, Clone)]
pub struct Budget {
    limit: Weight,
    spent: Weight,
}

impl Budget {
    /// For a site's documents, overrides and values files. The largest known site has about 20,000 nodes.
    pub fn for_site() -> Self {
        Self::new(1_000_000, 32 << 20)
    }

    /// For a chart's files and what it renders, where custom resource definitions run to megabytes.
    pub fn for_charts() -> Self {
        Self::new(4_000_000, 128 << 20)
    }

    fn new(nodes: usize, bytes: usize) -> Self {
        Self {
            limit: Weight { nodes, bytes },
            spent: Weight::default(),
        }
    }

    /// Whether a limit has been passed.
    pub fn is_exhausted(&self) -> bool {
        self.spent.nodes > self.limit.nodes || self.spent.bytes > self.limit.bytes
    }

    pub(super) fn spent(&self) -> Weight {
        self.spent
    }

    pub(super) fn spent_since(&self, before: Weight) -> Weight {
        Weight {
            nodes: self.spent.nodes - before.nodes,
            bytes: self.spent.bytes - before.bytes,
        }
    }

    pub(super) fn spend(&mut self, weight: Weight, depth: usize, at: &Location) -> Result<()> {
        self.spent.nodes += weight.nodes;
        self.spent.bytes += weight.bytes;
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        if !self.is_exhausted() {
            return Ok(());
        }
        let limit = if self.spent.nodes > self.limit.nodes {
            format!("{} keys and values", self.limit.nodes)
        } else {
            format!("{} MiB of text", self.limit.bytes >> 20)
        };
        Err(Error::new(
            code::manifest::LIMIT,
            format!("the YAML expands to more than {limit}"),
        )
        .at(at)
        .hint("look for aliases that repeat other aliases, or split the input"))
    }

    /// Charges for a tree that was changed after it was read.
    pub fn charge(&mut self, node: &Node) -> Result<()> {
        self.charge_at(node, 0)
    }

    fn charge_at(&mut self, node: &Node, depth: usize) -> Result<()> {
        self.spend(
            Weight::one(node.text().map_or(0, str::len)),
            depth,
            &node.at,
        )?;
        match &node.kind {
            NodeKind::Scalar(..) => Ok(()),
            NodeKind::List(items) => items
                .iter()
                .try_for_each(|item| self.charge_at(item, depth + 1)),
            NodeKind::Map(map) => map.entries().iter().try_for_each(|entry| {
                self.charge_at(&entry.key, depth + 1)?;
                self.charge_at(&entry.value, depth + 1)
            }),
        }
    }
}

pub(super) fn too_deep(at: &Location) -> Error {
    Error::new(
        code::manifest::LIMIT,
        format!("the YAML is nested more than {MAX_DEPTH} deep"),
    )
    .at(at)
    .hint("look for brackets that are never closed")
}
