//! What all requests share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::auth::Authenticator;
use crate::conf::ArmadaConf;
use crate::policy::PolicyFiles;
use crate::tls::TlsFiles;
use diagnostics::Result;
use engine::{ConnectOptions, Metrics, Output, Runner};
use fetch::{Allowlist, Env, net::NetSettings};

/// What the operator chose. Nothing in a request can change it.
pub struct ServerSettings {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
    pub token_file: Option<PathBuf>,
    /// How many requests that write may be under way, and as many that only read.
    pub max_requests: u16,
    pub env: Env,
    pub connect: ConnectOptions,
    pub downloads: NetSettings,
    /// What a posted site may reach.
    pub allowlist: Allowlist,
    pub plugins: Vec<String>,
    pub trust: Vec<PathBuf>,
    /// A result as the command line shows it.
    pub render: fn(&Output, Screen) -> String,
}

/// Where a client will show a result.
#[derive(Clone, Copy)]
pub struct Screen {
    /// A terminal's columns and rows.
    pub size: Option<(usize, usize)>,
    pub colour: bool,
}

pub struct Server {
    pub settings: ServerSettings,
    pub runner: Runner,
    pub authenticator: Authenticator,
    pub policy: PolicyFiles,
    pub metrics: Metrics,
    /// Requests in progress. Counted separately, so that readers cannot keep out those who deploy.
    pub readers: Arc<Semaphore>,
    pub writers: Arc<Semaphore>,
    pub stop: CancellationToken,
}

impl Server {
    pub fn new(
        mut settings: ServerSettings,
        conf: ArmadaConf,
        runner: Runner,
        stop: CancellationToken,
    ) -> Result<Self> {
        let conf = conf.with_paste()?;
        let seconds = conf
            .number::<u32>("DEFAULT", "lock_acquire_timeout")?
            .unwrap_or(60);
        settings.connect.lock_timeout = Some(Duration::from_secs(seconds.into()));
        let slots = || Arc::new(Semaphore::new(settings.max_requests.into()));
        Ok(Self {
            authenticator: Authenticator::new(
                settings.token_file.as_deref(),
                &conf,
                &settings.env,
            )?,
            policy: PolicyFiles::load(&conf)?,
            metrics: Metrics::default(),
            readers: slots(),
            writers: slots(),
            settings,
            runner,
            stop,
        })
    }

    /// Returns once no request is being worked on, whether or not its client is still there.
    pub async fn idle(&self) {
        for slots in [&self.readers, &self.writers] {
            drop(slots.acquire_many(self.settings.max_requests.into()).await);
        }
    }
}
