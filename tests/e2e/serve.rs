//! `serve`, and `--api` as its client.

mod allowlist;
mod client;
mod keystone;
mod limits;
mod policy;
mod routes;

use crate::support::*;

/// A server on the scenario's back end, for manifests whose charts are in `charts`.
fn serve(s: &Scenario, flags: &[&str]) -> ApiServer {
    std::fs::create_dir_all(s.path("charts")).unwrap();
    ApiServer::with_token_file(
        s,
        s.on_backend(["serve", "--allow-path", "charts"])
            .args(flags),
    )
}

/// `armada-run --api` with these arguments. It has no kubeconfig, so only the server can do the work.
fn client(s: &Sandbox, url: &str, arguments: &str) -> Command {
    s.armada(["--api", "--url", url])
        .args(arguments.split(' '))
        .env("ARMADA_RUN_TOKEN", ApiServer::TOKEN)
        .env_remove("KUBECONFIG")
}

fn web() -> Chart {
    Chart::new("web").with(config_map("web"))
}
