//! Helm's command lines, where Helm 3 and 4 differ.

use std::ffi::OsString;
use std::path::Path;

use super::program::{Invocation, Major};
use super::values;
use crate::{CallContext, Desired, ReleaseId, ReleaseLabels, Rollback, WriteKind};

/// A command line under construction.
pub(super) struct HelmCommand {
    major: Major,
    pub invocation: Invocation,
}

impl HelmCommand {
    fn new(major: Major, verb: &str, id: &ReleaseId, call: &CallContext) -> Self {
        let timeout = format!(
            "--timeout={}s",
            call.timeout.as_millis().div_ceil(1000).max(1)
        );
        let args = [
            verb,
            &id.name,
            &format!("--namespace={}", id.namespace),
            &timeout,
        ]
        .map(OsString::from)
        .into();
        Self {
            major,
            invocation: Invocation {
                args,
                input: Vec::new(),
                interruptible: true,
            },
        }
    }

    fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.invocation.args.push(arg.into());
        self
    }

    fn flag(self, on: bool, flag: &str) -> Self {
        if on { self.arg(flag) } else { self }
    }

    fn either(self, on: bool, three: &str, four: &str) -> Self {
        let flag = if self.major == Major::Three {
            three
        } else {
            four
        };
        self.flag(on, flag)
    }

    fn force(self, on: bool) -> Self {
        self.either(on, "--force", "--force-replace")
    }

    /// Server-side apply refuses charts and hand edits that Helm 3 accepts.
    fn client_side(self) -> Self {
        let four = self.major == Major::Four;
        self.flag(four, "--server-side=false")
    }

    fn chart(mut self, desired: &Desired, folder: &Path) -> Self {
        self.invocation.input = values::encode(&desired.values);
        self.arg(folder)
            .arg("--values=-")
            .arg("--disable-openapi-validation")
    }

    fn uninterrupted(mut self) -> Self {
        self.invocation.interruptible = false;
        self
    }

    /// `install` or `upgrade`.
    pub(super) fn write(
        major: Major,
        kind: WriteKind,
        desired: &Desired,
        folder: &Path,
        call: &CallContext,
    ) -> Self {
        let line = match kind {
            WriteKind::Install => Self::new(major, "install", &desired.id, call),
            // Without the reset, empty values would keep the last revision's
            // (`reuseValues` in Helm's pkg/action/upgrade.go).
            WriteKind::Upgrade(options) => Self::new(major, "upgrade", &desired.id, call)
                .arg("--reset-values")
                .flag(options.no_hooks, "--no-hooks")
                .force(options.force),
        };
        line.chart(desired, folder).client_side()
    }

    /// Lets an install reuse a name. It costs the API server a list of the namespace's releases.
    pub(super) fn replace(self, on: bool) -> Self {
        self.flag(on, "--replace")
    }

    /// Helm keeps ten revisions, and only the failed ones tell what they have left in the cluster.
    pub(super) fn keep_history(self, on: bool) -> Self {
        self.flag(on, "--history-max=0")
    }

    /// Helm 4's own way of waiting deadlocks charts whose pods need a post-install hook.
    pub(super) fn wait(self, on: bool) -> Self {
        self.either(on, "--wait", "--wait=legacy")
    }

    /// Sets `labels` on a revision that would inherit `inherited`.
    pub(super) fn labels(self, labels: &ReleaseLabels, inherited: &ReleaseLabels) -> Self {
        let changes = labels.changes_from(inherited);
        let labels: Vec<String> = changes
            .iter()
            .map(|(key, value)| format!("{key}={}", value.as_deref().unwrap_or("null")))
            .collect();
        self.arg(format!("--labels={}", labels.join(",")))
    }

    /// On the server, because `lookup` finds nothing in a client's dry run.
    pub(super) fn dry_run(self) -> Self {
        self.arg("--dry-run=server").arg("--output=json")
    }

    /// Renders without asking whether the cluster serves each kind. Helm then makes up
    /// `.Capabilities`, unless it is given them.
    pub(super) fn template(
        major: Major,
        desired: &Desired,
        folder: &Path,
        upgrades: bool,
        (version, apis): (String, Vec<String>),
        call: &CallContext,
    ) -> Self {
        let line = Self::new(major, "template", &desired.id, call)
            .chart(desired, folder)
            .flag(upgrades, "--is-upgrade")
            // Only Helm 3 can answer `lookup` without also checking the kinds.
            .either(true, "--dry-run=server", "--dry-run=client")
            .arg(format!("--kube-version={version}"));
        apis.iter()
            .fold(line, |line, api| line.arg(format!("--api-versions={api}")))
    }

    /// Renders a first install with no cluster.
    pub(super) fn offline(
        major: Major,
        desired: &Desired,
        folder: &Path,
        version: Option<&str>,
        apis: &[String],
        call: &CallContext,
    ) -> Self {
        let line = Self::new(major, "template", &desired.id, call)
            .chart(desired, folder)
            .arg("--include-crds");
        let version = version.map(|version| format!("--kube-version={version}"));
        let apis = apis.iter().map(|api| format!("--api-versions={api}"));
        version.into_iter().chain(apis).fold(line, Self::arg)
    }

    pub(super) fn rollback(major: Major, id: &ReleaseId, to: Rollback, call: &CallContext) -> Self {
        Self::new(major, "rollback", id, call)
            .arg(to.revision.to_string())
            .force(to.force)
            .client_side()
            .uninterrupted()
    }

    pub(super) fn uninstall(
        major: Major,
        id: &ReleaseId,
        how: crate::Uninstall,
        call: &CallContext,
    ) -> Self {
        Self::new(major, "uninstall", id, call)
            .flag(!how.purge, "--keep-history")
            .flag(how.no_hooks, "--no-hooks")
            .uninterrupted()
    }

    pub(super) fn test(major: Major, id: &ReleaseId, call: &CallContext) -> Self {
        Self::new(major, "test", id, call)
    }
}
