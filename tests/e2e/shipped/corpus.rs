//! `operators`, on the objects with which Argo CD tests its own health checks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::*;

const NO_PHASE: &str = "the operator has reported no phase yet";
const OTHER_PARENT: &str = "parent eg: it has not accepted this generation yet";
const DELETED: &str = "it is being deleted";

/// The samples that we keep waiting for although Argo CD calls them healthy or suspended, each with
/// the reason that we must give. A Rollout is judged by its phase, which versions before 1.0 lack.
/// The route's only current status is for a parent that its spec does not name.
const DISAGREEMENTS: [(&str, &str); 10] = [
    ("argoproj.io/Rollout/healthy_emptyStepsList.yaml", NO_PHASE),
    (
        "argoproj.io/Rollout/healthy_executedAllSteps.yaml",
        NO_PHASE,
    ),
    (
        "argoproj.io/Rollout/healthy_executedAllStepsPreV0.8.yaml",
        NO_PHASE,
    ),
    (
        "argoproj.io/Rollout/healthy_legacy_v0.9_observedGeneration.yaml",
        NO_PHASE,
    ),
    (
        "argoproj.io/Rollout/healthy_legacy_v0.9_observedGeneration_numeric.yaml",
        NO_PHASE,
    ),
    ("argoproj.io/Rollout/healthy_noSteps.yaml", NO_PHASE),
    (
        "argoproj.io/Rollout/healthy_servingActiveService.yaml",
        NO_PHASE,
    ),
    (
        "argoproj.io/Rollout/suspended_controllerPause.yaml",
        NO_PHASE,
    ),
    (
        "gateway.networking.k8s.io/HTTPRoute/healthy_multiple_generations.yaml",
        OTHER_PARENT,
    ),
    ("kafka.strimzi.io/KafkaConnect/healthy.yaml", DELETED),
];

fn folders(parent: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(parent)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    children.filter(|path| path.is_dir()).collect()
}

/// Each sample's object and Argo CD's verdict, by `GROUP/KIND/FILE`.
fn samples() -> BTreeMap<String, (Value, String)> {
    let root = Path::new(&env::var_os("ARMADA_RUN_CORPUS").expect("ARMADA_RUN_CORPUS is not set"))
        .join("health");
    let mut samples = BTreeMap::new();
    for folder in folders(&root).iter().flat_map(|group| folders(group)) {
        for line in fs::read_to_string(folder.join("expected.tsv"))
            .unwrap()
            .lines()
            .skip(1)
        {
            let (file, verdict) = line.split_once('\t').unwrap();
            let path = folder.join(file);
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            let text = fs::read_to_string(&path).unwrap();
            let mut documents = manifest::yaml::parse_stream(&text)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            samples.insert(name, (documents.remove(0), verdict.to_owned()));
        }
    }
    samples
}

/// Runs the component on each sample with each expectation, and keeps the last that holds.
fn verdicts(samples: &BTreeMap<String, (Value, String)>) -> BTreeMap<String, String> {
    let mut cases = String::new();
    for (name, (object, _)) in samples {
        for verdict in ["ready", "stuck", "failed", "waiting", "paused"] {
            let expect = match verdict {
                "paused" => json!({"verdict": "waiting", "reason": "paused:"}),
                "waiting" => {
                    json!({"verdict": "waiting", "reason": BTreeMap::from(DISAGREEMENTS).get(name.as_str())})
                }
                _ => json!({"verdict": verdict}),
            };
            let waiter = json!({"object": object, "observed_for": 60});
            cases += &format!(
                "---\n{}\n",
                json!({"name": format!("{name} {verdict}"), "waiter": waiter, "expect": expect})
            );
        }
    }
    let s = Sandbox::new();
    s.copy_from_repository("plugins/operators");
    // One file would pass the parser's limit on nodes.
    for (number, case) in cases.split_inclusive("}\n").enumerate() {
        s.write(format!("plugins/operators/tests/{number:04}.yaml"), case);
    }
    let report = s
        .armada(["plugin", "test", "plugins/operators", "--output", "json"])
        .run()
        .exits(1)
        .json();
    let passed = report["result"]["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["passed"] == true);
    let names = passed.map(|case| case["name"].as_str().unwrap().rsplit_once(' ').unwrap());
    names
        .map(|(name, verdict)| (name.to_owned(), verdict.to_owned()))
        .collect()
}

#[test]
#[ignore = "needs ARMADA_RUN_CORPUS"]
fn operators_is_never_wrongly_ready_or_failed_and_each_other_difference_has_a_reason() {
    let samples = samples();
    let verdicts = verdicts(&samples);
    assert!(!samples.is_empty());
    let mut differences = Vec::new();
    for (name, (_, theirs)) in &samples {
        match (
            theirs.as_str(),
            verdicts.get(name).map_or("something else", String::as_str),
        ) {
            ("Healthy", "ready")
            | ("Progressing" | "Unknown", "waiting" | "stuck")
            | ("Degraded", "waiting" | "stuck" | "failed")
            | ("Suspended", "paused") => {}
            ("Healthy" | "Suspended", "waiting") => differences.push(name.as_str()),
            (theirs, ours) => panic!("{name} is {theirs}, but we say {ours}"),
        }
    }
    assert_eq!(differences, DISAGREEMENTS.map(|(name, _)| name));
}
