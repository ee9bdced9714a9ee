//! `delete`: removes a site's releases, or those named.

use std::sync::Arc;

use diagnostics::{Error, Phase, Result, code};
use manifest::{ChartDocument, Site};
use plugin::{Plugins, bundle};
use release::{Release, ReleaseId, SiteOwner, Status, Uninstall};

use super::batch::{BatchItem, ReleaseBatch};
use crate::connection::{Connection, RunContext};
use crate::gates;
use crate::output::{Outcome, Summary};
use crate::progress::ChartProgress;
use crate::request::{DeleteOptions, Releases};
use crate::steps::{UninstallPlan, delete_command};

pub async fn delete(
    releases: Releases,
    options: DeleteOptions,
    cx: &RunContext,
) -> Result<Summary, Vec<Error>> {
    let is_site = matches!(releases, Releases::OfSite(..));
    let mut batch = ReleaseBatch::open(releases, false, cx).await?;
    if is_site {
        // Last first, so that nothing goes before what depends on it.
        batch.items.reverse();
    }
    let plugins = prepare_plugins(&batch, &options, cx);
    let plugins = cx.unless_stopped(plugins).await?;
    let review = async |connection: &Connection, item: &BatchItem, release: &Release| {
        let Some(plugins) = &plugins else {
            return Ok(());
        };
        let events = cx.events.for_chart(&item.chart.name);
        gates::review_deletion(plugins, connection, &item.chart, release, &events).await
    };
    // Every release is reviewed before the first is deleted, and again at its turn in case it has changed.
    let (mut blocked, mut leaving, mut halts) = (Vec::new(), Vec::new(), false);
    for item in &batch.items {
        let id = ReleaseId::of(&item.chart);
        let latest = batch.connection.releases().observe(&id);
        let goes =
            |it: &Release| it.id == id && (it.status != Status::Uninstalled || options.purge);
        let Some(release) = cx.unless_stopped(latest).await?.filter(goes) else {
            continue;
        };
        // A refusal halts the run, so only those before it are sure to go.
        halts |= check_allowed(item, &release).is_err();
        if item.chart.protected.is_none() {
            let error = review(&batch.connection, item, &release).await.err();
            blocked.extend(error.map(|it| it.context(format_args!("chart `{}`", item.chart.name))));
            leaving.extend((!halts).then_some(id));
        }
    }
    if !blocked.is_empty() {
        return Err(blocked);
    }
    let with_usage = |summary: Summary| Summary {
        plugins: plugins.as_ref().map(Plugins::usage).unwrap_or_default(),
        ..summary
    };
    // The inner `Err` is the outcome of a release that is not to be deleted.
    let plan = async |connection: &Connection,
                      item: &BatchItem,
                      release: &Release,
                      progress: &mut ChartProgress| {
        if let Some(outcome) = exempt(item, release, options.purge, progress)? {
            return Ok::<_, Error>(Err(outcome));
        }
        review(connection, item, release).await?;
        let plan = UninstallPlan::new(connection, release, &leaving, &progress.events).await?;
        Ok(Ok(plan))
    };
    let deleted = |plan: &UninstallPlan, progress: &mut ChartProgress| {
        (progress.result.purged, progress.result.data) = (options.purge, plan.deletions.entries());
        Outcome::Deleted
    };
    if options.dry_run {
        let done = batch.dry_run(async |connection, item, release, progress| {
            Ok(plan(connection, item, &release, progress)
                .await?
                .map_or_else(|outcome| outcome, |plan| deleted(&plan, progress)))
        });
        return Ok(with_usage(done.await));
    }
    let done = batch.run(true, async |writer, item, release, progress| {
        let plan = match plan(writer, item, &release, progress).await? {
            Ok(plan) => plan,
            Err(outcome) => return Ok(outcome),
        };
        progress.result.timeout = item.chart.delete_timeout;
        progress.restart_clock();
        progress.enter(Phase::Deleting);
        let call = writer.call(progress.left(), &progress.events);
        let how = Uninstall {
            purge: options.purge,
            no_hooks: options.no_hooks,
        };
        plan.execute(writer, &release, how, &call).await?;
        Ok(deleted(&plan, progress))
    });
    Ok(with_usage(done.await))
}

/// The site's gates and observers, if it has any. Its other plugins need not be loaded.
async fn prepare_plugins(
    batch: &ReleaseBatch,
    options: &DeleteOptions,
    cx: &RunContext,
) -> Result<Option<Plugins>, Vec<Error>> {
    let gated = batch
        .items
        .iter()
        .filter(|item| !item.chart.gates.is_empty());
    let charts = Vec::from_iter(gated.map(|item| {
        Arc::new(ChartDocument {
            namespace: item.chart.namespace.clone(),
            gates: item.chart.gates.clone(),
            ..ChartDocument::default()
        })
    }));
    let has_any =
        |site: &&Site| !(charts.is_empty() && site.gates.is_empty() && site.observers.is_empty());
    let Some(site) = batch.site.as_ref().filter(has_any) else {
        return Ok(None);
    };
    let RunContext {
        net,
        cache_dir,
        events,
        ..
    } = cx;
    let opened = bundle::open(&options.plugins, &options.trust, net, cache_dir, events).await?;
    let plugins =
        Plugins::prepare(opened, site, &charts, &cx.sandbox, net, cache_dir, events).await?;
    plugins.connect(
        batch.connection.cluster.clone(),
        batch.connection.waits.clone(),
    );
    cx.observers.start(site, &plugins, events);
    Ok(Some(plugins))
}

/// The outcome of a release that is not deleted.
fn exempt(
    item: &BatchItem,
    release: &Release,
    purge: bool,
    progress: &mut ChartProgress,
) -> Result<Option<Outcome>> {
    check_allowed(item, release)?;
    if item.chart.protected.is_some() {
        return Ok(Some(Outcome::Protected));
    }
    if let Some(owner) = other_owner(item, release) {
        let message = format!("release {} belongs to {owner}", release.id);
        progress
            .events
            .warn(Error::new(code::release::SHARED, message));
    }
    Ok((release.status == Status::Uninstalled && !purge)
        .then(|| progress.skip("already uninstalled")))
}

fn other_owner<'a>(item: &BatchItem, release: &'a Release) -> Option<&'a SiteOwner> {
    let site = item.site.as_ref()?;
    release.labels.owner.as_ref().filter(|it| !site.owns(it))
}

/// Fails if the release must not be deleted. That halts the run, so that its dependencies stay too.
/// A protected release with `continue_processing` passes, and is skipped later.
fn check_allowed(item: &BatchItem, release: &Release) -> Result<()> {
    let id = &release.id;
    let conflicts = |owner| {
        item.site
            .as_ref()
            .is_some_and(|it| it.conflicts_with(owner))
    };
    match (item.chart.protected, other_owner(item, release)) {
        (Some(protected), _) if protected.continue_processing => Ok(()),
        (Some(_), _) => Err(Error::new(
            code::release::PROTECTED,
            format!("release {id} is protected"),
        )
        .hint(
            "to delete it, take `protected` out of its chart document, \
             and run `delete` with that manifest",
        )),
        (_, Some(owner)) if conflicts(owner) => {
            let message = format!("release {id} belongs to {owner}");
            Err(Error::new(code::release::OWNED, message)
                .hint(format!("if it should go, run `{}`", delete_command(id))))
        }
        (_, Some(owner)) if release.labels.protected => {
            let message = format!("release {id} is protected by {owner}");
            Err(Error::new(code::release::PROTECTED, message)
                .hint("to delete it, take `protected` out of that site, and run `delete` with it"))
        }
        _ => Ok(()),
    }
}
