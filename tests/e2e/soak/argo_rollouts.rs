//! A canary under the real controller of Argo Rollouts, which writes the status that we judge and
//! takes over the selectors of the release's Services.

use std::fs;

use local_cluster::{Daemon, Port};

use crate::drift::{chart_of, kubectl};
use crate::support::*;

const ROLLOUTS: &str = "argoproj.io/v1alpha1/rollouts";
const HASH: &str = "rollouts-pod-template-hash";
const REPLICAS: u32 = 2;

/// Installs the CRDs, and starts a controller for the scenario's namespace.
fn start_controller(s: &Scenario) -> (Daemon, [Port; 2]) {
    let program = tool(Tool::ArgoRollouts);
    for file in fs::read_dir(program.with_file_name("../manifests/crds")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let object: Value = serde_saphyr::from_str(&text).unwrap();
        if object["kind"] == "CustomResourceDefinition" {
            s.kube.apply(&object);
        }
    }
    let ports = [(); 2].map(|()| Port::claim().unwrap());
    let mut command = std::process::Command::new(program);
    command
        .args(["--leader-elect=false", "--namespaced"])
        .args(["--namespace", &s.namespace])
        .arg(format!("--metricsport={}", ports[0].number()))
        .arg(format!("--healthzPort={}", ports[1].number()))
        .env("KUBECONFIG", s.cluster.kubeconfig())
        .env("POD_NAMESPACE", &s.namespace);
    let mut controller = Daemon::spawn(&command, &s.path("controller.log")).unwrap();
    controller.wait_for_port(&ports[1]).unwrap();
    (controller, ports)
}

fn canary(version: &str) -> Chart {
    let strategy = json!({"canary": {
        "stableService": "stable",
        "canaryService": "canary",
        "steps": [{"setWeight": 50}, {"pause": {"duration": "2s"}}],
    }});
    let rollout = deployment("web")
        .set("apiVersion", "argoproj.io/v1alpha1")
        .set("kind", "Rollout")
        .set("spec.strategy", strategy)
        .set("spec.progressDeadlineSeconds", 10)
        .replicas(REPLICAS);
    let [stable, canary] =
        ["stable", "canary"].map(|name| service(name).set("spec.selector.app", "web"));
    Chart::new("web")
        .with(rollout)
        .with(stable)
        .with(canary)
        .value("version", version)
        .value("delay", "1s")
        .set("wait.resources", json!([{"type": "rollouts.argoproj.io"}]))
}

/// Asserts that the Service selects a full set of ready pods, all of this version.
#[track_caller]
fn assert_serves(s: &Scenario, service: &str, version: &str) {
    let hash = s.kube.get("services", service)["spec"]["selector"][HASH].take();
    let pods = s
        .kube
        .list("pods", &format!("{HASH}={}", hash.as_str().unwrap()));
    assert_eq!(pods.len(), REPLICAS as usize, "pods behind {service}");
    for pod in pods {
        let image = format!("example.invalid/web:{version}");
        assert_eq!(pod["spec"]["containers"][0]["image"], image);
        assert_eq!(pod["status"]["containerStatuses"][0]["ready"], true);
    }
}

/// Applies, and checks at once that exit 0 was true and that nothing counts as drift.
#[track_caller]
fn assert_apply(s: &Scenario, outcome: &str, version: &str) {
    assert_eq!(chart_of(s, "apply", &[], 0)["outcome"], outcome);
    assert_eq!(s.kube.get(ROLLOUTS, "web")["status"]["phase"], "Healthy");
    assert_serves(s, "stable", version);
    assert_serves(s, "canary", version);
    s.command("status").run().succeeds();
    s.command("plan").arg("--exit-code").run().succeeds();
    assert_eq!(chart_of(s, "apply", &[], 0)["outcome"], "unchanged");
}

fn a_canary_is_installed_upgraded_and_repaired(s: &Scenario) {
    let _controller = start_controller(s);
    s.write_charts([&canary("1")]);
    assert_apply(s, "installed", "1");
    s.write_charts([&canary("2")]);
    assert_apply(s, "upgraded", "2");

    s.write_charts([&canary("3").outcome(Outcome::NeverReady)]);
    for _ in 0..2 {
        s.apply().exits(1).says("Degraded");
    }
    s.command("status").run().exits(1);
    s.command("plan").arg("--exit-code").run().succeeds();
    assert_serves(s, "stable", "2");

    // The status still says `Degraded` when this revision is written.
    s.write_charts([&canary("4")]);
    assert_apply(s, "upgraded", "4");

    let revision = s.revision("web");
    kubectl(s, "scale --replicas=1", "rollout/web");
    s.command("status").run().exits(1);
    assert_apply(s, "repaired", "4");

    kubectl(s, "delete", "service/stable");
    assert_eq!(chart_of(s, "apply", &[], 0)["outcome"], "repaired");
    // The controller passes over a Service that lacks its selector (`syncService` in its
    // service/service.go) until it next looks at the Rollout.
    kubectl(s, "annotate rollout/web", "example.org/touched=true");
    let is_taken_over = |service: &Value| service["spec"]["selector"][HASH].is_string();
    s.kube.wait_for("services", "stable", is_taken_over);
    assert_apply(s, "unchanged", "4");
    assert_eq!(s.revision("web"), revision);
}

#[test]
#[ignore = "builds Argo Rollouts, which takes minutes"]
fn on_every_back_end() {
    std::thread::scope(|scope| {
        for backend in super::BACKENDS {
            scope.spawn(move || {
                a_canary_is_installed_upgraded_and_repaired(&Scenario::new(backend))
            });
        }
    });
}
