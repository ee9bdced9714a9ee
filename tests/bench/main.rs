//! The benchmarks, which `scripts/bench` runs. Each starts its own clusters and prints Markdown.
#![cfg(test)]

#[path = "../e2e/support/mod.rs"]
pub mod support;

mod airship;
mod compare;
mod distance;
mod measure;
mod plugins;
mod scale;
mod server;
mod sites;
mod startup;
mod values;
mod waiting;

use clap::{Parser, ValueEnum};

use compare::Runner;
use support::Backend;

/// Measures armada-run. All of it takes about 35 minutes on two cores
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// Which benchmarks to run [default: all]
    names: Vec<Name>,
    /// Replaces the number in brackets
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    size: Option<u32>,
    /// Use only this Helm [default: both for `compare`, and 3 for the others]
    #[arg(long, value_parser = clap::value_parser!(u8).range(3..=4))]
    helm: Option<u8>,
    /// Which runners `compare` and `distance` measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "armada-run,helmfile,loop"
    )]
    runners: Vec<Runner>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// Install, rerun and change a site, against helmfile and a bare Helm loop (200 releases)
    Compare,
    /// The same site in 20 namespaces, 40 ms from its cluster (200 releases)
    Distance,
    /// Values files and SOPS against inline values, and a plan with 10 MB of values (200 releases)
    Values,
    /// Time, memory and API requests per release, as a site grows tenfold (2000 releases)
    Scale,
    /// The same for charts of OpenStack's size, as a site grows fourfold (40 charts)
    Large,
    /// Install and rerun a site through Tiller, and rerun as history grows (200 releases)
    Tiller,
    /// `--version`, and `validate` on a large manifest (51 runs)
    Startup,
    /// Rendering an Airship site, and one with more documents (10 times as many)
    Airship,
    /// From a pod turning ready to the next chart's Helm starting (100 times)
    Latency,
    /// API requests in a short wait and in a long one (60 seconds)
    Idle,
    /// Memory beside unrelated pods (10000 pods)
    Crowd,
    /// Loading a plugin, and calling a waiter (5000 calls)
    Plugins,
    /// What a `cel` gate adds to `plan` (200 releases)
    Gate,
    /// Memory while many plugins take all that they can (20 charts)
    Greedy,
    /// `serve`: `health` during 8 installs at once, then unchanged applies in a row (1000 applies)
    Server,
}

fn main() {
    let options = Options::parse();
    let helms = match options.helm {
        Some(3) => &[Backend::Helm3][..],
        Some(_) => &[Backend::Helm4],
        None => &[Backend::Helm3, Backend::Helm4],
    };
    let size = |default| options.size.map_or(default, |size| size as usize);
    let names = if options.names.is_empty() {
        Name::value_variants()
    } else {
        &options.names
    };
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    println!(
        "A {build} build, on {} cores that the cluster shares.",
        measure::cores()
    );
    for name in names {
        match name {
            Name::Compare => compare::run(size(200), helms, &options.runners),
            Name::Distance => distance::run(size(200), helms[0], &options.runners),
            Name::Values => values::run(size(200), helms[0]),
            Name::Scale => scale::small_releases(size(2000), helms[0]),
            Name::Large => scale::large_charts(size(40), helms[0]),
            Name::Tiller => scale::through_tiller(size(200)),
            Name::Startup => startup::run(size(51)),
            Name::Airship => airship::run(size(10)),
            Name::Latency => waiting::latency(size(100), helms[0]),
            Name::Idle => waiting::idle(size(60), helms[0]),
            Name::Plugins => plugins::run(size(5000)),
            Name::Gate => plugins::gate(size(200), helms[0]),
            Name::Greedy => plugins::greedy(size(20)),
            Name::Server => server::run(size(1000), helms[0]),
            Name::Crowd => waiting::crowd(size(10_000), helms[0]),
        }
    }
}
