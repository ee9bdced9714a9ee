//! A marker password is in no output, no argument and no file.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::planning::Widgets;
use crate::support::*;

/// Part of every secret here, and the same in each encoding but base64.
const MARKER: &str = "Zq7marker9Xw";

fn password(number: u32) -> String {
    format!("{number}&{MARKER}/<\"é")
}

/// The marker, and what it becomes at each of the three places in a group of base64.
fn spellings() -> Vec<String> {
    let encoded = (0..3).map(|skipped| STANDARD.encode(&MARKER[skipped..skipped + 9]));
    encoded.chain([MARKER.to_owned()]).collect()
}

#[track_caller]
fn assert_masked(output: &Output) {
    output.says("***");
    for spelling in spellings() {
        output.never_says(&spelling);
    }
}

/// Searches all that the test did not write itself, the log of Helm's arguments included.
fn assert_in_no_file(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            assert_in_no_file(&path);
        } else if kind.is_file() && !path.ends_with("site.yaml") && !path.ends_with("pod.log") {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            assert!(
                !spellings().iter().any(|spelling| text.contains(spelling)),
                "{}",
                path.display()
            );
        }
    }
}

on_every_backend!(a_password_is_in_no_output_argument_or_file);
fn a_password_is_in_no_output_argument_or_file(s: &Scenario) {
    let widgets = Widgets::of(s);
    s.kube.apply(&widgets.definition().standalone());
    s.kube
        .url(&format!("{}.example.org/v1/widgets", s.namespace), "");
    let config = "{{ print `db = mysql://shop:` (urlquery .Values.password) `@db` | b64enc }}";
    let config = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: conf\nbinaryData:\n  conf: {config}\n"
    );
    // `seed` does not look like a credential, and is one only because it ends up in a Secret.
    let login = secret("login").set("data.seed", "{{ .Values.seed | b64enc }}");
    let chart = |number| {
        Chart::new("web")
            .with(login.clone())
            .with(
                widgets
                    .object("db")
                    .set("spec.dsn", "db?auth={{ urlquery .Values.password }}"),
            )
            .file("templates/conf.yaml", &config)
            .value("password", password(number))
            .value("seed", format!("seed{number}{MARKER}"))
    };
    let run = |command: &str, flags: &[&str]| s.command(command).arg("--debug").args(flags).run();

    s.write_charts([&chart(1)]);
    assert_masked(run("plan", &[]).succeeds());
    run("apply", &[]).succeeds().never_says(MARKER);
    s.write_charts([&chart(2)]);
    assert_masked(run("plan", &["-o", "json"]).succeeds());
    run("plan", &["--show-secrets"]).succeeds().says(MARKER);

    // The API server echoes a label that it rejects, and the whole of a patch that it cannot decode.
    let label = service("web").label("login", "{{ urlquery .Values.password }}");
    s.write_charts([&chart(3)
        .with(label)
        .with(login.clone().set("immutable", "perhaps"))]);
    let flags = ["-o", "json", "--metrics-output", "metrics.txt"];
    assert_masked(run("apply", &flags).exits(1).says("Invalid value"));

    s.write_charts([&chart(4).file(
        "templates/fail.yaml",
        "{{ fail (print `bad: ` .Values.password) }}",
    )]);
    assert_masked(run("apply", &[]).exits(1).says("bad: ***"));
    assert_in_no_file(s.root());
}

#[test]
fn a_plan_masks_keys_headers_and_connection_strings_but_not_names() {
    let s = Scenario::helm3();
    let key = |number: u32| format!("AQB{number}{MARKER}zA==");
    let xml = config_map("xml").set("data.login", "{{ html .Values.password }}");
    let web = Chart::new("web")
        .with(xml)
        .file("templates/all.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata:\n  values: {{ toYaml .Values | quote }}\n")
        .value("password", password(1))
        .value(
            "ceph",
            json!({"userKey": key(2), "conf": format!("[client]\nkey = {}\n", key(3))}),
        )
        .value("fernet_keys", json!([key(4)]))
        .value("secret_key_base", key(5))
        .value(
            "probe",
            format!("curl -H 'Authorization: Bearer 6{MARKER}'"),
        )
        .value("dsn", format!("root:7{MARKER}@tcp(db:3306)/shop"))
        .value("tolerations", json!([{"key": "CriticalAddonsOnly"}]))
        .value("keystone", json!({"project": "0123456789abcdef"}));
    s.write_charts([&web]);
    assert_masked(
        s.command("plan")
            .run()
            .succeeds()
            .says("Bearer ***")
            .says("root:***@tcp(db:3306)/shop")
            .says("key: CriticalAddonsOnly")
            .says("0123456789abcdef"),
    );
}

#[test]
fn a_pods_log_is_masked_and_a_killed_run_leaves_no_password() {
    let s = Scenario::helm3();
    let web = Chart::new("web")
        .value("password", password(1))
        .with(secret("login"));
    s.set_pod_logs(&format!(
        "cannot log in with {}\n\x1b[2Jsent {}",
        password(1),
        STANDARD.encode(format!("shop:{}", password(1)))
    ));
    s.write_charts([&web.clone().with(job("setup").outcome(Outcome::Failed))]);
    assert_masked(
        s.apply()
            .exits(1)
            .says("cannot log in with ***")
            .says("sent ***")
            .never_says("\x1b"),
    );
    s.command("apply")
        .arg("--no-pod-logs")
        .run()
        .exits(1)
        .never_says("cannot log in");

    s.write_charts([&web.with(job("gate").hook("pre-upgrade").outcome(Outcome::NeverReady))]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    run.signal(Signal::KILL);
    run.finish().exits(137);
    assert_in_no_file(s.root());
}

on_every_backend!(what_ends_up_only_in_a_secret_is_masked_under_any_key);
fn what_ends_up_only_in_a_secret_is_masked_under_any_key(s: &Scenario) {
    let login = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  \
        file: use {{ .Values.phrase }} and {{ .Values.stock }} with {{ .Values.pin }}\n  \
        port: {{ .Values.port }}\n";
    let defaults = format!("stock: stock-{MARKER}\nadminPassword: admin-{MARKER}\nport: none\n");
    let chart = |number: u32| {
        Chart::new("web")
            .file("values.yaml", &defaults)
            .file("templates/login.yaml", login)
            .file("templates/site.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}\ndata:\n  url: http://{{ .Values.host }}/\n")
            .value("phrase", format!("phrase{number}-{MARKER}"))
            .value("pin", format!("x{number}yz"))
            .value("host", format!("web{number}.example.org"))
    };
    s.write_charts([&chart(1)]);
    s.apply().succeeds();
    s.write_charts([&chart(2)]);
    let plan = s.command("plan").run();
    assert_masked(plan.succeeds().says("- pin: ***").says("+ pin: ***"));
    plan.says("+ host: web2.example.org")
        .never_says("x1yz")
        .never_says("x2yz");

    // The API server echoes the live Secret, which on the second run no stored revision describes.
    let added = json!({"stringData": {"added": "put-here-by-hand"}});
    s.kube.patch("secrets", "login", added);
    s.write_charts([&chart(2).value("port", 5432)]);
    for _ in 0..2 {
        let output = s.apply();
        assert_masked(output.exits(1).says("cannot unmarshal number"));
        output.never_says(&STANDARD.encode("put-here-by-hand"));
    }

    let fail =
        "{{ fail (print `bad: ` .Values.adminPassword ` ` .Values.stock ` ` .Values.phrase) }}";
    s.write_charts([&chart(2).file("templates/fail.yaml", fail)]);
    assert_masked(s.apply().exits(1).says("bad: *** *** ***"));
}

#[test]
fn a_charts_name_stays_text() {
    let s = Scenario::helm3();
    s.write_charts([&Chart::new("web")]);
    let name = r#""a\e[2J\nb ##vso[task.complete]""#;
    let site = format!(
        "schema: armada/Manifest/v2\nmetadata: {{name: site}}\n\
         data: {{release_prefix: {0}, chart_groups: [all]}}\n---\n\
         schema: armada/ChartGroup/v2\nmetadata: {{name: all}}\ndata: {{chart_group: [{name}]}}\n---\n\
         schema: armada/Chart/v2\nmetadata: {{name: {name}}}\n\
         data: {{release: web, namespace: {0}, source: {{type: local, location: charts/web}}}}\n",
        s.namespace
    );
    s.write("site.yaml", site);
    let cleaned = "a b ## vso[task.complete]";
    let apply = s.command("apply").args(["--metrics-output", "metrics.txt"]);
    for output in [s.command("plan").run(), apply.run()] {
        output
            .succeeds()
            .says(cleaned)
            .never_says("\x1b")
            .never_says("\nb ")
            .never_says("##vso");
    }
    assert!(
        s.read("metrics.txt")
            .contains(&format!("chart=\"{cleaned}\""))
    );
}
