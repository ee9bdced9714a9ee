//! Helm 3 and 4. We read their storage ourselves, and run `helm` only to render and to write.

mod check;
mod command;
mod compare;
mod folders;
mod offline;
mod program;
mod read;
mod record;
mod revisions;
mod storage;
mod values;
mod write;

pub use offline::Renderer;
pub use read::Helm;
pub use record::Driver;
