//! Renders every chart that a run will write before it changes any existing release, so that a bad
//! value in the last group does not stop a site half upgraded.

use diagnostics::{Error, Result, code};
use futures::{StreamExt, stream};
use manifest::{ValuesFrom, ValuesOrigin};
use release::{Inputs, Release, Status, awaits_crd, is_template_error, reads_the_cluster};

use super::plan::AT_ONCE;
use crate::crds::CrdPlan;
use crate::gates;
use crate::revision::Revision;
use crate::select::predecessors;
use crate::site::{PreparedSite, Target};

/// A chart that will be written, by its position in the site, and its latest revision.
type Write<'a> = (usize, &'a Target, Option<Release>);

/// The charts that fail to render or, if none does, those that a gate blocks, by their position in the site.
pub async fn refusals(site: &PreparedSite) -> Vec<(usize, Error)> {
    let selected = Vec::from_iter(site.selected_by_position());
    let completed = stream::iter(&selected).map(|(_, target)| complete(site, target));
    let completed: Vec<_> = completed.buffered(AT_ONCE).collect().await;
    let is_late = |at: usize| {
        let target = site.targets[at].as_ref();
        target.is_some_and(|it| !it.values.are_complete())
    };
    let mut known = Vec::from_iter(selected.iter().zip(&completed).filter_map(
        |((at, target), completed)| {
            Some((
                *at,
                completed.as_ref().or((!is_late(*at)).then_some(*target))?,
            ))
        },
    ));
    // An error in reading is ignored here, and reported at the chart's own turn.
    let writes = stream::iter(known.clone())
        .map(async |(at, target)| Some((at, target, will_write(site, target).await.ok()??)));
    let mut writes: Vec<Write> = writes
        .buffered(AT_ONCE)
        .filter_map(async |write| write)
        .collect()
        .await;
    // A value from the cluster is known ahead only if nothing before its chart may change it.
    let mut changing = Vec::from_iter((0..site.order.len()).map(is_late));
    known.iter().for_each(|(at, _)| changing[*at] = false);
    writes.iter().for_each(|(at, ..)| changing[*at] = true);
    let is_settled = |at: usize| !is_late(at) || !follows(site, at, |other| changing[other]);
    known.retain(|(at, _)| is_settled(*at));
    writes.retain(|(at, ..)| is_settled(*at));
    let failures = failures(site, &writes).await;
    match failures.is_empty() {
        true => Box::pin(gates::blocked(site, known)).await,
        false => failures,
    }
}

/// The target with the current values of its Secret and ConfigMap keys. `None` if it has none, or also
/// needs a value source plugin, which must be asked only once.
async fn complete(site: &PreparedSite, target: &Target) -> Option<Target> {
    let is_key = |item: &ValuesFrom| matches!(item.origin, ValuesOrigin::Cluster(_));
    if target.values.are_complete() || !target.values.later().all(is_key) || has_other_work(site) {
        return None;
    }
    let quiet = site.connection.events.muted();
    Box::pin(site.complete(target, &quiet)).await.ok()?
}

/// Whether the run changes things that no chart's render shows.
fn has_other_work(site: &PreparedSite) -> bool {
    !site.uninstall.is_empty() || site.selected().any(|it| !it.chart.commands.is_empty())
}

/// Whether `is_it` holds for any predecessor of the chart at `at`.
fn follows(site: &PreparedSite, at: usize, is_it: impl Fn(usize) -> bool) -> bool {
    let before = predecessors(at, &site.order);
    (0..before.len()).any(|other| before[other] && is_it(other))
}

async fn failures(site: &PreparedSite, writes: &[Write<'_>]) -> Vec<(usize, Error)> {
    if !writes.iter().any(|(.., latest)| {
        latest
            .as_ref()
            .is_some_and(|latest| latest.status != Status::Uninstalled)
    }) {
        return Vec::new();
    }
    let checks = stream::iter(writes)
        .map(async |write| Some((write.0, check(site, write, writes).await.err()?)));
    checks
        .buffered(AT_ONCE)
        .filter_map(async |failure| failure)
        .collect()
        .await
}

/// `Some` if the run will write a revision. Inside is the latest revision, if the release has one.
async fn will_write(site: &PreparedSite, target: &Target) -> Result<Option<Option<Release>>> {
    let (connection, options) = (&site.connection, &site.options);
    let latest = connection.releases().get_cached(&target.desired.id).await?;
    let writes = match &latest {
        Some(latest) if latest.status == Status::Deployed => {
            let _slot = connection.helm_slot().await;
            let call = connection.call(target.timeout, &connection.events);
            let inputs = connection
                .releases()
                .compare(latest, &target.desired, &call)
                .await?;
            matches!(inputs, Inputs::ChartChanged | Inputs::ValuesChanged)
                || options.redeploy
                || latest.labels.disturbed == Some(latest.revision)
        }
        Some(latest) => latest.status == Status::Uninstalled || target.chart.protected.is_none(),
        None => true,
    };
    Ok(writes.then_some(latest))
}

async fn check(
    site: &PreparedSite,
    (at, target, latest): &Write<'_>,
    writes: &[Write<'_>],
) -> Result<()> {
    let connection = &site.connection;
    let call = connection.call(
        target.timeout,
        &connection.events.for_chart(&target.chart.name),
    );
    let slot = connection.helm_slot().await;
    let rendered = connection
        .releases()
        .render(&target.desired, latest.as_ref(), &call)
        .await;
    drop(slot);
    let reads_the_cluster = reads_the_cluster(&target.desired);
    // Uninstalls, helmfile hooks and charts with unread values make changes that are not known yet.
    let has_others = has_other_work(site) || site.selected().any(|it| !it.values.are_complete());
    let is_alone = writes.len() == 1 && !has_others;
    let follows_a_write = || follows(site, *at, |other| writes.iter().any(|it| it.0 == other));
    match rendered {
        Ok(content) => {
            CrdPlan::new(site, target, &call.events)
                .await?
                .check(&content.objects(&call.events)?)?;
            if !reads_the_cluster || is_alone {
                target.keep_render(latest.as_ref(), content);
            }
            Ok(())
        }
        Err(error) => {
            // An earlier chart may yet bring a CRD or what a template looks up, or give up an object.
            let may_pass = match error.code {
                code::release::RENDER => is_template_error(&error) && reads_the_cluster,
                code => code != code::release::TOO_LARGE,
            };
            let is_for_later =
                !is_alone && awaits_crd(&error) || may_pass && (has_others || follows_a_write());
            if is_for_later {
                return Ok(());
            }
            // The error may quote a value, which only the stored revision shows to be a secret.
            if let Some(latest) = latest {
                let stored = Revision::read_leniently(connection, latest.clone(), &call.events);
                let values = &stored.await?.content.values;
                target
                    .values
                    .learn_former_secrets(values, call.events.redactor());
            }
            Err(error)
        }
    }
}
