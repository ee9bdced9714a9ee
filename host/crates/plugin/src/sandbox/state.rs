//! What one call is given, and what the host keeps track of while it runs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::bindings::{ErrorKind, Fault, types};
use super::limits;
use super::memory::Memory;
use crate::grant::{Denial, Permission, Permissions};
use crate::outside::{Origin, Outside};
use crate::sandbox::clock::Clock;
use crate::sandbox::log::{Log, LogStream};
use diagnostics::Events;
use manifest::Values;

/// So that a plugin that keeps trying cannot fill the host's memory, or the error.
const DENIALS_KEPT: usize = 5;

/// What a call can see and reach.
pub struct Scope {
    pub permissions: Arc<Permissions>,
    /// `None` in a `check`, which may reach nothing.
    pub outside: Option<Arc<dyn Outside>>,
    /// `None` before the cluster is reached.
    pub subject: Option<CallSubject>,
    /// A source's `location`.
    pub origin: Option<Origin>,
    pub clock: Clock,
    pub events: Events,
}

impl Scope {
    /// A scope with nothing but the log and the clock.
    pub fn empty(time: Duration, events: &Events) -> Self {
        Self {
            permissions: Arc::default(),
            outside: None,
            subject: None,
            origin: None,
            clock: Clock::real(time),
            events: events.clone(),
        }
    }
}

/// The release that a call is about.
pub struct CallSubject {
    pub namespace: String,
    pub values: Arc<Values>,
    /// The new render and the previous one. Only actions have them.
    pub renders: Option<(Vec<Value>, Vec<Value>)>,
    /// Waiters also run under `status` and `plan`, which promise to change nothing.
    pub read_only: bool,
}

/// The data of one store.
pub struct State {
    pub scope: Scope,
    pub log: Log,
    /// The host call in progress, for the error if time runs out.
    pub busy: Option<String>,
    pub panic: Option<String>,
    pub(super) denials: Vec<String>,
    /// What a wider grant would have allowed.
    pub(super) ungranted: Vec<Permission>,
    pub(super) memory: Memory,
    wasi: WasiCtx,
    table: ResourceTable,
}

impl State {
    pub(super) fn new(plugin: &str, scope: Scope, memory: Memory) -> Self {
        let log = Log::new(plugin, &scope.events);
        let wasi = WasiCtx::builder()
            .stdout(LogStream(log.clone()))
            .stderr(LogStream(log.clone()))
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(1 << 20)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);
        Self {
            scope,
            log,
            busy: None,
            panic: None,
            denials: Vec::new(),
            ungranted: Vec::new(),
            memory,
            wasi,
            table,
        }
    }

    /// The way out of the sandbox, unless this is a `check`.
    pub fn outside(&mut self) -> Result<Arc<dyn Outside>, Fault> {
        let outside = self.scope.outside.clone();
        outside.ok_or_else(|| {
            self.deny("may use only the log and the clock while it checks its settings")
        })
    }

    /// The gate that every use of a capability passes.
    pub fn permit(&mut self, want: Permission) -> Result<(), Fault> {
        self.scope.permissions.check(&want).map_err(|refusal| {
            let fault = self.deny(refusal.explain(&want));
            if refusal == Denial::NotGranted && self.ungranted.len() < DENIALS_KEPT {
                self.ungranted.push(want);
            }
            fault
        })
    }

    /// Refuses a request, and remembers it, so that the plugin cannot hide or reword the refusal.
    pub fn deny(&mut self, why: impl AsRef<str>) -> Fault {
        let why = self.log.line(why.as_ref());
        if self.denials.len() < DENIALS_KEPT && !self.denials.contains(&why) {
            self.denials.push(why.clone());
        }
        Fault::new(ErrorKind::Denied, why)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl types::Host for State {}
