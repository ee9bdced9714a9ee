//! The run lock, and runs that are interrupted or killed.

use std::io::Write;
use std::process::Stdio;

use jiff::Timestamp;
use rustix::process::{Pid, kill_process};

use crate::support::*;

fn lease(s: &Scenario) -> Option<Value> {
    s.kube
        .in_namespace("kube-system")
        .find("leases", &format!("armada-run-{}", s.prefix))
}

/// A chart whose upgrade stays in Helm until the hook `gate` is given an outcome.
fn gated() -> Chart {
    Chart::new("web")
        .with(config_map("settings"))
        .with(claim("data"))
        .with(job("gate").hook("pre-upgrade"))
}

fn later() -> Chart {
    Chart::new("later").with(config_map("later"))
}

/// Installs [`gated`], and returns a run that is in the middle of upgrading it, with [`later`] to come.
fn in_mid_upgrade(s: &Scenario) -> Running {
    s.write_charts([&gated()]);
    s.apply().succeeds();
    s.write_site(&[sequenced([&gated().outcome(Outcome::NeverReady), &later()])]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook's pod", || {
        !s.kube.list("pods", "app=gate").is_empty()
    });
    run
}

#[track_caller]
fn assert_a_plain_run_finishes(s: &Scenario) -> Output {
    let claim = s.kube.uid("persistentvolumeclaims", "data");
    s.write_site(&[sequenced([&gated().value("version", "2"), &later()])]);
    let output = s.apply();
    output.succeeds();
    assert_eq!(s.kube.get("configmaps", "settings")["data"]["version"], "2");
    assert_eq!(s.kube.uid("persistentvolumeclaims", "data"), claim);
    assert_eq!(
        (s.status("web").as_str(), s.revision("later"), lease(s)),
        ("deployed", 1, None)
    );
    output
}

#[test]
fn of_two_runs_started_together_one_waits_and_names_the_other() {
    let s = Scenario::helm3();
    let web = Chart::new("web")
        .with(pod("web"))
        .outcome(Outcome::NeverReady);
    s.write_site(&[sequenced([&web, &later()])]);
    let runs = [s.command("apply").spawn(), s.command("apply").spawn()];
    let waiting = wait_for("one to wait", || {
        runs.iter()
            .position(|run| run.output().contains("waiting for the lock"))
    });
    let holder = format!("(pid {},", runs[1 - waiting].id());
    assert!(
        runs[waiting].output().contains(&holder),
        "{}",
        runs[waiting].output()
    );

    // A plan needs no lock, and a run that gives up waiting leaves the holder's alone.
    wait_until("the install", || s.status("web") == "deployed");
    s.command("plan").run().succeeds();
    let mut third = s.command("apply").spawn();
    third.wait_for_output(&holder);
    third.signal(Signal::INT);
    third.finish().exits(130).says("nothing was changed");
    assert!(
        lease(&s).unwrap()["spec"]["holderIdentity"]
            .as_str()
            .unwrap()
            .contains(&holder)
    );

    s.kube.set_outcome("app=web", Outcome::Ready);
    let outputs = runs.map(Running::finish);
    outputs[1 - waiting].succeeds().says("2 installed");
    outputs[waiting].succeeds().says("2 unchanged");
    assert_eq!(
        (s.revision("web"), s.revision("later"), lease(&s)),
        (1, 1, None)
    );
}

#[test]
fn a_command_without_a_manifest_waits_for_the_lock_of_a_prefix_that_no_label_can_hold() {
    let mut s = Scenario::helm3();
    s.prefix.push('-');
    let run = in_mid_upgrade(&s);
    let delete = s.on_backend(["delete", "--releases", &s.release("web")]);
    let mut delete = delete.spawn();
    delete.wait_for_output(&format!("(pid {},", run.id()));
}

on_helm3_and_tiller!(after_sigkill_in_mid_upgrade_a_plain_run_finishes);
fn after_sigkill_in_mid_upgrade_a_plain_run_finishes(s: &Scenario) {
    let mut run = in_mid_upgrade(s);
    let dead = format!("(pid {},", run.id());
    run.signal(Signal::KILL);
    run.finish().exits(137);
    assert!(
        lease(s).unwrap()["spec"]["leaseDurationSeconds"]
            .as_u64()
            .unwrap()
            <= 15
    );
    if s.backend == Backend::Tiller {
        // It goes on without us.
        s.kube.set_outcome("app=gate", Outcome::Succeeded);
    }
    assert_a_plain_run_finishes(s)
        .says(&dead)
        .never_says("to settle");
}

on_backends!(the_first_signal_stops_helm_frees_the_lock_and_prints_the_summary: helm3, helm4);
fn the_first_signal_stops_helm_frees_the_lock_and_prints_the_summary(s: &Scenario) {
    let mut run = in_mid_upgrade(s);
    run.signal(Signal::INT);
    run.finish()
        .exits(130)
        .says("Interrupted after")
        .says("1 not started, 1 interrupted");
    assert_eq!(
        (s.status("web").as_str(), s.revision("later"), lease(s)),
        ("failed", 0, None)
    );
    assert_a_plain_run_finishes(s).never_says("waiting for the lock");
}

#[test]
fn two_signals_that_arrive_together_count_as_one() {
    let s = Scenario::helm3();
    let mut run = in_mid_upgrade(&s);
    for signal in [Signal::STOP, Signal::INT, Signal::TERM, Signal::CONT] {
        run.signal(signal);
    }
    run.finish().says("1 not started, 1 interrupted");
    assert_eq!((s.status("web").as_str(), lease(&s)), ("failed", None));
}

#[test]
fn a_hangup_is_an_interruption_except_under_nohup() {
    for (disposition, code) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 2)] {
        let mut run = std::process::Command::new("env")
            .args([
                disposition,
                env!("CARGO_BIN_EXE_armada-run"),
                "validate",
                "-",
            ])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // More than a pipe holds, so the run has begun by the time that it is written.
        let mut stdin = run.stdin.take().unwrap();
        stdin.write_all(&vec![b'\n'; 200_000]).unwrap();
        kill_process(Pid::from_child(&run), Signal::HUP).unwrap();
        let _open = (code == 129).then_some(stdin);
        assert_eq!(run.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn a_second_signal_does_not_wait_for_helm() {
    let s = Scenario::helm3();
    let mut run = in_mid_upgrade(&s);
    let helm = Pid::from_raw(s.helm_processes().pop().unwrap().0).unwrap();
    kill_process(helm, Signal::STOP).unwrap();
    run.signal(Signal::INT);
    run.wait_for_output("a second signal");
    run.signal(Signal::INT);
    let output = run.finish();
    let _ = kill_process(helm, Signal::KILL);
    output.exits(130).says("run.interrupted");
    assert!(
        lease(&s).is_some(),
        "it waited for Helm, and then freed the lock"
    );
    assert_a_plain_run_finishes(&s).says("took the lock");
}

#[test]
fn a_run_that_sees_another_holder_stops_and_leaves_the_lock() {
    let s = Scenario::helm4();
    let run = in_mid_upgrade(&s);
    let (system, name) = (
        s.kube.in_namespace("kube-system"),
        format!("armada-run-{}", s.prefix),
    );
    system.patch(
        "leases",
        &name,
        json!({"spec": {"holderIdentity": "another-run"}}),
    );
    run.finish().exits(1).says("lock.lost").says("another-run");
    assert_eq!(s.revision("later"), 0);
    assert_eq!(lease(&s).unwrap()["spec"]["holderIdentity"], "another-run");
    system.delete("leases", &name);
}

#[test]
fn without_rights_in_kube_system_the_error_names_the_flag_that_helps() {
    let s = Scenario::helm3();
    s.write_charts([&later()]);
    let kubeconfig = s.kubeconfig_with(
        "tenant",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
    );
    let apply = || s.command("apply").env("KUBECONFIG", &kubeconfig);
    apply()
        .run()
        .exits(1)
        .says("lock.unavailable")
        .says("--lock-namespace");
    assert_eq!(s.revision("later"), 0);
    apply()
        .args(["--lock-namespace", &s.namespace])
        .run()
        .succeeds();
}

#[test]
fn a_fresh_lock_of_armadas_is_waited_for_and_a_stale_one_is_not() {
    const NAME: &str = "locks.armada.process.lock";
    let s = Scenario::private(Backend::Helm3);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = Object::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "locks.armada.process")
        .set("spec", json!({"group": "armada.process", "scope": "Namespaced", "names": {"plural": "locks", "kind": "Resource"}}))
        .set("spec.versions", json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]));
    s.kube.apply(&definition.standalone());
    let system = s.kube.in_namespace("kube-system");
    let hold = |updated: &str| {
        system.apply(
            &Object::new("armada.process/v1", "Resource", NAME)
                .set("data.lastUpdated", updated)
                .standalone(),
        )
    };

    hold(&Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    s.write_charts([&later()]);
    let mut run = s.command("apply").spawn();
    run.wait_for_output("held by Armada");
    assert_eq!(s.revision("later"), 0);
    system.delete("armada.process/v1/locks", NAME);
    run.finish().succeeds();

    hold("2020-01-01T00:00:00Z");
    s.apply().succeeds().never_says("held by Armada");
}

#[test]
fn what_was_read_before_the_lock_does_not_count_once_it_has_changed() {
    let s = &Scenario::helm3();
    s.write_charts([&later()]);
    s.apply().succeeds();
    let (name, system) = (
        format!("armada-run-{}", s.prefix),
        s.kube.in_namespace("kube-system"),
    );
    let held = Object::new("coordination.k8s.io/v1", "Lease", &name).set(
        "spec",
        json!({"holderIdentity": "another run", "leaseDurationSeconds": 600}),
    );
    system.apply(&held.standalone());
    let mut run = s.command("apply").spawn();
    run.wait_for_output("waiting for the lock");
    // The same revision number, with other values.
    let release = s.release("later");
    s.helm(["uninstall", &release]).run().succeeds();
    let install = ["install", &release, "charts/later", "--set", "version=2"];
    s.helm(install).run().succeeds();
    system.delete("leases", &name);
    run.finish().succeeds().says("1 upgraded");
    assert_eq!(s.kube.get("configmaps", "later")["data"]["version"], "1");
}
