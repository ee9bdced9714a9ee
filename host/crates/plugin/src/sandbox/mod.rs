//! Compiles a component once, and runs each call in a fresh, capped instance.

pub mod bindings;
mod cache;
mod call;
pub mod limits;
mod memory;
mod state;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

pub use call::SettingsCheck;
pub use state::{CallSubject, Scope, State};

use super::Plugin;
use diagnostics::{Error, Events, Location, Result, code};

/// How long a busy guest holds its thread before others get a turn.
const TICK: Duration = Duration::from_millis(5);

/// The compiler and the host's functions, shared by all plugins of a run.
pub struct Runtime {
    linker: Linker<State>,
    cache_dir: Option<PathBuf>,
    large_calls: Arc<Semaphore>,
}

/// A plugin that is ready to be called.
pub struct Compiled {
    plugin: Arc<Plugin>,
    pre: InstancePre<State>,
    large_calls: Arc<Semaphore>,
}

impl Runtime {
    /// With no `cache_dir`, native code is neither read from disk nor kept.
    pub fn new(cache_dir: Option<&Path>) -> Result<Arc<Self>> {
        let linker = linker().map_err(|cause| {
            Error::new(
                code::plugin::CRASHED,
                format!("cannot start the plugin sandbox: {cause:#}"),
            )
        })?;
        Ok(Arc::new(Self {
            linker,
            cache_dir: cache_dir.map(Path::to_owned),
            large_calls: Arc::new(Semaphore::new(limits::LARGE_CALLS)),
        }))
    }

    /// Compiles a plugin, or loads it from the cache, and links it.
    pub async fn compile(
        self: Arc<Self>,
        plugin: Arc<Plugin>,
        events: &Events,
    ) -> Result<Compiled> {
        let (moved, events) = (plugin.clone(), events.clone());
        let large_calls = self.large_calls.clone();
        let linked = tokio::task::spawn_blocking(move || {
            self.linker
                .instantiate_pre(&self.component(&moved, &events)?)
        });
        match linked.await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(pre) => Ok(Compiled {
                plugin,
                pre,
                large_calls,
            }),
            Err(cause) => {
                let message = format!("plugin `{}` cannot be loaded: {cause:#}", plugin.name());
                Err(Error::new(code::plugin::COMPONENT, message)
                    .at(&Location::file(&plugin.origin))
                    .hint("a plugin may import only armada-run:plugin and WASI 0.2, without wasi:http"))
            }
        }
    }

    fn component(&self, plugin: &Plugin, events: &Events) -> wasmtime::Result<Component> {
        let (engine, name) = (self.linker.engine(), plugin.name());
        let slot = self
            .cache_dir
            .as_ref()
            .map(|dir| cache::Slot::new(dir, engine, plugin.digest()));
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
