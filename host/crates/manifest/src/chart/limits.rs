//! How large a chart may be.

use diagnostics::{Error, Result, code};

/// Helm's limit on one file of a chart.
pub const MAX_FILE: u64 = 5 << 20;
/// Helm's limit on a chart with its subcharts.
pub const MAX_BYTES: u64 = 100 << 20;
/// Files and folders in a chart with its subcharts.
pub const MAX_ENTRIES: u64 = 100_000;
/// Levels of folders, and of subcharts.
pub const MAX_DEPTH: usize = 64;

/// A running total that refuses to pass the limits on one chart.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub bytes: u64,
    pub entries: u64,
}

impl Size {
    pub fn add(&mut self, bytes: u64, entries: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.entries = self.entries.saturating_add(entries);
        if self.bytes > MAX_BYTES {
            Err(too_large(format!(
                "the chart exceeds {} MiB",
                MAX_BYTES >> 20
            )))
        } else if self.entries > MAX_ENTRIES {
            Err(too_large(format!("the chart has over {MAX_ENTRIES} files")))
        } else {
            Ok(())
        }
    }
}

pub fn too_large(message: String) -> Error {
    Error::new(code::chart::TOO_LARGE, message)
        .hint("list what the chart does not need in its .helmignore")
}
