//! Tiller's calls, in our terms.

use tonic::Status;

use super::client::{Client, Ending};
use super::failure;
use super::hapi::release::{Release, test_run};
use super::hapi::{Code, rpc};
use crate::CallContext;
use diagnostics::Result;

/// A call that changes a release.
pub(super) enum TillerRequest {
    Install(rpc::InstallRequest),
    Update(rpc::UpdateRequest),
    Rollback(rpc::RollbackRequest),
}

impl Client {
    /// Folds the stored revisions that have one of `statuses`, as they arrive. No `names` means all.
    pub(super) async fn scan<S: Default>(
        &self,
        names: &[String],
        statuses: &[Code],
        fold: impl Fn(&mut S, Release),
    ) -> Result<S> {
        let names: Vec<String> = names.iter().map(|name| regex::escape(name)).collect();
        let request = rpc::ListRequest {
            // Paging loses revisions (`ListReleases` in pkg/tiller/release_list.go), so ask for all.
            limit: i32::MAX.into(),
            filter: if names.is_empty() {
                String::new()
            } else {
                format!("^({})$", names.join("|"))
            },
            status_codes: statuses.iter().map(|status| i32::from(*status)).collect(),
        };
        let ask = || async {
            let mut state = S::default();
            let request = self.request("ListReleases", request.clone());
            let mut replies = self.stub().list_releases(request).await?.into_inner();
            while let Some(reply) = replies.message().await? {
                reply
                    .releases
                    .into_iter()
                    .for_each(|row| fold(&mut state, row));
            }
            Ok(state)
        };
        self.read(ask, failure::of_read).await
    }

    /// The highest revision, whatever its status.
    pub(super) async fn latest(&self, name: &str) -> Result<Option<Release>> {
        let ask = || async {
            let request = self.request(
                "GetHistory",
                rpc::HistoryRequest {
                    name: name.to_owned(),
                    max: 1,
                },
            );
            let reply = self.stub().get_history(request).await;
            unless_absent(reply.map(|reply| reply.into_inner().releases.pop()))
        };
        self.read(ask, failure::of_read).await
    }

    pub(super) async fn revision(&self, name: &str, revision: u32) -> Result<Option<Release>> {
        let ask = || async {
            let request = rpc::RevisionRequest {
                name: name.to_owned(),
                version: number(revision),
            };
            let reply = self
                .stub()
                .get_release_content(self.request("GetReleaseContent", request))
                .await;
            unless_absent(reply.map(|reply| reply.into_inner().release))
        };
        self.read(ask, failure::of_read).await
    }

    /// What an install would store.
    pub(super) async fn dry_run(&self, request: rpc::InstallRequest) -> Result<Release> {
        let ask = || async {
            let request = rpc::InstallRequest {
                dry_run: true,
                ..request.clone()
            };
            let reply = self
                .stub()
                .install_release(self.request("InstallRelease, dry", request))
                .await?;
            Ok(reply.into_inner().release.unwrap_or_default())
        };
        self.read(ask, |text| failure::of_write(text, &request.name))
            .await
    }

    /// Writes a revision. `steps` counts the hooks and waits, each of which gets the whole timeout.
    pub(super) async fn change(
        &self,
        name: &str,
        change: TillerRequest,
        steps: u32,
        call: &CallContext,
    ) -> Ending<Release> {
        let (mut stub, timeout) = (self.stub(), seconds(call));
        let work = async {
            let reply = match change {
                TillerRequest::Install(request) => {
                    let request = rpc::InstallRequest { timeout, ..request };
                    stub.install_release(self.request("InstallRelease", request))
                        .await
                }
                TillerRequest::Update(request) => {
                    let request = rpc::UpdateRequest { timeout, ..request };
                    stub.update_release(self.request("UpdateRelease", request))
                        .await
                }
                TillerRequest::Rollback(request) => {
                    let request = rpc::RollbackRequest { timeout, ..request };
                    stub.rollback_release(self.request("RollbackRelease", request))
                        .await
                }
            };
            Ok(reply?.into_inner().release.unwrap_or_default())
        };
        self.write(name, work, steps, call).await
    }

    /// Returns what Tiller says of the objects that it kept.
    pub(super) async fn uninstall(
        &self,
        name: &str,
        how: crate::Uninstall,
        steps: u32,
        call: &CallContext,
    ) -> Result<Option<String>> {
        let request = rpc::UninstallRequest {
            name: name.to_owned(),
            disable_hooks: how.no_hooks,
            purge: how.purge,
            timeout: seconds(call),
        };
        let work = async {
            let reply = self
                .stub()
                .uninstall_release(self.request("UninstallRelease", request))
                .await;
            unless_absent(reply.map(|reply| Some(reply.into_inner().info)))
        };
        self.write(name, work, steps, call).await.into_result()
    }

    /// Runs the tests, and returns the names of those that passed. A failed one is no error to Tiller.
    pub(super) async fn test(
        &self,
        name: &str,
        steps: u32,
        call: &CallContext,
    ) -> Result<Vec<String>> {
        let request = rpc::TestRequest {
            name: name.to_owned(),
            timeout: seconds(call),
        };
        let work = async {
            let request = self.request("RunReleaseTest", request);
            let mut replies = self.stub().run_release_test(request).await?.into_inner();
            let mut passed = Vec::new();
            while let Some(reply) = replies.message().await? {
                match reply.status() {
                    test_run::Status::Success => {
                        passed.extend(reply.msg.strip_prefix("PASSED: ").map(str::to_owned))
                    }
                    _ if reply.msg.starts_with("ERROR: ") => call.events.info(reply.msg),
                    _ => call.events.debug(reply.msg),
                }
            }
            Ok(passed)
        };
        self.write(name, work, steps, call).await.into_result()
    }
}

/// A revision's number on the wire.
pub(super) fn number(revision: u32) -> i32 {
    i32::try_from(revision).unwrap_or(i32::MAX)
}

/// Never 0, which to Tiller means no limit, nor so much that it overflows there.
pub(super) fn seconds(call: &CallContext) -> i64 {
    i32::try_from(call.timeout.as_millis().div_ceil(1000))
        .unwrap_or(i32::MAX)
        .max(1)
        .into()
}

fn unless_absent<T>(reply: Result<Option<T>, Status>) -> Result<Option<T>, Status> {
    match reply {
        Err(status) if failure::is_absence(status.message()) => Ok(None),
        other => other,
    }
}
