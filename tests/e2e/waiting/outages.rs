//! An API server that is away, throttles, or has forgotten where a watch was.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::until_waiting;
use crate::support::*;

const DEPLOYMENT_WATCH: &str = "/deployments?watch";

#[test]
fn a_wait_outlasts_an_outage_longer_than_its_lease() {
    let s = Scenario::private(Backend::Helm3);
    let web = Chart::new("web").with(deployment("web"));
    let sync = Chart::new("sync").with(job("sync"));
    s.write_charts(
        &[web, sync].map(|chart| chart.outcome(Outcome::NeverReady).set("wait.timeout", 170)),
    );
    let mut run = s.command("apply").arg("--debug").spawn();
    until_waiting(&mut run, &s, "web");
    until_waiting(&mut run, &s, "sync");

    must(s.cluster.stop_api_server());
    run.wait_for_output("out of touch with the cluster");
    run.wait_for_output("no new write begins until the lock can be renewed");
    // With the pauses between them, so many tries outlast the lease and each grace period of a wait.
    wait_until("25 refused renewals", || {
        let output = run.output();
        assert!(run.is_running(), "{output}");
        output.matches("trying again: cannot patch lease").count() >= 25
    });
    must(s.cluster.start_api_server());
    run.wait_for_output("the lock is renewed again");
    s.kube.set_outcome("app=web", Outcome::Ready);
    s.kube.set_outcome("app=sync", Outcome::Failed);
    run.finish()
        .exits(1)
        .says("[web] installed")
        .says("Job/sync: failed: BackoffLimitExceeded");
}

#[test]
fn a_stalled_wait_asks_only_once_for_warnings_and_they_do_not_fail_it() {
    let s = Scenario::helm3();
    s.write_charts([&Chart::new("web")
        .with(deployment("web"))
        .outcome(Outcome::NeverReady)]);
    let mut run = s.command("apply").spawn();
    until_waiting(&mut run, &s, "web");
    run.wait_for_output("runs, but is not ready");
    let requests = s.record_requests();
    // Warnings are looked up only after a long time with no progress, in which any polling would show.
    run.wait_for_output("Deployment/web: event: Unhealthy");
    let mut made = requests.all();
    made.retain(|request| request.resource != "leases" && !request.is_from_backend());
    // One list for the Deployment, and one for its pod.
    let only_events = made.iter().all(|request| request.resource == "events");
    assert!(only_events && made.len() <= 2, "{made:#?}");
    s.kube.set_outcome("app=web", Outcome::Ready);
    run.finish().succeeds().never_says("stuck:");
}

/// Stands between the run and the API server, which cannot be made to throttle or expire at will.
/// While `jammed`, it throttles every watch of Deployments.
fn unkind_proxy(s: &Scenario, jammed: Arc<AtomicBool>) -> HttpServer {
    let api = s.api.clone();
    let (lists, watches) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let status = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "message": "not now"});
    let throttled = move || Response::new(429, status(429).to_string()).header("retry-after", "0");
    let proxy = HttpServer::start(move |request| {
        let Request {
            method, path, body, ..
        } = request;
        if path.contains(DEPLOYMENT_WATCH) && jammed.load(Ordering::SeqCst) {
            return throttled();
        }
        if path.contains("watch=true") {
            return match watches.fetch_add(1, Ordering::SeqCst) % 4 {
                0 => throttled(),
                1 => Response::new(410, status(410).to_string()),
                2 => Response::ok(format!(
                    "{}\n",
                    json!({"type": "ERROR", "object": status(410)})
                )),
                _ => Response::ok("{\"type\": \"MODIFIED\", \"obj"),
            };
        }
        if path.contains("/deployments?") && lists.fetch_add(1, Ordering::SeqCst) % 2 == 0 {
            return throttled();
        }
        let body = serde_json::from_slice(body).unwrap_or_default();
        let answer = match method.as_str() {
            "GET" => api.get(path),
            "POST" => api.post(path, &body).map(Some),
            "DELETE" => api.delete(path).map(|()| Some(json!({}))),
            _ => api.patch(path, &body).map(Some),
        };
        match answer {
            Ok(Some(answer)) => Response::ok(answer.to_string()),
            Ok(None) => Response::new(404, status(404).to_string()),
            Err(_) => Response::new(409, status(409).to_string()),
        }
    });
    let address = format!("http://{}", proxy.address());
    s.edit("kubeconfig", s.api.server(), &address);
    proxy
}

fn deployment_watches(proxy: &HttpServer) -> usize {
    let is_one = |request: &&Request| request.path.contains(DEPLOYMENT_WATCH);
    proxy.requests().iter().filter(is_one).count()
}

#[test]
fn a_wait_carries_on_through_410_and_429() {
    let s = Scenario::helm3();
    let web = Chart::new("web")
        .with(deployment("web"))
        .outcome(Outcome::NeverReady);
    s.write_charts([&web.clone().set("wait.resources", json!([]))]);
    s.apply().succeeds();

    let proxy = unkind_proxy(&s, Arc::default());
    s.write_charts([&web]);
    let mut run = s.command("apply").spawn();
    run.wait_until("several broken watches", || deployment_watches(&proxy) >= 4);
    s.kube.set_outcome("app=web", Outcome::Ready);
    run.finish().succeeds();
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["readyReplicas"],
        1
    );
}
