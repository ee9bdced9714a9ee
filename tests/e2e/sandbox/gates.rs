//! Gates: what they see, when they are asked, and that one that misbehaves blocks.

use super::*;

#[test]
fn a_gate_that_misbehaves_blocks_before_the_first_write() {
    let s = with_probe();
    let server = HttpServer::start(|_| Response::ok("open"));
    let post = format!("http POST {}", server.url("/"));
    let misdeeds = [
        (json!({"do": "panic"}), "plugin `probe` panicked"),
        (
            json!({"do": "eat"}),
            "plugin `probe` was stopped at its memory limit",
        ),
        (
            json!({"do": "fail no verdict"}),
            "plugin `probe`: no verdict",
        ),
        (
            json!({"do": "kube create configmaps - made"}),
            "plugin `probe` may not create configmaps: a gate only reads",
        ),
        (json!({"do": post}), "plugin `probe` may not POST to"),
        (
            json!({"blocks": "again", "times": "5000"}),
            "gate `probe` blocks the change",
        ),
    ];
    let first = Chart::new("first").with(config_map("first"));
    let later = misdeeds.iter().enumerate();
    let later = Vec::from_iter(
        later.map(|(at, it)| Chart::new(&format!("bad{at}")).set("gates", probe(it.0.clone()))),
    );
    s.write_site(&[parallel([&first]), parallel(&later)]);
    grant(
        &s,
        json!({"kube": [{"resources": ["*"], "verbs": ["*"]}], "http": ["127.0.0.1:*"]}),
    );

    let output = apply(&s).run();
    output.exits(1).says("and 4950 more");
    for (at, (_, message)) in misdeeds.iter().enumerate() {
        output.says(&format!("chart `bad{at}`: {message}"));
    }
    assert_eq!(s.revision("first"), 0);
    assert!(!s.kube.exists("configmaps", "made") && server.requests().is_empty());
}

#[test]
fn a_gate_sees_each_change_once_with_hooks_and_crds_but_no_rollback() {
    let s = with_probe();
    let web = Chart::new("web")
        .with(deployment("web"))
        .with(config_map("hook").hook("pre-install"))
        .file("crds/gadgets.yaml", &crd(&s))
        .set("wait.give_up_after", 0)
        .set("gates", probe(json!({"warns": "mind the gap"})));
    let reviewed = |chart: &Chart, exit: i32, seen: &str| {
        s.write_charts([chart]);
        let output = apply(&s)
            .args(["--rollback-on-failure", "--output", "json"])
            .run();
        output
            .exits(exit)
            .says(seen)
            .says("gate `probe`: mind the gap");
        let result = output.json()["result"].take();
        assert_eq!(
            result["plugins"][0]["calls"],
            json!({"gate": 1}),
            "{output}"
        );
        result
    };
    reviewed(&web, 0, "Install from 0 to 3");
    reviewed(&web, 0, "Keep from 3 to 3");
    let broken = web.outcome(Outcome::InvalidImage).with(service("web"));
    let result = reviewed(&broken, 1, "Upgrade from 3 to 4");
    assert_eq!(result["charts"][0]["rolled_back_to"], 1);
}

#[test]
fn a_gate_blocks_delete_and_cleanup_before_anything_goes() {
    let s = with_probe();
    let [db, web] = ["db", "web"].map(|name| Chart::new(name).with(config_map(name)));
    s.write_charts([&db, &web]);
    apply(&s).run().succeeds();
    let frozen = probe(json!({"blocks": "it is frozen"}));

    // `web` would go first, and has no gate.
    s.write_charts([&db.clone().set("gates", frozen.clone()), &web]);
    s.command("delete")
        .run()
        .exits(2)
        .says("no plugin named `probe` is loaded");
    let delete = || s.command("delete").args(["--plugins", "plugins"]).run();
    delete()
        .exits(1)
        .says("Delete from 1 to 0")
        .says("it is frozen");

    s.write_charts([&db]);
    let rule = json!({"require": "step != 'delete'", "message": "nothing may go"});
    s.set_in_manifest(
        "gates",
        json!([{"plugin": "cel", "with": {"rules": [rule]}}]),
    );
    for command in ["plan", "apply"] {
        let cleanup = s.command(command).arg("--enable-chart-cleanup").run();
        cleanup.exits(1).says("cleanup of").says("nothing may go");
    }
    assert_eq!([s.status("db"), s.status("web")], ["deployed"; 2]);

    s.write_charts([&db.set("gates", probe(json!({}))), &web]);
    delete().succeeds();
    assert_eq!([s.revision("db"), s.revision("web")], [0; 2]);
}
