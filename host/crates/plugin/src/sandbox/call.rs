//! One call: a fresh instance, the caps on it, and the error if it goes wrong.

use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use wasmtime::component::InstancePre;
use wasmtime::{Store, Trap, UpdateDeadline};

use super::bindings::{
    ErrorKind, Fault, Needs, action, gate, observer, source, value_source, waiter,
};
use super::limits::{self, Limit};
use super::memory::Memory;
use super::state::{Scope, State};
use crate::{Activity, Plugin, Role};
use cluster::locked;
use diagnostics::{Error, Result, code};

/// A plugin that is ready to be called.
pub struct Compiled {
    pub(super) plugin: Arc<Plugin>,
    pub(super) pre: InstancePre<State>,
    pub(super) large_calls: Arc<Semaphore>,
    /// What its calls have done.
    pub activity: Arc<Mutex<Activity>>,
}

/// What a `check` is given.
pub enum SettingsCheck {
    Action(String),
    Waiter(String),
    Source(source::Call),
    Gate(String),
    Observer(String),
    ValueSource(String),
}

impl SettingsCheck {
    /// The interface whose `check` it is for.
    pub fn role(&self) -> Role {
        match self {
            Self::Action(_) => Role::Action,
            Self::Waiter(_) => Role::Waiter,
            Self::Source(_) => Role::Source,
            Self::Gate(_) => Role::Gate,
            Self::Observer(_) => Role::Observer,
            Self::ValueSource(_) => Role::ValueSource,
        }
    }
}

/// Runs `$method` of the exported `$interface` in a fresh instance, within the scope's time.
macro_rules! call {
    ($self:ident, $scope:ident, $role:expr, $interface:ident, $method:ident, $argument:expr) => {{
        let clock = $scope.clock.clone();
        let mut store = $self.store($scope, $role);
        let work = async {
            let instance = $self.pre.instantiate_async(&mut store).await?;
            let guest = $interface::GuestIndices::new(&$self.pre)?.load(&mut store, &instance)?;
            guest.$method(&mut store, $argument).await
        };
        let outcome = clock.limit(Box::pin(work)).await;
        let outcome = outcome.unwrap_or_else(|| Err(Limit::Time(clock.real_time_allowed()).into()));
        $self.conclude(store.into_data(), outcome)
    }};
}

/// The most that a plugin may hand to the host at once. A source may return an archive.
fn message_bytes(state: &State) -> usize {
    match state.role {
        Role::Source if state.scope.outside.is_some() => limits::BODY_BYTES,
        _ => limits::MESSAGE_BYTES,
    }
}

impl Compiled {
    /// Has the plugin check its settings.
    pub async fn check(&self, check: &SettingsCheck, scope: Scope) -> Result<Needs> {
        let role = check.role();
        match check {
            SettingsCheck::Action(with) => call!(self, scope, role, action, call_check, with),
            SettingsCheck::Waiter(with) => call!(self, scope, role, waiter, call_check, with),
            SettingsCheck::Source(call) => call!(self, scope, role, source, call_check, call),
            SettingsCheck::Gate(with) => call!(self, scope, role, gate, call_check, with),
            SettingsCheck::Observer(with) => call!(self, scope, role, observer, call_check, with),
            SettingsCheck::ValueSource(with) => {
                call!(self, scope, role, value_source, call_check, with)
            }
        }
    }

    /// Runs an action.
    pub async fn run(&self, call: &action::Call, scope: Scope) -> Result<()> {
        call!(self, scope, Role::Action, action, call_run, call)
    }

    /// Asks a waiter.
    pub async fn judge(&self, call: &waiter::Call, scope: Scope) -> Result<waiter::Judgement> {
        call!(self, scope, Role::Waiter, waiter, call_judge, call)
    }

    /// Asks a source.
    pub async fn fetch(&self, call: &source::Call, scope: Scope) -> Result<source::Chart> {
        call!(self, scope, Role::Source, source, call_fetch, call)
    }

    /// Asks a gate.
    pub async fn review(&self, call: &gate::Call, scope: Scope) -> Result<Vec<gate::Finding>> {
        call!(self, scope, Role::Gate, gate, call_review, call)
    }

    /// Tells an observer.
    pub async fn notify(&self, call: &observer::Call, scope: Scope) -> Result<()> {
        call!(self, scope, Role::Observer, observer, call_notify, call)
    }

    /// Asks a value source.
    pub async fn value(
        &self,
        call: &value_source::Call,
        scope: Scope,
    ) -> Result<value_source::Answer> {
        call!(
            self,
            scope,
            Role::ValueSource,
            value_source,
            call_fetch,
            call
        )
    }

    fn store(&self, scope: Scope, role: Role) -> Store<State> {
        if scope.outside.is_some() {
            *locked(&self.activity).calls.entry(role).or_default() += 1;
        }
        let memory = Memory::new(self.large_calls.clone(), scope.clock.clone());
        let state = State::new(
            self.plugin.name(),
            role,
            scope,
            memory,
            self.activity.clone(),
        );
        let message_bytes = message_bytes(&state);
        let mut store = Store::new(self.pre.engine(), state);
        store.limiter_async(|state| &mut state.memory);
        store.set_hostcall_fuel(message_bytes);
        store.set_max_component_handles(limits::HANDLES);
        store.set_epoch_deadline(1);
        // Yielding is what lets a timeout or a signal end a guest that never returns.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }

    fn conclude<T>(&self, state: State, outcome: wasmtime::Result<Result<T, Fault>>) -> Result<T> {
        state.log.flush();
        let name = self.plugin.name();
        let mut error = match outcome {
            Ok(Ok(answer)) => {
                for denial in &state.denials {
                    let message = format!("plugin `{name}` {denial}");
                    state
                        .scope
                        .events
                        .warn(Error::new(code::plugin::WARNING, message));
                }
                return Ok(answer);
            }
            Ok(Err(fault)) => reported(name, &state, &fault),
            Err(trap) => trapped(name, &state, &trap),
        };
        let unsaid = state
            .denials
            .iter()
            .filter(|denial| !error.message.contains(*denial));
        let unsaid: Vec<_> = unsaid.map(|denial| format!("it {denial}")).collect();
        error = error.details(unsaid);
        if !state.ungranted.is_empty() {
            error = error
                .details(state.scope.permissions.document(name, &state.ungranted))
                .hint(
                    "if the plugin should be able to do that, put the document above in the site",
                );
        }
        Err(error)
    }
}

fn reported(name: &str, state: &State, fault: &Fault) -> Error {
    let message = state.log.line(&fault.message);
    let mut error = if state.denials.contains(&message) {
        Error::new(code::plugin::DENIED, format!("plugin `{name}` {message}"))
    } else {
        let denied = fault.kind == ErrorKind::Denied || !state.denials.is_empty();
        let code = if denied {
            code::plugin::DENIED
        } else if fault.kind == ErrorKind::NotFound && state.role == Role::ValueSource {
            code::run::VALUE_MISSING
        } else {
            code::plugin::FAILED
        };
        Error::new(code, format!("plugin `{name}`: {message}"))
    };
    error.hint = fault.hint.as_ref().map(|hint| state.log.line(hint));
    error
}

fn trapped(name: &str, state: &State, trap: &wasmtime::Error) -> Error {
    let cause = trap.root_cause().to_string();
    let limit = match trap.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => Some(Limit::Stack),
        // wasmtime does not export this error's type.
        _ if cause.contains("fuel allocated for hostcalls") => {
            Some(Limit::Message(message_bytes(state)))
        }
        _ => trap.downcast_ref::<Limit>().copied(),
    };
    if let Some(limit) = limit {
        let busy = (state.busy.as_deref()).map(|busy| format!(" while {}", state.log.line(busy)));
        let message = format!(
            "plugin `{name}` was stopped at its {limit}{}",
            busy.unwrap_or_default()
        );
        return Error::new(code::plugin::LIMIT, message).hint(match limit {
            Limit::Time(_) if state.role == Role::Action => {
                "an action has its own `timeout`, or what is left of the chart's"
            }
            Limit::Time(_) if state.busy.is_some() => {
                "this limit is fixed: find out why the wait was so long"
            }
            _ => "this limit is fixed: tell the plugin's author",
        });
    }
    let message = match (&state.panic, trap.downcast_ref::<Trap>()) {
        (Some(panic), _) => format!("plugin `{name}` panicked: {panic}"),
        // Rust keeps most of its stack in linear memory, and runs off the end of that first.
        (None, Some(Trap::MemoryOutOfBounds)) => {
            format!(
                "plugin `{name}` crashed: it overflowed its stack or reached outside its memory"
            )
        }
        (None, _) => format!("plugin `{name}` crashed: {}", state.log.line(&cause)),
    };
    Error::new(code::plugin::CRASHED, message)
        .hint("this is a fault of the plugin: tell its author")
}
