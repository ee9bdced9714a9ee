//! Deleting releases.

use serde_json::Value;

use super::connection::find;
use super::errand::{Errand, skip};
use super::{Connection, Outcome, Summary};
use diagnostics::{Error, Phase, Result, code};
use release::{CallContext, Release, ReleaseId, Status, place, type_of};

impl Errand {
    /// The named releases that exist. As in Armada, the others are passed over.
    pub fn of_existing(
        connection: &Connection,
        installed: &[Release],
        names: &[String],
    ) -> Result<Self> {
        let mut found = Vec::new();
        for name in names {
            match find(installed, name)? {
                Some(release) => found.push(release),
                None => connection
                    .events
                    .info(format!("there is no release `{name}`")),
            }
        }
        Ok(Self::of_releases(found))
    }

    /// Last first, so that nothing goes before what stands on it.
    pub fn reversed(mut self) -> Self {
        self.stops.reverse();
        self
    }
}

/// Deletes each release. A protected one is passed over, or halts the errand and so keeps what it
/// stands on, as its `continue_processing` says.
pub async fn delete(connection: &Connection, errand: &Errand, purge: bool) -> Summary {
    let done = errand.go(connection, true, async |chart, release, ledger| {
        match chart.protected {
            Some(protected) if protected.continue_processing => return Ok(Outcome::Protected),
            Some(_) => return Err(refusal(&release.id)),
            None => {}
        }
        if release.status == Status::Uninstalled && !purge {
            return Ok(skip(ledger, "already uninstalled"));
        }
        ledger.result.timeout = chart.delete_timeout;
        ledger.restart_clock();
        ledger.enter(Phase::Deleting);
        let call = connection.call(ledger.left(), &ledger.events);
        uninstall(connection, &release, purge, &call).await?;
        ledger.result.purged = purge;
        Ok(Outcome::Deleted)
    });
    done.await
}

fn refusal(id: &ReleaseId) -> Error {
    let message = format!("release {id} is protected");
    Error::new(code::release::PROTECTED, message).hint(
        "to delete it, take `protected` out of its chart document, \
         and run `delete` with that manifest",
    )
}

/// The command that deletes one release.
pub(super) fn command(id: &ReleaseId) -> String {
    format!(
        "armada-run delete --releases {} --namespace {}",
        id.name, id.namespace
    )
}

/// Uninstalls a release and waits until its objects are gone, or a new install would adopt one
/// that is about to vanish.
pub(super) async fn uninstall(
    connection: &Connection,
    release: &Release,
    purge: bool,
    call: &CallContext,
) -> Result<()> {
    // A revision that cannot be read must still be deletable.
    let content = connection.backend.content(release).await;
    let objects = content
        .and_then(|content| content.objects(&call.events))
        .unwrap_or_default();
    connection.backend.uninstall(release, purge, call).await?;
    for object in &objects {
        let (_, name) = place(object, &release.id);
        let doing = format!(
            "waiting for {}/{name} to go",
            object["kind"].as_str().unwrap_or_default()
        );
        match call
            .bound(&doing, until_gone(connection, object, &release.id))
            .await
        {
            // The back end may have more rights than we do, and a CRD may have gone with the release.
            Err(error)
                if [code::cluster::FORBIDDEN, code::cluster::NOT_FOUND].contains(&error.code) => {}
            gone => gone?,
        }
    }
    Ok(())
}

async fn until_gone(connection: &Connection, object: &Value, release: &ReleaseId) -> Result<()> {
    let Some(kind) = type_of(&connection.cluster, object).await? else {
        return Ok(());
    };
    let (namespace, name) = place(object, release);
    // One that is not being deleted was kept on purpose.
    let gone_or_kept = |live: Option<&Value>| {
        live.is_none_or(|live| live["metadata"]["deletionTimestamp"].is_null())
    };
    connection
        .cluster
        .objects(&kind, Some(namespace))
        .until_metadata(name, gone_or_kept)
        .await
}
