//! `test`, `delete`, `rollback` and `releases`.

use super::*;

on_every_backend!(delete_goes_backwards_and_stops_at_a_protected_release);
fn delete_goes_backwards_and_stops_at_a_protected_release(s: &Scenario) {
    let names = ["storage", "db", "web"];
    let [storage, db, web] = names.map(|name| Chart::new(name).with(config_map(name)));
    s.write_site(&[sequenced([
        &storage,
        &db.clone().set("protected", json!({})),
        &web,
    ])]);
    s.apply().succeeds();
    s.command("delete").run().exits(1).says("release.protected");
    assert_eq!(
        names.map(|name| s.kube.exists("configmaps", name)),
        [true, true, false]
    );
    s.on_backend(["delete", "--releases", &s.release("db")])
        .run()
        .exits(1)
        .says("release.protected");

    s.write_site(&[sequenced([
        &storage,
        &db.set("protected.continue_processing", true),
        &web,
    ])]);
    s.on_backend(["delete", "--manifest", "site.yaml"])
        .run()
        .succeeds();
    assert_eq!(names.map(|name| s.revision(name)), [0, 1, 0]);
}

on_every_backend!(a_release_deleted_with_its_history_kept_is_installed_again);
fn a_release_deleted_with_its_history_kept_is_installed_again(s: &Scenario) {
    s.write_charts([&settings()]);
    s.apply().succeeds();
    let names = format!("{},no-such-release", s.release("web"));
    s.on_backend(["delete", "--releases", &names, "--no-purge"])
        .run()
        .succeeds();
    assert!(!s.kube.exists("configmaps", "settings"));
    s.on_backend(["releases", "--namespace", &s.namespace])
        .run()
        .succeeds()
        .says(&s.release("web"))
        .says("uninstalled");
    apply_as_planned(s, &[], "install").succeeds();
    assert_eq!(
        (live_version(s), s.status("web")),
        ("1".into(), "deployed".into())
    );
}

on_every_backend!(rollback_returns_to_the_previous_revision_and_the_next_apply_notices);
fn rollback_returns_to_the_previous_revision_and_the_next_apply_notices(s: &Scenario) {
    let web = settings().with(deployment("web"));
    let release = s.release("web");
    s.write_charts([&web]);
    s.apply().succeeds();
    s.write_charts([&web.value("version", "2")]);
    s.apply().succeeds();
    s.on_backend(["rollback", "--release", &release, "--wait"])
        .run()
        .succeeds();
    assert_eq!((live_version(s), s.revision("web")), ("1".into(), 3));
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["updatedReplicas"],
        1
    );
    planned(s, &[], "upgrade");
    s.on_backend(["rollback", "--release", &release, "--version", "9"])
        .run()
        .exits(2)
        .says("no revision 9");
    s.on_backend(["rollback", "--release", "web", "--namespace", &s.namespace])
        .run()
        .exits(2)
        .says(&release);
}

on_every_backend!(the_test_command_runs_what_is_enabled_and_installed);
fn the_test_command_runs_what_is_enabled_and_installed(s: &Scenario) {
    let good = Chart::new("good")
        .with(config_map("good"))
        .with(test_pod("passes"));
    let off = settings()
        .with(test_pod("fails").outcome(Outcome::Failed))
        .set("test.enabled", false);
    s.write_charts([&good, &off]);
    s.apply().succeeds();
    let first = s.kube.uid("pods", "passes");
    s.write_charts([&good, &off, &Chart::new("absent")]);
    s.on_backend(["test", "--file", "site.yaml"])
        .run()
        .succeeds();
    assert_ne!(s.kube.uid("pods", "passes"), first);
    assert!(!s.kube.exists("pods", "fails"));
    s.command("test")
        .arg("--enable-all")
        .run()
        .exits(1)
        .says("fails");
    s.on_backend(["test", "--release", &s.release("good"), "--cleanup"])
        .run()
        .succeeds();
    assert!(!s.kube.exists("pods", "passes"));
}

#[test]
fn a_test_that_is_a_job_runs_again_and_shows_its_log() {
    let s = Scenario::helm3();
    s.set_pod_logs("connection refused");
    let check = job("check")
        .hook("test")
        .annotation("helm.sh/hook-delete-policy", "hook-succeeded");
    s.write_charts([&settings().with(check.clone().outcome(Outcome::Failed))]);
    s.apply().exits(1).says("connection refused");
    s.write_charts([&settings().with(check)]);
    s.apply().succeeds();
}

#[test]
fn a_namespace_never_seems_to_narrow_the_deletion_of_a_manifest() {
    Sandbox::new()
        .armada(["delete", "site.yaml", "--namespace", "staging"])
        .run()
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn a_flag_may_be_repeated_as_in_armada() {
    Sandbox::new()
        .armada("apply --wait --wait --timeout 1 --timeout 2".split(' '))
        .run()
        .exits(2)
        .says("no site was given");
}

#[test]
fn flags_for_armadas_operator_or_that_lack_api_are_refused() {
    let sandbox = Sandbox::new();
    for line in [
        "--url x --token y apply site.yaml -o json",
        "site.yaml --go-wait -o json",
        "releases --token y -o json",
    ] {
        sandbox
            .armada(line.split(' '))
            .run()
            .exits(2)
            .says("run.no-server");
    }
}
