//! Puts each planned change before the site's gates.

use cluster::KubeObject;
use diagnostics::{Error, Events, Result};
use futures::{StreamExt, stream};
use manifest::ChartDocument;
use plugin::{GateCall, GateStep, Plugins, ReleaseContext};
use release::{Content, Release, Step, reads_the_cluster};
use serde_json::Value;
use tokio::time::Instant;

use crate::command::plan::AT_ONCE;
use crate::connection::Connection;
use crate::pipeline::{self, ReleasePlan, ReleaseReconciler};
use crate::plugin_context;
use crate::progress::ChartProgress;
use crate::revision::Revision;
use crate::site::{PreparedSite, Target};

/// Fails unless the chart's gates let its plan pass.
pub async fn review(r: &mut ReleaseReconciler<'_>, plan: &ReleasePlan<'_>) -> Result<()> {
    let Some(change) = change(r, plan).await? else {
        return Ok(());
    };
    let review = r.site.plugins.review(&change, &r.progress.events);
    r.connection.unless_stopped(review).await
}

/// Reviews the plan once more if its CRDs or its pre actions may have changed what it renders.
pub async fn review_again(
    r: &mut ReleaseReconciler<'_>,
    plan: &mut ReleasePlan<'_>,
    over: Option<&Release>,
) -> Result<()> {
    let has_changed = plan.crds.writes() || plan.purges() || !plan.pre_actions.1.is_empty();
    if has_changed
        && plan.step != Step::Keep
        && r.site.plugins.has_gates(&r.target.chart)
        && reads_the_cluster(&r.target.desired)
    {
        plan.forget_render();
        plan.render(r, over).await?;
        review(r, plan).await?;
    }
    Ok(())
}

/// Reviews the charts that can be planned before the run's first write, and returns the ones
/// that are blocked, by their position in the site. The others are reviewed at their turn.
pub async fn blocked(site: &PreparedSite, mut gated: Vec<(usize, &Target)>) -> Vec<(usize, Error)> {
    gated.retain(|(_, target)| site.plugins.has_gates(&target.chart));
    if gated.is_empty() {
        return Vec::new();
    }
    let reviews = stream::iter(gated).map(async |(at, target)| {
        let change = change_ahead(site, target).await.ok()??;
        let events = site.connection.events.for_chart(&target.chart.name);
        Some((at, site.plugins.review(&change, &events).await.err()?))
    });
    let reviews: Vec<_> = reviews.buffered(AT_ONCE).collect().await;
    // A cached list hands out each object once. Without new lists, the charts would read theirs one by one.
    site.connection.live.clear();
    reviews.into_iter().flatten().collect()
}

/// Fails unless the gates of `chart` let its release be deleted.
pub async fn review_deletion(
    plugins: &Plugins,
    connection: &Connection,
    chart: &ChartDocument,
    release: &Release,
    events: &Events,
) -> Result<()> {
    if !plugins.has_gates(chart) {
        return Ok(());
    }
    let review = async {
        let latest = Revision::read_leniently(connection, release.clone(), events).await?;
        let context = plugin_context::stored(&latest);
        let change = GateCall {
            chart,
            step: GateStep::Delete,
            before: everything(&context),
            after: Vec::new(),
            context: plugin_context::with_history(context, Some(&latest), false, connection).await,
        };
        plugins.review(&change, events).await
    };
    connection.unless_stopped(review).await
}

/// Fails unless the gates let a first install pass that has these objects, hooks and CRDs.
pub async fn review_render(
    plugins: &Plugins,
    target: &Target,
    rendered: &[Value],
    events: &Events,
) -> Result<()> {
    if !plugins.has_gates(&target.chart) {
        return Ok(());
    }
    let mut context = plugin_context::desired(&target.desired, 1, &Content::default(), Vec::new());
    let templated = rendered
        .iter()
        .filter(|it| it.find_in(&context.crds, "").is_none());
    (context.hooks, context.objects) = templated
        .cloned()
        .partition(|it| it.hook_events().next().is_some());
    let change = GateCall {
        chart: &target.chart,
        step: GateStep::Install,
        before: Vec::new(),
        after: rendered.to_vec(),
        context: context.into(),
    };
    plugins.review(&change, events).await
}

async fn change_ahead<'a>(
    site: &'a PreparedSite,
    target: &'a Target,
) -> Result<Option<GateCall<'a>>> {
    // The chart's turn reports whatever planning has to say.
    let quiet = site.connection.events.muted();
    let progress = ChartProgress::start(target.result.clone(), Instant::now(), &quiet);
    let mut r = ReleaseReconciler::unannounced(site, target, progress);
    let latest = r.get_cached().await?;
    let plan = pipeline::plan_ahead(&mut r, latest).await?;
    let change = change(&mut r, &plan).await?;
    let has_rendered = change.is_some() && plan.step != Step::Keep;
    if has_rendered && !reads_the_cluster(&target.desired) {
        let over = plan.observed.release();
        target.keep_render(over, plan.render(&mut r, over).await?.clone());
    }
    Ok(change)
}

/// The plan as gates see it, unless the chart has none or the step leaves the release alone.
async fn change<'a>(
    r: &mut ReleaseReconciler<'a>,
    plan: &ReleasePlan<'_>,
) -> Result<Option<GateCall<'a>>> {
    let (connection, target, over) = (r.connection, r.target, plan.observed.release());
    let step = match plan.step {
        _ if !r.site.plugins.has_gates(&target.chart) => return Ok(None),
        Step::Install(_) => GateStep::Install,
        Step::Upgrade(_) => GateStep::Upgrade,
        Step::Reinstall(_) => GateStep::Reinstall,
        Step::Keep if plan.repairs() => GateStep::Repair,
        Step::Keep => GateStep::Keep,
        _ => return Ok(None),
    };
    let kept = plan.latest().filter(|_| plan.step == Step::Keep);
    let (number, content, objects) = match kept {
        Some(kept) => (
            kept.release.revision,
            &kept.content,
            kept.objects().to_vec(),
        ),
        None => {
            let content = plan.render(r, over).await?;
            (
                plan.next_revision(),
                content,
                content.objects(&r.progress.events)?,
            )
        }
    };
    let context = plugin_context::desired(&target.desired, number, content, objects);
    let after = everything(&context);
    let before = match kept {
        Some(_) => after.clone(),
        None => before(connection, plan.installed(), &context.crds).await,
    };
    let context = plugin_context::with_history(context, plan.latest(), kept.is_none(), connection);
    Ok(Some(GateCall {
        chart: &target.chart,
        step,
        before,
        after,
        context: context.await,
    }))
}

/// The objects before the change. A revision does not record its `crds/`, so those are read from the cluster.
async fn before(
    connection: &Connection,
    installed: Option<&Revision>,
    crds: &[Value],
) -> Vec<Value> {
    let mut objects = Vec::new();
    if let Some(installed) = installed {
        objects.extend_from_slice(installed.objects());
        objects.extend(installed.content.hook_objects());
    }
    for crd in crds {
        if let Ok(Some(all)) = connection.cluster.objects_like(crd, "").await
            && let Ok(Some(live)) = all.get(crd.name()).await
        {
            objects.push(live);
        }
    }
    objects
}

fn everything(context: &ReleaseContext) -> Vec<Value> {
    [&context.objects[..], &context.hooks, &context.crds].concat()
}
