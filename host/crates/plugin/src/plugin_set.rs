//! The plugins of one run, and the record of what each of them did.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::gate::Reviews;
use super::grant::Permissions;
use super::live::{HttpClient, PluginWrite, ResponseCache};
use super::log_filter::LogFilter;
use super::sandbox::{Compiled, Sandbox};
use super::{Catalog, Plugin, Usage};
use cluster::wait;
use cluster::{Cluster, locked};
use diagnostics::{Error, Events, Result, code};
use fetch::net::Net;
use manifest::{PluginCall, Site};

/// The plugins of one run. [`Plugins::prepare`] makes it.
#[derive(Clone)]
pub struct Plugins(pub(super) Arc<PluginSet>);

pub(super) struct PluginSet {
    pub catalog: Catalog,
    pub web: Arc<HttpClient>,
    /// For sources that name no proxy.
    pub source_web: Arc<HttpClient>,
    pub responses: Arc<Mutex<ResponseCache>>,
    pub connection: OnceLock<(Cluster, wait::WaitEngine)>,
    /// When a waiter was first asked about each uid and generation.
    pub first_seen: Mutex<HashMap<String, Instant>>,
    /// The gates of every chart.
    pub gates: Vec<PluginCall>,
    pub reviews: Reviews,
    /// True until [`Plugins::begin_changes`].
    pub is_dry: AtomicBool,
    members: BTreeMap<String, SitePlugin>,
    sandbox: Sandbox,
    cache_dir: Option<PathBuf>,
}

/// A plugin, with its permissions at this site and its state in this run.
pub(super) struct SitePlugin {
    pub plugin: Arc<Plugin>,
    pub permissions: Arc<Permissions>,
    pub changes: Arc<Mutex<Vec<PluginWrite>>>,
    pub log_filter: LogFilter,
    compiled: OnceCell<Result<Compiled>>,
}

impl PluginSet {
    pub fn new(
        catalog: Catalog,
        site: &Site,
        sandbox: Sandbox,
        net: &Net,
        cache_dir: Option<PathBuf>,
    ) -> Self {
        let member = |plugin: &Arc<Plugin>| {
            let grant = site.grants.get(plugin.name());
            let permissions = Permissions::new(&plugin.descriptor.asks, grant, plugin.embedded)
                .within(net.allowlist(), plugin.signer.is_some());
            let member = SitePlugin {
                plugin: plugin.clone(),
                permissions: Arc::new(permissions),
                changes: Arc::default(),
                log_filter: LogFilter::default(),
                compiled: OnceCell::new(),
            };
            (plugin.name().to_owned(), member)
        };
        let web = HttpClient::new(net.clone());
        Self {
            members: catalog.plugins().map(member).collect(),
            catalog,
            source_web: Arc::new(web.for_sources(None)),
            web: Arc::new(web),
            responses: Arc::default(),
            connection: OnceLock::new(),
            first_seen: Mutex::default(),
            gates: site.gates.clone(),
            reviews: Reviews::default(),
            is_dry: AtomicBool::new(true),
            sandbox,
            cache_dir,
        }
    }

    pub fn member(&self, name: &str) -> Result<&SitePlugin> {
        self.members.get(name).ok_or_else(|| {
            let message = format!("no plugin named `{name}` is loaded");
            Error::new(code::plugin::UNKNOWN, message)
        })
    }

    /// Compiles at the first call.
    pub async fn compiled<'a>(
        &self,
        member: &'a SitePlugin,
        events: &Events,
    ) -> Result<&'a Compiled> {
        let (plugin, cache_dir) = (&member.plugin, &self.cache_dir);
        let compile = || {
            self.sandbox
                .compile(plugin.clone(), cache_dir.clone(), events)
        };
        let compiled = member.compiled.get_or_init(compile).await;
        compiled.as_ref().map_err(Error::clone)
    }
}

impl Plugins {
    /// Lets plugins reach the cluster. Only the first call counts.
    pub fn connect(&self, cluster: Cluster, engine: wait::WaitEngine) {
        // By now every source has been fetched.
        *locked(&self.0.responses) = ResponseCache::default();
        self.0.connection.get_or_init(|| (cluster, engine));
    }

    /// Says that this run changes the cluster, so that its waiters need not keep to GET and HEAD.
    pub fn begin_changes(&self) {
        self.0.is_dry.store(false, Ordering::Relaxed);
    }

    /// The plugins whose code has run, in order of name.
    pub fn usage(&self) -> Vec<Usage> {
        let usage = |member: &SitePlugin| {
            let compiled = member.compiled.get()?.as_ref().ok()?;
            Some(Usage {
                name: member.plugin.name().to_owned(),
                version: member.plugin.descriptor.version.clone(),
                digest: member.plugin.digest().to_owned(),
                signer: member.plugin.signer.clone(),
                changes: locked(&member.changes).clone(),
                activity: locked(&compiled.activity).clone(),
            })
        };
        self.0.members.values().filter_map(usage).collect()
    }
}
