//! A chart as a tree of files: loading, ignore rules, subcharts and the digest.

mod archive;
mod ignore;
mod limits;
mod load;
mod model;
mod objects;
mod tree;
mod unpack;
mod write;

#[cfg(test)]
mod tests;

pub use archive::Archive;
pub use load::{Loader, Parts};
pub use model::Chart;
pub use tree::{Child, Disk, Tree, TreeNode};
pub use unpack::Limits;
