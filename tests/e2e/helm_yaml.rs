//! We read the YAML that Helm reads, as Helm reads it, whatever the standard says.

use base64::Engine;
use manifest::yaml::parse_stream;

use crate::support::*;

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\n";

/// ConfigMaps that only a lax parser reads.
fn lax_objects() -> Vec<String> {
    let tails = [
        "data:\n  a: \"it\\'s\"\n",
        "data: {a: -, b: \"x\"}\n",
        "  labels:\n    a: &k b\n  annotations:\n    *k: c\n",
        "...\njunk: [\n",
        "data:\n  a: |\n      \n    # c\n  b: c\n",
        "data:\n  a: !!str 1\n  b: !a,b c\n",
        "data: {a: host:, b: 'c'}# d\n",
        "data: {\n# a\n\tb: 'c'\n\t}\n",
    ];
    let whole = [
        "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"NAME\"}}\n}\n",
        "# c\n  apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: NAME}\ndata: {a: b}\n",
    ];
    let texts = tails
        .map(|tail| [HEAD, tail].concat())
        .into_iter()
        .chain(whole.map(String::from));
    texts
        .enumerate()
        .map(|(number, text)| text.replace("NAME", &format!("lax-{number}")))
        .collect()
}

/// Each of some ordinary documents, with each of some slips at each place.
fn slips() -> Vec<String> {
    let documents = [
        "a: b\nc:\n  d: [e, f]\n  g: {h: i, j: \"k\"}\n",
        "a:\n- b: 'c'\n  d: |\n    e\n- g\nh: &i j\nk: *i\n",
        "# c\n  a: [\n  b,\n  {c: d}\n  ]\n  e: |\n  f: >-\n    g\n",
    ];
    let slips = [
        " ",
        "\t",
        "\n",
        "\n  ",
        "-",
        ", -",
        ":",
        ",",
        "#",
        "\n   # x\n",
        "'",
        "\\'",
        "]",
        "|",
        "\n...\n",
        "\n      \n",
    ];
    let mut texts = Vec::new();
    for document in documents {
        for at in 0..document.len() {
            let (before, after) = document.split_at(at);
            texts.extend(slips.map(|slip| [before, slip, after].concat()));
        }
    }
    texts
}

#[test]
fn what_helm_reads_we_read_the_same() {
    let s = Sandbox::new();
    let texts = [
        lax_objects(),
        slips(),
        vec!["args: [apply, -f, -]\n".into()],
    ]
    .concat();
    s.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    s.write("chart/texts.json", json!(texts).to_string());
    let template = r#"{{- $read := list }}
{{- range .Files.Get "texts.json" | fromJsonArray }}{{ $read = append $read (fromYaml .) }}{{ end }}
{"kind": "Results", "read": "{{ toJson $read | b64enc }}"}"#;
    s.write("chart/templates/read.yaml", template);
    for helm in [Tool::Helm3, Tool::Helm4] {
        let output = s.program(tool(helm)).args(["template", "chart"]).run();
        let results = parse_stream(&output.succeeds().stdout).unwrap().remove(0);
        let read =
            base64::engine::general_purpose::STANDARD.decode(results["read"].as_str().unwrap());
        let read: Vec<Value> = serde_json::from_slice(&read.unwrap()).unwrap();
        // `fromYaml` reports a failure under this key.
        let is_read =
            |value: &Value| value.get("Error").is_none() && *value != json!({}) && !value.is_null();
        let cases = Vec::from_iter(texts.iter().zip(&read).filter(|case| is_read(case.1)));
        assert!(read.iter().take(lax_objects().len()).all(is_read) && cases.len() > 500);
        let differences = Vec::from_iter(cases.into_iter().filter_map(|(text, theirs)| {
            let ours = parse_stream(text).map_err(|error| error.to_string());
            (ours != Ok(vec![theirs.clone()])).then(|| format!("{text:?}: {theirs}, not {ours:?}"))
        }));
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}

on_backends!(a_release_of_lax_yaml_is_installed_and_upgraded: helm3, helm4);
fn a_release_of_lax_yaml_is_installed_and_upgraded(s: &Scenario) {
    let objects = lax_objects().into_iter().enumerate();
    let chart = objects.fold(Chart::new("web"), |chart, (number, text)| {
        chart.file(&format!("templates/lax-{number}.yaml"), &text)
    });
    s.write_charts([&chart]);
    s.apply().succeeds();
    assert_eq!(s.kube.get("configmaps", "lax-0")["data"]["a"], "it's");
    s.write_charts([&chart.value("version", "2")]);
    s.command("plan").run().succeeds();
    s.apply().succeeds();
    assert_eq!(s.statuses("web"), ["superseded", "deployed"]);
}
