//! One call: a fresh instance, the caps on it, and the error if it goes wrong.

use std::sync::Arc;

use tokio::sync::Semaphore;
use wasmtime::component::InstancePre;
use wasmtime::{Store, Trap, UpdateDeadline};

use super::bindings::{ErrorKind, Fault, Needs, action, source, waiter};
use super::limits::{self, Limit};
use super::memory::Memory;
use super::state::{Scope, State};
use crate::Plugin;
use diagnostics::{Error, Result, code};

/// A plugin that is ready to be called.
pub struct Compiled {
    pub(super) plugin: Arc<Plugin>,
    pub(super) pre: InstancePre<State>,
    pub(super) large_calls: Arc<Semaphore>,
}

/// What a `check` is given.
pub enum SettingsCheck {
    Action(String),
    Waiter(String),
    Source(source::Call),
}

/// Runs `$method` of the exported `$interface` in a fresh instance, within the scope's time.
macro_rules! call {
    ($self:ident, $scope:ident, $bytes:expr, $interface:ident, $method:ident, $argument:expr) => {{
        let (time, left) = ($scope.clock.allowed(), $scope.clock.real_time_left());
        let mut store = $self.store($scope, $bytes);
        let work = async {
            let instance = $self.pre.instantiate_async(&mut store).await?;
            let guest = $interface::GuestIndices::new(&$self.pre)?.load(&mut store, &instance)?;
            guest.$method(&mut store, $argument).await
        };
        let outcome = tokio::time::timeout(left, work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Limit::Time(time).into()));
        $self.conclude(store.into_data(), $bytes, outcome)
    }};
}

/// A source may return an archive.
const SOURCE_BYTES: usize = limits::BODY_BYTES;
const BYTES: usize = limits::MESSAGE_BYTES;

impl Compiled {
    /// Has the plugin check its settings.
    pub async fn check(&self, check: &SettingsCheck, scope: Scope) -> Result<Needs> {
        match check {
            SettingsCheck::Action(settings) => {
                call!(self, scope, BYTES, action, call_check, settings)
            }
            SettingsCheck::Waiter(settings) => {
                call!(self, scope, BYTES, waiter, call_check, settings)
            }
            SettingsCheck::Source(call) => call!(self, scope, BYTES, source, call_check, call),
        }
    }

    /// Runs an action.
    pub async fn run(&self, call: &action::Call, scope: Scope) -> Result<()> {
        call!(self, scope, BYTES, action, call_run, call)
    }

    /// Asks a waiter.
    pub async fn judge(&self, call: &waiter::Call, scope: Scope) -> Result<waiter::Judgement> {
        call!(self, scope, BYTES, waiter, call_judge, call)
    }

    /// Asks a source.
    pub async fn fetch(&self, call: &source::Call, scope: Scope) -> Result<source::Chart> {
        call!(self, scope, SOURCE_BYTES, source, call_fetch, call)
    }

    fn store(&self, scope: Scope, message_bytes: usize) -> Store<State> {
        let memory = Memory::new(self.large_calls.clone());
        let state = State::new(self.plugin.name(), scope, memory);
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

    fn conclude<T>(
        &self,
        state: State,
        message_bytes: usize,
        outcome: wasmtime::Result<Result<T, Fault>>,
    ) -> Result<T> {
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
            Err(trap) => trapped(name, &state, message_bytes, &trap),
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
                .hint("if the plugin should be able to do that, put the document above in the manifest");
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
        } else {
            code::plugin::FAILED
        };
        Error::new(code, format!("plugin `{name}`: {message}"))
    };
    error.hint = fault.hint.as_ref().map(|hint| state.log.line(hint));
    error
}

fn trapped(name: &str, state: &State, message_bytes: usize, trap: &wasmtime::Error) -> Error {
    let cause = trap.root_cause().to_string();
    let limit = match trap.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => Some(Limit::Stack),
        // wasmtime keeps this error's type to itself.
        _ if cause.contains("fuel allocated for hostcalls") => Some(Limit::Message(message_bytes)),
        _ => trap.downcast_ref::<Limit>().copied(),
    };
    if let Some(limit) = limit {
        let queued = state.memory.is_queued();
        let busy = (state.busy.as_deref())
            .or(queued.then_some("waiting for other plugins to free memory"))
            .map(|busy| format!(" while {}", state.log.line(busy)));
        let message = format!(
            "plugin `{name}` was stopped at its {limit}{}",
            busy.unwrap_or_default()
        );
        return Error::new(code::plugin::LIMIT, message).hint(match limit {
            Limit::Time(_) => "an action has its own `timeout` or what is left of the chart's; other limits are fixed",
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
