//! A host in memory, for native unit tests: `Fake::new().env("TOKEN", "x").host()`.
//!
//! It grants everything and never really waits. `armada-run plugin test` runs the component
//! itself, and checks grants too.

mod cluster;
mod context;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

pub use cluster::Objects;

use crate::bindings::armada_run::plugin::log::Level;
use crate::host::millis;
use crate::{
    ActionCall, Error, ErrorKind, GateCall, Host, Phase, Request, Response, Result, Step, Value,
    json,
};

/// 2026-01-01T00:00:00Z, at which the clock starts.
const START: u64 = 1_767_225_600_000;

type Server = Box<dyn FnMut(&Request) -> Result<Response>>;
type Controller = Box<dyn FnMut(&mut Objects)>;
type Admission = Box<dyn Fn(&Value) -> Result<()>>;

/// A call for the chart `app`, released as `demo-app` in the namespace `default`.
pub fn action_call(phase: Phase) -> ActionCall {
    ActionCall {
        phase,
        chart: "app".into(),
        release: "demo-app".into(),
        namespace: "default".into(),
    }
}

/// A change of that chart, from no objects to these.
pub fn gate_call(step: Step, after: impl IntoIterator<Item = Value>) -> GateCall {
    GateCall {
        chart: "app".into(),
        release: "demo-app".into(),
        namespace: "default".into(),
        step,
        before: Default::default(),
        after: after.into_iter().collect(),
    }
}

/// The world that a plugin sees in a test, and a record of what it did there.
pub struct Fake {
    objects: RefCell<Objects>,
    controller: RefCell<Controller>,
    admission: Admission,
    server: RefCell<Server>,
    env: BTreeMap<String, String>,
    values: Value,
    rendered: Vec<Value>,
    previous: Vec<Value>,
    context: context::FakeContext,
    timeout: u64,
    elapsed: Cell<u64>,
    log: RefCell<Vec<String>>,
    changes: RefCell<Vec<String>>,
    requests: RefCell<Vec<Request>>,
}

impl Default for Fake {
    fn default() -> Fake {
        Fake {
            objects: RefCell::default(),
            controller: RefCell::new(Box::new(|_| ())),
            admission: Box::new(|_| Ok(())),
            server: RefCell::new(Box::new(|_| {
                Err(Error::new(ErrorKind::Unavailable, "connection refused"))
            })),
            env: BTreeMap::new(),
            values: json!({}),
            rendered: Vec::new(),
            previous: Vec::new(),
            context: context::FakeContext::default(),
            timeout: 300_000,
            elapsed: Cell::new(0),
            log: RefCell::default(),
            changes: RefCell::default(),
            requests: RefCell::default(),
        }
    }
}

impl Fake {
    /// An empty cluster, no server, and five minutes.
    pub fn new() -> Fake {
        Fake::default()
    }

    /// Puts an object of a type such as `jobs.batch` in the cluster.
    pub fn object(self, resource_type: &str, object: Value) -> Fake {
        self.objects.borrow_mut().add(resource_type, object);
        self
    }

    /// Plays the cluster's controllers. While the plugin waits it is called again and again, and
    /// once it changes nothing the wait times out.
    pub fn controller(self, controller: impl FnMut(&mut Objects) + 'static) -> Fake {
        Fake {
            controller: RefCell::new(Box::new(controller)),
            ..self
        }
    }

    /// Decides whether an object may be created.
    pub fn admission(self, admission: impl Fn(&Value) -> Result<()> + 'static) -> Fake {
        Fake {
            admission: Box::new(admission),
            ..self
        }
    }

    /// Answers HTTP requests.
    pub fn server(self, server: impl FnMut(&Request) -> Result<Response> + 'static) -> Fake {
        Fake {
            server: RefCell::new(Box::new(server)),
            ..self
        }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Fake {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the chart's values.
    pub fn values(self, values: Value) -> Fake {
        Fake { values, ..self }
    }

    /// Sets what the chart renders now.
    pub fn rendered(self, rendered: Vec<Value>) -> Fake {
        Fake { rendered, ..self }
    }

    /// Sets the objects of the revision that is being replaced.
    pub fn previous(self, previous: Vec<Value>) -> Fake {
        Fake { previous, ..self }
    }

    /// Sets how long the call may take.
    pub fn timeout(self, timeout: Duration) -> Fake {
        Fake {
            timeout: millis(timeout),
            ..self
        }
    }

    /// The host to call the plugin with.
    pub fn host(self) -> Host {
        Host(self)
    }

    /// The lines logged, such as `warning: no such Job`.
    pub fn log(&self) -> Vec<String> {
        self.log.borrow().clone()
    }

    /// The writes to the cluster, such as `delete jobs.batch/migrate`.
    pub fn changes(&self) -> Vec<String> {
        self.changes.borrow().clone()
    }

    /// The HTTP requests sent.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.borrow().clone()
    }
}

impl Host {
    /// What the plugin has done so far.
    pub fn fake(&self) -> &Fake {
        &self.0
    }
}

/// The imports, but for `kube`.
impl Fake {
    pub(crate) fn write_log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warning => "warning",
        };
        self.log.borrow_mut().push(format!("{level}: {message}"));
    }

    pub(crate) fn now(&self) -> u64 {
        START.saturating_add(self.elapsed.get())
    }

    pub(crate) fn time_left(&self) -> u64 {
        self.timeout.saturating_sub(self.elapsed.get())
    }

    pub(crate) fn sleep(&self, duration: u64) {
        assert!(
            duration < self.time_left(),
            "the host would end the call during this sleep"
        );
        self.elapsed.set(self.elapsed.get() + duration);
    }

    pub(crate) fn variable(&self, name: &str) -> Result<Option<String>> {
        Ok(self.env.get(name).cloned())
    }

    pub(crate) fn send(&self, request: &Request) -> Result<Response> {
        self.requests.borrow_mut().push(request.clone());
        self.server.borrow_mut()(request)
    }

    pub(crate) fn release_values(&self) -> Result<String> {
        Ok(self.values.to_string())
    }

    pub(crate) fn release_objects(&self, kind: Option<&str>) -> Result<Vec<String>> {
        Ok(of_kind(&self.rendered, kind))
    }

    pub(crate) fn release_previous_objects(&self, kind: Option<&str>) -> Result<Vec<String>> {
        Ok(of_kind(&self.previous, kind))
    }
}

fn of_kind(objects: &[Value], kind: Option<&str>) -> Vec<String> {
    let wanted = |object: &&Value| kind.is_none_or(|kind| object["kind"] == kind);
    objects
        .iter()
        .filter(wanted)
        .map(Value::to_string)
        .collect()
}
