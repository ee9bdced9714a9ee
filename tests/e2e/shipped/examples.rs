//! `examples/certificates` and `examples/python-waiter`.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{archive, chart_repository, index_entry};
use crate::support::*;

const SITE: &str = "examples/certificates/site.yaml";
const PYTHON: &str = "examples/python-waiter";

fn definition(kind: &str) -> String {
    let plural = kind.to_lowercase() + "s";
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    to_yaml(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.cert-manager.io")},
        "spec": {
            "group": "cert-manager.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    }))
}

/// Plays cert-manager: reports these conditions as true, once the object has this generation.
fn report(
    s: &Scenario,
    run: &mut Running,
    (plural, name): (&str, &str),
    generation: u32,
    kinds: &[&str],
) {
    let resource = format!("cert-manager.io/v1/{plural}");
    run.wait_until("the upgrade", || s.revision("tls") == generation);
    run.wait_until(name, || {
        s.kube
            .find(&resource, name)
            .is_some_and(|it| it["metadata"]["generation"] == generation)
    });
    let condition =
        |kind| json!({"type": kind, "status": "True", "observedGeneration": generation});
    s.kube.patch_status(
        &resource,
        name,
        json!({"conditions": kinds.iter().map(condition).collect::<Value>()}),
    );
}

#[test]
fn the_certificates_site_sends_its_message_only_once_the_certificate_is_issued() {
    let s = Scenario::helm3();
    let stand_in = (Chart::new("cert-manager").with(deployment("cert-manager")))
        .file("crds/issuers.yaml", &definition("Issuer"))
        .file("crds/certificates.yaml", &definition("Certificate"));
    let (bytes, digest) = archive(&s, &stand_in);
    let entry = index_entry("cert-manager", "v1.18.2", &digest);
    let charts = chart_repository(format!("entries:\n  cert-manager:\n{entry}"), bytes);
    let chat = HttpServer::start(|_| Response::ok("ok"));
    s.copy_from_repository("examples/certificates");
    s.edit(SITE, "https://charts.jetstack.io", &charts.url(""));
    s.edit(SITE, "hooks.slack.com", &chat.address().to_string());
    s.edit(
        SITE,
        "namespace: certificates",
        &format!("namespace: {}", s.namespace),
    );
    s.edit(
        SITE,
        "prefix: certificates",
        &format!("prefix: {}", s.prefix),
    );
    let apply = || {
        s.armada([SITE, "--plugins"])
            .arg(repository("plugins"))
            .env("NOTIFY_URL", chat.url("/hook"))
            .spawn()
    };
    let certificate = ("certificates", "tls");

    let mut run = apply();
    report(&s, &mut run, ("issuers", "self-signed"), 1, &["Ready"]);
    report(&s, &mut run, certificate, 1, &["Ready"]);
    run.finish().succeeds();
    let message: Value = serde_json::from_slice(&chat.requests()[0].body).unwrap();
    assert_eq!(
        message["text"],
        format!("{} has its certificate", s.release("tls"))
    );

    // The built-in rule would take this `Ready` at its word.
    s.edit(SITE, "shop.example.org", "store.example.org");
    let mut run = apply();
    report(&s, &mut run, certificate, 2, &["Ready", "Issuing"]);
    run.wait_for_output("Issuing=True");
    assert_eq!(chat.requests().len(), 1);
    report(&s, &mut run, certificate, 2, &["Ready"]);
    run.finish().succeeds();
    assert_eq!(chat.requests().len(), 2);
}

#[test]
fn the_python_waiter_builds_as_its_readme_says_and_passes_its_cases() {
    let s = Sandbox::new();
    s.copy_from_repository("wit");
    s.copy_from_repository(PYTHON);
    let (folder, readme) = (s.path(PYTHON), s.read(format!("{PYTHON}/README.md")));
    let arguments = readme
        .lines()
        .find_map(|line| line.strip_prefix("componentize-py "))
        .unwrap();
    let componentize = || s.program(tool(Tool::ComponentizePy)).current_dir(&folder);

    // Building and compiling it takes a minute, so like any build it is kept until an input changes.
    let mut inputs: Vec<_> = fs::read_dir(s.path("wit"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .map(|path| s.read(path))
        .collect();
    inputs.sort();
    inputs.extend([
        s.read(folder.join("app.py")),
        arguments.into(),
        componentize().arg("--version").run().stdout,
    ]);
    let digest = hex::encode(Sha256::digest(inputs.concat()));
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("python-waiter-{digest}.wasm"));
    if !kept.exists() {
        componentize()
            .args(arguments.split(' '))
            .patience(3 * PATIENCE)
            .run()
            .succeeds();
        fs::copy(folder.join("plugin.wasm"), kept.with_extension("part")).unwrap();
        fs::rename(kept.with_extension("part"), &kept).unwrap();
    }
    fs::copy(kept, folder.join("plugin.wasm")).unwrap();

    let test = s.armada(["plugin", "test", PYTHON]).patience(3 * PATIENCE);
    test.run().succeeds().says("6 passed, 0 failed");
}
