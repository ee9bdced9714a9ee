//! Armada's `update`, `delete` and `create`, through the embedded plugin.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

/// Every change of the namespace's pods from now on.
struct PodHistory(Running);

impl PodHistory {
    fn start(s: &Scenario) -> Self {
        let url = format!("{}?watch=1", s.kube.url("pods", ""));
        let mut watch = s
            .program(tool(Tool::Kubectl))
            .args(["get", "--raw", &url])
            .spawn();
        watch.wait_for_output("ADDED");
        Self(watch)
    }

    /// An app's events, but for pods that came while it had enough, and went again. A DaemonSet
    /// controller whose cache lags makes such pods before it notices those that it is to adopt.
    fn events(&self, app: &str, replicas: usize) -> Vec<Value> {
        let output = self.0.output();
        let mut events: Vec<Value> = (output.lines())
            .filter_map(|line| line.parse::<Value>().ok())
            .filter(|event| event["object"]["metadata"]["labels"]["app"] == app)
            .collect();
        let uid = |event: &Value| event["object"]["metadata"]["uid"].to_string();
        let (mut alive, mut surplus) = (BTreeSet::new(), BTreeSet::new());
        for event in &events {
            let is_going = !event["object"]["metadata"]["deletionTimestamp"].is_null();
            if event["type"] == "DELETED" || is_going {
                alive.remove(&uid(event));
            } else if alive.insert(uid(event)) && alive.len() > replicas {
                surplus.insert(uid(event));
            }
        }
        events.retain(|event| alive.contains(&uid(event)) || !surplus.contains(&uid(event)));
        events
    }

    /// Asserts that each of an app's pods was replaced, and that they were down one at a time.
    #[track_caller]
    fn assert_replaced_one_at_a_time(&self, app: &str, replicas: usize) {
        let (fewest, seen) = wait_for("the last pod's event", || {
            let (mut ready, mut seen, mut fewest) = (BTreeSet::new(), BTreeSet::new(), replicas);
            for event in self.events(app, replicas) {
                let pod = &event["object"];
                let uid = pod["metadata"]["uid"].to_string();
                seen.insert(uid.clone());
                if event["type"] != "DELETED" && is_ready(pod) {
                    ready.insert(uid);
                } else if ready.remove(&uid) {
                    fewest = fewest.min(ready.len());
                }
            }
            (ready.len() == replicas && seen.len() >= 2 * replicas).then_some((fewest, seen.len()))
        });
        assert_eq!((fewest, seen), (replicas - 1, 2 * replicas), "{app}");
    }
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn uids(s: &Scenario, resource: &str) -> BTreeMap<String, String> {
    let uid = |name: String| (name.clone(), s.kube.uid(resource, &name));
    s.kube.names(resource, "").into_iter().map(uid).collect()
}

/// Three pods, whose claims would go with the StatefulSet if it were simply deleted.
fn database(claims: &[&str]) -> Object {
    let template = |name: &&str| json!({"metadata": {"name": name}, "spec": claim(name).0["spec"]});
    (stateful_set("db").replicas(3).delay("100ms"))
        .set(
            "spec.volumeClaimTemplates",
            claims.iter().map(template).collect::<Value>(),
        )
        .set(
            "spec.persistentVolumeClaimRetentionPolicy.whenDeleted",
            "Delete",
        )
}

on_helm3_and_tiller!(
    update_gets_past_immutable_fields_with_every_claim_kept_and_one_pod_down_at_most
);
fn update_gets_past_immutable_fields_with_every_claim_kept_and_one_pod_down_at_most(s: &Scenario) {
    let items = json!([{"type": "statefulset", "name": "db"}, {"type": "daemonset", "labels": {"app": "agent"}}]);
    let agent = daemon_set("agent").delay("100ms");
    let app = Chart::new("app")
        .with(database(&["data"]))
        .with(agent.clone())
        .set("upgrade.pre.update", items);
    s.write_charts([&app]);
    s.apply().succeeds();
    let (claims, history) = (uids(s, "persistentvolumeclaims"), PodHistory::start(s));
    assert_eq!(claims.len(), 3);

    let app = (app.value("version", "2"))
        .with(database(&["data"]).set("spec.podManagementPolicy", "Parallel"))
        .with(
            agent
                .label("tier", "node")
                .set("spec.selector.matchLabels.tier", "node"),
        );
    s.write_charts([&app]);
    s.apply().succeeds();

    assert_eq!(s.statuses("app"), ["superseded", "deployed"]);
    assert_eq!(uids(s, "persistentvolumeclaims"), claims);
    assert!(
        s.kube
            .list("persistentvolumeclaims", "")
            .iter()
            .all(|claim| claim["metadata"]["deletionTimestamp"].is_null())
    );
    history.assert_replaced_one_at_a_time("db", 3);
    history.assert_replaced_one_at_a_time("agent", NODES.len());
    let spec = &s.kube.get("statefulsets", "db")["spec"];
    assert_eq!(spec["podManagementPolicy"], "Parallel");
    assert_eq!(spec["updateStrategy"]["type"], "RollingUpdate");
}

#[test]
fn an_update_that_is_refused_or_interrupted_loses_nothing_and_is_finished_later() {
    let s = Scenario::helm3();
    let app = Chart::new("app").set("upgrade.pre.update", json!([{"type": "statefulset"}]));
    let write = |database: Object| s.write_charts([&app.clone().with(database)]);
    write(database(&["data"]));
    s.apply().succeeds();
    let (claims, pods) = (uids(&s, "persistentvolumeclaims"), uids(&s, "pods"));

    write(database(&["data"]).set("spec.podManagementPolicy", "Sideways"));
    s.apply()
        .exits(1)
        .says("Sideways")
        .says("the old object is back");
    assert_eq!((s.revision("app"), uids(&s, "pods")), (1, pods.clone()));

    write(database(&["data"]).outcome(Outcome::NeverReady));
    let mut run = s.command("apply").spawn();
    run.wait_until("the first replacement", || {
        s.kube
            .find("pods", "db-2")
            .is_some_and(|pod| pod["metadata"]["uid"] != *pods["db-2"])
    });
    run.signal(Signal::TERM);
    run.finish().exits(143);
    assert_eq!(s.kube.uid("pods", "db-1"), pods["db-1"]);

    write(database(&["data", "logs"]));
    s.apply().exits(1).says("while Pod/db-2 is down");
    write(database(&["data"]));
    s.apply().succeeds();
    write(database(&["data", "logs"]));
    s.apply().succeeds();
    let now = uids(&s, "persistentvolumeclaims");
    assert!(
        now.len() == 6 && claims.iter().all(|(name, uid)| now[name] == *uid),
        "{now:?}"
    );
    assert_eq!(
        s.kube.get("statefulsets", "db")["spec"]["updateStrategy"]["type"],
        "RollingUpdate"
    );
}

on_helm3_and_tiller!(items_with_no_labels_leave_strangers_alone_and_create_runs_a_copy);
fn items_with_no_labels_leave_strangers_alone_and_create_runs_a_copy(s: &Scenario) {
    let upgrade = json!({
        "pre": {"delete": [{"type": "job"}], "create": [{"type": "job", "name": "backup"}, {"type": "job", "name": "absent"}]},
        "post": {"delete": [{"type": "pod"}]},
    });
    let web = deployment("web").replicas(2).delay("100ms").set(
        "spec.template.spec.containers.0.image",
        "example.invalid/web",
    );
    let app = Chart::new("app")
        .with(job("migrate"))
        .with(cron_job("backup"))
        .with(web)
        .set("upgrade", upgrade);
    s.kube.apply(&job("stranger").standalone());
    s.kube.apply(&pod("lodger").standalone());
    s.write_charts([&app]);
    s.apply().succeeds();
    let (before, history) = (uids(s, "jobs"), PodHistory::start(s));

    s.write_charts([&app.value("version", "2")]);
    s.apply().succeeds().says("no Job or CronJob named absent");

    let after = uids(s, "jobs");
    assert_eq!(after["stranger"], before["stranger"]);
    assert_eq!(s.kube.names("pods", "app in (stranger, lodger)").len(), 2);
    assert_ne!(after["migrate"], before["migrate"]);
    let copy = s.kube.get("jobs", "backup-pre-upgrade");
    assert_eq!(copy["status"]["succeeded"], 1);
    assert_eq!(
        copy["spec"]["template"]["spec"]["containers"][0]["image"],
        "example.invalid/backup:2"
    );
    history.assert_replaced_one_at_a_time("web", 2);
}

#[test]
fn a_failed_copy_does_not_keep_the_next_run_from_trying_again() {
    let s = Scenario::helm3();
    let app = (Chart::new("app").v1().with(deployment("web")))
        .set("wait.labels.release_group", s.release("app"))
        .set(
            "upgrade.post.create",
            json!([{"type": "job", "name": "check"}]),
        );
    s.write_charts([&app]);
    s.apply().succeeds();
    s.write_charts([&app.clone().with(cron_job("check").outcome(Outcome::Failed))]);
    s.apply().exits(1).says("running a copy of CronJob/check");
    s.write_charts([&app.with(cron_job("check"))]);
    s.apply().succeeds();
    assert_eq!(
        s.kube.get("jobs", "check-post-upgrade")["status"]["succeeded"],
        1
    );
}
