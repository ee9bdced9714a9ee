//! Releases that a site no longer lists are reported, and with `--enable-chart-cleanup` uninstalled.
//! Those with `installed: false` are always uninstalled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use diagnostics::{Error, Result, code};
use manifest::ChartDocument;
use release::{Release, ReleaseId, Status, short_digest};

use super::batch::with_defaults;
use crate::connection::Writer;
use crate::gates;
use crate::output::{Cleanup, Kept};
use crate::site::PreparedSite;
use crate::site_backend::namespaces;
use crate::steps::{UninstallPlan, delete_command};

/// How many of a site's releases record its namespaces. If all did, the labels would grow quadratically.
const RECORDERS: usize = 16;

/// Of the releases that the site no longer lists: those to remove, and those to keep, with the reason.
pub async fn find(site: &PreparedSite) -> Result<(Vec<Release>, Cleanup)> {
    let (connection, owner, deletes) = (&site.connection, site.owner(), site.options.cleanup);
    if site.site.shares_name {
        return Ok(Default::default());
    }
    let list = async {
        match connection.list(None).await {
            Err(error) if error.code == code::cluster::FORBIDDEN => {
                connection.list(Some(&namespaces(site.site.charts()))).await
            }
            all => all,
        }
    };
    let mut releases = match connection.unless_stopped(list).await {
        Err(error) if error.code == code::cluster::FORBIDDEN && !deletes => Vec::new(),
        releases => releases?,
    };
    releases.retain(|release| release.status != Status::Uninstalled);
    let listed: BTreeSet<_> = site
        .site
        .charts()
        .map(|chart| ReleaseId::of(chart))
        .collect();
    let recorders = recorders(site);
    let known = known_namespaces(
        site,
        releases
            .iter()
            .filter(|release| recorders.contains(&release.id)),
    );
    // A chart whose release is not in its namespace yet may have moved there.
    let moved = |id: &ReleaseId| {
        listed
            .iter()
            .find(|new| new.name == id.name && releases.iter().all(|release| release.id != **new))
    };
    let (mut remove, mut cleanup) = (Vec::new(), Cleanup::default());
    for release @ Release { id, labels, .. } in &releases {
        let may_be_ours = match site.site.release_prefix.as_str() {
            "" => labels.owner.as_ref() == Some(&owner),
            prefix => id.has_prefix(prefix),
        };
        if !may_be_ours || listed.contains(id) || site.uninstall.contains(id) {
            continue;
        }
        // Two tenants may share both prefix and name, and differ only in their namespaces.
        let is_known = known.contains(&short_digest(&id.namespace));
        let reason = match (&labels.owner, moved(id)) {
            (owned, _) if !deletes && owned.as_ref() != Some(&owner) => continue,
            (None, _) => "no run of this site has installed or adopted it".into(),
            (Some(other), _) if *other != owner => {
                match other.manifest == owner.manifest && other.prefix == owner.prefix {
                    true => "it belongs to another environment".into(),
                    false => "it belongs to another site".into(),
                }
            }
            (_, Some(new)) if !deletes || !is_known => {
                format!("its chart now deploys to the namespace `{}`", new.namespace)
            }
            _ if !deletes && !is_known => continue,
            _ if !deletes => "the site no longer has it".into(),
            _ if labels.protected => "it was protected".into(),
            _ if !is_known => {
                "no release of this site records that it deployed to its namespace".into()
            }
            _ => {
                remove.push(release.clone());
                continue;
            }
        };
        let (release, command) = (id.clone(), delete_command(id));
        cleanup.kept.push(Kept {
            release,
            reason,
            command,
        });
    }
    Ok((remove, cleanup))
}

/// Fails unless the gates allow every deletion that this run would make.
pub async fn review(site: &PreparedSite) -> Result<()> {
    let mut remove = unwanted(site).await?;
    if site.options.cleanup && !site.site.gates.is_empty() {
        remove.extend(find(site).await?.0);
    }
    review_each(site, &remove).await
}

async fn review_each(site: &PreparedSite, releases: &[Release]) -> Result<()> {
    let (connection, events) = (&site.connection, &site.connection.events);
    for release in releases {
        let chart = chart_of(site, release);
        gates::review_deletion(&site.plugins, connection, &chart, release, events)
            .await
            .map_err(|error| error.context(format_args!("cleanup of {}", release.id)))?;
    }
    Ok(())
}

/// The chart document of a release that is to go, or the defaults if the site has none.
fn chart_of(site: &PreparedSite, release: &Release) -> Arc<ChartDocument> {
    let mut listed = site.site.absent.iter().map(|absent| &absent.1);
    let listed = listed.find(|chart| ReleaseId::of(chart) == release.id);
    listed.map_or_else(|| with_defaults(release).chart, Arc::clone)
}

/// The releases that have `installed: false` and are still there.
pub async fn unwanted(site: &PreparedSite) -> Result<Vec<Release>> {
    let mut unwanted = Vec::new();
    for id in &site.uninstall {
        let latest = site
            .connection
            .unless_stopped(site.connection.releases().get_cached(id))
            .await?;
        let Some(release) = latest.filter(|it| it.id == *id && it.status != Status::Uninstalled)
        else {
            continue;
        };
        let refusal = match &release.labels.owner {
            _ if release.labels.protected => {
                Some((code::release::PROTECTED, "is protected".to_owned()))
            }
            Some(owner) if site.owner().conflicts_with(owner) => {
                Some((code::release::OWNED, format!("belongs to {owner}")))
            }
            _ => None,
        };
        if let Some((code, why)) = refusal {
            return Err(Error::new(
                code,
                format!("release {id} has `installed: false`, but it {why}"),
            )
            .hint("to leave it as it is, use `enabled: false`"));
        }
        unwanted.push(release);
    }
    Ok(unwanted)
}

/// Removes the releases with `installed: false`. This precedes the charts, since one may replace them.
pub async fn uninstall(site: &PreparedSite, writer: &Writer, done: &mut Cleanup) -> Result<()> {
    remove_all(site, unwanted(site).await?, writer, done).await
}

/// What a run would remove and keep.
pub async fn plan(site: &PreparedSite) -> Result<Cleanup> {
    let (dropped, mut cleanup) = find(site).await?;
    let remove = [unwanted(site).await?, dropped].concat();
    review_each(site, &remove).await?;
    cleanup.removed = remove.iter().map(|release| release.id.clone()).collect();
    for release in &remove {
        let plan = UninstallPlan::new(
            &site.connection,
            release,
            &cleanup.removed,
            &site.connection.events,
        )
        .await?;
        cleanup.data.extend(plan.deletions.entries());
    }
    Ok(cleanup)
}

/// With `--enable-chart-cleanup`, removes the releases that the site no longer lists, and records each in `done`.
pub async fn clean_up(site: &PreparedSite, writer: &Writer, done: &mut Cleanup) -> Result<()> {
    if !site.options.cleanup {
        return Ok(());
    }
    let (remove, found) = find(site).await?;
    done.kept = found.kept;
    review_each(site, &remove).await?;
    remove_all(site, remove, writer, done).await?;
    record_namespaces(site, writer, Some(&done.kept)).await
}

async fn remove_all(
    site: &PreparedSite,
    remove: Vec<Release>,
    writer: &Writer,
    done: &mut Cleanup,
) -> Result<()> {
    let leaving = Vec::from_iter(remove.iter().map(|release| release.id.clone()));
    for release in remove {
        writer.check().await?;
        writer
            .events
            .info(format!("cleanup: deleting {}", release.id));
        let call = writer.call(chart_of(site, &release).delete_timeout, &writer.events);
        let uninstall = async {
            let plan = UninstallPlan::new(writer, &release, &leaving, &writer.events).await?;
            plan.execute(writer, &release, release::Uninstall::PURGE, &call)
                .await
                .map(|()| plan.deletions.entries())
        };
        let data = uninstall
            .await
            .map_err(|error| error.context(format_args!("cleanup of {}", release.id)))?;
        done.data.extend(data);
        done.removed.push(release.id);
    }
    Ok(())
}

/// Records the site's namespaces on some of its releases, so that a later cleanup still covers a namespace
/// that the site has left. After a cleanup, such a namespace stays recorded only if a release in it was `kept`.
pub async fn record_namespaces(
    site: &PreparedSite,
    writer: &Writer,
    kept: Option<&[Kept]>,
) -> Result<()> {
    let current = namespaces(site.site.charts());
    if current.len() < 2 && kept.is_none() || writer.cancel.is_cancelled() {
        return Ok(());
    }
    let mut releases = Vec::new();
    for id in recorders(site)
        .iter()
        .filter(|id| site.selected().any(|target| target.desired.id == **id))
    {
        releases.extend(writer.releases().get_cached(id).await?);
    }
    releases.retain(|release| {
        release.status == Status::Deployed && release.labels.owner == Some(site.owner())
    });
    let mut known = known_namespaces(site, releases.iter());
    if let Some(kept) = kept {
        let in_use = BTreeSet::from_iter(
            current
                .iter()
                .chain(kept.iter().map(|kept| &kept.release.namespace))
                .map(|name| short_digest(name)),
        );
        known.retain(|digest| in_use.contains(digest));
    }
    if known.len() < 2 {
        known.clear();
    }
    for release in &mut releases {
        writer
            .update_labels(release, |labels| labels.namespaces.clone_from(&known))
            .await?;
    }
    Ok(())
}

/// The releases that record the site's namespaces: the first of each namespace, then the second, and so on.
fn recorders(site: &PreparedSite) -> Vec<ReleaseId> {
    let mut counts = BTreeMap::<&str, usize>::new();
    let mut charts = Vec::from_iter(site.site.charts().map(|chart| {
        let count = counts.entry(&chart.namespace).or_default();
        *count += 1;
        (*count, chart)
    }));
    charts.sort_by_key(|(rank, _)| *rank);
    charts
        .iter()
        .take(RECORDERS)
        .map(|(_, chart)| ReleaseId::of(chart))
        .collect()
}

/// The digests of the site's namespaces, and of those that all records agree it had. A release that
/// two tenants share records the namespaces of whichever ran last, so one record is not enough.
fn known_namespaces<'a>(
    site: &PreparedSite,
    recorders: impl Iterator<Item = &'a Release>,
) -> BTreeSet<String> {
    let owner = Some(site.owner());
    let records = recorders
        .filter(|release| release.labels.owner == owner && !release.labels.namespaces.is_empty());
    let agreed = records
        .map(|release| release.labels.namespaces.clone())
        .reduce(|all, one| &all & &one);
    let current = site
        .site
        .charts()
        .map(|chart| short_digest(&chart.namespace));
    agreed.into_iter().flatten().chain(current).collect()
}
