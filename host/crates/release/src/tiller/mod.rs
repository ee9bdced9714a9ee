//! The Tiller back end: Helm 2 over native gRPC. Go paths in comments are those of Helm v2.17.0.

mod calls;
mod check;
mod client;
mod compare;
mod connect;
mod convert;
mod dial;
mod failure;
mod hapi;
mod hooks;
mod in_flight;
mod inventory;
mod notes;
mod operation;
mod options;
mod pending;
mod range;
mod read;
mod records;
mod recover;
mod requirements;
mod storage;
mod stored;
mod tls;
mod write;

pub use connect::{Tiller, connect, holds_any};
pub use options::{TillerOptions, Tls};
