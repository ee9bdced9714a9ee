//! A code, and the class that decides the exit code.

use std::fmt;

use serde::{Serialize, Serializer};

/// A stable name for one kind of error or warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Code {
    pub id: &'static str,
    pub class: Class,
    /// The manual's explanation.
    pub meaning: &'static str,
}

/// Whose fault it is, which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Bad input. Exit 2, provided that nothing has been changed yet.
    Input,
    /// Something failed in the cluster or on the way to it. Exit 1.
    Failure,
    /// Never ends a run.
    Warning,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id)
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}
