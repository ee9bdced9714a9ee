//! Each row of the decision table, through the whole pipeline, in memory and on a paused clock.

mod fake;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use diagnostics::{Code, Events, code};
use fetch::net::Net;
use fetch::source::Fetched;
use jiff::{SignedDuration, Timestamp};
use manifest::chart::Chart;
use manifest::{ChartDocument, Group, Protected, Site};
use plugin::Plugins;
use release::{
    BackendOptions, Content, Hook, Inputs, Release, ReleaseId, ReleaseLabels, Status, short_digest,
};

use self::fake::{FakeBackend, empty_cluster};
use crate::command::{apply::apply, plan::plan};
use crate::connection::{Connection, RunContext};
use crate::site::{PreparedSite, Target};
use crate::{ApplyOptions, ChartResult, ConnectOptions, Outcome, StepName};

const TIMEOUT: Duration = Duration::from_secs(300);
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";

/// A site of one chart, and the state of its release.
#[derive(Default)]
struct Case {
    backend: FakeBackend,
    options: ApplyOptions,
    protected: Option<Protected>,
}

/// Revision 5, which began just now, of a release that was good at revision 4.
fn case(status: Status) -> Case {
    let mut case = Case::default();
    case.backend.latest = Mutex::new(Some(Release {
        id: ReleaseId {
            namespace: "shop".into(),
            name: "shop-db".into(),
        },
        revision: 5,
        status,
        since: Timestamp::now(),
        last_deployed: Some(4),
        labels: ReleaseLabels::default(),
    }));
    case
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn release(&mut self) -> &mut Release {
        self.backend.latest.get_mut().unwrap().as_mut().unwrap()
    }

    fn never_good(self) -> Self {
        self.with(|case| case.release().last_deployed = None)
    }

    fn an_hour_old(self) -> Self {
        self.with(|case| case.release().since -= SignedDuration::from_hours(1))
    }

    fn holding(self, manifest: &str) -> Self {
        self.with(|case| case.backend.content.manifest = manifest.into())
    }

    async fn prepare(self) -> (Arc<PreparedSite>, Arc<FakeBackend>) {
        let events = Events::silent();
        let cx = RunContext {
            connect: ConnectOptions {
                kube: Default::default(),
                backend: BackendOptions {
                    kind: None,
                    helm: Default::default(),
                    tiller: Default::default(),
                },
                lock_namespace: "kube-system".into(),
                lock_timeout: None,
                wait: Default::default(),
            },
            net: Net::new(Default::default(), Default::default(), events.clone()),
            cache_dir: Default::default(),
            helm_slots: crate::helm_slots::HelmSlots::new(None),
            sandbox: Default::default(),
            cancel: Default::default(),
            events: events.clone(),
            observers: Default::default(),
            began: tokio::time::Instant::now(),
        };
        let chart = Arc::new(ChartDocument {
            name: "db".into(),
            release: "shop-db".into(),
            namespace: "shop".into(),
            protected: self.protected,
            timeout: TIMEOUT,
            delete_timeout: TIMEOUT,
            ..ChartDocument::default()
        });
        let site = Site {
            release_prefix: "shop".into(),
            groups: vec![Group {
                charts: vec![chart.clone()],
                ..Group::default()
            }],
            ..Site::default()
        };
        let files = BTreeMap::from([("Chart.yaml".into(), "{name: db, version: 1.0.0}".into())]);
        let fetched = Fetched {
            chart: Arc::new(Chart::from_files(files).unwrap()),
            elapsed: Duration::ZERO,
        };
        let plugins = Plugins::prepare(
            Default::default(),
            &site,
            &[],
            &cx.sandbox,
            &cx.net,
            &cx.cache_dir,
            &events,
        );
        let backend = Arc::new(self.backend);
        let fetched = crate::site::FetchedSite {
            allow_unrendered: false,
            uninstall: Vec::new(),
            plugins: plugins.await.unwrap(),
            order: site.order(false),
            site,
            options: self.options,
            targets: vec![Some(Target::new(&chart, "", fetched, None))],
        };
        let connection = Connection::new(&cx, empty_cluster(&events), backend.clone());
        (
            Arc::new(PreparedSite {
                fetched,
                connection,
            }),
            backend,
        )
    }

    /// Asserts the step that a plan names, that it writes nothing, and what an apply then writes.
    async fn takes(self, step: StepName, writes: &[&str]) -> ChartResult {
        let (site, backend) = self.prepare().await;
        assert_eq!(plan(&site).await.unwrap().charts[0].step, step);
        assert!(backend.writes.lock().unwrap().is_empty());
        let result = apply(&site).await.charts.remove(0);
        assert_eq!(*backend.writes.lock().unwrap(), writes, "{result:?}");
        result
    }

    async fn ends(self, step: StepName, writes: &[&str], outcome: Outcome) {
        let result = self.takes(step, writes).await;
        assert_eq!(
            (result.step, result.outcome),
            (Some(step), outcome),
            "{result:?}"
        );
    }

    async fn halts(self, code: Code) {
        assert_eq!(
            self.takes(StepName::Halt, &[]).await.error.unwrap().code,
            code
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_absent_or_uninstalled_release_is_installed() {
    for case in [Case::default(), case(Status::Uninstalled)] {
        case.ends(StepName::Install, &["install"], Outcome::Installed)
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployed_release_with_the_same_inputs_is_kept_or_adopted() {
    case(Status::Deployed)
        .ends(StepName::Keep, &[], Outcome::Unchanged)
        .await;
    let adoptable = Inputs::Adoptable {
        subcharts_render_differently: false,
    };
    let foreign = case(Status::Deployed).with(|case| case.backend.inputs = Some(adoptable));
    foreign
        .ends(StepName::Keep, &["adopt"], Outcome::Unchanged)
        .await;
}

#[tokio::test(start_paused = true)]
async fn an_object_that_is_gone_is_brought_back_unless_it_is_a_claim() {
    let ours = || case(Status::Deployed).with(|case| case.release().labels.good = Some((5, 5)));
    let settings = ours().holding("{apiVersion: v1, kind: ConfigMap, metadata: {name: api}}");
    assert_eq!(
        settings.takes(StepName::Repair, &[]).await.reason,
        "drifted: ConfigMap/api"
    );
    let gone = CLAIM.replace("name: data", "name: gone");
    ours().holding(&gone).halts(code::release::DRIFT).await;
}

#[tokio::test(start_paused = true)]
async fn a_deployed_release_is_upgraded_for_each_of_its_reasons() {
    let reasons: [fn(&mut Case); 4] = [
        |case| case.backend.inputs = Some(Inputs::ChartChanged),
        |case| case.backend.inputs = Some(Inputs::ValuesChanged),
        |case| case.release().labels.disturbed = Some(5),
        |case| case.options.redeploy = true,
    ];
    for reason in reasons {
        case(Status::Deployed)
            .with(reason)
            .ends(StepName::Upgrade, &["upgrade"], Outcome::Upgraded)
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_after_a_good_revision_is_upgraded_in_place_unless_a_purge_is_asked_for() {
    case(Status::Failed)
        .ends(StepName::Upgrade, &["upgrade"], Outcome::Upgraded)
        .await;
    let purging = case(Status::Failed).with(|case| case.options.purge_failed = true);
    purging
        .ends(
            StepName::Reinstall,
            &["uninstall", "install"],
            Outcome::Installed,
        )
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_first_install_is_purged_only_if_it_is_stateless() {
    let failed = || case(Status::Failed).never_good();
    failed()
        .ends(
            StepName::Reinstall,
            &["uninstall", "install"],
            Outcome::Installed,
        )
        .await;
    failed()
        .holding(CLAIM)
        .ends(StepName::Install, &["install"], Outcome::Installed)
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_first_install_whose_hooks_cannot_run_twice_is_upgraded() {
    let hooks = vec![Hook {
        events: vec!["pre-install".into()],
        passed: true,
        ..Hook::default()
    }];
    let content = Content {
        hooks,
        ..Content::default()
    };
    let failed = case(Status::Failed)
        .never_good()
        .with(|case| case.backend.content = content);
    failed
        .ends(StepName::Upgrade, &["upgrade"], Outcome::Upgraded)
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_release_that_is_protected_halts_or_is_skipped() {
    let protected = |continue_processing| {
        case(Status::Failed).with(|case| {
            case.protected = Some(Protected {
                continue_processing,
            })
        })
    };
    protected(false).halts(code::release::PROTECTED).await;
    protected(true)
        .ends(StepName::Skip, &[], Outcome::Protected)
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_a_dead_run_left_pending_is_marked_failed_at_once() {
    let lock = Some((5, short_digest("kube-system/shop")));
    let ours = case(Status::PendingUpgrade).with(|case| case.release().labels.lock = lock);
    let result = ours
        .takes(StepName::Upgrade, &["mark failed", "upgrade"])
        .await;
    assert_eq!(
        (result.outcome, result.elapsed.as_secs()),
        (Outcome::Upgraded, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn someone_elses_pending_revision_is_waited_for() {
    for status in [Status::PendingUpgrade, Status::Unknown] {
        let pending =
            case(status).with(|case| case.backend.settles_after = Some(Duration::from_secs(200)));
        let result = pending.takes(StepName::Settle, &[]).await;
        assert_eq!(
            (result.outcome, result.elapsed.as_secs()),
            (Outcome::Unchanged, 200)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_is_pending_for_longer_than_the_timeout_is_marked_failed() {
    let stuck = case(Status::PendingUpgrade).an_hour_old();
    stuck
        .ends(
            StepName::Upgrade,
            &["mark failed", "upgrade"],
            Outcome::Upgraded,
        )
        .await;
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_uninstall_halts_unless_it_was_our_own_purge() {
    let uninstalling = || case(Status::Uninstalling).an_hour_old();
    uninstalling().halts(code::release::UNINSTALLING).await;
    let ours = uninstalling().with(|case| case.release().labels.purging = Some(5));
    ours.ends(
        StepName::Reinstall,
        &["uninstall", "install"],
        Outcome::Installed,
    )
    .await;
}
