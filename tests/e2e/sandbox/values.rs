//! Value sources: what is masked, when they are asked, and those that misbehave.

use super::*;

fn supplied(name: &str, with: Value) -> Chart {
    let item = json!({"plugin": "probe", "with": with, "at": "version"});
    Chart::new(name)
        .with(config_map(name))
        .set("values_from", json!([item]))
}

#[test]
fn a_value_is_masked_unless_it_is_public_and_a_misdeed_changes_nothing() {
    let s = with_probe();
    let open = supplied("open", json!({"text": "plain-sight", "public": "yes"}));
    s.write_charts([&open, &supplied("hidden", json!({"text": "lantern-4711"}))]);
    let plan = s.command("plan").args(["--plugins", "plugins"]).run();
    plan.succeeds()
        .says("plain-sight")
        .never_says("lantern-4711");

    for (chart, message) in [
        (
            supplied("bad", json!({"do": "panic"})),
            "plugin `probe` panicked",
        ),
        (
            supplied("bad", json!({"do": "huge"})),
            "size limit of 4 MiB",
        ),
        (
            supplied("bad", json!({"json": "lantern-4711"})),
            "gave a value that is not JSON",
        ),
        (
            Chart::new("bad").set("values_from", probe(json!({"text": "lantern-4711"}))),
            "is not a mapping",
        ),
    ] {
        s.write_site(&[sequenced([&open, &chart])]);
        apply(&s)
            .run()
            .exits(2)
            .says(message)
            .says("site.yaml:")
            .never_says("lantern-4711");
    }
    assert_eq!(s.revision("open"), 0);
}

#[test]
fn one_that_reads_the_cluster_is_asked_and_reviewed_at_its_charts_turn() {
    let s = with_probe();
    s.edit(
        "plugins/probe/plugin.toml",
        r#"resources = ["*"]"#,
        r#"resources = ["*", "pods/log"]"#,
    );
    let first = Chart::new("first").with(pod("report"));
    let script = "logs - report; try kube create configmaps - made";
    let second = supplied("second", json!({"do": script, "text": "from-the-log"}));
    let write = |gate: Value| {
        s.write_site(&[sequenced([
            &first,
            &second.clone().set("gates", probe(gate)),
        ])]);
        grant(
            &s,
            json!({"kube": [{"resources": ["pods/log", "configmaps"], "verbs": ["*"]}]}),
        );
    };
    write(json!({"blocks": "not today"}));
    let plan = s.command("plan").args(["--plugins", "plugins"]).run();
    plan.succeeds().says("its values are unknown");
    apply(&s)
        .run()
        .exits(1)
        .says("not today")
        .says("a value source only reads");
    assert_eq!([s.revision("first"), s.revision("second")], [1, 0]);

    write(json!({}));
    apply(&s).run().succeeds();
    assert_eq!(
        s.kube.get("configmaps", "second")["data"]["version"],
        "from-the-log"
    );
    assert!(!s.kube.exists("configmaps", "made"));
}
