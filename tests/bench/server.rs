//! `serve`, under several runs at once and over many in a row.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::measure::{apply, median, name_of, row, settle, show, table};
use crate::sites::{assert_ready, small_chart};
use crate::support::*;

const SITES: usize = 8;
const CHARTS: usize = 3;

pub fn run(repeats: usize, backend: Backend) {
    let s = Scenario::new(backend);
    let site = |site: usize| {
        let charts = Vec::from_iter((site * CHARTS..(site + 1) * CHARTS).map(small_chart));
        s.write_site_for(
            &format!("{}-{site}", s.prefix),
            &s.namespace,
            &[parallel(&charts)],
        );
        s.read("site.yaml")
    };
    let sites = Vec::from_iter((0..SITES).map(site));
    let serve = s.armada(["serve", "--allow-path", "charts"]);
    let server =
        ApiServer::with_token_file(&s, serve.env("PATH", s.helm_program().with_file_name("")));
    let timed = |call: HttpCall, status| {
        let start = Instant::now();
        call.send().is(status);
        start.elapsed()
    };
    let post = |site: &str| timed(server.request("POST", "apply").yaml(site), 200);

    let mut health = Vec::new();
    let slowest = thread::scope(|scope| {
        let runs = Vec::from_iter(sites.iter().map(|site| scope.spawn(|| post(site))));
        while !runs.iter().all(|run| run.is_finished()) {
            health.push(timed(server.request("GET", "health"), 204));
            thread::sleep(Duration::from_millis(10));
        }
        runs.into_iter()
            .map(|run| run.join().unwrap())
            .max()
            .unwrap()
    });
    assert_ready(&s, SITES * CHARTS);
    let title = format!(
        "{SITES} installs of {CHARTS} charts each at once, on {}",
        name_of(backend)
    );
    table(
        &title,
        &[
            "Slowest install",
            "`health` requests",
            "Median",
            "p99",
            "Slowest",
        ],
    );
    let [middle, p99, worst] = [50, 99, 100].map(|rank| show(percentile(&mut health, rank)));
    row(&[show(slowest), health.len().to_string(), middle, p99, worst]);

    settle();
    table(
        &format!("{repeats} unchanged applies in a row"),
        &["After", "Memory", "Threads", "Descriptors"],
    );
    let mut times = Vec::new();
    for done in 1..=repeats {
        // The last site is the one in `site.yaml`, which the command line reads.
        times.push(post(&sites[SITES - 1]));
        if done % repeats.div_ceil(10) == 0 {
            let memory = format!("{:.1} MB", status(&server, "VmRSS:") as f64 * 1024e-6);
            row(&[
                done.to_string(),
                memory,
                status(&server, "Threads:").to_string(),
                server.descriptors().to_string(),
            ]);
        }
    }
    table(
        "An unchanged apply, median",
        &["Through the server", "On the command line"],
    );
    row(&[
        show(percentile(&mut times, 50)),
        show(median(21, || apply(&s)).time),
    ]);
}

fn percentile(times: &mut [Duration], rank: usize) -> Duration {
    times.sort();
    times[(times.len() * rank).div_ceil(100) - 1]
}

/// A figure from the process's `status` file.
fn status(server: &ApiServer, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let line = text
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
