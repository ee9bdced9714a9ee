//! HTTP and OCI clients: TLS, proxies, credentials, retries and size limits.

mod address;
mod blob;
mod client;
mod http;
mod login;
mod p521;
mod proxy;
mod reference;
mod registry;
mod response;
mod retry;
mod session;
mod tls;

pub use address::{conceal, shown, split_login};
pub use blob::{Blob, Transfer, scratch, sha256_hex};
pub use client::{Net, NetSettings, USER_AGENT};
pub use login::RegistryLogins;
pub(crate) use login::helm_settings;
pub use proxy::{Proxies, with_scheme};
pub use reference::{OciReference, sha256_of};
pub use registry::Registry;
pub use retry::{FetchFailure, STALL_TIMEOUT, TRANSFER_TIMEOUT, retry};
pub use session::basic_auth;
pub use tls::{TrustedServers, certificates, client_identity, crypto_provider, install_crypto};
