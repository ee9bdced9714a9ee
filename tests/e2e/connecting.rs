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

#[test]
fn storage_that_fails_to_answer_is_not_taken_for_empty() {
    let s = &Scenario::helm3();
    s.write_charts([&Chart::new("web").with(config_map("settings"))]);
    let api = s.api.clone();
    let faulty = HttpServer::start(move |request| match api.get(&request.path) {
        _ if request.path.contains("TILLER") => Response::new(400, "cannot decrypt"),
        Ok(Some(answer)) => Response::ok(answer.to_string()),
        _ => Response::new(404, ""),
    });
    configure(s, json!({"server": faulty.url("")}), json!({}));
    let output = s.command("status").run();
    output.says("cannot decrypt").never_says("not installed");
}
