//! A chart's `drift` and `upgrade.options.crds` keys: what to do when live objects differ from the release's.

/// What `apply` does about drift.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DriftMode {
    #[default]
    Repair,
    /// Also takes back what controllers manage, and repairs where we cannot tell what is expected.
    Force,
    Fail,
    Ignore,
}

impl DriftMode {
    pub const NAMES: [(&str, Self); 4] = [
        ("repair", Self::Repair),
        ("force", Self::Force),
        ("fail", Self::Fail),
        ("ignore", Self::Ignore),
    ];

    pub fn parse(name: &str) -> Option<Self> {
        Some(Self::NAMES.iter().find(|known| known.0 == name)?.1)
    }
}

#[derive(Debug, Clone, Default)]
pub struct DriftSpec {
    pub mode: DriftMode,
    pub ignore: Vec<DriftIgnore>,
}

/// Objects, or fields of them, that may differ.
#[derive(Debug, Clone, Default)]
pub struct DriftIgnore {
    pub kind: String,
    /// `None` is every object of the kind.
    pub name: Option<String>,
    /// JSON pointers. With none, the whole object may differ or be missing.
    pub paths: Vec<String>,
}

/// Which live CRDs follow the chart's `crds/` folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CrdPolicy {
    /// Those that are plainly this chart's.
    #[default]
    Auto,
    Force,
    Skip,
}
