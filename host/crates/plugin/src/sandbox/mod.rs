//! Compiles a component once, and runs each call in a fresh, capped instance.

pub mod bindings;
mod cache;
mod call;
pub mod clock;
pub mod limits;
pub mod log;
mod memory;
mod state;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Semaphore;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

pub use call::{Compiled, SettingsCheck};
pub use state::{CallSubject, Scope, State};

use super::Plugin;
use diagnostics::{Error, Events, Location, Result, code};

/// How long a busy guest holds its thread before others get a turn.
const TICK: Duration = Duration::from_millis(5);

/// The wasm engine and its limits, shared by all runs. It starts when a plugin is first compiled.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<OnceLock<Result<Linker<State>, String>>>,
    large_calls: Arc<Semaphore>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            linker: Arc::default(),
            large_calls: Arc::new(Semaphore::new(limits::LARGE_CALLS)),
        }
    }
}

impl Sandbox {
    /// Compiles a plugin and links it. With a `cache_dir`, native code is read from it or kept there.
    pub(crate) async fn compile(
        &self,
        plugin: Arc<Plugin>,
        cache_dir: Option<PathBuf>,
        events: &Events,
    ) -> Result<Compiled> {
        let linker = self
            .linker
            .get_or_init(|| linker().map_err(|cause| format!("{cause:#}")));
        let linker = linker.clone().map_err(|cause| {
            let message = format!("cannot start the plugin sandbox: {cause}");
            Error::new(code::plugin::CRASHED, message)
        })?;
        let (moved, events, large_calls) =
            (plugin.clone(), events.clone(), self.large_calls.clone());
        let linked = tokio::task::spawn_blocking(move || {
            linker.instantiate_pre(&component(linker.engine(), &moved, cache_dir, &events)?)
        });
        match linked.await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(pre) => Ok(Compiled {
                plugin,
                pre,
                large_calls,
                activity: Arc::default(),
            }),
            Err(cause) => {
                let message = format!("plugin `{}` cannot be loaded: {cause:#}", plugin.name());
                Err(Error::new(code::plugin::COMPONENT, message)
                    .at(&Location::file(&plugin.origin))
                    .hint("a plugin may import only armada-run:plugin and WASI 0.2, without wasi:http"))
            }
        }
    }
}

fn component(
    engine: &Engine,
    plugin: &Plugin,
    cache_dir: Option<PathBuf>,
    events: &Events,
) -> wasmtime::Result<Component> {
    let name = plugin.name();
    let slot = cache_dir.map(|dir| cache::Slot::new(&dir, engine, plugin.digest()));
    if let Some(component) = slot.as_ref().and_then(|slot| slot.load(engine)) {
        events.debug(format!("plugin `{name}` loaded from the cache"));
        return Ok(component);
    }
    events.debug(format!("compiling plugin `{name}`"));
    let component = Component::from_binary(engine, &plugin.wasm)?;
    if let Some(Err(cause)) = slot.map(|slot| slot.store(&component)) {
        events.debug(format!("plugin `{name}` is not cached: {cause}"));
    }
    Ok(component)
}

fn linker() -> wasmtime::Result<Linker<State>> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(limits::STACK_BYTES)
        // Host calls run on the guest's stack, and must fit above a guest that has filled its share.
        .async_stack_size(4 * limits::STACK_BYTES);
    let engine = Engine::new(&config)?;

    // A thread, since a timer task would starve once guests had taken every worker.
    let weak = engine.weak();
    std::thread::Builder::new()
        .name("plugin-ticker".into())
        .spawn(move || {
            while weak
                .upgrade()
                .map(|engine| engine.increment_epoch())
                .is_some()
            {
                std::thread::sleep(TICK);
            }
        })?;

    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    bindings::Everything::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}
