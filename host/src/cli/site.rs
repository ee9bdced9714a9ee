//! The flags that `apply`, `plan` and `status` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use diagnostics::Error;
use engine::{ApplyOptions, Selection, SiteRequest};
use fetch::Allowlist;
use manifest::DriftMode;

use super::connect::ConnectArgs;
use super::context::Context;
use super::input::InputArgs;
use super::run::RunSettings;

/// A site, the part of it to work on, and where it runs.
#[derive(clap::Args)]
pub struct SiteArgs {
    #[command(flatten)]
    pub(super) input: InputArgs,

    /// Work only on this chart (repeatable)
    #[arg(
        long,
        value_name = "CHART",
        value_delimiter = ',',
        help_heading = "Selection"
    )]
    only: Vec<String>,
    /// Work only on this group's charts (repeatable)
    #[arg(
        long,
        value_name = "GROUP",
        value_delimiter = ',',
        help_heading = "Selection"
    )]
    group: Vec<String>,
    /// With --only or --group, also work on every chart that those follow
    #[arg(long, help_heading = "Selection")]
    with_needs: bool,

    /// What to do about live objects that differ from their release, in place of each `drift.mode`
    #[arg(long, value_name = "MODE", value_parser = drift_modes(), help_heading = "Releases")]
    drift: Option<DriftMode>,

    /// A folder of plugins, or a vetted bundle at oci://… (repeatable)
    #[arg(long, value_name = "DIR|oci://…", help_heading = "Plugins")]
    plugins: Vec<String>,
    /// Run only plugins that this public key has signed (repeatable; also $ARMADA_RUN_TRUST)
    #[arg(long, value_name = "KEY", help_heading = "Plugins")]
    trust: Vec<PathBuf>,
    /// Under --trust, let the manifest use this variable, or all with a PREFIX* (repeatable; also $ARMADA_RUN_ALLOW_ENV)
    #[arg(long, value_name = "NAME", help_heading = "Plugins")]
    allow_env: Vec<String>,

    /// How many Helm processes may be starting at once [default: twice the cores]
    #[arg(long, value_name = "N", help_heading = "Cluster")]
    concurrency: Option<NonZeroUsize>,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// The flags that decide what an apply does with a release.
#[derive(clap::Args)]
#[command(next_help_heading = "Releases")]
pub struct StepArgs {
    /// Each chart's time for actions, Helm and waiting, in place of its `wait.timeout`
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Work on one chart at a time, whatever `sequenced` and `needs` say
    #[arg(long)]
    pub(super) wait: bool,
    /// Skip the actions before an upgrade
    #[arg(long)]
    disable_update_pre: bool,
    /// Skip the actions after an upgrade
    #[arg(long)]
    disable_update_post: bool,
    /// Afterwards, delete the releases that this manifest once had and has dropped
    #[arg(long, conflicts_with_all = ["only", "group"])]
    enable_chart_cleanup: bool,
    /// Purge every failed or stuck release and install it again, as Armada does; its volumes go too
    #[arg(long)]
    purge_failed: bool,
    /// Upgrade even if nothing changed
    #[arg(long)]
    redeploy: bool,
    /// Replace a release that belongs to a site with another prefix or chart
    #[arg(long)]
    take_over: bool,
    /// Delete a release's failed Jobs, and have Helm make them again
    #[arg(long)]
    retry_failed_jobs: bool,
}

impl StepArgs {
    pub(super) fn options(&self) -> ApplyOptions {
        ApplyOptions {
            timeout: seconds(self.timeout),
            sequence_all: self.wait,
            disable_update_pre: self.disable_update_pre,
            disable_update_post: self.disable_update_post,
            cleanup: self.enable_chart_cleanup,
            purge_failed: self.purge_failed,
            redeploy: self.redeploy,
            take_over: self.take_over,
            retry_failed_jobs: self.retry_failed_jobs,
            ..ApplyOptions::default()
        }
    }
}

/// A flag's seconds. As in Armada, 0 means that it was not given.
pub(super) fn seconds(flag: Option<u32>) -> Option<Duration> {
    flag.filter(|seconds| *seconds > 0)
        .map(|seconds| Duration::from_secs(seconds.into()))
}

fn drift_modes() -> impl TypedValueParser<Value = DriftMode> {
    let names = PossibleValuesParser::new(DriftMode::NAMES.map(|(name, _)| name));
    names.map(|name| DriftMode::parse(&name).unwrap_or_default())
}

impl SiteArgs {
    /// Reads the site's files.
    pub(super) async fn request(
        &self,
        options: ApplyOptions,
        cx: &Context,
    ) -> Result<(SiteRequest, RunSettings), Vec<Error>> {
        let mut settings = self
            .connect
            .settings(self.input.net(cx)?.settings().clone());
        settings.concurrency = self.concurrency;
        settings.allowlist = Allowlist::new(&self.allow_env, &cx.env)?;
        let request = SiteRequest {
            input: self.input.read(cx).await?,
            selection: Selection {
                charts: self.only.clone(),
                groups: self.group.clone(),
                with_predecessors: self.with_needs,
            },
            options: ApplyOptions {
                drift: self.drift,
                ..options
            },
            plugins: self.plugins.clone(),
            trust: self.trust.clone(),
        };
        Ok((request, settings))
    }
}
