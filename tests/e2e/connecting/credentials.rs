//! Tokens, client certificates and exec plugins.

use std::fs;

use super::*;

fn shell(s: &Scenario, script: &str) {
    let command = s.program("sh").args(["-ec", script]);
    command.env("OPENSSL", tool(Tool::Openssl)).run().succeeds();
}

/// A user whose plugin notes who ran it, and then runs `script` to print the status.
fn exec_user(s: &Scenario, script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    let root = s.root().display();
    let program = format!(
        r#"cd {root}; status=$({script}) || exit 3; echo $PPID >>runs
echo "{{\"apiVersion\": \"{version}\", \"kind\": \"ExecCredential\", \"status\": $status}}""#
    );
    s.write_program("bin/log-in", &program);
    json!({"exec": {"apiVersion": version, "command": "bin/log-in", "interactiveMode": "IfAvailable"}})
}

/// How often this process has run the plugin. Helm runs it too.
fn plugin_runs(s: &Scenario, process: u32) -> usize {
    let runs = fs::read_to_string(s.path("runs")).unwrap_or_default();
    runs.lines().filter(|id| *id == process.to_string()).count()
}

/// An apply that goes on until [`finish`].
fn start_waiting(s: &Scenario) -> Running {
    s.write_charts([&Chart::new("web").with(deployment("web").outcome(Outcome::NeverReady))]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the release", || {
        s.kube.names("secrets", "status=deployed").len() == 1
    });
    run.wait_until("a pod", || !s.kube.list("pods", "").is_empty());
    run
}

fn finish(s: &Scenario, run: Running) {
    s.kube.set_outcome("", Outcome::Ready);
    run.finish().succeeds();
    assert_eq!(s.kube.list("leases", ""), [] as [Value; 0]);
}

#[test]
fn kubeconfigs_that_kubectl_accepts_are_accepted() {
    let s = Scenario::helm3();
    let token = s.api.token();
    s.write("token", format!("{token}\n"));
    let empty = json!({
        "token": "", "username": "", "password": "", "as": "", "tokenFile": "token",
        "client-certificate": "", "client-key": "", "client-certificate-data": "", "client-key-data": "",
    });
    let checks_its_input = r#"echo "$KUBERNETES_EXEC_INFO" | grep -q '"server":"https' && echo "{\"token\": \"$GIVEN\"}""#;
    let mut plugin = exec_user(&s, checks_its_input);
    plugin["exec"]["env"] = json!([{"name": "GIVEN", "value": token}]);
    plugin["exec"]["provideClusterInfo"] = true.into();
    plugin["token"] = "".into();
    for (cluster, user) in [
        (json!({}), json!({"tokenFile": "token"})),
        (
            json!({}),
            json!({"tokenFile": "token", "token": "outdated"}),
        ),
        (
            json!({"certificate-authority-data": "", "tls-server-name": "", "proxy-url": ""}),
            empty,
        ),
        (
            json!({"certificate-authority": "", "insecure-skip-tls-verify": true}),
            json!({"token": token, "tokenFile": ""}),
        ),
        (json!({}), plugin),
    ] {
        configure(&s, cluster, user);
        assert_both_connect(&s);
    }

    s.write("first", "current-context: \"\"\n");
    for program in [kubectl, releases] {
        program(&s)
            .env("KUBECONFIG", "first:kubeconfig")
            .run()
            .succeeds();
    }

    // A server with no scheme speaks plain HTTP, as `kubectl proxy` does, and gets no token.
    let api = s.api.clone();
    let plain = HttpServer::start(move |request| match api.get(&request.path) {
        Ok(Some(answer)) => Response::ok(answer.to_string()),
        _ => Response::new(404, ""),
    });
    configure(
        &s,
        json!({"server": plain.address().to_string()}),
        json!({"token": token}),
    );
    assert_both_connect(&s);
    assert!(
        plain
            .requests()
            .iter()
            .all(|it| !it.headers.contains_key("authorization"))
    );

    configure(&s, json!({}), json!({"token": format!("{token}\n")}));
    releases(&s).run().succeeds();
}

#[test]
fn kubeconfigs_that_kubectl_refuses_get_an_error_that_names_the_cause() {
    let s = Scenario::helm3();
    let (token, stranger) = (json!({"token": s.api.token()}), Certificates::generate());
    let failing = exec_user(&s, "echo 'the session has ended' >&2; false");
    let mut missing = failing.clone();
    missing["exec"]["command"] = "no-such-plugin".into();
    missing["exec"]["installHint"] = "get it from the platform team".into();
    let no_scheme = s.api.server().replace("https://", "");
    for (cluster, user, words) in [
        (
            json!({}),
            json!({"token": "two-lines\nof-token"}),
            "`token`",
        ),
        (json!({}), json!({"tokenFile": "gone"}), "`tokenFile`"),
        (
            json!({}),
            json!({"client-certificate": stranger.client_certificate}),
            "client-key",
        ),
        (json!({}), failing, "the session has ended"),
        (json!({}), missing, "the platform team"),
        (
            json!({"server": no_scheme}),
            token.clone(),
            "HTTP request to an HTTPS server",
        ),
        (json!({"server": "https://"}), token.clone(), "`server`"),
        (
            json!({"certificate-authority": stranger.authority}),
            token.clone(),
            "certificate",
        ),
        (
            json!({"tls-server-name": "other.example"}),
            token.clone(),
            "certificate",
        ),
    ] {
        configure(&s, cluster, user);
        kubectl(&s).run().exits(1);
        let output = releases(&s).run();
        assert!(matches!(output.code(), 1 | 2), "{output}");
        output.says(words).never_says("of-token");
    }
}

#[test]
fn a_plugins_token_is_renewed_when_it_expires_and_when_it_is_revoked() {
    let s = Scenario::helm3();
    let script = r#"[ -f lasting ] || expiry=$(date -u -d '+2 sec' '+, "expirationTimestamp": "%FT%TZ"')
echo "{\"token\": \"$(cat token)\"$expiry}""#;
    let doomed = s.kube.in_namespace("scenarios");
    let account = format!("{}-doomed", s.namespace);
    s.write("token", doomed.service_account(&account).token());
    configure(&s, json!({}), exec_user(&s, script));
    assert_both_connect(&s);

    let mut run = start_waiting(&s);
    let id = run.id();
    run.wait_until("a renewal at expiry", || plugin_runs(&s, id) > 1);
    let before = plugin_runs(&s, id);
    s.write("lasting", "");
    run.wait_until("a token with no expiry", || plugin_runs(&s, id) > before);
    s.write("token", s.api.token());
    doomed.delete("serviceaccounts", &account);
    run.wait_until("a renewal after a 401", || plugin_runs(&s, id) > before + 1);
    finish(&s, run);
}

#[test]
fn client_certificates_of_every_kind_work_and_a_plugins_is_renewed() {
    let s = Scenario::private(Backend::Helm3);
    shell(
        &s,
        "$OPENSSL req -x509 -config /dev/null -newkey rsa:2048 -noenc -subj /CN=clients -addext basicConstraints=CA:TRUE -out authority.crt -keyout authority.key",
    );
    fs::copy(
        s.path("authority.crt"),
        s.cluster.kubeconfig().with_file_name("client-ca.crt"),
    )
    .unwrap();
    must(s.cluster.restart_api_server());
    let issue = |key: &str, options: &str| {
        format!(
            "$OPENSSL {key} -out $$.key && $OPENSSL req -new -config /dev/null -key $$.key -subj /O=system:masters/CN=me \
             {options} -CA authority.crt -CAkey authority.key -out $$.crt"
        )
    };
    let p256 = "ecparam -genkey -name prime256v1";
    for (key, options, version) in [
        ("genrsa -traditional", "-x509v1", 1),
        (p256, "-x509v1", 1),
        ("ecparam -genkey -name secp521r1", "", 3),
        (
            "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
            "",
            3,
        ),
    ] {
        let check = format!("$OPENSSL x509 -in me.crt -text | grep -q 'Version: {version}'");
        shell(
            &s,
            &format!(
                "{}; mv $$.crt me.crt; mv $$.key me.key; {check}",
                issue(key, options)
            ),
        );
        configure(
            &s,
            json!({}),
            json!({"client-certificate": "me.crt", "client-key": "me.key"}),
        );
        assert_both_connect(&s);
    }

    // The plugin names no expiry, so only the server's 401 tells that a certificate has run out.
    let script = format!(
        r#"OPENSSL={}; {} >/dev/null 2>&1
quoted() {{ awk '{{printf "%s\\\\n", $0}}' $1; }}
printf '{{"clientCertificateData": "%s", "clientKeyData": "%s"}}' "$(quoted $$.crt)" "$(quoted $$.key)""#,
        tool(Tool::Openssl).display(),
        issue(p256, "-not_after $(date -u -d '+15 sec' +%Y%m%d%H%M%SZ)"),
    );
    configure(&s, json!({}), exec_user(&s, &script));
    kubectl(&s).run().succeeds();
    let mut run = start_waiting(&s);
    let id = run.id();
    run.wait_until("a second certificate", || plugin_runs(&s, id) > 1);
    finish(&s, run);
}
