//! HTTP and OCI clients: TLS, proxies, credentials, retries and size limits.

mod blob;
mod client;
mod http;
mod login;
mod registry;
mod retry;

pub use blob::{Blob, Transfer, scratch, sha256_hex};
pub use client::{Net, NetSettings, USER_AGENT, install_crypto, shown, split_login};
pub use registry::{OciReference, Registry, sha256_of};
pub use retry::{FetchFailure, STALL_TIMEOUT, TRANSFER_TIMEOUT, retry};
