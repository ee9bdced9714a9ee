//! `--enable-chart-cleanup`: removes the releases that this manifest once had and has dropped.

use std::collections::BTreeSet;

use super::errand::DEFAULT_TIMEOUT;
use super::prepare::{namespaces, release_id};
use super::{Cleanup, Kept, Prepared, delete};
use cluster::Lock;
use diagnostics::{Result, code};
use release::{Release, SiteOwner, Status};

/// The releases to remove, and those with the prefix that stay.
pub(super) async fn find(run: &Prepared) -> Result<(Vec<Release>, Vec<Kept>)> {
    let namespaces = namespaces(run.site.charts());
    let releases = match run.connection.releases(None).await {
        Err(error) if error.code == code::cluster::FORBIDDEN => {
            run.connection.releases(Some(&namespaces)).await?
        }
        all => all?,
    };
    let listed: BTreeSet<_> = run.site.charts().map(|chart| release_id(chart)).collect();
    let (mut remove, mut kept) = (Vec::new(), Vec::new());
    for release in releases {
        if !release.id.has_prefix(&run.site.release_prefix)
            || listed.contains(&release.id)
            || release.status == Status::Uninstalled
        {
            continue;
        }
        match reason_to_keep(&release, &run.owner, &namespaces) {
            Some(reason) => kept.push(Kept {
                command: delete::command(&release.id),
                release: release.id,
                reason: reason.to_owned(),
            }),
            None => remove.push(release),
        }
    }
    Ok((remove, kept))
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
pub(super) async fn carry_out(run: &Prepared, lock: &Lock, done: &mut Cleanup) -> Result<()> {
    let connection = &run.connection;
    let (remove, kept) = connection.unless_stopped(find(run)).await?;
    done.kept = kept;
    for release in remove {
        connection.may_write(lock).await?;
        connection
            .events
            .info(format!("cleanup: deleting {}", release.id));
        let call = connection.call(DEFAULT_TIMEOUT, &connection.events);
        let removed = delete::uninstall(connection, &release, true, &call).await;
        removed.map_err(|error| error.context(format_args!("cleanup of {}", release.id)))?;
        done.removed.push(release.id);
    }
    Ok(())
}
