//! The test kit. Everything blocks, and panics with the evidence when something is wrong.
//! `docs/contributing.md` has an example.

mod api_server;
mod audit;
mod certificates;
mod command;
mod helm_repository;
mod http;
mod kube;
mod objects;
mod proxy;
mod records;
mod releases;
mod sandbox;
mod scenario;
mod site;
mod sops;

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

pub use api_server::{ApiServer, HttpAnswer, HttpCall};
pub use audit::{ApiRequest, Requests};
pub use certificates::Certificates;
pub use command::{Command, Output, Running};
pub use helm_repository::HelmRepository;
pub use http::{HttpServer, Request, Response};
pub use kube::Kube;
pub use local_cluster::{
    Cluster, DELAY, DELETE_DELAY, Daemon, NODES, OUTCOME, Outcome, Port, Registry, Tiller, Tool,
};
pub use objects::{
    Object, claim, config_map, cron_job, daemon_set, deployment, job, pod, secret, service,
    stateful_set, test_pod,
};
pub use proxy::Proxy;
pub use records::{TillerRecord, proto_field};
pub use releases::Revision;
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use scenario::{Backend, Scenario};
pub use serde_json::{Value, json};
pub use site::{Chart, Group, parallel, sequenced};

/// How long the kit waits for anything. Generous, since only a failing test spends it.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Turns `fn NAME(s: &Scenario)` into the tests `NAME::helm3`, `NAME::helm4` and `NAME::tiller`.
#[macro_export]
macro_rules! on_every_backend {
    ($test:ident) => {
        $crate::on_backends!($test: helm3, helm4, tiller);
    };
}

/// The same, with Helm 4 left to the soak test: we drive it as we do Helm 3, but for a few flags.
#[macro_export]
macro_rules! on_helm3_and_tiller {
    ($test:ident) => {
        $crate::on_backends!($test: helm3, tiller, #[ignore = "long"] helm4);
    };
}

/// The same for some back ends: `on_backends!(NAME: helm3, helm4)`.
#[macro_export]
macro_rules! on_backends {
    ($test:ident: $($(#[$attribute:meta])? $backend:ident),+) => {
        mod $test {
            $(
                #[test]
                $(#[$attribute])?
                fn $backend() {
                    super::$test(&$crate::support::Scenario::$backend());
                }
            )+
        }
    };
}

/// A pinned program's path; it is installed on first use.
#[track_caller]
pub fn tool(tool: Tool) -> PathBuf {
    must(tool.path())
}

/// A path in the repository, such as `examples/shop`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}

/// Asks until the answer is yes.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Like `unwrap`, but keeps the line breaks of a message that quotes a log.
#[track_caller]
pub fn must<T>(result: local_cluster::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Sets the value at a dotted path, making the maps on the way. A number indexes a list.
fn set_path(root: &mut Value, path: &str, value: Value) {
    let place = path
        .split('.')
        .fold(root, |parent, key| match key.parse::<usize>() {
            Ok(index) if parent.is_array() => &mut parent[index],
            _ => &mut parent[key],
        });
    *place = value;
}

/// Block YAML.
pub fn to_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}
