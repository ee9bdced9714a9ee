//! Finding Tiller, TLS, and what is said when it cannot be used.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::thread;

use super::*;

#[test]
fn tiller_is_found_through_its_pod() {
    let s = Scenario::tiller();
    let (namespace, port) = (s.tiller_namespace(), s.tiller_server().port().number());
    let status = || s.armada(["tiller", "--status", "-tn", &namespace]);
    status()
        .run()
        .exits(1)
        .says("tiller.not-found")
        .says("--tiller-host");

    let home = s.kube.in_namespace(&namespace);
    // On the node's network its address is 127.0.0.1, where this Tiller listens.
    let tiller = pod("tiller")
        .label("app", "helm")
        .label("name", "tiller")
        .set("spec.hostNetwork", true);
    wait_until("the namespace's account", || {
        home.exists("serviceaccounts", "default")
    });
    home.apply(&tiller.outcome(Outcome::Manual).standalone());
    home.forward("tiller", port);
    status().run().exits(1).says("is not ready");
    home.set_outcome("name=tiller", Outcome::Ready);
    wait_until("a port-forward", || status().run().code() == 0);
    status().run().succeeds().says("Tiller v2.17.0");

    s.write_charts([&settings()]);
    s.armada(["site.yaml", "--tiller-namespace", &namespace])
        .run()
        .succeeds();
    // With no flag, the back end is the one that holds the releases.
    let unasked = || s.armada(["site.yaml"]).env("TILLER_NAMESPACE", &namespace);
    unasked().run().succeeds().says("using Tiller v2.17.0");
    assert_eq!((s.revision("web"), s.helm_starts()), (1, vec![]));
    unasked()
        .args(["--backend", "helm", "--dry-run", "--helm", "/nonexistent"])
        .run()
        .exits(2);

    let limited = s.kubeconfig_with("limited", json!([]));
    s.kube.grant(
        "limited",
        Some(&namespace),
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]),
    );
    let restricted = || {
        status()
            .env("KUBECONFIG", &limited)
            .args(["--tiller-port", &port.to_string()])
    };
    wait_until("the right to list", || {
        restricted()
            .run()
            .exits(1)
            .contains("not allowed to forward")
    });
    restricted()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .run()
        .succeeds();

    let by_variable = s
        .armada(["tiller", "--releases"])
        .env("HELM_HOST", format!("127.0.0.1:{port}"));
    by_variable.run().succeeds().says(&s.release("web"));
}

#[test]
fn mutual_tls_works_and_each_mistake_is_named() {
    let mut s = Scenario::tiller();
    s.on_backend(["tiller", "--tls"])
        .run()
        .exits(1)
        .says("tiller.tls")
        .says("does not speak TLS");
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let flag = |name: &str, path: &Path| format!("--{name}={}", path.display());
    s.start_tiller(&[
        "-tls-verify",
        &flag("tls-cert", &ours.server_certificate),
        &flag("tls-key", &ours.server_key),
        &flag("tls-ca-cert", &ours.authority),
    ]);
    let tiller = |mode: &str, client: &Certificates, authority: &Certificates| {
        s.on_backend(["tiller", mode]).args([
            flag("tls-cert", &client.client_certificate),
            flag("tls-key", &client.client_key),
            flag("tls-ca-cert", &authority.authority),
        ])
    };
    tiller("--tls-verify", &ours, &ours).run().succeeds();
    tiller("--tls", &ours, &theirs).run().succeeds();
    tiller("--tls-verify", &ours, &theirs)
        .run()
        .exits(1)
        .says("cannot trust");
    tiller("--tls-verify", &ours, &ours)
        .arg("--tls-hostname=other.example.org")
        .run()
        .exits(1)
        .says("cannot trust");
    tiller("--tls-verify", &theirs, &ours)
        .run()
        .exits(1)
        .says("refused our client certificate");
    s.on_backend(["tiller", "--tls"])
        .run()
        .exits(1)
        .says("refused our client certificate");
    s.on_backend(["tiller"])
        .run()
        .exits(1)
        .says("speaks only TLS");
    s.on_backend(["tiller", "--tls-verify"])
        .run()
        .exits(2)
        .says("ca.pem");

    for (name, path) in [
        ("ca", &ours.authority),
        ("cert", &ours.client_certificate),
        ("key", &ours.client_key),
    ] {
        s.write(format!("home/.helm/{name}.pem"), s.read(path));
    }
    s.write_charts([&settings()]);
    s.command("apply")
        .env("HELM_TLS_VERIFY", "true")
        .run()
        .succeeds();
    assert_eq!(s.status("web"), "deployed");
}

#[test]
fn a_self_signed_certificate_and_a_p521_key_work_as_for_helm() {
    let mut s = Scenario::tiller();
    let own = Certificates::self_signed("ec -pkeyopt ec_paramgen_curve:P-521", "IP:127.0.0.1");
    let flags = [
        "--tls-verify".to_owned(),
        format!("--tls-cert={}", own.server_certificate.display()),
        format!("--tls-key={}", own.server_key.display()),
        format!("--tls-ca-cert={}", own.authority.display()),
    ];
    s.start_tiller(&flags.each_ref().map(String::as_str));
    s.helm(["list"]).args(&flags).run().succeeds();
    s.on_backend(["tiller"]).args(&flags).run().succeeds();
}

/// Answers the first call of one connection as a Tiller of this version would, in bare HTTP/2.
fn claim_version(mut stream: TcpStream, version: &str) -> std::io::Result<()> {
    let frame = |kind: u8, flags: u8, id: u32, payload: &[u8]| {
        [
            &(payload.len() as u32).to_be_bytes()[1..],
            &[kind, flags],
            &id.to_be_bytes(),
            payload,
        ]
        .concat()
    };
    let header = |name: &str, value: &str| {
        [
            &[0, name.len() as u8],
            name.as_bytes(),
            &[value.len() as u8],
            value.as_bytes(),
        ]
        .concat()
    };
    let (data, headers, settings, end_stream, end_headers) = (0, 1, 4, 1, 4);
    stream.write_all(&frame(settings, 0, 0, &[]))?;
    stream.read_exact(&mut [0; 24])?;
    let mut head = [0, 0, 0, settings, 0, 0, 0, 0, 0];
    while head[3] != headers {
        stream.read_exact(&mut head)?;
        stream.read_exact(&mut vec![
            0;
            usize::from(head[1]) << 8 | usize::from(head[2])
        ])?;
    }
    let reply = proto_field(1, proto_field(1, version));
    let start = [
        header(":status", "200"),
        header("content-type", "application/grpc"),
    ]
    .concat();
    stream.write_all(&frame(headers, end_headers, 1, &start))?;
    stream.write_all(&frame(
        data,
        0,
        1,
        &[&[0, 0, 0, 0, reply.len() as u8], &reply[..]].concat(),
    ))?;
    stream.write_all(&frame(
        headers,
        end_headers | end_stream,
        1,
        &header("grpc-status", "0"),
    ))?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}

#[test]
fn a_tiller_that_is_gone_silent_or_too_old_is_named() {
    let s = Scenario::helm3();
    s.write_charts([&settings()]);
    let at = |address: &str| s.command("apply").args(["--tiller-host", address]).run();
    let listen = || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        (listener.local_addr().unwrap().to_string(), listener)
    };
    s.assert_no_writes(|| {
        at("http://tiller").exits(2).says("tiller.settings");
        let closed = must(Port::claim());
        at(&closed.to_string())
            .exits(1)
            .says("tiller.unreachable")
            .says(&closed.to_string());

        let (address, old) = listen();
        thread::spawn(move || claim_version(old.accept()?.0, "v2.7.2"));
        at(&address).exits(1).says("tiller.version").says("v2.7.2");

        let (address, _silent) = listen();
        at(&address)
            .exits(1)
            .says("tiller.no-answer")
            .says("restart");
    });
}
