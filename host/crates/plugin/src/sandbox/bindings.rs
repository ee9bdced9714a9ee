//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../../wit",
    // No plugin need export all three; each is looked up by itself.
    inline: "
        package armada-run:host;
        world everything {
            include armada-run:plugin/imports@1.0.0;
            export armada-run:plugin/action@1.0.0;
            export armada-run:plugin/waiter@1.0.0;
            export armada-run:plugin/source@1.0.0;
        }
    ",
    world: "armada-run:host/everything",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use armada_run::plugin::types::{Error as Fault, ErrorKind, Needs};
pub use armada_run::plugin::{clock, env, http, kube, log, release, types};
pub use exports::armada_run::plugin::{action, source, waiter};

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
