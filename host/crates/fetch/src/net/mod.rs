//! HTTP and OCI clients: TLS, proxies, credentials, retries and size limits.

mod blob;
mod client;
mod http;
mod login;
mod registry;
mod retry;

pub use blob::{Blob, Transfer, sha256_hex};
pub use client::{Net, NetSettings, install_crypto, shown, split_login};
pub use registry::{Artifact, OciReference, Registry};
pub use retry::{FetchFailure, STALL_TIMEOUT, TRANSFER_TIMEOUT, retry};
