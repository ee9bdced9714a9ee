//! Writing over failed revisions, whose objects are still in the cluster.

use super::*;

on_helm3_and_tiller!(what_only_failed_upgrades_added_is_removed_but_for_data);
fn what_only_failed_upgrades_added_is_removed_but_for_data(s: &Scenario) {
    let web = settings().with(deployment("web"));
    s.write_charts([&web]);
    s.apply().succeeds();
    let pod = || s.kube.get("deployments", "web")["spec"]["template"]["spec"].take();
    let before = pod();
    let containers = json!([before["containers"][0], {"name": "sidecar", "image": "sidecar"}]);
    let grown = Chart::new("web")
        .with(config_map("settings").set("data.extra", "x"))
        .with(deployment("web").set("spec.template.spec.containers", containers))
        .with(config_map("added"))
        .with(claim("data"));
    let hook = job("notify").hook("post-upgrade").outcome(Outcome::Failed);
    s.write_charts([&grown.with(hook.clone())]);
    s.apply().exits(1);
    assert_ne!(pod(), before);
    s.write_charts([&web.clone().with(hook)]);
    s.apply().exits(1);

    s.write_charts([&web]);
    s.apply().succeeds();
    assert_eq!(pod(), before);
    assert_eq!(
        s.kube.get("configmaps", "settings")["data"],
        json!({"version": "1"})
    );
    assert!(!s.kube.exists("configmaps", "added"));
    let data = s.kube.get("persistentvolumeclaims", "data");
    assert!(data["metadata"]["deletionTimestamp"].is_null());
}

on_helm3_and_tiller!(a_job_that_changed_since_a_failed_first_install_is_made_again);
fn a_job_that_changed_since_a_failed_first_install_is_made_again(s: &Scenario) {
    let db = Chart::new("db").with(claim("data")).with(job("same"));
    let hook = job("seed").hook("post-install").outcome(Outcome::Failed);
    s.write_charts([&db.clone().with(job("migrate")).with(hook)]);
    s.apply().exits(1);
    let same = s.kube.uid("jobs", "same");
    let migrate = |note| job("migrate").pod_annotation("note", note);
    s.write_charts([&db.clone().with(migrate("fixed"))]);
    s.apply().succeeds();
    assert_eq!(s.kube.uid("jobs", "same"), same);

    // From now on it is for the manifest to say that a Job may run again.
    s.write_charts([&db.with(migrate("changed"))]);
    s.apply()
        .exits(1)
        .says("spec.template: field is immutable")
        .says("upgrade.pre.delete");
}

on_helm3_and_tiller!(a_spent_pre_install_hook_is_remembered_past_a_second_failure);
fn a_spent_pre_install_hook_is_remembered_past_a_second_failure(s: &Scenario) {
    let once = secret("once")
        .hook("pre-install")
        .annotation("helm.sh/hook-delete-policy", "hook-failed");
    let web = settings().with(once);
    s.write_charts([&web.clone().with(refused())]);
    s.apply().exits(1).says("70000");
    s.apply().exits(1).says("70000");
    s.write_charts([&web]);
    apply_as_planned(s, &[], "upgrade").succeeds();
}
