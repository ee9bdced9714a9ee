//! End-to-end tests: the real binary against a real control plane. See `docs/contributing.md`.
#![cfg(test)]

#[macro_use]
pub mod support;

mod airship;
mod authoring;
mod bundles;
mod connecting;
mod deletions;
mod drift;
mod environments;
mod helm;
mod helm_yaml;
mod helmfile;
mod in_cluster;
mod kit;
mod lifecycle;
mod locking;
mod manifests;
mod manual;
mod masking;
mod misread;
mod output;
mod planning;
mod runner;
mod sandbox;
mod serve;
mod shipped;
mod shop;
mod soak;
mod sources;
mod stored_formats;
mod tiller;
mod waiting;
