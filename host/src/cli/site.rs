//! The flags that the commands on a site share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use diagnostics::Error;
use engine::{ApplyOptions, ConnectOptions, LabelSelector, Selection, SiteRequest};
use fetch::Allowlist;
use manifest::DriftMode;

use super::connect::ConnectArgs;
use super::context::Context;
use super::input::InputArgs;
use super::run::RunSettings;

/// The part of a site to work on.
#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Work only on this chart (repeatable)
    #[arg(long, value_name = "CHART", value_delimiter = ',')]
    only: Vec<String>,
    /// Work only on this group's charts (repeatable)
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    group: Vec<String>,
    /// Work only on charts with these `metadata.labels`, as in `tier=infra,team!=shop` (repeatable: any may match)
    #[arg(long, short = 'l', value_name = "LABELS")]
    selector: Vec<LabelSelector>,
}

impl SelectionArgs {
    pub(super) fn selection(&self, with_predecessors: bool) -> Selection {
        Selection {
            charts: self.only.clone(),
            groups: self.group.clone(),
            selectors: self.selector.clone(),
            with_predecessors,
        }
    }
}

/// Where plugins come from, and who must have signed them.
#[derive(clap::Args)]
pub struct PluginFlags {
    /// A folder of plugins, or a vetted bundle at oci://… (repeatable)
    #[arg(long, value_name = "DIR|oci://…", help_heading = "Plugins")]
    pub(super) plugins: Vec<String>,
    /// Run only plugins that this public key has signed (repeatable; also $ARMADA_RUN_TRUST)
    #[arg(long, value_name = "KEY", help_heading = "Plugins")]
    pub(super) trust: Vec<PathBuf>,
    /// Under --trust, let the site use this variable, or all with a PREFIX* (repeatable; also $ARMADA_RUN_ALLOW_ENV)
    #[arg(long, value_name = "NAME", help_heading = "Plugins")]
    pub(super) allow_env: Vec<String>,
}

/// A site and its plugins.
#[derive(clap::Args)]
pub struct SourceArgs {
    #[command(flatten)]
    pub(super) input: InputArgs,
    #[command(flatten)]
    plugins: PluginFlags,
}

impl SourceArgs {
    /// Reads the site's files.
    pub(super) async fn request(
        &self,
        connect: ConnectOptions,
        cx: &Context,
    ) -> Result<(SiteRequest, RunSettings), Vec<Error>> {
        if !self.plugins.trust.is_empty() {
            self.input.refuse_helmfile("--trust")?;
        }
        let (mut downloads, allowlist) = (
            self.input.net(cx)?.settings().clone(),
            Allowlist::new(&self.plugins.allow_env, &cx.env)?,
        );
        let input = self.input.read_for(&connect, cx).await?;
        downloads.registry_logins = input.registry_logins.clone();
        let request = SiteRequest {
            input,
            plugins: self.plugins.plugins.clone(),
            trust: self.plugins.trust.clone(),
            ..SiteRequest::default()
        };
        Ok((
            request,
            RunSettings {
                connect,
                downloads,
                allowlist,
                concurrency: None,
            },
        ))
    }
}

/// A site, the part of it to work on, and where it runs.
#[derive(clap::Args)]
pub struct SiteArgs {
    #[command(flatten)]
    pub(super) source: SourceArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Also work on every chart that the selected ones follow
    #[arg(long, help_heading = "Selection")]
    with_needs: bool,
    /// What to do about live objects that differ from their release, in place of each `drift.mode`
    #[arg(long, value_name = "MODE", value_parser = drift_modes(), help_heading = "Releases")]
    drift: Option<DriftMode>,
    /// How many Helm processes may be starting at once [default: twice the cores, and more far from the cluster]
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
    /// Afterwards, delete the releases that this site once had and has dropped
    #[arg(long, conflicts_with_all = ["only", "group", "selector"])]
    enable_chart_cleanup: bool,
    /// Purge every failed or stuck release and install it again, as Armada does; its volumes go too
    #[arg(long)]
    purge_failed: bool,
    /// Upgrade even if nothing changed
    #[arg(long)]
    redeploy: bool,
    /// Replace a release that belongs to a site with another prefix, environment or chart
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
        if options.cleanup {
            self.source
                .input
                .refuse_helmfile("--enable-chart-cleanup")?;
        }
        let (mut request, mut settings) = self.source.request(self.connect.options(), cx).await?;
        request.selection = self.selection.selection(self.with_needs);
        request.options = ApplyOptions {
            drift: self.drift,
            ..options
        };
        settings.concurrency = self.concurrency;
        Ok((request, settings))
    }
}
