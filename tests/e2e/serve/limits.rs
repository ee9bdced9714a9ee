//! Starting, the token file, TLS, and the refusals that need no cluster.

use std::io::Write;
use std::net::TcpStream;

use super::{client, web};
use crate::support::*;

#[test]
fn it_does_not_start_unguarded_or_misconfigured() {
    let s = Sandbox::new();
    let refused = |flags: &str, why: &str| {
        let serve = s
            .armada(["serve", "--listen", "127.0.0.1:0"])
            .env("OS_ARMADA_CONFIG_DIR", s.path("etc"));
        serve
            .args(flags.split_whitespace())
            .run()
            .exits(2)
            .says(why)
            .never_says("listening");
    };
    refused("", "give --token-file FILE, or set `auth_url`");
    s.write("token", "\n");
    refused("--token-file token", "it is empty");
    s.write("token", ApiServer::TOKEN);
    refused("--token-file token --allow-url example.org", "--allow-url");
    refused("--token-file token --allow-path absent", "not a folder");
    refused(
        "--token-file token --tls-cert-file token --tls-key-file token",
        "cannot use the certificate",
    );
    s.write(
        "etc/armada.conf",
        "[keystone_authtoken]\nauth_url = http://127.0.0.1:1\n",
    );
    refused("", "must be set under [keystone_authtoken]");
    s.write("etc/policy.d/ops.yaml", "admin_required: role:ops or\n");
    refused("--token-file token", "ops.yaml");
}

#[test]
fn only_the_token_admits_and_limits_refuse_before_the_body_is_read() {
    let s = Sandbox::new();
    s.write_site_for("site", "apps", &[parallel([&web()])]);
    let server = ApiServer::with_token_file(&s, s.armada(["serve"]));
    let mut dawdler = TcpStream::connect(&server.address).unwrap();
    dawdler.write_all(b"GET /versions HTTP/1.1\r\n").unwrap();

    let validate = || {
        server
            .request("POST", "validatedesign")
            .yaml(&s.read("site.yaml"))
    };
    let answer = validate().send();
    assert_eq!(answer.is(200).json()["status"], "Success");
    assert_eq!(answer.headers["x-armada-req"].len(), 36);
    validate()
        .token("")
        .header("authorization", &format!("Bearer {}", ApiServer::TOKEN))
        .send()
        .is(200);
    validate().token("wrong").send().is(401);
    validate()
        .token("")
        .header("x-identity-status", "Confirmed")
        .header("x-roles", "admin")
        .send()
        .is(401);
    server.request("GET", "health").token("").send().is(204);
    HttpCall::new(&server.address, "GET", "/versions")
        .send()
        .is(200)
        .says("\"/api/v1.0\"");
    assert_eq!(
        server.get("releases/").is(404).json()["code"],
        "404 Not Found"
    );
    assert_eq!(server.get("apply").is(405).headers["allow"], "POST");
    server.request("OPTIONS", "apply").send().is(200);
    server.request("HEAD", "test/web").send().is(405);

    // None of these sends the body that it announces.
    let announced = |length: &str| {
        server
            .request("POST", "apply")
            .yaml("")
            .header("content-length", length)
    };
    announced("100").token("").send().is(401);
    announced("17000000").send().is(413).says("16 MiB");
    let mut endless = announced("").header("transfer-encoding", "chunked").begin();
    let chunk = format!("100000\r\n{}\r\n", "#".repeat(1 << 20));
    endless.write_all(chunk.repeat(17).as_bytes()).unwrap();
    HttpAnswer::read(endless).is(413);

    s.write("etc/policy.yaml", "armada:validate_manifest: role:ops\n");
    assert_eq!(
        validate().send().is(403).json()["details"]["errorType"],
        "ActionForbidden"
    );
    s.write("etc/policy.yaml", "armada:validate_manifest: (role:admin\n");
    validate().send().is(403);
    wait_until("the log", || {
        server.process.output().contains("keeping the old policy")
    });
    s.write("etc/policy.yaml", "armada:validate_manifest: role:admin\n");
    s.write("token", "a-rotated-token");
    validate().send().is(401);
    validate().token("a-rotated-token").send().is(200);

    HttpAnswer::read(dawdler).is(408);
}

#[test]
fn it_speaks_tls_and_takes_up_a_renewed_certificate() {
    let s = Sandbox::new();
    s.write_site_for("site", "apps", &[parallel([&web()])]);
    let [old, new] = [Certificates::generate(), Certificates::generate()];
    let install = |certificates: &Certificates| {
        std::fs::copy(&certificates.server_certificate, s.path("tls.crt")).unwrap();
        std::fs::copy(&certificates.server_key, s.path("tls.key")).unwrap();
    };
    install(&old);
    let serve = s.armada([
        "serve",
        "--tls-cert-file",
        "tls.crt",
        "--tls-key-file",
        "tls.key",
    ]);
    let server = ApiServer::with_token_file(&s, serve);
    let trusting = |certificates: &Certificates| {
        let url = format!("https://{}", server.address);
        client(&s, &url, "validate site.yaml --ca-bundle")
            .arg(&certificates.authority)
            .run()
    };
    trusting(&old).succeeds().says("is valid");
    trusting(&new).exits(1).says("certificate");
    install(&new);
    trusting(&new).succeeds();
}
