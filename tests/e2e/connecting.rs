//! Reaching the cluster: each case is put to the real kubectl too, and we must agree with it.

mod credentials;
mod proxies;

use crate::support::*;

/// The scenario's kubeconfig, with these fields set in its cluster, and with this user.
fn kubeconfig(s: &Scenario, cluster: Value, user: Value) -> Value {
    let mut fields =
        json!({"server": s.api.server(), "certificate-authority": s.api.certificate_authority()});
    for (key, value) in cluster.as_object().unwrap() {
        fields[key] = value.clone();
    }
    json!({
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": fields}],
        "users": [{"name": "local", "user": user}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
    })
}

fn configure(s: &Scenario, cluster: Value, user: Value) {
    s.write("kubeconfig", kubeconfig(s, cluster, user).to_string());
}

/// A request that only a known user may make.
fn kubectl(s: &Scenario) -> Command {
    s.program(tool(Tool::Kubectl))
        .args(["get", "--raw", "/api"])
}

fn releases(s: &Scenario) -> Command {
    s.armada(["releases", "--namespace", &s.namespace, "--backend", "helm"])
}

#[track_caller]
fn assert_both_connect(s: &Scenario) {
    let case = s.read("kubeconfig");
    for output in [kubectl(s).run(), releases(s).run()] {
        assert!(output.status.success(), "{case}\n{output}");
    }
}
