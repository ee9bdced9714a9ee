//! The host's functions, a module per interface. Each checks a request before it leaves the sandbox.

mod clock;
mod env;
pub mod http;
pub mod kube;
mod log;
mod mask;
mod release;
pub mod reserved;
