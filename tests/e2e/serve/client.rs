//! `--api`, against our server and against a stand-in for Armada's.

use super::{client, serve, web};
use crate::support::*;

#[test]
fn a_remote_run_reads_like_a_local_one() {
    let s = Scenario::helm3();
    s.write_charts([&web()]);
    let server = serve(&s, &[]);
    let remote = |arguments: &str| client(&s, &server.url(), arguments).run();
    let release = s.release("web");
    remote("apply site.yaml --dry-run").succeeds();
    assert_eq!(s.revision("web"), 0);
    remote("site.yaml").succeeds().says("installed");

    let timeless = |text: &str| {
        let times = regex::Regex::new(r"[\d.:]+ ?(ms|s)?| +").unwrap();
        times.replace_all(text, "").into_owned()
    };
    let is_as_local = |arguments: &str, code| {
        let (there, here) = (remote(arguments), s.armada(arguments.split(' ')).run());
        assert_eq!(
            timeless(&there.exits(code).stdout),
            timeless(&here.exits(code).stdout)
        );
        assert_eq!(timeless(&there.stderr), timeless(&here.stderr));
    };
    is_as_local("apply site.yaml", 0);
    is_as_local("apply site.yaml -o json", 0);
    is_as_local("apply site.yaml --only wbe", 2);
    is_as_local("validate site.yaml", 0);
    is_as_local(&format!("releases -n {}", s.namespace), 0);
    is_as_local(&format!("test --release {release} -n {}", s.namespace), 0);
    s.write(
        "bad.yaml",
        s.read("site.yaml").replace("release:", "relaese:"),
    );
    is_as_local("validate bad.yaml", 2);

    s.write(
        "more.yaml",
        "schema: armada/Chart/v2\nmetadata: {name: web}\ndata: {values: {version: '2'}}\n",
    );
    remote("apply site.yaml -f more.yaml")
        .succeeds()
        .says("upgraded");
    remote("apply site.yaml --set chart:web:values.version=3")
        .succeeds()
        .says("upgraded");
    remote(&format!("rollback --release {release} -n {}", s.namespace)).succeeds();
    assert_eq!(s.revision("web"), 4);
    remote("tiller --status").succeeds().says("Helm");

    remote("apply site.yaml --kube-context prod")
        .exits(2)
        .says("--kube-context cannot go with --api");
    remote("delete site.yaml").exits(2).says("no `delete`");
    remote("apply site.yaml --use-doc-ref")
        .exits(2)
        .says("--allow-path");
    remote("apply site.yaml --token wrong").exits(1).says("401");
    s.write_charts([&web().file("templates/bad.yaml", "{{ fail `no good` }}")]);
    is_as_local("apply site.yaml", 1);
}

#[test]
fn it_speaks_to_armadas_own_routes() {
    let s = Sandbox::new();
    s.write_site_for("site", "apps", &[parallel([&web()])]);
    let armada = HttpServer::start(|request| {
        let (status, body) = match request.path.split('?').next().unwrap() {
            "/versions" => (
                200,
                json!({"v1.0": {"path": "/api/v1.0", "status": "stable"}}),
            ),
            "/api/v1.0/apply" => (
                200,
                json!({"message": {
                    "install": [["apps", "site-web"]], "upgrade": [], "purge": [], "protected": [],
                    "diff": [{"site-web": "password: unmasked"}],
                }}),
            ),
            "/api/v1.0/test/apps/site-web" => (
                200,
                json!({"result": "FAILED: site-web", "message": "MESSAGE: Test Fail"}),
            ),
            _ => (
                400,
                json!({"message": "Armada validations failed", "details": {"messageList": [{"message": "no such group"}]}}),
            ),
        };
        Response::new(status, body.to_string())
    });
    let remote = |arguments: &str| client(&s, &armada.url("/ignored"), arguments).run();
    let last = || armada.requests().pop().unwrap();

    remote("apply site.yaml --wait --timeout 9 --set chart:web:values.tag=1.10")
        .succeeds()
        .says("install: apps/site-web")
        .never_says("unmasked");
    let sent = last();
    assert_eq!(sent.path, "/api/v1.0/apply?timeout=9&wait=true");
    assert_eq!(sent.headers["content-type"], "application/x-yaml");
    assert_eq!(sent.headers["x-auth-token"], ApiServer::TOKEN);
    let documents = manifest::yaml::parse_stream(std::str::from_utf8(&sent.body).unwrap()).unwrap();
    assert_eq!(
        (documents.len(), &documents[0]["data"]["values"]["tag"]),
        (3, &json!("1.10"))
    );

    s.write(
        "prod.yaml",
        "{schema: armada-run/Environment/v1, metadata: {name: prod}, data: {vars: {tag: new}}}",
    );
    let apply = "apply site.yaml prod.yaml --set chart:web:values.tag=${{vars.tag}}";
    let apply = client(&s, &armada.url("/ignored"), apply);
    apply.env("ARMADA_RUN_ENVIRONMENT", "").run().succeeds();
    let documents = manifest::yaml::parse_stream(&String::from_utf8_lossy(&last().body)).unwrap();
    assert_eq!(
        (documents.len(), &documents[0]["data"]["values"]["tag"]),
        (3, &json!("new"))
    );

    remote("apply /srv/site.yaml --use-doc-ref").succeeds();
    let sent: Value = serde_json::from_slice(&last().body).unwrap();
    assert_eq!(
        (&sent["hrefs"], &sent["overrides"]),
        (&json!(["/srv/site.yaml"]), &json!([]))
    );
    remote("apply site.yaml --dry-run")
        .exits(2)
        .says("would ignore --dry-run");
    assert_eq!(last().path, "/versions");
    remote("test --release site-web -n apps")
        .exits(1)
        .says("FAILED: site-web");
    remote("validate site.yaml").exits(2).says("no such group");
}
