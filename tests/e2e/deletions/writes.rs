//! An upgrade, a rollback and an automatic purge keep data.

use super::*;

on_helm3_and_tiller!(an_upgrade_keeps_the_data_that_it_drops_and_can_take_it_up_again);
fn an_upgrade_keeps_the_data_that_it_drops_and_can_take_it_up_again(s: &Scenario) {
    let (inner, crd) = (
        format!("{}-inner", s.namespace),
        widget_crd(s, json!({"type": "object"})),
    );
    let crd_name = crd["metadata"]["name"].as_str().unwrap().to_owned();
    let first = base("web")
        .with(claim("old"))
        .with(namespace(&inner))
        .with(Object(crd.clone()))
        .with(service("gone"));
    s.write_charts([&first]);
    s.apply().succeeds();
    let uid = s.kube.uid(CLAIMS, "old");
    let theirs = s.kube.in_namespace(&inner);
    theirs.apply(&claim("theirs").standalone());

    let second = base("web")
        .with(claim("new"))
        .file("crds/widgets.yaml", &to_yaml(&crd));
    s.write_charts([&second]);
    assert_eq!(
        fates(&chart_of(s, "plan", &[], 0)["data"]),
        [&crd_name, &inner, "old"]
    );
    let command = format!(
        "kubectl delete persistentvolumeclaim old --namespace {}",
        s.namespace
    );
    s.apply().succeeds().says(&command);
    assert!(stays(&s.kube, "namespaces", &inner) && stays(&theirs, CLAIMS, "theirs"));
    assert!(stays(&s.kube, "customresourcedefinitions", &crd_name));
    assert!(stays(&s.kube, CLAIMS, "old") && !s.kube.exists("services", "gone"));
    assert!(s.kube.get(CLAIMS, "old")["metadata"]["annotations"][POLICY].is_null());

    s.write_charts([&first]);
    s.apply().succeeds();
    assert_eq!(s.kube.uid(CLAIMS, "old"), uid);
    assert!(stays(&s.kube, CLAIMS, "old") && stays(&s.kube, CLAIMS, "new"));
}

on_helm3_and_tiller!(a_rollback_keeps_claims_whatever_their_policy);
fn a_rollback_keeps_claims_whatever_their_policy(s: &Scenario) {
    s.write_charts([&base("web")]);
    s.apply().succeeds();
    let claims = [("empty", ""), ("delete", "delete")];
    let chart = claims.iter().fold(base("web"), |chart, (name, policy)| {
        chart.with(claim(name).annotation(POLICY, policy))
    });
    s.write_charts([&chart]);
    s.apply().succeeds();
    let rollback = || {
        s.on_backend([
            "rollback",
            "--release",
            &s.release("web"),
            "--namespace",
            &s.namespace,
        ])
    };
    s.assert_no_writes(|| {
        let plan = rollback().arg("--dry-run").run();
        plan.succeeds().says("Keeps the volume claim empty");
    });
    rollback()
        .run()
        .succeeds()
        .says("Kept the volume claim empty");
    for (name, policy) in claims {
        assert!(stays(&s.kube, CLAIMS, name));
        assert_eq!(
            s.kube.get(CLAIMS, name)["metadata"]["annotations"][POLICY],
            policy
        );
    }
}

on_helm3_and_tiller!(a_guard_that_a_failed_write_left_is_lifted);
fn a_guard_that_a_failed_write_left_is_lifted(s: &Scenario) {
    let first = base("web").with(claim("data"));
    s.write_charts([&first]);
    s.apply().succeeds();
    s.write_charts([&base("web").with(job("check").hook("pre-upgrade").outcome(Outcome::Failed))]);
    s.apply().exits(1);
    let policy = || s.kube.get(CLAIMS, "data")["metadata"]["annotations"][POLICY].take();
    assert_eq!(policy(), "keep");
    s.write_charts([&first]);
    s.apply().succeeds();
    assert_eq!(policy(), Value::Null);
}

on_helm3_and_tiller!(a_dropped_stateful_set_goes_and_its_claims_stay);
fn a_dropped_stateful_set_goes_and_its_claims_stay(s: &Scenario) {
    let set = stateful_set("db")
        .set(
            "spec.persistentVolumeClaimRetentionPolicy.whenDeleted",
            "Delete",
        )
        .set(
            "spec.volumeClaimTemplates",
            json!([{"metadata": {"name": "data"}, "spec": claim("").0["spec"]}]),
        );
    s.write_charts([&base("web").with(set)]);
    s.apply().succeeds();
    s.kube.wait_for(CLAIMS, "data-db-0", |claim| {
        claim["metadata"]["ownerReferences"].is_array()
    });
    s.write_charts([&base("web")]);
    s.apply().succeeds().says("data-db-0");
    s.kube.wait_until_gone("statefulsets", "db");
    s.kube.wait_until_gone("pods", "db-0");
    assert!(stays(&s.kube, CLAIMS, "data-db-0"));
    assert!(s.kube.get(CLAIMS, "data-db-0")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_claim_that_is_a_hook_is_named_before_it_is_replaced() {
    let s = &Scenario::helm3();
    let chart = base("web").with(claim("scratch").hook("pre-install,pre-upgrade"));
    s.write_charts([&chart]);
    s.apply().succeeds();
    s.write_charts([&chart.value("version", "2")]);
    assert_eq!(fates(&chart_of(s, "plan", &[], 0)["data"]), ["-scratch"]);
}

#[test]
fn no_hook_is_replaced_that_would_take_other_data() {
    let s = &Scenario::helm3();
    let other = format!("{}-other", s.namespace);
    let [plain, scratch] = [claim("plain"), claim("scratch").hook("pre-install")];
    let chart = base("web")
        .with(scratch)
        .with(namespace(&other).hook("pre-install"));
    s.write_charts([&chart.clone().with(plain.clone())]);
    s.apply().succeeds();
    let uid = s.kube.uid(CLAIMS, "plain");
    s.write_charts([&chart.clone().with(plain.hook("pre-upgrade"))]);
    s.apply().exits(1).says("release.data");
    assert_eq!(s.kube.uid(CLAIMS, "plain"), uid);

    // Hooks outlive their release, so the next install meets them.
    s.command("delete").run().succeeds();
    s.write_charts([&chart]);
    assert!(fates(&chart_of(s, "plan", &[], 0)["data"]).contains(&"-scratch".into()));
    let inside = s.kube.in_namespace(&other);
    inside.apply(&claim("theirs").standalone());
    s.apply().exits(1).says("theirs would go with it");
    assert!(stays(&s.kube, "namespaces", &other));
}

on_backends!(a_failed_hook_does_not_outlive_a_rollback: helm3, tiller);
fn a_failed_hook_does_not_outlive_a_rollback(s: &Scenario) {
    let hook = |name, event| {
        job(name)
            .hook(event)
            .annotation("helm.sh/hook-delete-policy", "hook-succeeded")
    };
    let chart = base("web")
        .with(hook("migrate", "pre-upgrade"))
        .with(hook("drain", "pre-delete").outcome(Outcome::Failed));
    let apply = |chart: Chart| {
        s.write_charts([&chart]);
        s.command("apply").arg("--rollback-on-failure").run()
    };
    apply(chart.clone()).succeeds();
    apply(chart.clone().outcome(Outcome::Failed)).exits(1);
    apply(chart.value("version", "2")).succeeds();

    s.command("delete").run().exits(1).says("--no-hooks");
    s.command("delete").arg("--no-hooks").run().succeeds();
    assert!(!s.kube.exists("configmaps", "web"));
}

on_backends!(a_failed_install_is_not_purged_of_what_it_took_over: helm3, helm4);
fn a_failed_install_is_not_purged_of_what_it_took_over(s: &Scenario) {
    let chart = base("web")
        .with(secret("key"))
        .value("password", "generated-once");
    s.write_charts([&chart]);
    s.apply().succeeds();
    let uid = s.kube.uid("secrets", "key");
    let made = s.kube.get("secrets", "key")["metadata"]["creationTimestamp"].take();
    kubectl(s, "delete secrets --selector", "owner=helm");
    // Times have whole seconds.
    wait_until("the next second", || {
        let probe = s.kube.apply(&config_map("clock").standalone());
        s.kube.delete("configmaps", "clock");
        probe["metadata"]["creationTimestamp"] != made
    });
    s.write_charts([&chart
        .clone()
        .with(service("refused").set("spec.ports", json!([{"port": 70000}])))]);
    s.apply().exits(1);
    s.write_charts([&chart]);
    s.apply().succeeds();
    assert_eq!(s.kube.uid("secrets", "key"), uid);
}

on_backends!(another_sites_release_is_named_and_not_overwritten: helm3, tiller);
fn another_sites_release_is_named_and_not_overwritten(s: &Scenario) {
    let write = |prefix: &str, release: &str, version: &str| {
        let chart = base("db").set("release", release).value("version", version);
        s.write_site_for(prefix, &s.namespace, &[parallel([&chart])]);
    };
    let version = || s.kube.get("configmaps", "db")["data"]["version"].take();
    let longer = format!("{}-eu", s.prefix);
    write(&longer, "db", "1");
    s.apply().succeeds();
    write(&s.prefix, "eu-db", "1");
    s.command("status").run().exits(1).says("belongs to");
    write(&s.prefix, "eu-db", "2");
    s.command("plan").run().exits(1).says("release.owned");
    s.apply()
        .exits(1)
        .says(&format!("with the prefix `{longer}`"));
    assert_eq!(version(), "1");
    s.command("apply")
        .arg("--take-over")
        .run()
        .succeeds()
        .says(&longer);
    assert_eq!(version(), "2");
    s.apply().succeeds().never_says(&format!("`{longer}`"));
}

on_backends!(what_owns_a_claim_is_not_deleted_for_want_of_a_right: helm3, tiller);
fn what_owns_a_claim_is_not_deleted_for_want_of_a_right(s: &Scenario) {
    let widgets = crate::drift::define_widgets(s);
    let dropped = base("db").with(config_map("a"));
    s.write_charts([&dropped.with(widget(s, json!({})))]);
    s.apply().succeeds();
    let live = s.kube.get(&widgets, "w");
    let owner = json!([{"apiVersion": live["apiVersion"], "kind": "Widget", "name": "w", "uid": live["metadata"]["uid"]}]);
    let data = claim("data").set("metadata.ownerReferences", owner);
    s.kube.apply(&data.standalone());
    s.write_charts([&base("db")]);
    // Tiller deletes with rights of its own, and Helm with ours.
    let readable = [
        ("widgets", "owns a volume claim"),
        (CLAIMS, "keep the data"),
    ];
    for (account, (resource, refusal)) in readable.into_iter().enumerate() {
        let resources = json!([
            resource,
            "secrets",
            "configmaps",
            "leases",
            "pods",
            "jobs",
            "deployments",
            "daemonsets",
            "statefulsets"
        ]);
        let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]);
        let account = format!("limited-{account}");
        let kubeconfig = s.kubeconfig_with(&account, rules.clone());
        if s.backend == Backend::Tiller {
            s.kube.grant(&account, Some(&s.tiller_namespace()), rules);
        }
        let apply = s.command("apply").env("KUBECONFIG", kubeconfig);
        let output = apply.args(["--lock-namespace", &s.namespace]).run();
        output.exits(1).says(refusal);
        assert!(stays(&s.kube, &widgets, "w") && stays(&s.kube, CLAIMS, "data"));
    }
}
