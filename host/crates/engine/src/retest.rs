//! The `test` command: chart tests of releases that are already installed.

use super::connection::require;
use super::errand::{Errand, skip};
use super::revision::Revision;
use super::{Connection, Outcome, Summary, chart_tests};
use diagnostics::{Error, Result, code};
use manifest::ChartDocument;
use release::{Hook, Release, Status};

/// Switches of [`test`].
#[derive(Debug, Clone, Copy, Default)]
pub struct TestOptions {
    /// Also tests the charts whose tests are off.
    pub enable_all: bool,
    /// Deletes the test pods afterwards, whatever the chart says.
    pub cleanup: bool,
}

impl Errand {
    /// One release, which must exist.
    pub fn of_one(installed: &[Release], name: &str) -> Result<Self> {
        Ok(Self::of_releases([require(installed, name)?]))
    }
}

/// Tests each release. A failure does not keep the others from being tested.
pub async fn test(connection: &Connection, errand: &Errand, options: TestOptions) -> Summary {
    let done = errand.go(connection, false, async |chart, release, ledger| {
        if !chart.test.enabled && !options.enable_all {
            return Ok(skip(ledger, "its tests are off"));
        }
        match release.status {
            Status::Deployed => {}
            Status::Uninstalled => return Ok(skip(ledger, "not installed")),
            status => {
                return Err(Error::new(
                    code::release::TEST,
                    format!("release {} is {status}, so it cannot pass", release.id),
                )
                .hint("apply the manifest first"));
            }
        }
        let revision = Revision::read(connection, release, &ledger.events).await?;
        if !revision.content.hooks.iter().any(Hook::is_test) {
            return Ok(skip(ledger, "it has no tests"));
        }
        let mut chart = ChartDocument::clone(chart);
        chart.test.cleanup |= options.cleanup;
        chart_tests::run(connection, &chart, &revision, ledger)
            .await
            .map(|()| Outcome::Tested)
    });
    done.await
}
