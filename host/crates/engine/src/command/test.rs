//! `test`: runs the chart tests of releases that are already installed.

use diagnostics::{Error, code};
use release::{Hook, Status};

use super::batch::ReleaseBatch;
use crate::connection::RunContext;
use crate::output::{Outcome, Summary};
use crate::request::{Releases, TestOptions};
use crate::revision::Revision;
use crate::steps;

/// A failure does not keep the other releases from being tested.
pub async fn test(
    releases: Releases,
    options: TestOptions,
    cx: &RunContext,
) -> Result<Summary, Vec<Error>> {
    let batch = ReleaseBatch::open(releases, true, cx).await?;
    let done = batch.run(false, async |writer, item, release, progress| {
        let chart = &*item.chart;
        match release.status {
            _ if !chart.test.enabled && !options.enable_all => {
                return Ok(progress.skip("its tests are off"));
            }
            Status::Deployed => {}
            Status::Uninstalled => return Ok(progress.skip("not installed")),
            status => {
                let message = format!("release {} is {status}, so it cannot pass", release.id);
                return Err(Error::new(code::release::TEST, message).hint("apply the site first"));
            }
        }
        let revision = Revision::read(writer, release, &progress.events).await?;
        if !revision.content.hooks.iter().any(Hook::is_test) {
            return Ok(progress.skip("it has no tests"));
        }
        let mut chart = chart.clone();
        chart.test.cleanup |= options.cleanup;
        steps::test(writer, &chart, &revision, progress).await?;
        Ok(Outcome::Tested)
    });
    Ok(done.await)
}
