//! Limits on what rendering may cost. They count steps and not time, so a site that passes on one
//! machine passes on all.

use crate::yaml::{Budget, Node};
use diagnostics::{Error, Result, code};

/// A step is about what a regular expression does with one byte: a second or two in all.
const MAX_STEPS: usize = 200_000_000;
/// The steps that it takes to look at a key or a value, or to copy it.
const NODE: usize = 10;
/// The steps for a byte of new text, which takes memory too.
const BYTE: usize = 4;

const SIZE_HINT: &str = "look for values that are substituted or inherited many times over";

/// What is left, for all documents together.
pub struct RenderLimits {
    steps: usize,
    added: Budget,
}

impl Default for RenderLimits {
    fn default() -> Self {
        Self {
            steps: MAX_STEPS,
            added: Budget::for_site(),
        }
    }
}

impl RenderLimits {
    /// Fails unless this many steps are left.
    pub fn check(&self, steps: usize) -> Result<()> {
        if steps <= self.steps {
            return Ok(());
        }
        Err(Error::new(
            code::manifest::LIMIT,
            "rendering the site takes too much work",
        )
        .hint(
            "look for wildcards and patterns that match very often, or that run on very long text",
        ))
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.check(steps)?;
        self.steps -= steps;
        Ok(())
    }

    pub fn visit(&mut self, nodes: usize) -> Result<()> {
        self.spend(nodes.saturating_mul(NODE))
    }

    pub fn write_text(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes.saturating_mul(BYTE))
    }

    /// Charges for a value that a document gains, and hands it on.
    pub fn add(&mut self, value: &Node) -> Result<Node> {
        self.added.charge(value).map_err(of_rendering)?;
        Ok(value.clone())
    }
}

/// Holds a rendered document to the limits of one that is written out.
pub fn check_document(data: &Node) -> Result<()> {
    Budget::for_site().charge(data).map_err(of_rendering)
}

/// Drops the location, since which value went over the limit is chance. The caller gives a better one.
fn of_rendering(mut error: Error) -> Error {
    error.location = None;
    error.hint(SIZE_HINT)
}
