//! `delete`: removes a manifest's releases, or those named.

use diagnostics::{Error, Phase, code};
use release::Status;

use super::batch::ReleaseBatch;
use crate::connection::RunContext;
use crate::output::{Outcome, Summary};
use crate::request::Releases;
use crate::steps;

/// A protected release is passed over, or halts the run and so keeps what it depends on, as its
/// `continue_processing` says.
pub async fn delete(
    releases: Releases,
    purge: bool,
    cx: &RunContext,
) -> Result<Summary, Vec<Error>> {
    let is_site = matches!(releases, Releases::OfSite(_));
    let mut batch = ReleaseBatch::open(releases, false, cx).await?;
    if is_site {
        // Last first, so that nothing goes before what depends on it.
        batch.items.reverse();
    }
    let done = batch.run(true, async |writer, chart, release, progress| {
        if chart
            .protected
            .is_some_and(|protected| protected.continue_processing)
        {
            return Ok(Outcome::Protected);
        } else if chart.protected.is_some() {
            let message = format!("release {} is protected", release.id);
            return Err(Error::new(code::release::PROTECTED, message).hint(
                "to delete it, take `protected` out of its chart document, \
                 and run `delete` with that manifest",
            ));
        } else if release.status == Status::Uninstalled && !purge {
            return Ok(progress.skip("already uninstalled"));
        }
        progress.result.timeout = chart.delete_timeout;
        progress.restart_clock();
        progress.enter(Phase::Deleting);
        let call = writer.call(progress.left(), &progress.events);
        steps::uninstall(writer, &release, purge, &call).await?;
        progress.result.purged = purge;
        Ok(Outcome::Deleted)
    });
    Ok(done.await)
}
