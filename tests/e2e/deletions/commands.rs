//! Cleanup and `delete` name the data that they delete, and leave what other releases need.

use super::*;

const CLEANUP: &str = "--enable-chart-cleanup";

on_helm3_and_tiller!(delete_and_cleanup_name_the_claims_that_go);
fn delete_and_cleanup_name_the_claims_that_go(s: &Scenario) {
    let [a, b, c] = ["a", "b", "c"].map(|name| base(name).with(claim(&format!("{name}-data"))));
    s.write_charts([&a, &b, &c]);
    s.apply().succeeds();
    let title = |name: &str| format!("the volume claim {name}-data");
    let delete = || s.command("delete").args(["--only", "a"]);
    s.assert_no_writes(|| {
        let plan = delete().arg("--dry-run").run();
        plan.succeeds()
            .says(&format!("Deletes {}", title("a")))
            .never_says("b-data");
    });
    delete()
        .run()
        .succeeds()
        .says(&format!("Deleted {}", title("a")));
    assert_eq!(s.kube.names(CLAIMS, ""), ["b-data", "c-data"]);

    s.write_charts([&c]);
    for command in ["plan", "status"] {
        s.command(command)
            .run()
            .succeeds()
            .says(&s.release("b"))
            .says("the site no longer has it");
    }
    s.command("plan")
        .arg(CLEANUP)
        .run()
        .says(&format!("Deletes {}", title("b")));
    s.command("apply")
        .arg(CLEANUP)
        .run()
        .succeeds()
        .says(&format!("Deleted {}", title("b")));
    assert_eq!(s.kube.names(CLAIMS, ""), ["c-data"]);
}

on_backends!(cleanup_leaves_what_a_renamed_release_has_taken: helm3, helm4);
fn cleanup_leaves_what_a_renamed_release_has_taken(s: &Scenario) {
    let chart = base("web").with(claim("data"));
    s.write_charts([&chart]);
    s.apply().succeeds();
    let uids = || [s.kube.uid(CLAIMS, "data"), s.kube.uid("configmaps", "web")];
    let before = uids();
    s.write_charts([&chart.set("release", "new")]);
    let owner = format!("meta.helm.sh/release-name={}", s.release("new"));
    kubectl(s, "annotate --overwrite pvc/data configmap/web", owner);
    s.command("apply").arg(CLEANUP).run().succeeds();
    assert_eq!(s.revision("web"), 0);
    assert_eq!(uids(), before);
    assert!(stays(&s.kube, CLAIMS, "data"));
}

on_helm3_and_tiller!(a_namespace_or_crd_that_another_release_uses_stays);
fn a_namespace_or_crd_that_another_release_uses_stays(s: &Scenario) {
    let (inner, crd) = (
        format!("{}-inner", s.namespace),
        widget_crd(s, json!({"type": "object"})),
    );
    let shared = base("shared").with(namespace(&inner)).with(Object(crd));
    let db = base("db")
        .with(claim("data"))
        .with(widget(s, json!({})))
        .set("namespace", inner.as_str())
        .set("protected.continue_processing", true);
    let kube = s.kube.in_namespace(&inner);
    let widgets = format!("{}.example.org/v1/widgets", s.namespace);
    s.write_site(&[sequenced([&shared, &db])]);
    s.apply().succeeds();
    s.command("delete")
        .run()
        .says("protected")
        .says("still uses it");
    assert_eq!(s.revision("shared"), 0);
    assert!(stays(&s.kube, "namespaces", &inner));
    assert!(stays(&kube, CLAIMS, "data") && stays(&kube, &widgets, "w"));
}

on_backends!(cleanup_enters_only_namespaces_that_the_site_has_recorded: helm3, tiller);
fn cleanup_enters_only_namespaces_that_the_site_has_recorded(s: &Scenario) {
    let elsewhere = |name: &str| {
        let namespace = format!("{}-{name}", s.namespace);
        (
            s.kube.create_namespace(&namespace),
            base(name).set("namespace", namespace),
        )
    };
    let [(tenant, theirs), (alone, ours)] = ["tenant", "alone"].map(elsewhere);
    // The same prefix and Manifest, in a namespace of its own.
    s.write_charts([&theirs]);
    s.apply().succeeds();
    s.write_charts([&base("web"), &ours]);
    s.apply().succeeds();
    s.write_charts([&base("web")]);
    s.apply().succeeds();
    s.command("status")
        .run()
        .succeeds()
        .says(&s.release("alone"))
        .never_says(&s.release("tenant"));
    s.command("apply").arg(CLEANUP).run().succeeds();
    assert!(!alone.exists("configmaps", "alone"));
    assert!(tenant.exists("configmaps", "tenant"));
}

#[test]
fn a_chart_that_moved_to_another_namespace_is_named() {
    let s = &Scenario::helm3();
    s.write_charts([&base("web")]);
    s.apply().succeeds();
    s.write_charts([&base("web").set("namespace", format!("{}-new", s.namespace))]);
    for command in ["plan", "status"] {
        s.command(command)
            .run()
            .says("its chart now deploys to the namespace");
    }
}

#[test]
fn another_manifests_protected_release_is_not_deleted() {
    let s = &Scenario::helm3();
    s.write_charts([&base("db").set("protected", json!({}))]);
    s.apply().succeeds();
    s.write_charts([&base("db")]);
    s.edit("site.yaml", "name: site", "name: other");
    let refused = s.command("delete").run();
    refused.exits(1).says("is protected by Manifest `site`");
    assert_eq!(s.status("db"), "deployed");
}

#[test]
fn a_release_that_is_not_to_be_installed_goes_within_its_charts_timeout() {
    let s = &Scenario::helm3();
    let farewell = job("farewell").hook("pre-delete");
    let chart = base("db").with(farewell.outcome(Outcome::NeverReady));
    s.write_charts([&chart]);
    s.apply().succeeds();
    s.write_charts([&chart.set("installed", false).set("delete.timeout", 1)]);
    s.apply().exits(1).says("cleanup of");
    assert!(s.helm_starts().last().unwrap().contains("--timeout=1s"));
}
