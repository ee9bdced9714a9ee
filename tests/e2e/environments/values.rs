//! `values_from`.

use super::*;

const FIRST: &str = "\u{feff}# a comment\r\nflags: {a: yes, b: 'no', on: 0644}\r\ntime: 22:22\r\ndate: 2020-01-02\r\nversion: 1.10\r\n\
    big: 12345678901\r\nlist: [1, 2]\r\nbase: &base {x: 1, y: 2}\r\nmerged: {<<: *base, y: 3}\r\ngone: {deep: 1}\r\ntext: |\r\n  a\r\n  b\r\n";
const SECOND: &str = "---\nflags:   {c: ~}\nlist: [3]\ngone: null\ndefault: null\nbase: 7\n";

on_backends!(files_and_paths_mean_what_they_mean_to_helm: helm3, helm4);
fn files_and_paths_mean_what_they_mean_to_helm(s: &Scenario) {
    let items = json!(["1.yaml", "2.yaml", "comments.yaml", {"value": "x", "at": r"list[2].a\.b"}, {"file": "2.yaml", "at": "whole"}]);
    write_site(s, &[("web", json!({"values_from": items}))]);
    s.write("charts/echo/values.yaml", "default: 1\nkept: 2\n");
    s.write("1.yaml", FIRST);
    s.write("2.yaml", SECOND);
    s.write("comments.yaml", "# nothing yet\n");
    let flags = [
        "-f=1.yaml",
        "-f=2.yaml",
        "-f=comments.yaml",
        r"--set=list[2].a\.b=x",
        "--set-file=whole=2.yaml",
    ];
    let values = |output: Output| {
        serde_saphyr::from_str::<Value>(&output.succeeds().stdout).unwrap()["data"]["values"]
            .clone()
    };
    let theirs = values(s.helm(["template", "web", "charts/echo"]).args(flags).run());
    assert!(
        theirs.as_str().unwrap().contains(r#""true":420"#),
        "{theirs}"
    );
    assert_eq!(values(s.armada(["render", "site.yaml"]).run()), theirs);
}

#[test]
fn secrets_are_decrypted_once_masked_under_any_key_and_never_stored() {
    let s = Scenario::helm3();
    let items = json!(["secret.yaml", {"env": "GREETING", "at": "greeting"}]);
    write_site(
        &s,
        &[
            ("a", json!({"values_from": items})),
            ("b", json!({"values_from": ["./secret.yaml"]})),
        ],
    );
    s.write_encrypted("secret.yaml", "colour: first-hidden-text\npin: 4711\n");
    s.write_encrypted("overrides.yaml", "schema: armada/Chart/v2\nmetadata: {name: b}\ndata: {values: {shape: third-hidden-text}}\n");
    s.write_program(
        "bin/sops",
        &format!(
            "echo \"$*\" >>{}\nexec {} \"$@\"",
            s.path("sops.log").display(),
            tool(Tool::Sops).display()
        ),
    );
    let path = std::env::join_paths([s.path("bin"), repository("tests/e2e/support/bin")]).unwrap();
    let run = |command| {
        let command = s
            .command(command)
            .args(["-f", "overrides.yaml", "--debug"])
            .with_sops()
            .env("PATH", &path);
        command.env("GREETING", "second-hidden-text").run()
    };
    run("apply").succeeds().never_says("hidden-text");
    assert_eq!(s.read("sops.log").lines().count(), 2);
    assert_eq!(
        echoed(&s.kube, "a-echo"),
        json!({"colour": "first-hidden-text", "pin": 4711, "greeting": "second-hidden-text"})
    );
    assert_eq!(echoed(&s.kube, "b-echo")["shape"], "third-hidden-text");

    // The chart puts all of it in a ConfigMap, and the old secret is no less one.
    s.write_encrypted("secret.yaml", "colour: fourth-hidden-text\npin: 4711\n");
    run("plan")
        .succeeds()
        .says("colour")
        .never_says("hidden-text")
        .never_says("pin: 4711");
    run("render")
        .succeeds()
        .says("colour")
        .never_says("hidden-text");
    s.program("grep")
        .args(["-r", "hidden-text", "."])
        .run()
        .exits(1);

    s.command("apply")
        .with_tool(Tool::Sops)
        .env("GREETING", "x")
        .run()
        .exits(2)
        .says("secret.yaml")
        .says("`sops` failed");
    s.command("apply")
        .with_sops()
        .env("GREETING", "")
        .run()
        .exits(2)
        .says("GREETING is not set")
        .says("site.yaml:");
    assert_eq!(releases(&s.kube), ["a.v1", "b.v1"]);
}

#[test]
fn a_key_in_the_cluster_is_read_at_the_charts_turn() {
    let s = Scenario::helm3();
    let database = |password: &str| {
        s.write("db/secret.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData: {{word: {password}}}\n"))
    };
    database("first-hidden-text");
    s.kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"values.yaml": "region: north"}}));
    let items = json!([
        {"config_map": "shared", "key": "values.yaml"},
        {"secret": format!("{}/db", s.namespace), "key": "word", "at": "db.word"},
        {"secret": "absent", "key": "x", "at": "x", "optional": true},
    ]);
    write_site(
        &s,
        &[
            ("web", json!({"needs": ["db"], "values_from": items})),
            (
                "db",
                json!({"source": {"type": "manifests", "location": "db"}}),
            ),
        ],
    );
    s.command("plan")
        .run()
        .succeeds()
        .says("its values are unknown");
    s.command("apply")
        .arg("--only=web")
        .run()
        .exits(1)
        .says("there is no key `word` of Secret")
        .says("site.yaml:");
    s.command("plan")
        .arg("--only=web")
        .run()
        .exits(1)
        .says("there is no key `word`");
    s.apply().succeeds().never_says("hidden-text");
    assert_eq!(
        echoed(&s.kube, "web-echo"),
        json!({"region": "north", "db": {"word": "first-hidden-text"}})
    );
    s.command("plan").arg("--exit-code").run().succeeds();

    database("second-hidden-text");
    s.command("plan")
        .run()
        .succeeds()
        .says("2 to upgrade")
        .never_says("hidden-text");
    s.apply().succeeds();
    assert_eq!(
        echoed(&s.kube, "web-echo")["db"]["word"],
        "second-hidden-text"
    );
}

#[test]
fn each_mistake_is_refused_with_its_place() {
    let s = Scenario::helm3();
    s.write("variable.yaml", "a: 1\nb: ${{ vars.domian }}\n");
    s.write("two.yaml", "a: 1\n---\nb: 2\n");
    s.write("list.yaml", "- a\n");
    for (more, place, text) in [
        (
            json!({"values_from": ["variable.yaml"]}),
            "variable.yaml:2",
            "did you mean `domain`?",
        ),
        (
            json!({"values_from": ["two.yaml"]}),
            "two.yaml:3",
            "a second document",
        ),
        (
            json!({"values_from": ["list.yaml"]}),
            "list.yaml:1",
            "must be a mapping",
        ),
        (
            json!({"values_from": ["absent.yaml"]}),
            "site.yaml:",
            "there is no file absent.yaml",
        ),
        (
            json!({"values_from": [{"env": "ARMADA_RUN_TOKEN", "at": "a"}]}),
            "site.yaml:",
            "the runner's own credential",
        ),
        (
            json!({"needs": ["wbe"]}),
            "site.yaml:",
            "did you mean `web`",
        ),
    ] {
        write_site(&s, &[("web", more)]);
        s.add_document(
            "armada-run/Environment/v1",
            "prod",
            json!({"vars": {"domain": "example.org"}}),
        );
        for command in ["validate", "apply"] {
            s.command(command).run().exits(2).says(place).says(text);
        }
    }
    assert_eq!(releases(&s.kube), [""; 0]);
}

#[test]
fn an_optional_url_may_be_missing_but_not_broken() {
    let server = HttpServer::start(|request| {
        Response::new(
            if request.path == "/gone.yaml" {
                404
            } else {
                403
            },
            "",
        )
    });
    let s = Sandbox::new();
    for (path, optional, exit) in [
        ("/gone.yaml", true, 0),
        ("/gone.yaml", false, 2),
        ("/closed.yaml", true, 2),
    ] {
        let item = json!([{"file": server.url(path), "optional": optional}]);
        let chart = Chart::new("web").set("values_from", item);
        s.write_site_for("site", "apps", &[parallel([&chart])]);
        s.armada(["validate", "site.yaml"]).run().exits(exit);
    }
}
