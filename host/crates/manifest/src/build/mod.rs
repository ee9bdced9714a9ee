//! Follows a Manifest's references, fills in defaults, and checks what no single document shows.

mod actions;
mod chart;
mod dependencies;
mod drift;
mod names;
mod order;
mod plugins;
mod reference;
mod site;
mod values;
mod values_from;
mod wait;

pub use order::needs_first;
pub use site::Builder;
