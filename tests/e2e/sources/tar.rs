//! `tar` sources, and downloads in general.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use fetch::net::sha256_hex;

use super::servers::*;
use super::*;

#[test]
fn every_format_is_read_and_a_replaced_archive_is_never_stale() {
    let s = Scenario::helm3();
    let pin = sha256_hex(&packed(&s, "first"));
    shell(
        &s,
        "mkdir www; cd packing; cp app.tgz ../www; cp app.tgz ../www/pinned.tgz
               tar -cf ../www/plain app; tar -cjf ../www/bzip2 ./app; tar -C app -cJf ../www/xz .",
    );
    let server = HttpServer::start(files(&s));
    s.write_charts(&[
        sourced("gzip", "tar", &server.url("/www/app.tgz")).set("source.subpath", "app"),
        sourced("twin", "tar", &server.url("/www/app.tgz")),
        sourced("plain", "tar", &server.url("/www/plain")),
        sourced(
            "bzip2",
            "tar",
            &format!("file://{}", s.path("www/bzip2").display()),
        ),
        sourced("xz", "tar", "www/xz"),
        sourced("pinned", "tar", &server.url("/www/pinned.tgz")).set("source.sha256", pin),
    ]);
    s.apply().succeeds();
    assert_marks(
        &s,
        &["gzip", "twin", "plain", "bzip2", "xz", "pinned"].map(|chart| (chart, "first")),
    );
    assert_eq!(server.requests().len(), 3, "each location is fetched once");

    for file in ["app.tgz", "pinned.tgz", "xz"] {
        s.write(format!("www/{file}"), packed(&s, "second"));
    }
    s.apply().succeeds();
    assert_marks(
        &s,
        &[("gzip", "second"), ("xz", "second"), ("pinned", "first")],
    );
    assert_eq!((s.revision("plain"), server.requests().len()), (1, 5));
}

#[test]
fn an_archive_may_be_compressed_in_parts_and_padded_with_zeros() {
    let s = Scenario::helm3();
    write_marked(&s, "app", "padded");
    shell(
        &s,
        "tar -cf whole app
         for z in gzip bzip2; do
           { head -c 700 whole | $z; tail -c +701 whole | $z; head -c 5000 /dev/zero; } >$z.tar
         done",
    );
    s.write_charts(&["gzip", "bzip2"].map(|name| sourced(name, "tar", &format!("{name}.tar"))));
    s.apply().succeeds();
    assert_marks(&s, &[("gzip", "padded"), ("bzip2", "padded")]);
}

#[test]
fn https_is_verified_and_proxies_and_logins_are_used() {
    let (s, certificates) = (Scenario::helm3(), Certificates::generate());
    packed(&s, "far");
    let (named, ambient) = (Proxy::start(), Proxy::start());
    let secure = HttpServer::start_tls(&certificates, files(&s));
    let private = HttpServer::start(with_password(files(&s)));
    let path = "/packing/app.tgz";
    let hidden = private
        .url(path)
        .replace("127.0.0.1", &Proxy::hidden_host());
    let login = hidden.replace("//", "//ci:s3cret-word@");
    s.write_charts(&[
        sourced("https", "tar", &secure.url(path)).set("source.proxy_server", named.url.as_str()),
        sourced("login", "tar", &login),
    ]);
    let apply = || {
        s.command("apply")
            .arg("--debug")
            .env("HTTP_PROXY", &ambient.url)
    };
    apply().run().exits(2).says("net.certificate");
    let output = apply()
        .arg("--ca-bundle")
        .arg(&certificates.authority)
        .run();
    output.succeeds().never_says("s3cret-word");
    assert_marks(&s, &[("https", "far"), ("login", "far")]);
    assert!(named.saw(&format!("CONNECT {}", secure.address())));
    assert!(ambient.saw(&format!("GET {hidden}")));

    apply().arg("--insecure").run().succeeds();
    s.write(
        "etc/armada.conf",
        format!("[DEFAULT]\ncerts = {}\n", certificates.authority.display()),
    );
    apply().env("OS_ARMADA_CONFIG_DIR", "etc").run().succeeds();
    apply()
        .args(["--ca-bundle", "site.yaml"])
        .run()
        .exits(2)
        .says("net.ca-bundle");

    let plain = private.url("/downgraded");
    let downgrading = HttpServer::start_tls(&certificates, move |_| Response::redirect(&plain));
    s.write_charts([&sourced("https", "tar", &downgrading.url(path))]);
    apply()
        .arg("--insecure")
        .run()
        .exits(2)
        .says("from HTTPS to plain HTTP");
    assert!(
        private
            .requests()
            .iter()
            .all(|request| request.path == path)
    );
}

#[test]
fn downloads_run_together_follow_redirects_and_are_repeated() {
    let s = Scenario::helm3();
    let archive = packed(&s, "at last");
    let (attempts, both) = (AtomicUsize::new(0), Barrier::new(2));
    let mirror = HttpServer::start(move |request| {
        if request.path == "/flaky" {
            match attempts.fetch_add(1, Ordering::SeqCst) {
                0 => return Response::new(503, ""),
                1 => return Response::ok(&archive[..99]).header("content-length", "9999"),
                _ => {}
            }
        }
        // Neither download ends until the other has come this far.
        both.wait();
        Response::ok(&archive[..])
    });
    let target = mirror.url("/moved");
    let front = HttpServer::start(move |_| Response::redirect(&target));
    s.write_charts(&[
        sourced("flaky", "tar", &mirror.url("/flaky")),
        sourced(
            "moved",
            "tar",
            &front.url("/").replace("//", "//ci:s3cret-word@"),
        ),
    ]);
    s.apply().succeeds();
    assert_marks(&s, &[("flaky", "at last"), ("moved", "at last")]);
    let requests = mirror.requests();
    assert_eq!(requests.len(), 4);
    assert!(
        requests
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[test]
fn bad_archives_are_all_reported_at_once() {
    let s = Scenario::helm3();
    let archive = packed(&s, "good");
    s.write("cut.tgz", &archive[..archive.len() - 9]);
    s.write("blank.tgz", "");
    s.write("app.zst", b"\x28\xb5\x2f\xfd");
    s.write("login.html", "<html>Please sign in</html>");
    shell(&s, "tar -C packing -Pcf path.tar app ../login.html
               ln -s ../../login.html packing/app/page; tar -C packing -cf link.tar app
               truncate -s 1G packing/zeros; tar -C packing -Scf sparse.tar zeros; rm packing/zeros");
    let serve = files(&s);
    let server = HttpServer::start(move |request| match request.path.as_str() {
        "/endless" => Response::ok("").header("content-length", "999999999999"),
        "/down" => Response::new(503, ""),
        "/circle" => Response::redirect("/circle"),
        "/private?token=s3cret-word" => Response::new(403, ""),
        _ => serve(request),
    });
    let remote = |name, path| sourced(name, "tar", &server.url(path));
    let pinned = remote("pinned", "/packing/app.tgz").set("source.sha256", "a".repeat(64));
    assert_refused(
        &s,
        &[
            (pinned, "source.checksum", &sha256_hex(&archive)),
            (
                remote("path", "/path.tar"),
                "chart.escapes",
                "../login.html",
            ),
            (remote("link", "/link.tar"), "chart.escapes", "app/page"),
            (
                remote("sparse", "/sparse.tar"),
                "chart.too-large",
                "256 MiB",
            ),
            (remote("endless", "/endless"), "net.too-large", "256"),
            (remote("cut", "/cut.tgz"), "chart.bad-archive", "cut.tgz"),
            (
                remote("page", "/login.html"),
                "chart.bad-archive",
                "web page",
            ),
            (
                remote("blank", "/blank.tgz"),
                "chart.bad-archive",
                "it is empty",
            ),
            (
                remote("zst", "/app.zst"),
                "chart.bad-archive",
                "a zstd file",
            ),
            (remote("gone", "/gone.tgz"), "net.not-found", "404"),
            (remote("down", "/down"), "net.unreachable", "503"),
            (remote("circle", "/circle"), "net.refused", "too many times"),
            (
                remote("private", "/private?token=s3cret-word"),
                "net.denied",
                "403",
            ),
            (
                sourced("ftp", "tar", "ftp://127.0.0.1/a.tgz"),
                "net.bad-address",
                "HTTP",
            ),
            (
                sourced("file", "tar", "gone.tgz"),
                "source.not-found",
                "gone.tgz",
            ),
            (
                sourced("folder", "tar", "packing"),
                "source.invalid",
                "type: local",
            ),
        ],
    );
    let asked = |path: &str| {
        server
            .requests()
            .iter()
            .filter(|it| it.path == path)
            .count()
    };
    assert_eq!((asked("/gone.tgz"), asked("/down")), (1, 4));
}
