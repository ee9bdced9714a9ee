//! What `helm pull` can fetch, we can: each case is put to the real Helm too.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::oci::push;
use super::servers::*;
use super::*;

fn helm_pull(s: &Scenario, location: &str) -> Command {
    let pull = s.helm(["pull", "--destination", "tmp"]);
    match location
        .rsplit_once(':')
        .filter(|_| location.starts_with("oci:"))
    {
        Some((name, version)) => pull.args([name, "--version", version]),
        None => pull.arg(location),
    }
}

/// A plan for the chart at `location`, with nothing cached.
fn plan(s: &Scenario, location: &str) -> Command {
    let _ = fs::remove_dir_all(s.path("cache/downloads"));
    let kind = if location.starts_with("oci:") {
        "oci"
    } else {
        "tar"
    };
    s.write_charts(&[sourced("web", kind, location)]);
    s.command("plan").arg("--debug")
}

#[track_caller]
fn assert_both_pull(s: &Scenario, location: &str) {
    helm_pull(s, location).arg("--plain-http").run().succeeds();
    plan(s, location)
        .run()
        .succeeds()
        .never_says(Registry::PASSWORD);
}

/// A registry with one chart, `app:1.0.0`. The real one cannot leave `/v2/` open, or throttle.
fn registry_of(chart: Vec<u8>) -> impl Fn(&Request) -> Response {
    let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
    let config = br#"{"name": "app", "version": "1.0.0", "apiVersion": "v1"}"#.to_vec();
    let describe = |kind: &str, bytes: &[u8]| json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest(bytes), "size": bytes.len()});
    let manifest = json!({
        "schemaVersion": 2,
        "config": describe("config.v1+json", &config),
        "layers": [describe("chart.content.v1.tar+gzip", &chart)],
    });
    let manifest = manifest.to_string().into_bytes();
    move |request| match [&config, &chart]
        .into_iter()
        .find(|it| request.path.ends_with(&digest(it)))
    {
        Some(blob) => Response::ok(blob.clone()),
        None => Response::ok(manifest.clone())
            .header("content-type", "application/vnd.oci.image.manifest.v1+json")
            .header("docker-content-digest", &digest(&manifest)),
    }
}

fn auth(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{}:{password}", Registry::USER))
}

#[test]
fn a_self_signed_server_is_trusted_only_by_its_own_certificate_and_name() {
    let s = Scenario::helm3();
    let chart = packed(&s, "far");
    let other = Certificates::self_signed("rsa:2048", "IP:127.0.0.1");
    let p521 = Certificates::self_signed("ec -pkeyopt ec_paramgen_curve:P-521", "IP:127.0.0.1");
    let misnamed = Certificates::self_signed("rsa:2048", "DNS:other.example");
    let registry = must(Registry::start_with_tls(
        &p521.server_certificate,
        &p521.server_key,
    ));
    push(
        &s,
        &registry,
        "app",
        "far",
        &["--ca-file", p521.authority.to_str().unwrap()],
    );
    let in_registry = format!("oci://{}/charts/app:1.0.0+b7", registry.address());
    let serve = |certificates| {
        let chart = chart.clone();
        HttpServer::start_tls(certificates, move |_| Response::ok(chart.clone()))
    };
    let (server, wrong_name) = (serve(&other), serve(&misnamed));
    for (location, trusted, is_accepted) in [
        (&server.url("/app.tgz"), &other, true),
        (&in_registry, &p521, true),
        (&server.url("/app.tgz"), &misnamed, false),
        (&wrong_name.url("/app.tgz"), &misnamed, false),
    ] {
        let helm = helm_pull(&s, location)
            .arg("--ca-file")
            .arg(&trusted.authority)
            .run();
        let ours = plan(&s, location)
            .arg("--ca-bundle")
            .arg(&trusted.authority)
            .run();
        if is_accepted {
            helm.succeeds();
            ours.succeeds();
        } else {
            helm.exits(1).says("x509");
            ours.exits(2).says("net.certificate");
        }
    }
}

#[test]
fn a_login_is_found_where_helm_finds_it() {
    let (s, registry) = (Scenario::helm3(), must(Registry::start_with_password()));
    let host = registry.address();
    s.helm([
        "registry",
        "login",
        &host,
        "--plain-http",
        "--password-stdin",
        "-u",
        Registry::USER,
    ])
    .stdin(Registry::PASSWORD)
    .run()
    .succeeds();
    push(&s, &registry, "app", "far", &["--plain-http"]);
    let location = format!("oci://{host}/charts/app:1.0.0+b7");
    s.log_in(&registry, "wrong-word");
    assert_both_pull(&s, &location);
    fs::remove_file(s.path("home/.config/helm/registry/config.json")).unwrap();

    let answer = json!({"Username": Registry::USER, "Secret": Registry::PASSWORD});
    s.write_program(
        "bin/docker-credential-test",
        &format!("[ \"$(cat)\" = {host} ] && echo '{answer}'"),
    );
    let path = shell(&s, "echo \"$PWD/bin:$PATH\"");
    for config in [
        json!({"credsStore": "test", "auths": {&host: {}}}),
        json!({"credsStore": "test", "auths": {&host: {"auth": ""}}}),
        json!({"credsStore": "test", "auths": {&host: {"auth": auth("outdated")}}}),
        json!({"credsStore": "absent", "credHelpers": {&host: "test"}}),
        json!({"auths": {format!("https://{host}/v1/"): {"auth": auth(Registry::PASSWORD)}}}),
    ] {
        s.write("home/.docker/config.json", config.to_string());
        for command in [
            helm_pull(&s, &location).arg("--plain-http"),
            plan(&s, &location),
        ] {
            command.env("PATH", &path).run().succeeds();
        }
    }
}

#[test]
fn a_repositorys_own_challenge_is_met_through_a_token_server_that_stumbles() {
    let s = Scenario::helm3();
    let asked = AtomicUsize::new(0);
    let issuer = HttpServer::start(move |request| {
        let basic = format!("Basic {}", auth(Registry::PASSWORD));
        let form = String::from_utf8_lossy(&request.body);
        if asked.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
            Response::new(503, "")
        } else if request.headers.get("authorization") == Some(&basic) {
            Response::ok(r#"{"token": "a-token"}"#)
        } else if form.contains("grant_type=refresh_token")
            && form.contains("refresh_token=an-identity")
        {
            Response::ok(r#"{"access_token": "a-token"}"#)
        } else {
            Response::new(401, "")
        }
    });
    let challenge = format!(
        r#"Bearer realm="{}",service="local",scope="repository:app:pull""#,
        issuer.url("/token")
    );
    let inner = registry_of(packed(&s, "far"));
    let registry = HttpServer::start(move |request| match request.headers.get("authorization") {
        _ if request.path == "/v2/" => Response::ok("{}"),
        Some(given) if given == "Bearer a-token" => inner(request),
        _ => Response::new(401, "").header("www-authenticate", &challenge),
    });
    let host = registry.address().to_string();
    let location = format!("oci://{host}/app:1.0.0");
    let log_in = |entry| {
        s.write(
            "home/.docker/config.json",
            json!({"auths": {&host: entry}}).to_string(),
        )
    };
    for entry in [
        json!({"auth": auth(Registry::PASSWORD)}),
        json!({"auth": auth(""), "identitytoken": "an-identity"}),
    ] {
        log_in(entry);
        assert_both_pull(&s, &location);
    }
    log_in(json!({"auth": auth("wrong-word")}));
    plan(&s, &location).run().exits(2).says("net.denied");
}

#[test]
fn a_registry_that_throttles_is_left_alone_for_as_long_as_it_asks() {
    let s = Scenario::helm3();
    let inner = registry_of(packed(&s, "far"));
    let first = Arc::new(Mutex::new(None));
    let seen = Arc::clone(&first);
    // Longer than all our own pauses together.
    let registry = HttpServer::start(move |request| {
        match seen
            .lock()
            .unwrap()
            .get_or_insert_with(Instant::now)
            .elapsed()
            < Duration::from_secs(3)
        {
            true => Response::new(429, "").header("retry-after", "3"),
            false => inner(request),
        }
    });
    let location = format!("oci://{}/app:1.0.0", registry.address());
    helm_pull(&s, &location)
        .arg("--plain-http")
        .run()
        .succeeds();
    *first.lock().unwrap() = None;
    let before = registry.requests().len();
    plan(&s, &location).run().succeeds();
    assert_eq!(
        registry.requests().len() - before,
        3,
        "the manifest twice, and the layer"
    );
}

#[test]
fn the_proxy_variables_mean_what_they_mean_to_helm() {
    let s = Scenario::helm3();
    let registry = HttpServer::start(registry_of(packed(&s, "far")));
    let files = HttpServer::start(files(&s));
    let near = files.url("/packing/app.tgz");
    let hide = |location: &str| location.replace("127.0.0.1", &Proxy::hidden_host());
    let in_registry = hide(&format!("oci://{}/app:1.0.0", registry.address()));
    for (location, no_proxy, is_proxied) in [
        (&near, "", false),
        (&hide(&near), "<local>, orp.example,", true),
        (&hide(&near), "<local>, corp.example,", false),
        (&in_registry, "<local>, orp.example,", true),
    ] {
        for command in [
            helm_pull(&s, location).arg("--plain-http"),
            plan(&s, location).arg("--insecure"),
        ] {
            let proxy = Proxy::start();
            let command = command.env("http_proxy", proxy.url.replace("http://", ""));
            let output = command.env("NO_PROXY", no_proxy).run();
            assert_eq!(proxy.saw("GET"), is_proxied, "{no_proxy}: {output}");
            assert_eq!(
                output.status.success(),
                is_proxied || *location == near,
                "{output}"
            );
        }
    }
}
