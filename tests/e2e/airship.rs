//! `--site`, `--layered` and `resolve --documents`.

use crate::support::*;

const PASSPHRASE: &str = "quince-marmalade";

fn document(schema: &str, name: &str, layering: &str, metadata: &str, data: &str) -> String {
    format!(
        "---\nschema: {schema}\nmetadata:\n  name: {name}\n  layeringDefinition: {{{layering}}}\n  {metadata}\ndata: {data}\n"
    )
}

/// The repository `shared` has the global layer, and `sites` has the type and two sites.
fn write_repositories(s: &Sandbox, prefix: &str, namespace: &str) {
    let motd = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {motd: '{{ .Values.motd }}'}}";
    s.write_chart(&Chart::new("web").file("templates/motd.yaml", motd));
    s.write(
        "shared/global/policy.yaml",
        "schema: deckhand/LayeringPolicy/v1\nmetadata: {schema: metadata/Control/v1, name: policy}\ndata: {layerOrder: [global, type, site]}\n",
    );
    let chart = format!(
        "{{release: web, namespace: {namespace}, source: {{type: local, location: charts/web}}, values: {{motd: say WORD}}}}"
    );
    s.write(
        "shared/global/charts/web.yaml",
        document(
            "armada/Chart/v2",
            "base",
            "layer: global, abstract: true",
            "labels: {name: web}",
            &chart,
        ),
    );
    let inherits = "layer: type, parentSelector: {name: web}, actions: [{method: merge, path: .}]";
    let takes = "substitutions: [{src: {schema: deckhand/Passphrase/v1, name: word, path: .}, dest: {path: .values.motd, pattern: WORD}}]";
    s.write(
        "sites/type/small/site.yaml",
        document(
            "armada/Chart/v2",
            "web",
            inherits,
            takes,
            "{values: {size: small}}",
        ) + &document(
            "armada/ChartGroup/v2",
            "all",
            "layer: type",
            "",
            "{chart_group: [web]}",
        ) + &document(
            "armada/Manifest/v2",
            "site",
            "layer: type",
            "",
            &format!("{{release_prefix: {prefix}, chart_groups: [all]}}"),
        ),
    );
    for (site, word) in [("east", PASSPHRASE), ("west", "gooseberry-fool")] {
        let definition = document(
            "pegleg/SiteDefinition/v1",
            site,
            "layer: site",
            "",
            "{site_type: small}",
        );
        s.write(
            format!("sites/site/{site}/site-definition.yaml"),
            definition,
        );
        s.write(
            format!("sites/site/{site}/secrets/word.yaml"),
            document("deckhand/Passphrase/v1", "word", "layer: site", "", word),
        );
    }
}

#[test]
fn a_site_is_collected_as_pegleg_does_and_can_be_left_behind() {
    let s = Sandbox::new();
    write_repositories(&s, "site", "apps");
    let run = |line: &str| s.armada(line.split(' ')).run();
    run("validate sites shared")
        .exits(2)
        .says("--site NAME")
        .says("--layered")
        .says("east, west");
    let layered = run("resolve --layered shared sites/type sites/site/east");

    for skipped in [
        "type/large/a.yaml",
        "site/east/tools/a.yaml",
        "site/east/.a.yaml",
        "site/east/.old/a.yaml",
        "site/east/a.yml",
        "a.yaml",
    ] {
        s.write(format!("sites/{skipped}"), "{ not YAML");
    }
    std::os::unix::fs::symlink("../west", s.path("sites/site/east/link")).unwrap();
    let resolved = run("resolve sites shared --site east");
    resolved.succeeds().says("a.yml");
    let values = &resolved.json()["groups"][0]["charts"][0]["values"];
    assert_eq!(
        *values,
        json!({"motd": format!("say {PASSPHRASE}"), "size": "small"})
    );
    assert_eq!(layered.stdout, resolved.stdout);

    s.write(
        "plain.yaml",
        &run("resolve --documents sites shared --site east")
            .succeeds()
            .stdout,
    );
    assert_eq!(run("resolve plain.yaml").stdout, resolved.stdout);

    run("validate sites shared --site eats")
        .exits(2)
        .says("did you mean `--site east`?");
    run("validate sites --site east")
        .exits(2)
        .says("no `deckhand/LayeringPolicy/v1`");
    s.edit("sites/site/east/site-definition.yaml", "small", "smal");
    run("validate sites shared --site east")
        .exits(2)
        .says("no repository has type/smal");
    std::fs::remove_file(s.path("sites/site/west/secrets/word.yaml")).unwrap();
    run("validate sites shared --site west")
        .exits(2)
        .says("sites/type/small/site.yaml:6:")
        .says("`word` is not in the input");
}

#[test]
fn a_site_is_deployed_with_its_secrets_masked() {
    let s = Scenario::helm3();
    write_repositories(&s, &s.prefix, &s.namespace);
    let run = |line: &str| {
        s.armada(line.split(' '))
            .args(["sites", "shared", "--site", "east"])
            .run()
    };
    run("apply").succeeds();
    assert_eq!(s.statuses("web"), ["deployed"]);
    run("plan --exit-code").succeeds();
    let server = ApiServer::with_token_file(&s, s.armada(["serve", "--allow-path", "charts"]));
    run(&format!(
        "apply --api --url {} --token {}",
        server.url(),
        ApiServer::TOKEN
    ))
    .succeeds()
    .says("unchanged");
    s.edit("shared/global/charts/web.yaml", "say WORD", "shout WORD");
    run("plan")
        .succeeds()
        .says("shout ***")
        .never_says(PASSPHRASE);
    run("plan --show-secrets").says(&format!("shout {PASSPHRASE}"));
}

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn a_real_site_renders_as_in_deckhand_but_for_two_deletions() {
        let corpus = std::env::var("ARMADA_RUN_CORPUS").unwrap();
        let (s, repository) = (Sandbox::new(), format!("{corpus}/deckhand/treasuremap"));
        let run = |line: &str| s.armada(line.split(' ')).arg(&repository).run();
        let printed = run("resolve --documents --site airskiff");
        let mut ours = manifest::yaml::parse_stream(&printed.succeeds().stdout).unwrap();
        ours.retain(|it| it["schema"].as_str().unwrap().starts_with("armada/"));
        let expected = std::fs::read(format!("{corpus}/deckhand/airskiff.expected.json")).unwrap();
        let expected: Vec<Value> = serde_json::from_slice(&expected).unwrap();
        assert_eq!(ours.len(), expected.len());
        for mut theirs in expected {
            let id = |it: &Value| format!("{} {}", it["schema"], it["metadata"]["name"]);
            let same = ours.iter().find(|it| id(it) == id(&theirs)).unwrap();
            let exporter = match theirs["metadata"]["name"].as_str() {
                Some("openstack-mariadb") => "prometheus_mysql_exporter",
                Some("openstack-rabbitmq") => "prometheus_rabbitmq_exporter",
                _ => "",
            };
            // Deckhand removed the first equal value, and not the one that the action names.
            if let Some(labels) = theirs
                .pointer_mut("/data/values/labels")
                .and_then(Value::as_object_mut)
                && let Some(equal) = labels.remove(exporter)
            {
                assert_eq!(labels.insert("server".into(), equal), None);
            }
            assert_eq!(same["data"], theirs["data"], "{}", id(same));
        }
        run("validate --site airskiff").succeeds();
        let refused = run("validate -o json").exits(2).json();
        assert_eq!(refused["errors"].as_array().unwrap().len(), 1);
    }
}
