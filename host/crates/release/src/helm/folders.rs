//! Private copies of charts for Helm to read, each written once however many releases use it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::sync::OnceCell;

use cluster::locked;
use diagnostics::{Error, Result, code};
use manifest::chart::Chart;

/// The copies, by chart digest. They are removed when this is dropped.
#[derive(Default)]
pub(super) struct Folders(Mutex<HashMap<[u8; 32], Arc<OnceCell<TempDir>>>>);

impl Folders {
    pub(super) async fn of(&self, chart: &Arc<Chart>) -> Result<std::path::PathBuf> {
        let cell = Arc::clone(locked(&self.0).entry(chart.digest()).or_default());
        let folder = cell.get_or_try_init(|| write(Arc::clone(chart))).await?;
        Ok(folder.path().to_owned())
    }
}

async fn write(chart: Arc<Chart>) -> Result<TempDir> {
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
            .prefix("armada-run-")
            .permissions(owner_only)
            .tempdir();
        let folder = folder.map_err(|error| failed(&error))?;
        chart.write_to(folder.path()).map(|()| folder)
    };
    tokio::task::spawn_blocking(write)
        .await
        .map_err(|error| failed(&error))?
}
