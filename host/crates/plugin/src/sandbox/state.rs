//! What one call is given, and what the host keeps track of while it runs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::bindings::{ErrorKind, Fault, types};
use super::limits;
use super::memory::Memory;
use crate::grant::{Denial, Permission, Permissions};
use crate::outside::{Origin, Outside};
use crate::sandbox::clock::Clock;
use crate::sandbox::log::{Log, LogStream};
use crate::{Activity, ReleaseContext, Role};
use cluster::locked;
use diagnostics::Events;
use manifest::{ChartDocument, Values};

/// How many refusals a call keeps for its error, however often the plugin tries.
const DENIALS_KEPT: usize = 5;
/// The most entries in each list of an [`Activity`].
const RECORDED: usize = 1000;
const RECORDED_CHARS: usize = 2000;

/// What a call can see and reach.
pub struct Scope {
    pub permissions: Arc<Permissions>,
    /// `None` in a `check`, which may reach nothing.
    pub outside: Option<Arc<dyn Outside>>,
    /// `None` for a source and an observer.
    pub subject: Option<CallSubject>,
    /// A source's `location`.
    pub origin: Option<Origin>,
    /// Whether the run promises to change nothing, as `plan` and `status` do.
    pub is_dry: bool,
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
            is_dry: false,
            clock: Clock::real(time),
            events: events.clone(),
        }
    }
}

/// The release that a call is about.
pub struct CallSubject {
    pub namespace: String,
    /// `None` for a value source, since the values are not complete until it has answered.
    pub values: Option<Arc<Values>>,
    /// Only actions and gates have it.
    pub context: Option<Arc<ReleaseContext>>,
}

impl CallSubject {
    pub fn of(chart: &ChartDocument, context: Option<&Arc<ReleaseContext>>) -> Self {
        Self {
            namespace: chart.namespace.clone(),
            values: Some(context.map_or(&chart.values, |it| &it.values).clone()),
            context: context.cloned(),
        }
    }
}

/// The data of one store.
pub struct State {
    pub role: Role,
    pub scope: Scope,
    pub log: Log,
    /// The host call in progress, for the error if time runs out.
    pub busy: Option<String>,
    pub panic: Option<String>,
    pub(super) denials: Vec<String>,
    /// What a wider grant would have allowed.
    pub(super) ungranted: Vec<Permission>,
    pub(super) memory: Memory,
    activity: Arc<Mutex<Activity>>,
    wasi: WasiCtx,
    table: ResourceTable,
}

impl State {
    pub(super) fn new(
        plugin: &str,
        role: Role,
        scope: Scope,
        memory: Memory,
        activity: Arc<Mutex<Activity>>,
    ) -> Self {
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
            role,
            activity,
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

    /// Refuses a request that the plugin's permissions do not cover.
    pub fn permit(&mut self, want: Permission) -> Result<(), Fault> {
        self.scope.permissions.check(&want).map_err(|refusal| {
            let fault = self.deny(refusal.explain(&want));
            if refusal == Denial::NotGranted && self.ungranted.len() < DENIALS_KEPT {
                self.ungranted.push(want);
            }
            fault
        })
    }

    /// Adds `text` to one of the lists in the run's record.
    pub fn record(&self, list: impl FnOnce(&mut Activity) -> &mut BTreeSet<String>, text: &str) {
        let mut activity = locked(&self.activity);
        let list = list(&mut activity);
        if list.len() < RECORDED {
            list.insert(text.chars().take(RECORDED_CHARS).collect());
        }
    }

    /// Refuses a request, and remembers it, so that the plugin cannot hide or reword the refusal.
    pub fn deny(&mut self, why: impl AsRef<str>) -> Fault {
        let why = self.log.line(why.as_ref());
        self.record(|activity| &mut activity.refusals, &why);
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
