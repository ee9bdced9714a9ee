//! What an operator sees of manifests: `validate`, `resolve`, `schema`, and the ways to name input.

use std::os::unix::fs::symlink;

use insta::assert_snapshot;

use crate::support::*;

const MANIFEST: &str = "\
---
schema: armada/Manifest/v2
metadata: {name: shop}
data:
  release_prefix: shop
  chart_groups: [apps]
---
schema: armada/ChartGroup/v2
metadata: {name: apps}
data:
  chart_group: [web]
";

const CHART: &str = "\
---
schema: armada/Chart/v2
metadata: {name: web}
data:
  release: web
  namespace: front
  source: {type: local, location: charts/web}
  values:
    password: correct-horse
    title: Café
";

const OVERRIDE: &str =
    "{schema: armada/Chart/v2, metadata: {name: web}, data: {values: {replicas: 3}}}";

fn site() -> String {
    [MANIFEST, CHART].concat()
}

fn with_site() -> Sandbox {
    let s = Sandbox::new();
    s.write("site.yaml", site());
    s
}

#[track_caller]
fn values(command: Command) -> Value {
    command.run().succeeds().json()["groups"][0]["charts"][0]["values"].clone()
}

#[test]
fn validate_needs_no_cluster_and_no_sources() {
    let s = with_site();
    let output = s.armada(["validate", "site.yaml"]).run();
    assert_eq!(
        output.succeeds().stdout,
        "Manifest shop is valid: 1 chart in 1 group.\n"
    );
    assert_eq!(output.stderr, "");
    let json = s
        .armada(["validate", "site.yaml", "--output", "json"])
        .run()
        .succeeds()
        .json();
    assert_eq!(
        json["result"]["manifests"],
        json!([{"name": "shop", "environment": null, "groups": 1, "charts": 1}])
    );
}

#[test]
fn validate_reports_everything_with_its_place_and_a_hint() {
    let s = with_site();
    s.edit("site.yaml", "[web]", "[web, wbe]");
    s.edit("site.yaml", "release: web", "release_name: web\n  wiat: {}");
    s.edit("site.yaml", "title: Café", "tag: 1.10");
    assert_snapshot!(s.armada(["validate", "site.yaml"]).run().exits(2).stderr, @r#"
    warning[manifest.old-spelling]: `release_name` is an old spelling
      --> site.yaml:16:3
    hint: write `release`
    warning[manifest.surprising]: the unquoted value of `tag` reaches the chart as a number without its trailing zeros
      --> site.yaml:22:10
    hint: put it in quotes if it is meant as text
    error[manifest.unknown-name]: chart group `apps` lists `wbe`, but no chart has that name
      --> site.yaml:11:22
    hint: did you mean `web` (site.yaml:13:1)?

    error[manifest.unknown-key]: chart `web`: unknown key `wiat` in `data`
      --> site.yaml:17:3
    hint: did you mean `wait`?
    "#);
}

#[test]
fn documents_without_a_manifest_validate_but_do_not_resolve() {
    let s = Sandbox::new();
    s.write("web.yaml", CHART);
    s.armada(["validate", "web.yaml"])
        .run()
        .succeeds()
        .says("has no Manifest");
    s.armada(["resolve", "web.yaml"])
        .run()
        .exits(2)
        .says("has no Manifest");
    s.armada(["validate", "-"])
        .stdin("")
        .run()
        .exits(2)
        .says("no Armada documents");
}

#[test]
fn resolve_prints_one_line_of_json_with_its_secrets() {
    let output = with_site().armada(["resolve", "site.yaml"]).run();
    assert_snapshot!(output.succeeds().stdout, @r#"{"groups":[{"charts":[{"dependencies":[],"name":"web","namespace":"front","release":"shop-web","values":{"password":"correct-horse","title":"Caf\u00e9"}}],"name":"apps","sequenced":false}],"release_prefix":"shop","valid":true}"#);
}

#[test]
fn resolve_gives_a_verdict_on_broken_yaml_without_quoting_it() {
    let s = with_site();
    s.edit("site.yaml", "correct-horse", "correct-horse: battery");
    let output = s.armada(["resolve", "site.yaml"]).run();
    let json = output.exits(2).never_says("correct-horse").json();
    assert_eq!(json["valid"], false);
    assert!(
        json["reason"]
            .as_str()
            .unwrap()
            .starts_with("yaml: site.yaml:20:"),
        "{json}"
    );
}

#[test]
fn files_with_byte_order_marks_can_be_joined() {
    let s = Sandbox::new();
    let bare = CHART.trim_start_matches("---\n");
    for rest in [format!("\u{feff}{CHART}"), format!("---\n\u{feff}{bare}")] {
        s.write("site.yaml", format!("\u{feff}{MANIFEST}{rest}"));
        assert_eq!(values(s.armada(["resolve", "site.yaml"]))["title"], "Café");
    }
}

#[test]
fn validate_notices_a_misspelt_source_type() {
    with_site()
        .armada([
            "validate",
            "site.yaml",
            "--set",
            "chart:web:source.type=gti",
        ])
        .run()
        .succeeds()
        .says("did you mean `git`?");
}

#[test]
fn overrides_reach_the_values() {
    let s = with_site();
    s.write("more.yaml", OVERRIDE);
    let flags = [
        "-f",
        "more.yaml",
        "--set",
        "chart:web:values.title=1,2",
        "--set-json",
        "chart:web:values.password=null",
    ];
    assert_eq!(
        values(s.armada(["resolve", "site.yaml"]).args(flags)),
        json!({"replicas": 3, "title": "1,2", "password": null})
    );
    s.armada([
        "resolve",
        "site.yaml",
        "--set",
        "chart:api:values.password=battery-staple",
    ])
    .run()
    .exits(2)
    .says("no chart has that name")
    .never_says("battery-staple");
}

#[test]
fn a_folder_gives_its_yaml_files_but_not_charts_hidden_files_or_overrides() {
    let s = Sandbox::new();
    s.write("site/manifest.yaml", MANIFEST);
    s.write("site/apps/web.yml", CHART);
    s.write("site/production.yaml", OVERRIDE);
    s.write("site/charts/web/Chart.yaml", "name: web");
    for skipped in ["charts/web/templates/pod.yaml", ".hidden.yaml", "README.md"] {
        s.write(format!("site/{skipped}"), "{{ not YAML");
    }
    symlink("..", s.path("site/apps/loop")).unwrap();
    assert_eq!(
        values(s.armada(["resolve", "site", "-f", "site/production.yaml"]))["replicas"],
        3
    );
}

#[test]
fn urls_files_and_standard_input_combine() {
    let s = Sandbox::new();
    let server = HttpServer::start(|request| match request.headers.get("authorization") {
        Some(basic) if basic == "Basic YW5uOm9wZW4tc2VzYW1l" => {
            Response::ok(CHART.replace("release:", "release_name:"))
        }
        _ => Response::new(401, "who?"),
    });
    let file = format!("file://{}", s.write("more.yaml", OVERRIDE).display());
    let resolve = |password: &str| {
        let url = format!("http://ann:{password}@{}/web.yaml", server.address());
        s.armada(["resolve", "-", &url, "-f", &file])
            .stdin(MANIFEST)
    };
    assert_eq!(values(resolve("open-sesame"))["replicas"], 3);
    resolve("open-sesame")
        .run()
        .says("/web.yaml:5")
        .never_says("open-sesame");
    resolve("open-barley")
        .run()
        .exits(2)
        .says("401")
        .never_says("open-barley");
}

#[test]
fn https_is_verified_against_the_flag_or_armada_conf() {
    let s = Sandbox::new();
    let certificates = Certificates::generate();
    let server = HttpServer::start_tls(&certificates, |_| Response::ok(site()));
    let validate = || s.armada(["validate", &server.url("/site.yaml")]);
    validate().run().exits(2).says("certificate");
    validate()
        .arg("--ca-bundle")
        .arg(&certificates.authority)
        .run()
        .succeeds();
    s.write(
        "etc/armada.conf",
        format!("[DEFAULT]\ncerts = {}\n", certificates.authority.display()),
    );
    validate()
        .env("OS_ARMADA_CONFIG_DIR", s.path("etc"))
        .run()
        .succeeds();
}

#[test]
fn each_input_that_cannot_be_read_is_named() {
    let output = Sandbox::new()
        .armada([
            "validate",
            "gone.yaml",
            "ftp://localhost/site.yaml",
            "-",
            "-",
        ])
        .stdin("")
        .run();
    assert_snapshot!(output.exits(2).stderr, @r#"
    error[manifest.unreadable]: cannot read gone.yaml: there is no such file
    hint: check the path, which starts from the working directory

    error[manifest.unreadable]: cannot read a site from `ftp://`
    hint: name a file, a folder, an HTTP(S) URL, or `-` for standard input

    error[run.usage]: `-` is given twice
    hint: standard input can be read only once
    "#);
}

#[test]
fn input_beyond_the_limits_is_refused() {
    let s = Sandbox::new();
    let laughs = (1..20).fold("k0: &k0 ha\n".to_owned(), |text, n| {
        format!(
            "{text}k{n}: &k{n} [{}]\n",
            format!("*k{},", n - 1).repeat(9)
        )
    });
    s.write("laughs.yaml", laughs);
    s.write("deep.yaml", "[".repeat(100_000));
    for (input, limit) in [
        ("/dev/zero", "16 MiB"),
        ("laughs.yaml", "1000000 keys"),
        ("deep.yaml", "100 deep"),
    ] {
        s.armada(["validate", input]).run().exits(2).says(limit);
    }
}

#[test]
fn schema_is_one_json_document_whose_references_resolve() {
    let output = Sandbox::new().armada(["schema"]).run();
    let schema = output.succeeds().json();
    assert!(
        schema["definitions"]["WaitData"]["properties"]["give_up_after"]["description"].is_string()
    );
    for rest in output.stdout.split("\"$ref\": \"#").skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(schema.pointer(pointer).is_some(), "{pointer}");
    }
}

mod corpus {
    use std::path::{Path, PathBuf};

    use super::*;

    fn folder() -> PathBuf {
        Path::new(&std::env::var_os("ARMADA_RUN_CORPUS").expect("ARMADA_RUN_CORPUS"))
            .join("manifests")
    }

    fn files(folder: &Path, ending: &str) -> Vec<String> {
        let names = folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let names: Vec<_> = names.filter(|name| name.ends_with(ending)).collect();
        assert!(!names.is_empty(), "no {ending} in {}", folder.display());
        names
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn resolve_agrees_with_armada() {
        let (s, folder) = (Sandbox::new(), folder());
        for name in files(&folder, ".json") {
            let (stem, variant) = name.trim_end_matches(".json").split_once('.').unwrap();
            let expected: Value =
                serde_json::from_slice(&std::fs::read(folder.join(&name)).unwrap()).unwrap();
            let target = variant
                .strip_prefix("target-")
                .map(|target| format!("--target-manifest={target}"));
            let manifest = folder.join(format!("{stem}.yaml"));
            if stem == "rejected-v2-hook-name" {
                // We take `name` in v2 too. The file has no Manifest, so there is nothing to resolve.
                s.armada(["validate"]).arg(manifest).run().succeeds();
                continue;
            }
            let output = s.armada(["resolve"]).arg(manifest).args(target).run();
            if expected["valid"] == true {
                assert_eq!(output.succeeds().json(), expected, "{name}");
            } else {
                assert_eq!(output.exits(2).json()["valid"], false, "{name}");
            }
        }
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn every_legacy_file_is_valid_and_resolves_if_it_has_a_manifest() {
        let (s, folder) = (Sandbox::new(), folder().join("legacy"));
        for name in files(&folder, ".yaml") {
            let path = folder.join(&name);
            s.armada(["validate"]).arg(&path).run().succeeds();
            if std::fs::read_to_string(&path)
                .unwrap()
                .contains("release_prefix")
            {
                let json = s.armada(["resolve"]).arg(&path).run().succeeds().json();
                assert!(
                    json["groups"][0]["charts"][0]["release"].is_string(),
                    "{name}"
                );
            }
        }
    }
}
