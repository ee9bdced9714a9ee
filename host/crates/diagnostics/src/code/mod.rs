//! Stable codes for errors and warnings, a file per area. `docs/errors.md` is generated from them.

use std::fmt;

use serde::{Serialize, Serializer};

/// Declares an area's codes: `NAME = "area.name", Class, "what it means and what to do";`.
macro_rules! codes {
    ($($name:ident = $id:literal, $class:ident, $meaning:literal;)*) => {
        $(
            #[doc = $meaning]
            pub const $name: super::Code =
                super::Code { id: $id, class: super::Class::$class, meaning: $meaning };
        )*
        pub(super) const ALL: &[super::Code] = &[$($name),*];
    };
}

pub mod bundle;
pub mod chart;
pub mod cluster;
pub mod lock;
pub mod manifest;
pub mod net;
pub mod output;
pub mod plugin;
pub mod release;
pub mod run;
pub mod source;
pub mod tiller;
pub mod wait;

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

/// Every code, in the manual's order.
pub fn all() -> impl Iterator<Item = Code> {
    [
        manifest::ALL,
        net::ALL,
        source::ALL,
        chart::ALL,
        cluster::ALL,
        lock::ALL,
        release::ALL,
        tiller::ALL,
        wait::ALL,
        plugin::ALL,
        bundle::ALL,
        run::ALL,
        output::ALL,
    ]
    .into_iter()
    .flatten()
    .copied()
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
