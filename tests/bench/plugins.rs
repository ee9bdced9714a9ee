//! What a plugin costs, measured on the shipped `operators` waiter and `cel` gate.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cluster::ApiType;
use cluster::wait::{Verdict, Waiters};
use diagnostics::Events;
use fetch::net::{Net, NetSettings};
use manifest::{Site, WaitResource};
use plugin::{Plugins, bundle};

use crate::measure::{REPEATS, measure, median, row, show, table};
use crate::sites;
use crate::support::*;

pub fn run(calls: usize) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(costs(calls));
}

async fn costs(calls: usize) {
    let kind = ApiType {
        group: "cert-manager.io".into(),
        version: "v1".into(),
        kind: "Certificate".into(),
        plural: "certificates".into(),
        namespaced: true,
    };
    let certificate = json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Certificate",
        "metadata": {"name": "shop", "namespace": "shop", "uid": "1", "generation": 2},
        "spec": {"secretName": "shop-tls", "dnsNames": ["shop.example.org"], "issuerRef": {"name": "ca"}},
        "status": {"conditions": [{
            "type": "Ready",
            "status": "True",
            "observedGeneration": 2,
            "reason": "Ready",
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        }]},
    });
    let mut chart = manifest::ChartDocument::default();
    let idle = Arc::new(chart.clone());
    chart.wait.resources.push(WaitResource {
        kind: kind.name(),
        ..WaitResource::default()
    });
    let (chart, cache, events) = (
        Arc::new(chart),
        tempfile::tempdir().unwrap(),
        Events::silent(),
    );
    let plugins = prepare(&chart, cache.path()).await;

    table("Plugins", &["What", "Runs", "Median", "90th percentile"]);
    let loads = calls.div_ceil(100);
    time(
        "Read the shipped plugins, and use none",
        loads,
        async || prepare(&idle, cache.path()).await,
    )
    .await;
    time(
        "The same, and compile and check one",
        loads.min(3),
        async || prepare(&chart, tempfile::tempdir().unwrap().path()).await,
    )
    .await;
    time("The same, from the cache", loads, async || {
        prepare(&chart, cache.path()).await
    })
    .await;
    time("One waiter call, in a fresh instance", calls, async || {
        let judgement = plugins
            .judge(&kind, None, &chart, &certificate, &events)
            .await;
        assert!(matches!(
            judgement.unwrap().unwrap().verdict,
            Verdict::Ready
        ));
    })
    .await;
}

/// Reads every shipped plugin from disk and prepares a run of one chart, as `apply` does.
async fn prepare(chart: &Arc<manifest::ChartDocument>, cache: &Path) -> Plugins {
    let events = Events::silent();
    let net = Net::new(NetSettings::default(), Default::default(), events.clone());
    let folder = [repository("plugins").display().to_string()];
    let entries = bundle::open(&folder, &[], &net, cache, &events)
        .await
        .unwrap();
    let charts = std::slice::from_ref(chart);
    Plugins::prepare(
        entries,
        &Site::default(),
        charts,
        &Default::default(),
        &net,
        cache,
        &events,
    )
    .await
    .unwrap()
}

async fn time<T>(name: &str, runs: usize, mut work: impl AsyncFnMut() -> T) {
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        let _kept = work().await;
        times.push(started.elapsed());
    }
    times.sort();
    let at = |percent: usize| format!("{:.1?}", times[runs * percent / 100]);
    row(&[name.to_owned(), runs.to_string(), at(50), at(90)]);
}

/// The runner's peak memory while every chart's action fills all the memory that it can get.
pub fn greedy(charts: usize) {
    let s = Scenario::helm3();
    s.copy_from_repository("tests/plugins/probe");
    let action = json!([{"plugin": "probe", "with": {"do": "fill 240; sleep 200"}}]);
    let chart = |number| Chart::new(&format!("c{number}")).set("install.pre.run", action.clone());
    s.write_charts(&(0..charts).map(chart).collect::<Vec<_>>());
    let run = measure(&s, s.command("apply").args(["--plugins", "tests/plugins"]));
    table(
        "Actions that each fill 240 MiB",
        &["Started at once", "Peak memory"],
    );
    row(&[charts.to_string(), run.memory()]);
}

/// What a `cel` gate of three rules adds to a plan, in which every release changes and then none.
pub fn gate(releases: usize, backend: Backend) {
    let s = Scenario::new(backend);
    let charts = Vec::from_iter((0..releases).map(sites::small_chart));
    let rules = json!([
        {"kind": "Deployment", "require": "object.spec.replicas >= 1"},
        {"require": "containers.all(c, !c.image.endsWith(':forbidden'))"},
        {"require": "now > timestamp('2020-01-01T00:00:00Z')"},
    ]);
    let plan = |is_gated: bool| {
        sites::write_in_groups(&s, &charts);
        if is_gated {
            s.set_in_manifest(
                "gates",
                json!([{"plugin": "cel", "with": {"rules": rules}}]),
            );
        }
        let command = || {
            s.command("plan")
                .env("PATH", s.helm_program().with_file_name(""))
        };
        median(REPEATS, || measure(&s, command())).time
    };
    let compare = |name: &str| {
        let (without, with) = (plan(false), plan(true));
        row(&[
            name.into(),
            show(without),
            show(with),
            show(with.saturating_sub(without)),
        ]);
    };
    table(
        &format!("A `cel` gate over {releases} releases"),
        &["Plan", "Without", "With", "Added"],
    );
    compare("All to install");
    crate::measure::apply(&s);
    compare("All unchanged");
}
