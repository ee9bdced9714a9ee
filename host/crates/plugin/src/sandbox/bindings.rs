//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../../wit/1.1",
    // No plugin need export them all; each is looked up by itself.
    inline: "
        package armada-run:host;
        world everything {
            include armada-run:plugin/imports@1.1.0;
            export armada-run:plugin/action@1.0.0;
            export armada-run:plugin/waiter@1.0.0;
            export armada-run:plugin/source@1.0.0;
            export armada-run:plugin/gate@1.1.0;
            export armada-run:plugin/observer@1.1.0;
            export armada-run:plugin/value-source@1.1.0;
        }
    ",
    world: "armada-run:host/everything",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use armada_run::plugin1_0_0::types::{Error as Fault, ErrorKind, Needs};
pub use armada_run::plugin1_0_0::{clock, env, http, kube, log, release, types};
pub use armada_run::plugin1_1_0::{context, mask, pod_log};
pub use exports::armada_run::plugin1_0_0::{action, source, waiter};
pub use exports::armada_run::plugin1_1_0::{gate, observer, value_source};

impl Fault {
    /// An error for a plugin, with no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
        }
    }

    /// The plugin's request is malformed.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// The request was carried out, and failed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }
}
