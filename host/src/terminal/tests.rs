use std::time::{Duration, Instant};

use console::measure_text_width;
use jiff::Timestamp;

use super::live::Size;
use super::progress::Progress;
use super::summary;
use diagnostics::{Error, Event, EventKind, Phase, code};
use engine::{ChartResult, Outcome, Summary};
use release::{ReleaseId, interrupted};

const WIDE: Size = Size {
    columns: 100,
    rows: 30,
};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A display, and a clock that the test turns.
struct Rig {
    progress: Progress,
    now: Instant,
}

impl Rig {
    fn new(live: bool) -> Self {
        Self {
            progress: Progress::new(false, live, false),
            now: Instant::now(),
        }
    }

    fn emit(&mut self, chart: Option<&str>, kind: EventKind) {
        self.progress.event(
            Event {
                at: Timestamp::UNIX_EPOCH,
                chart: chart.map(Into::into),
                kind,
            },
            self.now,
        );
    }

    fn wait(&mut self, chart: &str) {
        self.emit(
            Some(chart),
            EventKind::Phase {
                phase: Phase::Waiting,
                left: Some(seconds(300)),
            },
        );
        self.ready(chart, 1);
    }

    fn ready(&mut self, chart: &str, ready: usize) {
        self.emit(
            Some(chart),
            EventKind::Waiting {
                ready,
                total: 9,
                reason: "Job/setup: running".into(),
            },
        );
    }

    fn stick(&mut self, chart: &str, object: &str) {
        let stuck = EventKind::Stuck {
            object: object.into(),
            reason: "CrashLoopBackOff".into(),
            events: vec![],
            log: vec![],
        };
        self.emit(Some(chart), stuck);
    }

    fn after(&mut self, time: u64, size: Size) -> Vec<String> {
        self.now += seconds(time);
        let text = self
            .progress
            .flush(Timestamp::UNIX_EPOCH, self.now, || size);
        let text = console::strip_ansi_codes(&text);
        text.lines()
            .map(|line| line.trim().to_owned())
            .filter(|line| !line.is_empty())
            .collect()
    }
}

#[test]
fn a_terminal_shows_downloads_and_each_running_chart() {
    let mut rig = Rig::new(true);
    rig.emit(None, EventKind::Planned { charts: 2 });
    rig.emit(
        None,
        EventKind::Download {
            location: "api.tgz".into(),
            bytes: 1024,
            total: Some(4096),
            finished: false,
        },
    );
    rig.wait("web");
    assert_eq!(
        rig.after(42, WIDE),
        [
            "↓ ━━━━━─────────────── 1 KiB of 4 KiB  api.tgz",
            "⠋ web  waiting  1/9 ready  0:42/5:00  Job/setup: running",
            "────────────────────  0/2 done  0:42  1 running",
        ]
    );
}

#[test]
fn two_hundred_charts_fit_any_window_with_the_stuck_one_first() {
    let mut rig = Rig::new(true);
    rig.emit(None, EventKind::Planned { charts: 200 });
    (0..200).for_each(|number| rig.wait(&format!("chart-{number}-データベース")));
    rig.wait("zoo");
    rig.stick("zoo", "Job/setup");
    assert!(rig.after(0, WIDE)[1].starts_with("! zoo"));
    for (columns, rows) in [(200, 60), (80, 24), (40, 10), (12, 4), (2, 2), (2, 1)] {
        let lines = rig.after(1, Size { columns, rows });
        assert!(lines.len() < rows, "{lines:#?}");
        assert!(
            lines.iter().all(|line| measure_text_width(line) < columns),
            "{lines:#?}"
        );
    }
}

#[test]
fn a_late_report_of_trouble_does_not_replace_the_present_state() {
    let mut rig = Rig::new(true);
    rig.wait("web");
    rig.stick("web", "Pod/fixed");
    let lines = rig.after(0, WIDE);
    assert!(
        lines[0].ends_with("stuck: Pod/fixed: CrashLoopBackOff"),
        "{lines:#?}"
    );
    assert!(lines[1].ends_with("Job/setup: running"), "{lines:#?}");
}

#[test]
fn a_long_reason_keeps_its_cause() {
    let mut rig = Rig::new(true);
    rig.wait("web");
    let reason = "Deployment/web: 0 of 1 pods are ready; pod web-c4bfb98f5-kvjp9: container main: CrashLoopBackOff".into();
    rig.emit(
        Some("web"),
        EventKind::Waiting {
            ready: 0,
            total: 1,
            reason,
        },
    );
    assert_eq!(
        rig.after(0, WIDE),
        ["⠋ web  waiting  0/1 ready  0:00/5:00  Deployment/web: CrashLoopBackOff"]
    );
    assert_eq!(
        rig.after(
            0,
            Size {
                columns: 44,
                rows: 9
            }
        ),
        ["⠋ web waiting 0/1 0:00 CrashLoopBackOff"]
    );
}

#[test]
fn a_queued_chart_is_only_counted_and_its_clock_stands_still() {
    let mut rig = Rig::new(true);
    let phase = |phase| EventKind::Phase {
        phase,
        left: Some(seconds(300)),
    };
    rig.emit(None, EventKind::Planned { charts: 1 });
    rig.emit(Some("web"), phase(Phase::Queued));
    assert_eq!(
        rig.after(60, WIDE),
        ["────────────────────  0/1 done  1:00  1 queued"]
    );
    rig.emit(Some("web"), phase(Phase::Installing));
    assert_eq!(rig.after(2, WIDE)[0], "⠋ web  installing  0:02/5:00");
}

#[test]
fn a_log_is_paced_and_has_a_heartbeat() {
    let mut rig = Rig::new(false);
    let line = |text: &str| {
        [format!(
            "1970-01-01T00:00:00Z [web] {text}; Job/setup: running"
        )]
    };
    rig.wait("web");
    (2..=8).for_each(|ready| rig.ready("web", ready));
    assert_eq!(rig.after(1, WIDE), line("waiting: 1/9 ready"));
    assert_eq!(rig.after(1, WIDE), line("waiting: 8/9 ready"));
    assert!(rig.after(29, WIDE).is_empty());
    assert_eq!(
        rig.after(1, WIDE),
        line("still waiting (0:32/5:00): 8/9 ready")
    );
}

fn chart(name: &str, outcome: Outcome, started: u64, elapsed: u64) -> ChartResult {
    let release = ReleaseId {
        namespace: "shop".into(),
        name: format!("shop-{name}"),
    };
    ChartResult {
        outcome,
        revision: Some(1),
        started: seconds(started),
        elapsed: seconds(elapsed),
        chart: name.into(),
        group: "all".into(),
        release,
        timeout: seconds(300),
        concurrency: 1,
        ..ChartResult::default()
    }
}

fn run(charts: Vec<ChartResult>) -> Summary {
    Summary {
        charts,
        critical_path: vec![0, 1],
        elapsed: seconds(40),
        ..Summary::default()
    }
}

#[test]
fn the_summary_fits_the_terminal() {
    let error = Some(Error::new(code::release::HOOK, "a hook failed"));
    let api = ChartResult {
        error,
        ..chart("api", Outcome::Failed, 10, 30)
    };
    let run = run(vec![chart("db", Outcome::Installed, 0, 10), api]);
    let text = |columns| summary::text(&run, Some(Size { columns, rows: 24 }), false);
    assert_eq!(
        text(100).lines().collect::<Vec<_>>(),
        [
            "",
            "CHART  RELEASE        OUTCOME    REVISION  TIME  TIMELINE              REASON",
            "db     shop/shop-db   installed  1         10s   ━━━━━",
            &format!(
                "api    shop/shop-api  failed     1         30s        ━━━━━━━━━━━━━━━  {}",
                code::release::HOOK
            ),
            "",
            "Critical chain: db 10s → api 30s",
            "Failed after 40s: 1 installed, 1 failed",
        ]
    );
    assert!(
        text(45).lines().all(|line| measure_text_width(line) <= 45),
        "{}",
        text(45)
    );
}

#[test]
fn a_terminal_is_spared_hundreds_of_unchanged_rows_and_a_log_is_not() {
    let mut charts = vec![chart("same", Outcome::Unchanged, 0, 1); 200];
    charts.push(ChartResult {
        error: Some(interrupted()),
        ..chart("web", Outcome::Failed, 1, 39)
    });
    let run = run(charts);
    let text = summary::text(&run, Some(WIDE), false);
    assert!(
        !text.contains("shop-same") && text.contains("shop-web"),
        "{text}"
    );
    assert!(
        text.ends_with("Interrupted after 40s: 200 unchanged, 1 interrupted\n"),
        "{text}"
    );
    assert_eq!(
        summary::text(&run, None, false)
            .matches("shop-same")
            .count(),
        200
    );
}
