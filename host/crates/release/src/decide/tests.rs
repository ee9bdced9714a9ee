use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{ReleaseId, ReleaseLabels};

const HALT: Option<Protected> = Some(Protected {
    continue_processing: false,
});
const SKIP: Option<Protected> = Some(Protected {
    continue_processing: true,
});

/// Revision 5 of a release that was good at revision 4, seen `age` seconds into a timeout of 100.
struct Case {
    release: Release,
    observed: ObservedState,
    policy: Policy<'static>,
}

fn case(status: Status, age: i64) -> Case {
    let id = ReleaseId {
        namespace: "shop".into(),
        name: "shop-db".into(),
    };
    let since = Timestamp::UNIX_EPOCH;
    Case {
        release: Release {
            id,
            revision: 5,
            status,
            since,
            last_deployed: Some(4),
            labels: ReleaseLabels::default(),
        },
        observed: ObservedState {
            now: Timestamp::from_second(age).unwrap(),
            inputs: Some(Inputs::Same),
            ..ObservedState::default()
        },
        policy: Policy {
            lock: "ours",
            timeout: Duration::from_secs(100),
            ..Policy::default()
        },
    }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn step(&self) -> Step {
        decide(Some(&self.release), &self.observed, &self.policy)
    }
}

fn never_good() -> Case {
    case(Status::Failed, 0).with(|c| c.release.last_deployed = None)
}

#[test]
fn an_absent_or_uninstalled_release_is_installed() {
    assert_eq!(
        decide(None, &ObservedState::default(), &Policy::default()),
        Step::Install(Why::Absent)
    );
    assert_eq!(
        case(Status::Uninstalled, 0).step(),
        Step::Install(Why::Absent)
    );
}

#[test]
fn a_deployed_release_is_kept_unless_there_is_a_reason() {
    let step = |change: fn(&mut Case)| case(Status::Deployed, 0).with(change).step();
    assert_eq!(step(|_| {}), Step::Keep);
    assert_eq!(
        step(|c| c.observed.inputs = Some(Inputs::Adoptable {
            subcharts_render_differently: true
        })),
        Step::Keep
    );
    assert_eq!(step(|c| c.observed.has_failed_jobs = true), Step::Keep);
    assert_eq!(step(|c| c.release.labels.disturbed = Some(4)), Step::Keep);
    assert_eq!(
        step(|c| c.release.labels.disturbed = Some(5)),
        Step::Upgrade(Why::Unfinished)
    );
    assert_eq!(
        step(|c| c.observed.inputs = Some(Inputs::ValuesChanged)),
        Step::Upgrade(Why::ValuesChanged)
    );
    assert_eq!(
        step(|c| c.observed.inputs = None),
        Step::Upgrade(Why::ChartChanged)
    );
    assert_eq!(
        step(|c| c.policy.redeploy = true),
        Step::Upgrade(Why::Redeploy)
    );
    assert_eq!(
        step(|c| (c.observed.has_failed_jobs, c.policy.retry_failed_jobs) = (true, true)),
        Step::Upgrade(Why::RetryJobs)
    );
}

#[test]
fn a_failed_release_is_mended_in_the_way_that_loses_nothing() {
    assert_eq!(
        case(Status::Failed, 0)
            .with(|c| c.observed.disposable = true)
            .step(),
        Step::Upgrade(Why::Failed)
    );
    assert_eq!(never_good().step(), Step::Install(Why::NeverGood));
    assert_eq!(
        never_good().with(|c| c.observed.disposable = true).step(),
        Step::Reinstall(Why::NeverGood)
    );
    assert_eq!(
        never_good()
            .with(|c| c.observed.install_hooks_spent = true)
            .step(),
        Step::Upgrade(Why::HooksSpent)
    );
    assert_eq!(
        case(Status::Failed, 0)
            .with(|c| c.policy.purge_failed = true)
            .step(),
        Step::Reinstall(Why::Failed)
    );
}

#[test]
fn protection_acts_where_armada_would_purge_but_lets_us_finish_our_own_work() {
    let failed = |protected| case(Status::Failed, 0).with(|c| c.policy.protected = protected);
    assert_eq!(failed(HALT).step(), Step::HaltProtected(Why::Failed));
    assert_eq!(failed(SKIP).step(), Step::Skip(Why::Failed));
    let stuck = case(Status::PendingUpgrade, 100).with(|c| c.policy.protected = SKIP);
    assert_eq!(stuck.step(), Step::Skip(Why::Stuck(Status::PendingUpgrade)));
    let ours = failed(HALT).with(|c| c.release.labels.lock = Some((5, "ours".into())));
    assert_eq!(ours.step(), Step::Upgrade(Why::Interrupted));
    assert_eq!(
        failed(HALT).with(|c| c.observed.resumed = true).step(),
        Step::Upgrade(Why::Interrupted)
    );
}

#[test]
fn a_pending_revision_is_abandoned_only_if_it_is_ours_or_stuck() {
    let began = |revision, lock: &str| {
        case(Status::PendingUpgrade, 30)
            .with(|c| c.release.labels.lock = Some((revision, lock.into())))
            .step()
    };
    let settle = Step::Settle(Duration::from_secs(70));
    assert_eq!(began(5, "ours"), Step::Abandon(Why::Interrupted));
    assert_eq!(began(5, "theirs"), settle);
    assert_eq!(
        began(4, "ours"),
        settle,
        "a hand-run upgrade inherits the label"
    );
    assert_eq!(
        case(Status::Unknown, 100).step(),
        Step::Abandon(Why::Stuck(Status::Unknown))
    );
    assert_eq!(
        case(Status::PendingInstall, -500).step(),
        Step::Settle(Duration::from_secs(100))
    );
}

#[test]
fn an_uninstall_is_finished_only_if_we_began_it() {
    assert_eq!(
        case(Status::Uninstalling, 100).step(),
        Step::HaltUninstalling
    );
    let ours = case(Status::Uninstalling, 0).with(|c| c.release.labels.purging = Some(5));
    assert_eq!(ours.step(), Step::Reinstall(Why::Interrupted));
}

fn any_case() -> impl Strategy<Value = (Status, i64, [bool; 8], Option<Protected>)> {
    let words = [
        "deployed",
        "superseded",
        "failed",
        "pending-install",
        "pending-upgrade",
        "uninstalling",
        "uninstalled",
        "?",
    ];
    let status = prop::sample::select(words.map(Status::parse).to_vec());
    (
        status,
        -10..200_i64,
        any::<[bool; 8]>(),
        prop::sample::select(vec![None, HALT, SKIP]),
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

    #[test]
    fn nothing_of_value_is_purged_unasked_and_only_deployed_is_kept((status, age, flags, protected) in any_case()) {
        let case = case(status, age).with(|c| {
            c.release.last_deployed = flags[0].then_some(4);
            c.release.labels.lock = flags[1].then(|| (5, "ours".into()));
            [c.observed.disposable, c.observed.install_hooks_spent, c.observed.resumed] = [flags[2], flags[3], flags[4]];
            [c.policy.purge_failed, c.policy.redeploy, c.policy.retry_failed_jobs] = [flags[5], flags[6], flags[7]];
            c.policy.protected = protected;
        });
        match case.step() {
            Step::Reinstall(_) => {
                prop_assert!(protected.is_none() && status != Status::Deployed);
                prop_assert!(case.policy.purge_failed || (case.observed.disposable && case.release.last_deployed.is_none()));
            }
            Step::Keep => prop_assert_eq!(status, Status::Deployed),
            _ => {}
        }
    }
}
