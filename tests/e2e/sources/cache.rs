//! The cache of downloads: shared, interrupted, damaged and read-only.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use fetch::net::sha256_hex;

use super::servers::*;
use super::*;

fn entries(s: &Sandbox) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(s.path("cache/downloads"))
        .into_iter()
        .flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn eight_runs_share_one_cold_cache_which_then_needs_no_network() {
    let (s, registry) = (Scenario::helm3(), must(Registry::start()));
    let pin = sha256_hex(&packed(&s, "by-tar"));
    write_named(&s, "repo/db", "db", "by-git");
    let commit = commit(&s, "unused");
    let digest = oci::push(&s, &registry, "queue", "by-oci", &["--plain-http"]);
    let (archives, repositories) = (
        HttpServer::start(files(&s)),
        HttpServer::start(smart_git(&s)),
    );
    let db = sourced("db", "git", &repositories.url("/repo"))
        .set("source.subpath", "db")
        .set("source.reference", commit);
    let queue = sourced(
        "queue",
        "oci",
        &format!("oci://{}/charts/queue@{digest}", registry.address()),
    );
    let web = sourced("web", "tar", &archives.url("/packing/app.tgz")).set("source.sha256", pin);
    s.write_charts([&web.depends_on(&db).depends_on(&queue)]);
    let has_every_part = |output: Output| {
        output
            .succeeds()
            .says("by-tar")
            .says("by-git")
            .says("by-oci");
        output
    };
    let plan = || s.command("plan");

    for run in [(); 8].map(|()| plan().spawn()) {
        has_every_part(run.finish()).never_says("warning");
    }
    // The archive and the commit, each with its name, and the OCI manifest and layer.
    assert_eq!(entries(&s).len(), 6);
    assert_eq!(fs::read_dir(s.path("tmp")).unwrap().count(), 0);

    for entry in entries(&s)
        .iter()
        .filter(|it| !it.to_string_lossy().contains("alias-"))
    {
        fs::write(entry, "damaged").unwrap();
    }
    has_every_part(plan().run()).says("is damaged, so it is fetched again");
    drop((archives, repositories, registry));
    has_every_part(plan().run()).never_says("warning");
}

#[test]
fn a_new_version_under_a_forgotten_pin_is_not_served_as_the_cached_one() {
    let s = Scenario::helm3();
    let old = packed(&s, "old-mark");
    s.write("app-1.tgz", &old);
    s.write("app-2.tgz", packed(&s, "new-mark"));
    let serve = files(&s);
    let server = HttpServer::start(move |request| match request.path.as_str() {
        "/down" => Response::new(503, ""),
        _ => serve(request),
    });
    let at = |path: &str| {
        sourced("web", "tar", &server.url(path)).set("source.sha256", sha256_hex(&old))
    };
    s.write_charts([&at("/app-1.tgz")]);
    s.command("plan").run().succeeds().says("old-mark");
    assert_refused(&s, &[(at("/app-2.tgz"), "source.checksum", "app-2.tgz")]);
    assert_refused(&s, &[(at("/app-3.tgz"), "net.not-found", "app-3.tgz")]);
    s.write_charts([&at("/down")]);
    s.command("plan")
        .run()
        .succeeds()
        .says("old-mark")
        .says("is used instead");
}

#[test]
fn a_run_killed_in_mid_download_leaves_nothing_for_the_next_to_trip_on() {
    let s = Scenario::helm3();
    let archive = packed(&s, "whole");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/app.tgz", listener.local_addr().unwrap());
    s.write_charts([&sourced("web", "tar", &url).set("source.sha256", sha256_hex(&archive))]);
    let serve = |length: usize| {
        let (mut stream, _) = wait_for("a request", || listener.accept().ok());
        BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n",
            archive.len()
        )
        .unwrap();
        stream.write_all(&archive[..length]).unwrap();
        stream
    };
    for (signal, code) in [(Signal::KILL, 137), (Signal::TERM, 143)] {
        let mut run = s.command("apply").spawn();
        let _open = serve(archive.len() / 2);
        run.signal(signal);
        run.finish().exits(code);
        assert!(entries(&s).is_empty());
    }
    let run = s.command("apply").spawn();
    let _open = serve(archive.len());
    run.finish().succeeds().never_says("warning");
    assert_marks(&s, &[("web", "whole")]);
}

#[test]
fn a_read_only_cache_is_read_and_what_it_lacks_is_fetched() {
    let s = Scenario::helm3();
    let pin = sha256_hex(&packed(&s, "cached"));
    commit(&s, "fetched");
    let server = HttpServer::start(files(&s));
    let old = sourced("old", "tar", &server.url("/packing/app.tgz")).set("source.sha256", pin);
    s.write_charts([&old]);
    s.apply().succeeds();

    s.write_charts([
        &old,
        &sourced("new", "git", "repo").set("source.subpath", "charts/app"),
    ]);
    shell(&s, "chmod -R a-w cache/downloads");
    let mut command = s.program("setpriv");
    // Modes bind root only once it has given this up.
    if rustix::process::geteuid().is_root() {
        command = command.arg("--bounding-set=-dac_override");
    }
    let output = command
        .args([
            "--no-new-privs",
            env!("CARGO_BIN_EXE_armada-run"),
            "site.yaml",
        ])
        .run();
    shell(&s, "chmod -R u+w cache/downloads");
    output.succeeds().says("cannot write to the cache");
    assert_marks(&s, &[("old", "cached"), ("new", "fetched")]);
    assert_eq!((server.requests().len(), entries(&s).len()), (1, 2));
}
