use armada_run_sdk::testing::{Fake, Objects, action_call};

use super::*;

const JOBS: &str = "jobs.batch";
const SETS: &str = "statefulsets.apps";

fn act(fake: Fake, with: Value) -> (Result<()>, Host) {
    let host = fake.host();
    let with = Settings::deserialize(with).unwrap();
    (
        UpdateActions::run(&host, &action_call(Phase::PreUpgrade), with),
        host,
    )
}

fn changes(fake: Fake, with: Value) -> Vec<String> {
    let (result, host) = act(fake, with);
    result.unwrap();
    host.fake().changes()
}

fn object(name: &str, app: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {"app": app}}})
}

fn job(name: &str) -> Value {
    json!({"kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0}})
}

fn owner(kind: &str, name: &str, uid: &Value) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true}])
}

fn condition(kind: &str, holds: bool) -> Value {
    json!({"conditions": [{"type": kind, "status": if holds { "True" } else { "False" }}]})
}

fn pod(name: &str, owners: Value, ready: bool) -> Value {
    let labels = json!({"app": "db", "controller-revision-hash": "1"});
    json!({"metadata": {"name": name, "labels": labels, "ownerReferences": owners}, "status": condition("Ready", ready)})
}

fn set(app: &str) -> Value {
    let labels = json!({"app": app});
    json!({
        "kind": "StatefulSet",
        "metadata": {"name": "db", "labels": labels},
        "spec": {"replicas": 3, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}},
    })
}

/// Plays the controller of StatefulSet/db, whose new pods do or do not get ready.
fn controller(objects: &mut Objects, ready: bool) {
    let Some(set) = objects.of(SETS).next() else {
        return;
    };
    set["status"]["observedGeneration"] = json!(1);
    let (owners, app) = (
        owner("StatefulSet", "db", &set["metadata"]["uid"]),
        set["spec"]["selector"]["matchLabels"]["app"].clone(),
    );
    for name in ["db-0", "db-1", "db-2"] {
        if !objects
            .of("pods")
            .any(|pod| pod["metadata"]["name"] == name)
        {
            let mut new = pod(name, Value::Null, ready);
            new["metadata"]["labels"]["app"] = app.clone();
            objects.add("pods", new);
        }
        let mut pods = objects.of("pods");
        if let Some(pod) = pods
            .find(|pod| pod["metadata"]["name"] == name && pod["metadata"]["labels"]["app"] == app)
        {
            pod["metadata"]["ownerReferences"] = owners.clone();
        }
    }
}

/// StatefulSet/db with three pods, in a release that is about to render `new`.
fn database(new: Value, ready: [bool; 3]) -> Fake {
    let mut live = set("db");
    live["metadata"]["uid"] = json!("old");
    live["metadata"]["ownerReferences"] =
        json!([{"kind": "Database", "name": "db", "uid": "x", "apiVersion": "a/v1"}]);
    let mut fake = Fake::new()
        .object(SETS, live)
        .previous(vec![set("db")])
        .rendered(vec![new]);
    for (ordinal, ready) in ready.into_iter().enumerate() {
        fake = fake.object(
            "pods",
            pod(
                &format!("db-{ordinal}"),
                owner("StatefulSet", "db", &json!("old")),
                ready,
            ),
        );
    }
    fake.controller(|objects| controller(objects, true))
}

fn update() -> Value {
    json!({"update": [{"type": "statefulset"}]})
}

fn deleted_pods(changes: &[String]) -> Vec<&str> {
    changes
        .iter()
        .filter_map(|change| change.strip_prefix("delete pods/"))
        .collect()
}

#[test]
fn delete_selects_by_labels_else_by_name_else_what_the_release_has_deployed() {
    for (item, deleted) in [
        (
            json!({"type": "job", "labels": {"app": "b"}, "name": "own"}),
            vec!["stranger"],
        ),
        (json!({"type": "job", "name": "new"}), vec!["new"]),
        (json!({"type": "job", "name": "absent"}), vec![]),
        (json!({"type": "job"}), vec!["own"]),
    ] {
        let mut elsewhere = job("stranger");
        elsewhere["metadata"]["namespace"] = json!("other");
        let fake = (Fake::new()
            .previous(vec![job("own"), elsewhere])
            .rendered(vec![job("own"), job("new")]))
        .object(JOBS, object("own", "a"))
        .object(JOBS, object("new", "a"))
        .object(JOBS, object("stranger", "b"));
        let deleted: Vec<_> = deleted
            .iter()
            .map(|name| format!("delete {JOBS}/{name}"))
            .collect();
        assert_eq!(changes(fake, json!({"delete": [item]})), deleted, "{item}");
    }
}

#[test]
fn only_a_v1_chart_deletes_cron_jobs_along_with_jobs() {
    for (legacy, count) in [(true, 1), (false, 0)] {
        let fake = Fake::new().object("cronjobs.batch", object("nightly", "a"));
        let (_, host) = act(
            fake,
            json!({"delete": [{"type": "job", "labels": {"app": "a"}}], "legacy": legacy}),
        );
        assert_eq!(host.fake().changes().len(), count);
        assert_eq!(
            host.fake()
                .log()
                .iter()
                .filter(|line| line.starts_with("warning"))
                .count(),
            count
        );
    }
}

#[test]
fn with_no_labels_only_the_releases_own_pods_go() {
    let mut replica_set = object("web-1", "web");
    replica_set["metadata"]["ownerReferences"] = owner("Deployment", "web", &json!("d"));
    let fake = (Fake::new().previous(vec![
        json!({"kind": "Deployment", "metadata": {"name": "web"}}),
    ]))
    .object("replicasets.apps", replica_set)
    .object(
        "pods",
        pod("web-1-a", owner("ReplicaSet", "web-1", &json!("r")), false),
    )
    .object(
        "pods",
        pod(
            "other-1-a",
            owner("ReplicaSet", "other-1", &json!("o")),
            false,
        ),
    )
    .object("pods", pod("bare", Value::Null, true));
    assert_eq!(
        changes(fake, json!({"delete": [{"type": "pod"}]})),
        ["delete pods/web-1-a"]
    );
}

#[test]
fn no_further_pod_goes_while_a_replacement_is_not_ready() {
    for with in [update(), json!({"delete": [{"type": "pod"}]})] {
        let fake = database(set("db"), [true; 3]).controller(|objects| controller(objects, false));
        let (result, host) = act(fake, with);
        assert!(
            result
                .unwrap_err()
                .message
                .contains("with 2 of 3 pods ready (not Pod/db-2)")
        );
        assert_eq!(deleted_pods(&host.fake().changes()), ["db-2"]);
        let set: Object = host.kube(SETS).get("db").unwrap().unwrap();
        assert_ne!(set.spec["updateStrategy"]["type"], "OnDelete");
    }
}

#[test]
fn pods_that_are_down_go_first_and_do_not_hold_up_the_upgrade_that_mends_them() {
    assert_eq!(
        deleted_pods(&changes(database(set("db"), [true, false, true]), update())),
        ["db-1", "db-2", "db-0"]
    );
    let broken = database(set("db"), [false; 3]).controller(|objects| controller(objects, false));
    assert_eq!(
        changes(broken, json!({"delete": [{"type": "pod"}]})).len(),
        3
    );
}

#[test]
fn update_relabels_pods_for_a_new_selector_and_leaves_scaling_to_helm() {
    let mut new = set("renamed");
    new["spec"]["replicas"] = json!(1);
    let (result, host) = act(database(new, [true; 3]), update());
    result.unwrap();
    assert_eq!(
        deleted_pods(&host.fake().changes()),
        ["db-2", "db-1", "db-0"]
    );
    let set: Object = host.kube(SETS).get("db").unwrap().unwrap();
    assert_eq!(set.spec["selector"]["matchLabels"]["app"], "renamed");
    assert_eq!(set.spec["replicas"], 3);
}

#[test]
fn a_new_claim_reaches_the_first_pod_first_and_is_refused_while_a_later_one_is_down() {
    let mut new = set("db");
    new["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    let (result, host) = act(database(new.clone(), [true, true, false]), update());
    assert!(
        result
            .unwrap_err()
            .message
            .ends_with("while Pod/db-2 is down")
    );
    assert_eq!(host.fake().changes(), [""; 0]);
    assert_eq!(
        deleted_pods(&changes(database(new, [true; 3]), update())),
        ["db-0", "db-1", "db-2"]
    );
}

#[test]
fn a_refused_object_is_put_back_with_its_pods() {
    let fake = database(set("bad"), [true; 3]).admission(
        |object| match object["metadata"]["labels"]["app"].as_str() {
            Some("bad") => Err(Error::failed("refused")),
            _ => Ok(()),
        },
    );
    let (result, host) = act(fake, update());
    assert_eq!(
        result.unwrap_err().message,
        "updating StatefulSet/db: refused"
    );
    assert_eq!(deleted_pods(&host.fake().changes()), [""; 0]);
    for (resource, count) in [(SETS, 1), ("pods", 3)] {
        assert_eq!(
            host.kube(resource).list::<Value>("app=db").unwrap().len(),
            count
        );
    }
    let sets = host.kube(SETS).list::<Value>("app=db").unwrap();
    assert_eq!(sets[0]["metadata"]["ownerReferences"][0]["uid"], "x");
}

#[test]
fn update_takes_up_the_orphans_of_an_interrupted_run_and_no_others() {
    let mut fake = Fake::new()
        .previous(vec![set("db")])
        .rendered(vec![set("db")]);
    for name in ["db-0", "db-1", "db-2", "cache-0"] {
        fake = fake.object("pods", pod(name, Value::Null, true));
    }
    let changes = changes(
        fake.controller(|objects| controller(objects, true)),
        update(),
    );
    assert_eq!(deleted_pods(&changes), ["db-2", "db-1", "db-0"]);
}

#[test]
fn update_only_warns_of_what_the_item_or_the_release_does_not_cover() {
    let untouched = |fake, item: Value| {
        let (result, host) = act(fake, json!({"update": [item]}));
        result.unwrap();
        assert_eq!(host.fake().changes(), [""; 0]);
        assert!(host.fake().log()[0].starts_with("warning: nothing to update"));
    };
    let fake = || database(set("db"), [true; 3]);
    untouched(
        fake(),
        json!({"type": "statefulset", "labels": {"app": "db"}, "name": "other"}),
    );
    untouched(
        fake(),
        json!({"type": "statefulset", "labels": {"app": "other"}}),
    );
    untouched(
        fake().previous(Vec::new()),
        json!({"type": "statefulset", "name": "db"}),
    );
}

/// A release with this Job, in a cluster where each Job ends with this condition.
fn with_job(name: &str, end: &'static str) -> (Fake, Value) {
    let fake = Fake::new()
        .rendered(vec![job(name)])
        .controller(move |objects| {
            objects
                .of(JOBS)
                .for_each(|job| job["status"] = condition(end, true));
        });
    (fake, json!({"create": [{"type": "job", "name": name}]}))
}

#[test]
fn a_copy_that_still_runs_is_waited_for_and_a_finished_one_runs_again() {
    let (fake, with) = with_job("backup", "Failed");
    let (result, host) = act(fake, with);
    assert!(
        result
            .unwrap_err()
            .message
            .starts_with("running a copy of Job/backup")
    );
    let mut copy: Value = host.kube(JOBS).get("backup-pre-upgrade").unwrap().unwrap();

    let (fake, with) = with_job("backup", "Complete");
    assert_eq!(changes(fake.object(JOBS, copy.clone()), with).len(), 2);
    copy["status"] = json!({"active": 1});
    let (fake, with) = with_job("backup", "Complete");
    assert_eq!(changes(fake.object(JOBS, copy), with), [""; 0]);
}

#[test]
fn a_strangers_job_with_the_copys_name_is_left_alone() {
    let (fake, with) = with_job("backup", "Complete");
    let (result, host) = act(fake.object(JOBS, job("backup-pre-upgrade")), with);
    assert_eq!(result.unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(host.fake().changes(), [""; 0]);
}

#[test]
fn copies_of_long_names_fit_and_differ() {
    let names = ["a", "b"].map(|end| {
        let (fake, with) = with_job(&("x".repeat(62) + end), "Complete");
        changes(fake, with)[0].replace("create jobs.batch/", "")
    });
    assert_eq!(names.each_ref().map(String::len), [63, 63]);
    assert_ne!(names[0], names[1]);
}

#[test]
fn create_only_warns_if_it_names_nothing_that_is_rendered() {
    for item in [
        json!({"type": "job", "name": "absent"}),
        json!({"type": "job"}),
    ] {
        let (result, host) = act(with_job("backup", "Complete").0, json!({"create": [item]}));
        result.unwrap();
        assert_eq!(host.fake().changes(), [""; 0]);
        assert!(host.fake().log()[0].starts_with("warning: nothing to create"));
    }
}
