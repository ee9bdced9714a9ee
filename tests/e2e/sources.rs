//! Charts from git, tar, local and OCI sources, with real servers on loopback.

mod cache;
mod git;
mod like_helm;
mod local;
mod oci;
mod servers;
mod tar;

use std::fs;

use crate::support::*;

/// Writes the chart `app` in `folder`. Its release can be told by [`assert_marks`].
fn write_marked(s: &Sandbox, folder: &str, mark: &str) {
    write_named(s, folder, "app", mark);
}

fn write_named(s: &Sandbox, folder: &str, name: &str, mark: &str) {
    let object = config_map("mark")
        .set("metadata.name", "{{ .Release.Name }}-{{ .Chart.Name }}")
        .set("data", json!({"mark": mark}));
    s.write(
        format!("{folder}/Chart.yaml"),
        format!("apiVersion: v1\nname: {name}\nversion: 1.0.0\n"),
    );
    s.write(format!("{folder}/templates/mark.yaml"), to_yaml(&object.0));
}

/// Asserts which content each chart document's release has.
#[track_caller]
fn assert_marks(s: &Scenario, expected: &[(&str, &str)]) {
    for (chart, mark) in expected {
        let object = s
            .kube
            .get("configmaps", &format!("{}-app", s.release(chart)));
        assert_eq!(object["data"]["mark"], *mark, "chart {chart}");
    }
}

fn sourced(name: &str, kind: &str, location: &str) -> Chart {
    Chart::new(name).set("source", json!({"type": kind, "location": location}))
}

fn shell(s: &Sandbox, script: &str) -> String {
    let command = s.program("sh").args(["-ec", script]);
    command.run().succeeds().stdout.trim_end().to_owned()
}

/// A gzipped archive of a marked chart, in a folder `app`.
fn packed(s: &Sandbox, mark: &str) -> Vec<u8> {
    write_marked(s, "packing/app", mark);
    shell(s, "tar -C packing -czf packing/app.tgz app");
    fs::read(s.path("packing/app.tgz")).unwrap()
}

/// Applies all the charts at once, and asserts that each is refused with its code and words, and
/// that the cluster hears nothing of it and no password is shown.
#[track_caller]
fn assert_refused(s: &Scenario, cases: &[(Chart, &str, &str)]) {
    s.write_charts(cases.iter().map(|(chart, ..)| chart));
    let requests = s.record_requests();
    let output = s.command("apply").args(["--output", "json"]).run();
    let result = output.exits(2).json();
    let mut errors = result["errors"].as_array().unwrap().clone();
    for (_, code, words) in cases {
        let is_it = |error: &Value| error["code"] == *code && error.to_string().contains(words);
        let found = errors.iter().position(is_it);
        let error =
            errors.remove(found.unwrap_or_else(|| panic!("no {code} with {words:?}: {output}")));
        assert!(
            error["location"]["file"] == "site.yaml" && error["hint"].is_string(),
            "{error}"
        );
    }
    assert_eq!(errors, [] as [Value; 0]);
    // It may have checked its login meanwhile.
    assert!(requests.all().iter().all(|it| it.resource.is_empty()));
    output.never_says("s3cret-word").never_says("wrong-word");
}
