//! `--enable-chart-cleanup`: removes the releases that this manifest once had and has dropped.

use std::collections::BTreeSet;

use diagnostics::{Result, code};
use release::{Release, ReleaseId, SiteOwner, Status};

use super::batch::DEFAULT_TIMEOUT;
use crate::connection::Writer;
use crate::output::{Cleanup, Kept};
use crate::site::{PreparedSite, namespaces};
use crate::steps;

/// The releases to remove, and the same as a plan shows it.
pub async fn find(site: &PreparedSite) -> Result<(Vec<Release>, Cleanup)> {
    let (mut remove, mut cleanup) = (Vec::new(), Cleanup::default());
    if !site.options.cleanup {
        return Ok((remove, cleanup));
    }
    let (connection, namespaces) = (&site.connection, namespaces(site.site.charts()));
    let list = async {
        match connection.list(None).await {
            Err(error) if error.code == code::cluster::FORBIDDEN => {
                connection.list(Some(&namespaces)).await
            }
            all => all,
        }
    };
    let listed: BTreeSet<_> = site
        .site
        .charts()
        .map(|chart| ReleaseId::of(chart))
        .collect();
    for release in connection.unless_stopped(list).await? {
        let id = release.id.clone();
        if !id.has_prefix(&site.site.release_prefix)
            || listed.contains(&id)
            || release.status == Status::Uninstalled
        {
            continue;
        }
        match reason_to_keep(&release, &site.owner(), &namespaces) {
            Some(reason) => cleanup.kept.push(Kept {
                command: steps::delete_command(&id),
                release: id,
                reason: reason.to_owned(),
            }),
            None => {
                cleanup.removed.push(id);
                remove.push(release);
            }
        }
    }
    Ok((remove, cleanup))
}

fn reason_to_keep(
    release: &Release,
    owner: &SiteOwner,
    namespaces: &[String],
) -> Option<&'static str> {
    Some(match &release.labels.owner {
        None => "no run of this manifest has installed or adopted it",
        Some(other) if other != owner => "it belongs to another manifest",
        _ if release.labels.protected => "it was protected",
        // Two manifests of one site may share both prefix and name.
        _ if !namespaces.contains(&release.id.namespace) => {
            "this manifest deploys nothing to its namespace"
        }
        _ => return None,
    })
}

/// Removes them, recording each in `done` as it goes.
pub async fn clean_up(site: &PreparedSite, writer: &Writer, done: &mut Cleanup) -> Result<()> {
    let (remove, planned) = find(site).await?;
    done.kept = planned.kept;
    for release in remove {
        writer.check().await?;
        writer
            .events
            .info(format!("cleanup: deleting {}", release.id));
        let call = writer.call(DEFAULT_TIMEOUT, &writer.events);
        let removed = steps::uninstall(writer, &release, true, &call).await;
        removed.map_err(|error| error.context(format_args!("cleanup of {}", release.id)))?;
        done.removed.push(release.id);
    }
    Ok(())
}
