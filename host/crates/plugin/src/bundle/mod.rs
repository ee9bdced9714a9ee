//! Folders of plugins, and the signed bundles that vouch for them.
//!
//! A bundle is read into memory once. Its signature vouches for its lock, its lock for its
//! plugins, and those same bytes are what the caller gets.

mod artifact;
mod files;
mod folder;
mod key;
mod lock;
mod open;
mod secret;
mod signature;

#[cfg(test)]
mod tests;

pub use files::{Bundle, LOCK, SIGNATURE};
pub use key::{PublicKey, Trust};
pub use lock::{LockChange, LockStatus, Locked, PluginLock};
pub use open::{Opened, open, open_member};
pub use secret::SecretKey;
