//! Collecting, rendering and resolving an Airship site.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use manifest::yaml;

use crate::measure::{measure, row, show, table};
use crate::support::*;

/// CPU time comes in hundredths of a second, so it is averaged.
const RUNS: u32 = 20;
const SITE: &str = "airskiff";

pub fn run(times: usize) {
    let sandbox = Sandbox::new();
    let (title, repository) = match env::var_os("ARMADA_RUN_CORPUS") {
        Some(corpus) => (
            "Treasuremap's Airskiff",
            Path::new(&corpus)
                .join("deckhand/treasuremap")
                .canonicalize()
                .unwrap(),
        ),
        None => ("A generated site", generate(&sandbox)),
    };
    let files = documents_under(&repository);
    table(
        &format!("{title}, mean of {RUNS}"),
        &[
            "Command",
            "Documents",
            "CPU",
            "CPU per document",
            "Time",
            "Memory",
        ],
    );
    let report = |arguments: &[&str], repository: &Path, documents: usize| {
        let command = || {
            sandbox
                .armada(arguments)
                .args(["--site", SITE])
                .arg(repository)
        };
        let runs = Vec::from_iter((0..RUNS).map(|_| measure(&sandbox, command())));
        let cpu = runs.iter().map(|run| run.own_cpu).sum::<Duration>() / RUNS;
        let time = runs.iter().map(|run| run.time).sum::<Duration>() / RUNS;
        let each = format!("{} µs", cpu.as_micros() / documents as u128);
        row(&[
            format!("`{}`", arguments[0]),
            documents.to_string(),
            show(cpu),
            each,
            show(time),
            runs[0].memory(),
        ]);
    };
    report(
        &["resolve", "--target-manifest", "full-site"],
        &repository,
        files.iter().map(Vec::len).sum(),
    );
    // `validate` resolves every Manifest, and so every copy.
    for copies in [1, times] {
        let folder = format!("copies-{copies}");
        let documents = (0..copies)
            .map(|copy| write_copy(&sandbox, &folder, &files, copy))
            .sum();
        report(&["validate"], &sandbox.path(folder), documents);
    }
}

/// The documents of each YAML file.
fn documents_under(path: &Path) -> Vec<Vec<Value>> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| documents_under(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|end| end == "yaml") => {
            vec![yaml::parse_stream(&fs::read_to_string(path).unwrap()).unwrap()]
        }
        Err(_) => Vec::new(),
    }
}

/// Writes the files with names and labels of their own, and returns the number of documents.
fn write_copy(sandbox: &Sandbox, folder: &str, files: &[Vec<Value>], copy: usize) -> usize {
    for (number, documents) in files.iter().enumerate() {
        let mut text = String::new();
        for mut document in documents.iter().cloned() {
            let suffix = format!("-{copy}");
            for place in [
                "/metadata/name",
                "/metadata/labels",
                "/metadata/layeringDefinition/parentSelector",
                "/data/dependencies",
                "/data/chart_group",
                "/data/chart_groups",
            ] {
                document
                    .pointer_mut(place)
                    .into_iter()
                    .for_each(|names| rename(names, &suffix));
            }
            let substitutions = document
                .pointer_mut("/metadata/substitutions")
                .and_then(Value::as_array_mut);
            substitutions
                .into_iter()
                .flatten()
                .for_each(|it| rename(&mut it["src"]["name"], &suffix));
            text += &format!("---\n{}", yaml::to_string(&document));
        }
        let name = match text.contains("pegleg/SiteDefinition/v1") && copy == 0 {
            true => format!("site/{SITE}/site-definition"),
            false => format!("global/{copy}/{number}"),
        };
        sandbox.write(format!("{folder}/{name}.yaml"), text);
    }
    files.iter().map(Vec::len).sum()
}

fn rename(names: &mut Value, suffix: &str) {
    match names {
        Value::String(name) => name.push_str(suffix),
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, suffix)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rename(field, suffix)),
        _ => {}
    }
}

/// 100 charts, each with a parent, a passphrase and eight values from one catalogue.
fn generate(sandbox: &Sandbox) -> PathBuf {
    let document = |schema: &str, name: &str, layer: &str, data: Value| json!({"schema": schema, "metadata": {"name": name, "layeringDefinition": {"layer": layer}}, "data": data});
    let write = |path: &str, documents: &[Value]| {
        sandbox.write(
            format!("generated/{path}.yaml"),
            String::from_iter(
                documents
                    .iter()
                    .map(|it| format!("---\n{}", yaml::to_string(it))),
            ),
        );
    };
    let settings =
        Value::from_iter((0..40).map(|key| (format!("option_{key}"), "a value of usual length")));
    let names = Vec::from_iter((0..100).map(|number| format!("chart-{number}")));
    for name in &names {
        let data = json!({"release": name, "namespace": "apps", "source": {"type": "local", "location": "."}, "values": settings});
        let mut parent = document("armada/Chart/v2", &format!("{name}-global"), "global", data);
        parent["metadata"]["layeringDefinition"]["abstract"] = true.into();
        parent["metadata"]["labels"] = json!({"name": name});
        let mut chart = document("armada/Chart/v2", name, "site", json!({}));
        chart["metadata"]["layeringDefinition"] = json!({"layer": "site", "parentSelector": {"name": name}, "actions": [{"method": "merge", "path": "."}]});
        let sources = [("pegleg/Catalogue/v1", "settings"); 8]
            .into_iter()
            .chain([("deckhand/Passphrase/v1", &**name)]);
        chart["metadata"]["substitutions"] = Value::from_iter(sources.enumerate().map(|(key, (schema, name))| {
            json!({"src": {"schema": schema, "name": name, "path": format!(".option_{key}")}, "dest": {"path": format!(".values.conf.key_{key}")}})
        }));
        write(
            &format!("global/{name}"),
            &[
                parent,
                chart,
                document(
                    "deckhand/Passphrase/v1",
                    name,
                    "site",
                    json!(format!("secret of {name}")),
                ),
            ],
        );
    }
    write(
        "global/site",
        &[
            document(
                "deckhand/LayeringPolicy/v1",
                "policy",
                "global",
                json!({"layerOrder": ["global", "site"]}),
            ),
            document("pegleg/Catalogue/v1", "settings", "global", settings),
            document(
                "armada/ChartGroup/v2",
                "all",
                "global",
                json!({"chart_group": names}),
            ),
            document(
                "armada/Manifest/v2",
                "full-site",
                "global",
                json!({"release_prefix": "site", "chart_groups": ["all"]}),
            ),
        ],
    );
    write(
        &format!("site/{SITE}/site-definition"),
        &[document(
            "pegleg/SiteDefinition/v1",
            SITE,
            "site",
            json!({"site_type": "small"}),
        )],
    );
    sandbox.path("generated")
}
