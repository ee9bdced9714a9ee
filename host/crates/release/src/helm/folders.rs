//! Private copies of charts for Helm to read, each written once however many releases use it.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::sync::OnceCell;

use cluster::locked;
use diagnostics::{Error, Result, code};
use manifest::chart::Chart;

const PREFIX: &str = "armada-run-chart-";

type LockedFolder = (TempDir, File);

/// The copies, by chart digest. They are removed when this is dropped, or after a kill by a later run.
#[derive(Default)]
pub(super) struct Folders(Mutex<HashMap<[u8; 32], Arc<OnceCell<LockedFolder>>>>);

impl Folders {
    /// Removes the copies that killed runs left behind.
    pub(super) fn new() -> Self {
        let entries = std::fs::read_dir(std::env::temp_dir())
            .into_iter()
            .flatten()
            .flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        {
            let is_copy = entry.file_type().is_ok_and(|kind| kind.is_dir())
                && entry.path().join("Chart.yaml").exists();
            if is_copy && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        Self::default()
    }

    pub(super) async fn of(&self, chart: &Arc<Chart>) -> Result<std::path::PathBuf> {
        let cell = Arc::clone(locked(&self.0).entry(chart.digest()).or_default());
        let folder = cell.get_or_try_init(|| write(Arc::clone(chart))).await?;
        Ok(folder.0.path().to_owned())
    }
}

async fn write(chart: Arc<Chart>) -> Result<LockedFolder> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::new(
            code::run::INTERNAL,
            format!("cannot make a temporary copy of the chart: {error}"),
        )
        .hint("free some space, or point TMPDIR at a folder that can be written")
    };
    let write = move || {
        let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(owner_only)
            .tempdir();
        let folder = folder.map_err(|error| failed(&error))?;
        // The lock ends with this process, which tells a later run that the copy is no longer in use.
        let lock = File::open(folder.path()).and_then(|file| file.lock().map(|()| file));
        let lock = lock.map_err(|error| failed(&error))?;
        chart.write_to(folder.path()).map(|()| (folder, lock))
    };
    tokio::task::spawn_blocking(write)
        .await
        .map_err(|error| failed(&error))?
}
