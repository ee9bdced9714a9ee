//! What a posted site may reach. Every host here is a server of the test's own.

use std::os::unix::fs::symlink;

use super::{serve, web};
use crate::support::*;

const PRIVATE: &str = "the-servers-own-secret";

#[test]
fn a_posted_manifest_reaches_only_what_the_flags_open() {
    let s = Scenario::helm3();
    s.write_charts([&web()]);
    let shell = |script: &str| {
        s.program("sh")
            .args(["-ec", script])
            .run()
            .succeeds()
            .code()
    };
    shell(
        "tar -C charts -czf charts/web.tgz web; mkdir private; cp -R charts/web charts/web.tgz site.yaml private; \
         cp -R charts/web charts/leaky; cp -R charts/web charts/repo; cd charts/repo; git init -q; git add -A; \
         git -c user.name=T -c user.email=t@example.org commit -qm one; cp -R . ../../private/repo",
    );
    s.write("private/secret", PRIVATE);
    symlink(s.path("private/secret"), s.path("charts/leaky/file")).unwrap();
    symlink(s.path("private"), s.path("charts/out")).unwrap();

    let closed = HttpServer::start(|_| Response::ok(PRIVATE));
    let (archive, site) = (
        std::fs::read(s.path("charts/web.tgz")).unwrap(),
        s.read("site.yaml"),
    );
    let away = closed.url("/x");
    let open = HttpServer::start(move |request| match request.path.as_str() {
        "/open/web.tgz" => Response::ok(archive.clone()),
        "/open/site.yaml" => Response::ok(site.clone()),
        "/open/moved" => Response::redirect("/open/site.yaml"),
        "/open/sideways" => Response::redirect("/closed/site.yaml"),
        "/open/index/index.yaml" => Response::ok(format!(
            "entries: {{web: [{{name: web, version: 1.0.0, urls: ['{away}']}}]}}"
        )),
        "/v2/realm/manifests/1" => {
            Response::new(401, "").header("www-authenticate", &format!("Bearer realm=\"{away}\""))
        }
        _ => Response::redirect(&away),
    });
    let registry = format!("oci://{}", open.address());
    let server = serve(
        &s,
        &[
            "--allow-url",
            &open.url("/open"),
            "--allow-url",
            &registry,
            "--allow-env",
            "OPEN_*",
        ],
    );
    let post = |chart: Chart, grant: Value| {
        s.write_charts([&chart]);
        s.add_document("armada-run/Plugin/v1", "http", json!({"allow": grant}));
        server.post_yaml("apply?dry_run=true", &s.read("site.yaml"))
    };
    let from = |source: Value| post(web().set("source", source), json!({}));
    let source = |kind: &str, location: &str| json!({"type": kind, "location": location});
    let file_url = |path: &str| format!("file://{}", s.path(path).display());

    for allowed in [
        source("tar", "charts/web.tgz"),
        source("tar", &open.url("/open/web.tgz")),
        source("git", "charts/repo"),
    ] {
        from(allowed).is(200);
    }
    for refused in [
        source("local", "private/web"),
        source("local", "private/absent"),
        source("local", "charts/out/web"),
        source("local", "charts/leaky"),
        json!({"type": "local", "location": "charts", "subpath": "../private/web"}),
        source("tar", &file_url("private/web.tgz")),
        source("git", "private/repo"),
        source("git", &file_url("charts/out/repo")),
    ] {
        from(refused)
            .is(400)
            .says("--allow-path")
            .never_says(PRIVATE);
    }
    for refused in [
        source("tar", &closed.url("/web.tgz")),
        source("tar", &open.url("/open/away")),
        json!({"type": "tar", "location": open.url("/open/web.tgz"), "proxy_server": closed.url("")}),
        source("git", &closed.url("/repo")),
        source("git", &open.url("/open/repo")),
        source("oci", &format!("oci://{}/web:1", closed.address())),
        source("oci", &format!("{registry}/away:1")),
        source("oci", &format!("{registry}/realm:1")),
        source("helm-repo", &closed.url("/web")),
        source("helm-repo", &open.url("/open/away/web")),
        source("helm-repo", &open.url("/open/index/web")),
    ] {
        from(refused).is(400).says("--allow-url");
    }

    // The manifest's own grant opens nothing.
    let action = |url: String, variable: &str| {
        let run = json!([{"plugin": "http", "with": {"url": url, "token_env": variable}}]);
        let hosts = [open.address(), closed.address()].map(|it| it.to_string());
        post(
            web().set("upgrade.pre.run", run),
            json!({"http": hosts, "env": [variable]}),
        )
    };
    action(open.url("/open/hook"), "OPEN_TOKEN").is(200);
    action(open.url("/open/hook"), "HOME")
        .is(400)
        .says("--allow-env");
    action(closed.url("/hook"), "OPEN_TOKEN")
        .is(400)
        .says("--allow-url");

    let href = |href: &str| {
        server
            .request("POST", "validatedesign")
            .json(json!({"href": href}))
            .send()
    };
    s.write("charts/site.yaml", s.read("private/site.yaml"));
    for allowed in [
        &open.url("/open/moved"),
        "charts/site.yaml",
        &file_url("charts/site.yaml"),
    ] {
        href(allowed).is(200);
    }
    for refused in [
        "private/site.yaml",
        "charts/out/secret",
        &file_url("private/absent"),
    ] {
        href(refused)
            .is(400)
            .says("--allow-path")
            .never_says(PRIVATE);
    }
    let deckhand = format!("deckhand+{}", closed.url("/"));
    for refused in [
        closed.url("/"),
        deckhand,
        open.url("/open/away"),
        open.url("/open/sideways"),
        open.url("/open/../closed"),
    ] {
        href(&refused).is(400).says("--allow-url");
    }

    let bare = ApiServer::with_token_file(&s, s.armada(["serve"]));
    bare.post_yaml("apply", &s.read("private/site.yaml"))
        .is(400)
        .says("--allow-path");
    bare.request("POST", "apply")
        .json(json!({"hrefs": open.url("/open/site.yaml")}))
        .send()
        .is(400)
        .says("--allow-url");

    assert!(closed.requests().is_empty(), "{:?}", closed.requests());
    assert!(
        open.requests()
            .iter()
            .all(|request| !request.path.starts_with("/closed"))
    );
}
