//! The file of `--metrics-output`.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use diagnostics::{Error, Result, code};
use engine::{Metrics, Summary};

/// Writes the metrics of a run. A regular file is replaced in one step, as collectors require.
pub fn write_metrics(path: &Path, summary: &Summary) -> Result<()> {
    let metrics = Metrics::default();
    metrics.record(summary);
    replace(path, &metrics.text()).map_err(|error| {
        let message = format!("cannot write metrics to {}: {error}", path.display());
        Error::new(code::output::METRICS, message)
            .hint("give --metrics-output a file in a writable folder with room to spare")
    })
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let existing = path.symlink_metadata().ok();
    let folder = path
        .parent()
        .filter(|_| existing.as_ref().is_none_or(|file| file.is_file()));
    // A device, a pipe or a link is written through, and so is a file in a folder closed to us.
    let Some(Ok(mut file)) = folder.map(tempfile::NamedTempFile::new_in) else {
        return std::fs::write(path, text);
    };
    file.write_all(text.as_bytes())?;
    let mode = existing.map_or(PermissionsExt::from_mode(0o644), |file| file.permissions());
    file.as_file().set_permissions(mode)?;
    file.persist(path)?;
    Ok(())
}
