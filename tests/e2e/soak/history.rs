//! Random histories of one release. After every exit 0 its live objects must equal those of a fresh
//! install, no claim may ever be lost, and a good manifest must converge in one run.
//!
//! `ARMADA_RUN_SOAK_HISTORIES` says how many, and `ARMADA_RUN_SOAK_SEED` the first seed. A history
//! depends on its own seed alone.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread;

use super::fault::Dice;
use super::variant::{Stage, VARIANTS, chart, snapshot, widgets};
use super::{BACKENDS, setting};
use crate::drift::define_widgets;
use crate::support::*;

const STEPS: usize = 3;
/// A killed run's lock takes a while to expire, so histories run side by side.
const AT_ONCE: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply(usize),
    Fail {
        variant: usize,
        stage: Stage,
        rolls_back: bool,
    },
    /// A signal while a hook of that stage runs, or during the wait.
    Stop {
        variant: usize,
        stage: Stage,
        signal: Signal,
    },
    /// The last manifest that succeeded.
    Revert,
    Rollback,
    HelmRollback,
    HelmUpgrade(usize),
    /// Arguments of kubectl.
    Edit(&'static str),
}

const EDITS: [&str; 9] = [
    "scale deployment/web --replicas=0",
    "set image deployment/web main=example.invalid/other",
    "rollout undo deployment/web",
    "delete deployment web",
    "delete service web",
    "delete secret key",
    r#"patch service web --type=merge --patch={"spec":{"selector":{"app":"other"}}}"#,
    r#"patch service web --type=merge --patch={"spec":{"ports":[{"name":"http","port":90}]}}"#,
    r#"patch WIDGETS w --type=merge --patch={"spec":{"size":666}}"#,
];

impl Step {
    fn random(dice: &mut Dice) -> Self {
        let variant = dice.below(VARIANTS as u64) as usize;
        match dice.below(12) {
            0 | 1 => Self::Apply(variant),
            2..=5 => Self::Fail {
                variant,
                stage: dice.pick(&Stage::ALL),
                rolls_back: dice.below(3) == 0,
            },
            6 | 7 => Self::Stop {
                variant,
                stage: dice.pick(&[Stage::PreHook, Stage::PostHook, Stage::Wait]),
                signal: dice.pick(&[Signal::TERM, Signal::KILL]),
            },
            8 => dice.pick(&[Self::Revert, Self::Rollback, Self::HelmRollback]),
            9 => dice.pick(&[Self::Rollback, Self::HelmUpgrade(variant)]),
            _ => Self::Edit(dice.pick(&EDITS)),
        }
    }
}

struct History {
    s: Scenario,
    good: usize,
    /// The UID of every claim ever seen.
    claims: BTreeMap<String, Value>,
    story: String,
}

impl History {
    fn take(&mut self, step: Step) {
        self.story += &format!("\n== {step:?}\n");
        let s = &self.s;
        let release = s.release("web");
        let output = match step {
            Step::Apply(variant) => return self.converge(variant),
            Step::Revert => return self.converge(self.good),
            Step::Fail {
                variant,
                stage,
                rolls_back,
            } => {
                // Armada's actions run only on an upgrade.
                let is_up = s.statuses("web").iter().any(|it| it == "deployed");
                let stage = match stage {
                    Stage::Action if !is_up => Stage::Wait,
                    stage => stage,
                };
                s.write_charts([&stage.failing(chart(s, variant))]);
                let flags = rolls_back.then_some("--rollback-on-failure");
                let output = s.command("apply").args(flags).run();
                assert_eq!(output.code(), 1, "{}{output}", self.story);
                output
            }
            Step::Stop {
                variant,
                stage,
                signal,
            } => {
                s.write_charts([&stage.hanging(chart(s, variant))]);
                let mut run = s.command("apply").spawn();
                let earlier = Vec::from_iter(
                    s.kube
                        .list("pods", "hangs")
                        .iter()
                        .map(|pod| pod["metadata"]["uid"].clone()),
                );
                // If an earlier step has written the same chart, no new pod comes.
                wait_until("a pod that hangs", || {
                    let pods = s.kube.list("pods", "hangs");
                    pods.iter()
                        .any(|pod| !earlier.contains(&pod["metadata"]["uid"]))
                        || !run.is_running()
                        || run.output().contains("waiting:")
                });
                run.signal(signal);
                if s.backend == Backend::Tiller && stage != Stage::Wait {
                    // Tiller carries on without its client, unless the run ended before it wrote.
                    let has_hook = || !s.kube.list("pods", "hangs,job-name").is_empty();
                    wait_until("Tiller's hook", || {
                        let statuses = s.statuses("web");
                        has_hook() || !statuses.last().is_some_and(|it| it.contains("pending"))
                    });
                    if has_hook() {
                        s.kube.set_outcome("hangs,job-name", Outcome::Failed);
                    }
                }
                run.finish()
            }
            Step::Rollback => s
                .on_backend([
                    "rollback",
                    "--release",
                    &release,
                    "--namespace",
                    &s.namespace,
                ])
                .run(),
            Step::HelmRollback => s.helm(["rollback", &release, "0", "--no-hooks"]).run(),
            Step::HelmUpgrade(variant) => {
                s.write_charts([&chart(s, variant)]);
                s.helm(["upgrade", &release, "./charts/web", "--no-hooks"])
                    .run()
            }
            Step::Edit(line) => {
                let line = line.replace("WIDGETS", &widgets(s));
                let kubectl = s
                    .program(tool(Tool::Kubectl))
                    .args(["--namespace", &s.namespace]);
                kubectl.args(line.split(' ')).run()
            }
        };
        self.story += &output.to_string();
        assert!(!output.contains("panicked"), "{}", self.story);
        if matches!(step, Step::HelmRollback | Step::HelmUpgrade(_)) {
            // Helm alone deletes the claims that it drops.
            wait_until("claims to go", || {
                s.kube
                    .list("persistentvolumeclaims", "")
                    .iter()
                    .all(|claim| claim["metadata"]["deletionTimestamp"].is_null())
            });
            self.claims.clear();
        }
        self.check_claims();
    }

    fn converge(&mut self, variant: usize) {
        let s = &self.s;
        s.write_charts([&chart(s, variant)]);
        let output = s.apply();
        self.story += &format!("{output}{:?}", s.statuses("web"));
        assert_eq!(output.code(), 0, "{}", self.story);
        let (live, fresh) = (snapshot(s, variant), fresh(s.backend, variant));
        for name in live.keys().chain(fresh.keys()) {
            assert_eq!(
                live.get(name),
                fresh.get(name),
                "{name} after {}",
                self.story
            );
        }
        self.good = variant;
        self.check_claims();
    }

    fn check_claims(&mut self) {
        let claims = self.s.kube.list("persistentvolumeclaims", "");
        let live = claims
            .iter()
            .map(|claim| &claim["metadata"])
            .filter(|claim| claim["deletionTimestamp"].is_null());
        let now = BTreeMap::from_iter(
            live.map(|claim| (claim["name"].to_string(), claim["uid"].clone())),
        );
        for (name, uid) in &self.claims {
            assert_eq!(
                now.get(name),
                Some(uid),
                "the claim {name} was lost by {}",
                self.story
            );
        }
        self.claims = now;
    }
}

/// The objects of an install in a new namespace.
fn fresh(backend: Backend, variant: usize) -> &'static BTreeMap<String, Value> {
    static FRESH: [OnceLock<BTreeMap<String, Value>>; 3 * VARIANTS] =
        [const { OnceLock::new() }; 3 * VARIANTS];
    FRESH[backend as usize * VARIANTS + variant].get_or_init(|| {
        let s = &Scenario::new(backend);
        define_widgets(s);
        s.write_charts([&chart(s, variant)]);
        s.apply().succeeds();
        snapshot(s, variant)
    })
}

fn run(seed: usize) {
    let mut dice = Dice::new(seed as u64);
    let s = Scenario::new(BACKENDS[seed % BACKENDS.len()]);
    define_widgets(&s);
    let story = format!("seed {seed} on {:?}", s.backend);
    let mut history = History {
        s,
        good: 0,
        claims: BTreeMap::new(),
        story,
    };
    if dice.below(4) > 0 {
        history.take(Step::Apply(0));
    }
    for _ in 0..STEPS {
        history.take(Step::random(&mut dice));
    }
    let last = Step::Apply(dice.below(VARIANTS as u64) as usize);
    history.take(dice.pick(&[Step::Revert, last]));
    let status = history.s.command("status").run();
    assert_eq!(status.code(), 0, "{}{status}", history.story);
}

#[test]
fn any_history_ends_as_a_fresh_install() {
    let (count, first) = (
        setting("ARMADA_RUN_SOAK_HISTORIES", 3),
        setting("ARMADA_RUN_SOAK_SEED", 1),
    );
    let (next, failed) = (AtomicUsize::new(first), Mutex::new(Vec::new()));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| *seed < first + count) {
            let is_right = catch_unwind(AssertUnwindSafe(|| run(seed))).is_ok();
            eprintln!("seed {seed}: {}", if is_right { "right" } else { "wrong" });
            failed.lock().unwrap().extend((!is_right).then_some(seed));
        }
    };
    thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(
        failed.into_inner().unwrap(),
        [0; 0],
        "the seeds that ended wrong"
    );
}
