//! armada-run against `helmfile sync`, and against the least that Helm could cost.

use std::time::Instant;

use crate::measure::{
    self, Measurement, REPEATS, cores, in_parallel, measure, median, name_of, row, settle, show,
    table,
};
use crate::sites::{GROUP_SIZE, name, ready_deployments, small_chart, write_in_groups};
use crate::support::*;

const LONGEST_SEQUENCE: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Runner {
    ArmadaRun,
    Helmfile,
    Loop,
}

pub fn run(size: usize, helms: &[Backend], runners: &[Runner]) {
    let sequence = format!("{} in sequence, 1 s each", size.min(LONGEST_SEQUENCE));
    let columns = [
        "Runner",
        "Helm",
        "Install",
        "Unchanged",
        "One value changed",
        "One object drifted",
        &sequence,
        "Own peak memory",
        "armada-run on the helmfile, unchanged",
    ];
    table(
        &format!("{size} small releases, in parallel groups of {GROUP_SIZE}"),
        &columns,
    );
    for &helm in helms {
        for &runner in runners {
            let s = Scenario::private(helm);
            settle();
            let (title, mut cells) = match runner {
                Runner::ArmadaRun => ("armada-run", measure_runner(&s, size, runner)),
                Runner::Helmfile => ("helmfile sync", measure_runner(&s, size, runner)),
                Runner::Loop => ("bare `helm install` loop", measure_loop(&s, size)),
            };
            cells.splice(..0, [title.to_owned(), name_of(helm).to_owned()]);
            cells.resize(columns.len(), String::new());
            row(&cells);
        }
    }
    println!(
        "\nEach row has a fresh cluster. The loop keeps no order and waits for nothing. `helmfile sync` upgrades every \
         release; `helmfile apply`, which diffs first, needs a plugin that is not installed here. armada-run's unchanged \
         and changed runs are the median of {REPEATS}."
    );
}

fn measure_runner(s: &Scenario, size: usize, runner: Runner) -> Vec<String> {
    let repeats = if runner == Runner::ArmadaRun {
        REPEATS
    } else {
        1
    };
    let mut site = BenchSite::of(size);
    let install = site.deploy(s, runner);
    let unchanged = median(repeats, || site.deploy(s, runner));
    let changed = median(repeats, || {
        site.last_version += 1;
        site.deploy(s, runner)
    });
    assert_eq!(
        s.kube.get("configmaps", &name(size - 1))["data"]["version"],
        site.last_version.to_string()
    );

    let repaired = median(repeats, || {
        let edit = [
            "patch",
            "configmap",
            &name(0),
            "-n",
            &s.namespace,
            "-p",
            r#"{"data": {"version": "edited"}}"#,
        ];
        s.program(tool(Tool::Kubectl)).args(edit).run().succeeds();
        site.deploy(s, runner)
    });
    assert_eq!(s.kube.get("configmaps", &name(0))["data"]["version"], "1");
    let on_helmfile = (runner == Runner::Helmfile).then(|| {
        let apply = || {
            measure(
                s,
                s.armada(["helmfile.yaml", "--helm"])
                    .arg(s.helm_program())
                    .with_tool(Tool::Helmfile),
            )
        };
        let revision = s.revision(&name(0));
        // The first run adopts the releases.
        apply();
        settle();
        let unchanged = median(REPEATS, apply);
        assert_eq!(s.revision(&name(0)), revision);
        show(unchanged.time)
    });

    let chain = BenchSite {
        group_size: 1,
        delay: "1s",
        ..BenchSite::of(size.min(LONGEST_SEQUENCE))
    };
    let sequence = chain.deploy(&Scenario::on(s.cluster.clone(), s.backend), runner);
    let runs = [install, unchanged, changed, repaired, sequence];
    let hungriest = runs.iter().max_by_key(|run| run.peak_bytes).unwrap();
    runs.iter()
        .map(|run| show(run.time))
        .chain([hungriest.memory()])
        .chain(on_helmfile)
        .collect()
}

fn measure_loop(s: &Scenario, size: usize) -> Vec<String> {
    write_in_groups(s, &(0..size).map(small_chart).collect::<Vec<_>>());
    let start = Instant::now();
    in_parallel(2 * cores(), size, |number| {
        let install = s.helm([
            "install",
            &s.release(&name(number)),
            &format!("charts/{}", name(number)),
        ]);
        let output = install
            .args(cheapest_flags(s))
            .env("GOGC", "400")
            .into_std()
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    });
    vec![show(start.elapsed())]
}

/// What makes Helm cheapest. armada-run uses these itself, so its rivals get them too.
fn cheapest_flags(s: &Scenario) -> &'static [&'static str] {
    match s.backend {
        Backend::Helm4 => &["--disable-openapi-validation", "--server-side=false"],
        _ => &["--disable-openapi-validation"],
    }
}

/// One site, which each runner gets in its own format.
pub struct BenchSite {
    pub size: usize,
    pub group_size: usize,
    pub namespaces: usize,
    pub delay: &'static str,
    /// The value that changes: the last release's `version`.
    pub last_version: usize,
}

impl BenchSite {
    pub fn of(size: usize) -> Self {
        Self {
            size,
            group_size: GROUP_SIZE,
            namespaces: 1,
            delay: "",
            last_version: 1,
        }
    }

    /// Neighbours share one, so each group brings namespaces of its own.
    fn namespace(&self, s: &Scenario, number: usize) -> String {
        match number * self.namespaces / self.size {
            0 => s.namespace.clone(),
            other => format!("{}-{other}", s.namespace),
        }
    }

    pub fn deploy(&self, s: &Scenario, runner: Runner) -> Measurement {
        let charts: Vec<_> = (0..self.size)
            .map(|number| {
                small_chart(number)
                    .set("values", self.values(number))
                    .set("namespace", self.namespace(s, number))
            })
            .collect();
        s.write_site(
            &charts
                .chunks(self.group_size)
                .map(parallel)
                .collect::<Vec<_>>(),
        );
        let namespaces = std::collections::BTreeSet::from_iter(
            (0..self.size).map(|number| self.namespace(s, number)),
        );
        let namespaces =
            Vec::from_iter(namespaces.iter().map(|name| s.kube.create_namespace(name)));
        settle();
        let run = if runner == Runner::Helmfile {
            measure(s, self.helmfile(s))
        } else {
            measure::apply(s)
        };
        assert_eq!(
            namespaces.iter().map(ready_deployments).sum::<usize>(),
            self.size
        );
        run
    }

    fn values(&self, number: usize) -> Value {
        let version = if number + 1 == self.size {
            self.last_version
        } else {
            1
        };
        json!({"version": version.to_string(), "delay": self.delay})
    }

    fn helmfile(&self, s: &Scenario) -> Command {
        let release = |number: usize| {
            // helmfile finishes one level of its graph before the next, so one need orders a whole group.
            let earlier = number.checked_sub(self.group_size);
            let needs: Vec<_> = earlier
                .iter()
                .map(|earlier| {
                    format!(
                        "{}/{}",
                        self.namespace(s, *earlier),
                        s.release(&name(*earlier))
                    )
                })
                .collect();
            json!({
                "name": s.release(&name(number)),
                "namespace": self.namespace(s, number),
                "chart": format!("./charts/{}", name(number)),
                "needs": needs,
                "values": [self.values(number)],
            })
        };
        let defaults = json!({"wait": true, "timeout": 900, "createNamespace": false, "syncArgs": cheapest_flags(s)});
        let releases: Vec<_> = (0..self.size).map(release).collect();
        s.write(
            "helmfile.yaml",
            to_yaml(&json!({"helmDefaults": defaults, "releases": releases})),
        );
        s.program(tool(Tool::Helmfile))
            .arg("--helm-binary")
            .arg(s.helm_program())
            .args(["sync", "--skip-deps", "--skip-refresh"])
            .env("GOGC", "400")
            .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
    }
}
