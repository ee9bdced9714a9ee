//! An observer that misbehaves is a warning, and cannot hold up the run.

use super::*;

#[test]
fn an_observer_that_misbehaves_changes_nothing_of_the_result() {
    let s = with_probe();
    s.write_charts([&Chart::new("web").with(config_map("web"))]);
    let misdeeds = [
        ("panic", " panicked"),
        ("flood", " was stopped at its log limit"),
        (
            "kube create configmaps - made",
            " may not use the cluster as an observer",
        ),
        (
            "sleep forever",
            " was stopped at its time limit of 5 s while sleeping",
        ),
    ];
    let entry =
        |script| json!({"plugin": "probe", "with": {"do": script}, "events": ["run.finished"]});
    s.set_in_manifest("notify", misdeeds.map(|(script, _)| entry(script)).into());
    grant(&s, json!({"kube": [{"resources": ["*"], "verbs": ["*"]}]}));

    let output = apply(&s).run();
    output.succeeds();
    for (_, message) in misdeeds {
        output.says(&format!(
            "`run.finished` was not delivered: plugin `probe`{message}"
        ));
    }
    assert_eq!(s.status("web"), "deployed");
    assert!(!s.kube.exists("configmaps", "made"));
}

#[test]
fn the_end_of_a_run_does_not_wait_for_every_event_of_a_slow_observer() {
    let s = with_probe();
    s.write_charts(&["a", "b", "c", "d", "e", "f"].map(Chart::new));
    let mut slow = probe(json!({"do": "sleep 4000"}));
    slow[0]["events"] = json!(["run.started", "chart.succeeded"]);
    s.set_in_manifest("notify", slow);
    apply(&s)
        .run()
        .succeeds()
        .says("an observer has not kept up");
}
