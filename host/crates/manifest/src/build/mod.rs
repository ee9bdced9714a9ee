//! Follows a Manifest's references, fills in defaults, and checks what no single document shows.

mod actions;
mod chart;
mod dependencies;
mod drift;
mod names;
mod order;
mod reference;
mod site;
mod values;
mod wait;

pub use site::Builder;
