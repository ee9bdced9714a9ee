//! What `plan` shows. That it names the step which `apply` then takes is tested in `lifecycle`.

use insta::assert_snapshot;

use crate::support::*;

/// Runs `plan --exit-code`, which must write nothing.
#[track_caller]
fn plan(s: &Scenario, flags: &[&str]) -> Output {
    let mut output = None;
    s.assert_no_writes(|| output = Some(s.command("plan").arg("--exit-code").args(flags).run()));
    output.unwrap()
}

on_every_backend!(a_plan_shows_what_changes_and_what_is_kept);
fn a_plan_shows_what_changes_and_what_is_kept(s: &Scenario) {
    let web = Chart::new("web")
        .with(config_map("settings"))
        .with(secret("login"));
    let web = web.value("version", "1").value("password", "old-horse");
    let archive = claim("archive").annotation("helm.sh/resource-policy", "keep");
    let same = Chart::new("same").with(config_map("same"));
    s.write_charts([&web.clone().with(claim("data")).with(archive), &same]);
    s.apply().succeeds();
    plan(s, &[]).succeeds().says("Plan: 2 unchanged");

    let jobs = json!([{"type": "job", "labels": {"app": "setup"}}]);
    let web = web
        .value("version", "2")
        .value("password", "new-horse")
        .set("upgrade.pre.delete", jobs);
    s.write_charts([
        &web.with(Object::new("v1", "ServiceAccount", "robot")),
        &same,
    ]);
    let output = plan(s, &[]);
    assert_eq!(
        output.exits(3).stdout.replace(&s.namespace, "nnnnnnnnn"),
        std::fs::read_to_string(repository("tests/e2e/planning.txt")).unwrap()
    );
}

#[test]
fn cleanup_alone_is_a_change_and_colour_follows_the_environment() {
    let s = Scenario::helm3();
    let [web, old] = ["web", "old"].map(|name| Chart::new(name).with(config_map(name)));
    s.write_charts([&web, &old]);
    s.apply().succeeds();
    s.write_charts([&web]);
    plan(&s, &[]).succeeds().never_says("\x1b");
    let deletion = format!("Cleanup would delete {}/{}", s.namespace, s.release("old"));
    plan(&s, &["--enable-chart-cleanup"])
        .exits(3)
        .says(&deletion);

    s.write_charts([&web.value("version", "2")]);
    let coloured = || s.command("plan").env("CLICOLOR_FORCE", "1");
    coloured()
        .run()
        .succeeds()
        .says("\x1b[32m+ version: \"2\"\x1b[0m");
    coloured()
        .env("NO_COLOR", "1")
        .run()
        .succeeds()
        .never_says("\x1b");
}

#[test]
fn a_purge_names_the_claims_that_it_takes_and_a_broken_chart_hides_no_other() {
    let s = Scenario::helm4();
    let db = Chart::new("db")
        .with(claim("data"))
        .with(service("db").set("spec.ports.0.port", 70000));
    s.write_charts([&db]);
    s.apply().exits(1);
    plan(&s, &[])
        .exits(3)
        .never_says("Deletes the volume claim");
    let broken = Chart::new("broken").file("templates/bad.yaml", "{{ fail \"no colour given\" }}");
    s.write_charts([&broken, &db]);
    plan(&s, &["--purge-failed"])
        .exits(1)
        .says("no colour given")
        .says("Deletes the volume claim data");
}

#[test]
fn a_claim_that_moves_to_another_namespace_is_named_as_left_behind() {
    let s = Scenario::helm3();
    let db =
        |namespace: &str| Chart::new("db").with(claim("data").set("metadata.namespace", namespace));
    let elsewhere = format!("{}-new", s.namespace);
    // An empty namespace is the release's own.
    for (now, same) in [("", s.namespace.as_str()), (&s.namespace, "")] {
        s.write_charts([&db(now)]);
        s.apply().succeeds();
        s.write_charts([&db(same)]);
        plan(&s, &[]).exits(3).never_says("the volume claim");
        s.write_charts([&db(&elsewhere)]);
        plan(&s, &[]).exits(3).says("Keeps the volume claim data");
    }
}

on_every_backend!(a_site_that_brings_its_own_crd_is_planned_on_an_empty_cluster);
fn a_site_that_brings_its_own_crd_is_planned_on_an_empty_cluster(s: &Scenario) {
    let widgets = Widgets::of(s);
    let operator = Chart::new("operator")
        .with(widgets.definition())
        .set("wait.native.enabled", true);
    let user = Chart::new("user")
        .with(widgets.object("blue"))
        .value("version", "7");
    s.write_site(&[sequenced([&operator, &user])]);
    plan(s, &[])
        .exits(3)
        .says("Plan: 2 to install")
        .says("+ version: ***")
        .says("CRD is not installed yet");
    s.apply().succeeds();
    plan(s, &[]).succeeds();
}

#[test]
fn the_graph_needs_no_cluster() {
    let s = Sandbox::new();
    let [db, cache, api, jobs, web, docs] =
        ["db", "cache", "api", "jobs", "web", "docs"].map(Chart::new);
    let last = sequenced([&web, &docs.set("needs", json!(["db"]))]).named("the \"end\"");
    s.write_site_for(
        "shop",
        "shop",
        &[parallel([&db, &cache]), parallel([&api, &jobs]), last],
    );
    let output = s.armada(["plan", "site.yaml", "--graph"]).run();
    assert_snapshot!(output.succeeds().stdout, @r#"
    flowchart TD
      subgraph g0["group-1"]
        c0["db"]
        c1["cache"]
      end
      subgraph g1["group-2"]
        c2["api"]
        c3["jobs"]
      end
      subgraph g2["the #34;end#34;"]
        c4["web"]
        c5["docs"]
      end
      j2((" "))
      c0 --- j2
      c1 --- j2
      j2 --> c2
      j2 --> c3
      c2 --> c4
      c3 --> c4
      c0 --> c5
    "#);
}

/// A custom type of one scenario's own. Its definition is deleted when this is dropped.
pub struct Widgets<'a> {
    scenario: &'a Scenario,
    group: String,
}

impl<'a> Widgets<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            group: format!("{}.example.org", scenario.namespace),
        }
    }

    pub fn definition(&self) -> Object {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": self.group,
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        Object::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            &format!("widgets.{}", self.group),
        )
        .set("spec", spec)
    }

    pub fn object(&self, name: &str) -> Object {
        Object::new(&format!("{}/v1", self.group), "Widget", name)
    }
}

impl Drop for Widgets<'_> {
    fn drop(&mut self) {
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{}",
            self.group
        );
        let _ = self.scenario.cluster.api().delete(&path);
    }
}
