//! Stable codes for errors and warnings, a file per area. `docs/errors.md` is generated from them.

mod types;

pub use types::{Class, Code};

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

/// Declares each area's module, and lists their codes.
macro_rules! areas {
    ($($area:ident),*) => {
        $(pub mod $area;)*

        /// Every code, in the manual's order.
        pub fn all() -> impl Iterator<Item = Code> {
            [$($area::ALL),*].into_iter().flatten().copied()
        }
    };
}

/// A code from a later version, which a server may run, is read as [`server::FAILED`].
impl<'de> serde::Deserialize<'de> for Code {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Ok(all().find(|code| code.id == id).unwrap_or(server::FAILED))
    }
}

areas! { manifest, net, source, chart, cluster, lock, release, tiller, wait, plugin, bundle, server, run, output }
