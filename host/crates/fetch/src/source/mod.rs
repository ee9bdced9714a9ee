//! Turns git, tar, local and OCI locations into charts, through a cache.

mod assemble;
mod cache;
mod fetch;
mod git;
mod local;
mod oci;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::net::Net;
use diagnostics::{Error, Events, Result};
use manifest::Source;
use manifest::chart::Chart;

pub use cache::Cache;
pub use oci::{Pulled, pull};

/// The limit on a source's archive as downloaded.
pub const MAX_DOWNLOAD: u64 = 256 << 20;

/// The source types that plugins add.
#[async_trait]
pub trait PluginSources: Send + Sync {
    /// Every type that a plugin claims.
    fn source_types(&self) -> Vec<String>;
    /// The chart's archive.
    async fn fetch(&self, source: &Source, events: &Events) -> Result<Vec<u8>>;
}

/// A chart with its dependencies attached.
#[derive(Debug, Clone)]
pub struct Fetched {
    pub chart: Arc<Chart>,
    /// How long the slowest of its sources took.
    pub elapsed: Duration,
}

/// Fetches every source once, in parallel, and returns the charts in the order given.
pub async fn fetch_all(
    charts: &[Arc<manifest::ChartDocument>],
    net: &Net,
    cache_dir: &Path,
    plugins: Option<&dyn PluginSources>,
    events: &Events,
) -> Result<Vec<Fetched>, Vec<Error>> {
    let cache = Cache::new(cache_dir, events);
    let fetcher = fetch::Fetcher {
        net,
        cache: &cache,
        plugins,
        events,
    };
    let loaded = fetcher.load(assemble::wants(charts)).await;
    assemble::releases(charts, loaded)
}

/// Runs blocking work off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}
