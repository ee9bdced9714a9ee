//! Input that would deploy something other than what was meant is refused before any change.

use crate::support::*;

#[test]
fn unmade_substitutions_stop_only_the_charts_that_they_belong_to() {
    let s = Scenario::helm3();
    let [web, db] = ["web", "db"].map(|name| Chart::new(name).with(config_map(name)));
    s.write_charts([&web, &db]);
    let mut documents = manifest::yaml::parse_stream(&s.read("site.yaml")).unwrap();
    let db = documents
        .iter_mut()
        .find(|it| it["metadata"]["name"] == "db")
        .unwrap();
    db["metadata"]["substitutions"] = json!([{"dest": {"path": ".values.password"}}]);
    s.write(
        "site.yaml",
        documents
            .iter()
            .map(|it| format!("---\n{it}\n"))
            .collect::<String>(),
    );

    let cause = "`.values.password` is absent";
    for command in ["validate", "resolve"] {
        s.armada([command, "site.yaml"])
            .run()
            .succeeds()
            .says(cause);
    }
    s.assert_no_writes(|| {
        for command in ["apply", "plan"] {
            s.command(command).run().exits(2).says(cause);
        }
    });
    let run = |command, flag| s.command(command).arg(flag).run();
    run("plan", "--only=web").succeeds().never_says(cause);
    run("plan", "--set=chart:db:values.password=x")
        .succeeds()
        .never_says(cause);
    run("apply", "--allow-unrendered").succeeds().says(cause);
    assert_eq!(s.statuses("db"), ["deployed"]);
    s.command("status").run().succeeds();
}

#[test]
fn a_chart_that_is_not_what_it_declares_is_refused() {
    let s = Scenario::helm3();
    let web = || Chart::new("web").with(config_map("web"));
    let asking_for = |range: &str| {
        let parent = format!(
            "{{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{{name: db, version: '{range}'}}]}}"
        );
        let db = "{apiVersion: v2, name: db, version: 1.4.0}";
        web()
            .file("Chart.yaml", &parent)
            .file("charts/db/Chart.yaml", db)
    };
    for (chart, cause) in [
        (
            asking_for("2.x"),
            "asks for version `2.x` of `db`, but the subchart is 1.4.0",
        ),
        (
            web().file(".helmignore", "!*.yaml"),
            "leaves out every template",
        ),
        (
            web().file(".helmignore", "templates/*"),
            "leaves out every template",
        ),
    ] {
        s.write_charts([&chart]);
        s.assert_no_writes(|| {
            s.apply().exits(2).says(cause);
        });
    }
    s.write_charts([&asking_for(">=1.2 <2").file(".helmignore", "*.md")]);
    s.command("plan").run().succeeds();
}

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn what_deckhand_has_rendered_draws_no_warning_about_substitutions() {
        let corpus = std::env::var("ARMADA_RUN_CORPUS").unwrap();
        let rendered = std::fs::read(format!("{corpus}/deckhand/airskiff.expected.json")).unwrap();
        let mut documents: Vec<Value> = serde_json::from_slice(&rendered).unwrap();
        // That file has the data alone, and this one the same documents' metadata.
        let site = format!("{corpus}/manifests/treasuremap-airskiff.yaml");
        let site = manifest::yaml::parse_stream(&std::fs::read_to_string(site).unwrap()).unwrap();
        let id = |it: &Value| (it["schema"].clone(), it["metadata"]["name"].clone());
        for document in &mut documents {
            let same = site.iter().find(|it| id(it) == id(document)).unwrap();
            document["metadata"] = same["metadata"].clone();
        }
        assert!(
            documents
                .iter()
                .any(|it| it["metadata"]["substitutions"].is_array())
        );
        let s = Sandbox::new();
        s.write(
            "site.yaml",
            documents
                .iter()
                .map(|it| format!("---\n{it}\n"))
                .collect::<String>(),
        );
        let validate = |file: &str| s.armada(["validate", file]).run();
        validate("site.yaml").succeeds().never_says("never made");
        validate(&format!("{corpus}/manifests/promenade-basic.yaml"))
            .succeeds()
            .says("never made");
    }
}

#[test]
fn a_command_after_its_flags_is_not_applied_as_a_folder() {
    let s = Sandbox::new();
    s.write("test/notes.yaml", "a: 1");
    let late = s.armada(["--kube-context", "prod", "test", "site.yaml"]);
    late.run().exits(2).says("must come before its flags");
    s.armada(["apply", "test"]).run().never_says("must come");
}
