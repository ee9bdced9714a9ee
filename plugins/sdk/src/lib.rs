//! Write an armada-run plugin in Rust.
//!
//! Implement [`Action`], [`Waiter`], [`Source`], [`Gate`], [`Observer`] or [`ValueSource`], and
//! export it. All that a plugin can reach is behind the [`Host`] that it is called with, which in a
//! native test is a [`testing::Fake`].
//!
//! ```
//! use armada_run_sdk::prelude::*;
//!
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct Settings {
//!     config_map: String,
//! }
//!
//! struct Stamp;
//! export_action!(Stamp);
//!
//! impl Action for Stamp {
//!     type Settings = Settings;
//!
//!     fn run(host: &Host, call: &ActionCall, with: Settings) -> Result<()> {
//!         let patch = json!({"data": {"release": call.release}});
//!         host.kube("configmaps").patch(&with.config_map, &patch)?;
//!         Ok(())
//!     }
//! }
//!
//! use armada_run_sdk::testing::{Fake, action_call};
//! let host = Fake::new().object("configmaps", json!({"metadata": {"name": "state"}})).host();
//! Stamp::run(&host, &action_call(Phase::PostUpgrade), Settings { config_map: "state".into() })?;
//! assert_eq!(host.fake().changes(), ["patch configmaps/state"]);
//! # Ok::<(), Error>(())
//! ```

#[cfg(target_family = "wasm")]
mod adapter;
#[doc(hidden)]
pub mod bindings;
mod error;
#[doc(hidden)]
pub mod export;
mod gate;
mod host;
mod http;
#[cfg(target_family = "wasm")]
mod imports;
mod kube;
mod object;
mod observer;
mod plugin;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod value_source;

pub use bindings::action::exports::armada_run::plugin::action::Phase;
pub use bindings::armada_run::plugin::http::{Request, Response};
pub use bindings::armada_run::plugin::kube::Propagation;
pub use bindings::armada_run::plugin::types::{Error, ErrorKind, KubeNeed, Needs};
pub use bindings::context::{History, Revision};
pub use bindings::gate::exports::armada_run::plugin1_1_0::gate::{Finding, Step};
pub use bindings::pod_log::Request as LogRequest;
pub use bindings::source::exports::armada_run::plugin::source::{Chart, Download};
pub use bindings::waiter::exports::armada_run::plugin::waiter::Verdict;
pub use error::Result;
pub use gate::{Gate, GateCall, Rendered};
pub use host::Host;
pub use kube::Kube;
pub use object::{Condition, Labels, Metadata, Object, Owner, selector};
pub use observer::Observer;
pub use plugin::{
    Action, ActionCall, Judgement, NoSettings, Source, SourceCall, Waiter, WaiterCall,
};
pub use serde_json::{Value, json};
pub use value_source::{Supplied, ValueSource, ValueSourceCall};

/// What most plugins need.
pub mod prelude {
    pub use crate::{
        Action, ActionCall, Chart, Condition, Download, Error, ErrorKind, Finding, Gate, GateCall,
        Host, Judgement, LogRequest, Needs, NoSettings, Object, Observer, Phase, Propagation,
        Request, Response, Result, Source, SourceCall, Step, Supplied, Value, ValueSource,
        ValueSourceCall, Verdict, Waiter, WaiterCall, export_action, export_gate, export_observer,
        export_source, export_value_source, export_waiter, json,
    };
}
