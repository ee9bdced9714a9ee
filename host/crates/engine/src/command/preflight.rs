//! Renders every chart that a run will write before it changes any existing release, so that a bad
//! value in the last group does not stop a site half upgraded.

use diagnostics::{Error, Result, code};
use futures::{StreamExt, stream};
use release::{Inputs, Release, Status, awaits_crd, is_template_error, reads_the_cluster};

use super::plan::AT_ONCE;
use crate::crds::CrdPlan;
use crate::select::add_predecessors;
use crate::site::{PreparedSite, Target};

/// A chart that will be written, by its position in the site, and its latest revision.
type Write<'a> = (usize, &'a Target, Option<Release>);

/// The charts that cannot be written, by their position in the site.
pub async fn failures(site: &PreparedSite) -> Vec<(usize, Error)> {
    let targets = site
        .targets
        .iter()
        .enumerate()
        .filter_map(|(at, target)| Some((at, target.as_ref()?)));
    // What cannot be read now is for the chart's own turn to report.
    let writes = stream::iter(targets)
        .map(async |(at, target)| Some((at, target, will_write(site, target).await.ok()??)));
    let writes: Vec<Write> = writes
        .buffered(AT_ONCE)
        .filter_map(async |write| write)
        .collect()
        .await;
    if !writes.iter().any(|(.., latest)| {
        latest
            .as_ref()
            .is_some_and(|latest| latest.status != Status::Uninstalled)
    }) {
        return Vec::new();
    }
    let checks = stream::iter(&writes)
        .map(async |write| Some((write.0, check(site, write, &writes).await.err()?)));
    checks
        .buffered(AT_ONCE)
        .filter_map(async |failure| failure)
        .collect()
        .await
}

/// The latest revision, if a new one will follow it.
async fn will_write(site: &PreparedSite, target: &Target) -> Result<Option<Option<Release>>> {
    let (connection, options) = (&site.connection, &site.options);
    if target.values.later().next().is_some() {
        return Ok(None);
    }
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
    // What these will change is not known yet.
    let has_others = !site.uninstall.is_empty()
        || site
            .selected()
            .any(|it| !it.chart.commands.is_empty() || it.values.later().next().is_some());
    let is_alone = writes.len() == 1 && !has_others;
    let follows_a_write = || {
        let mut before = Vec::from_iter((0..site.order.len()).map(|chart| chart == *at));
        add_predecessors(&mut before, &site.order);
        writes
            .iter()
            .any(|(other, ..)| other != at && before[*other])
    };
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
            if is_for_later { Ok(()) } else { Err(error) }
        }
    }
}
