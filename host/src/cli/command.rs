//! The commands, and the flags that all of them take.

use std::path::PathBuf;

use super::{
    Context, Reply, apply, completions, delete, history, lock, plan, plugin, releases, remote,
    render, resolve, rollback, schema, serve, status, test, tiller, validate,
};
use clap::CommandFactory;
use diagnostics::{Error, code};

/// Brings a Kubernetes cluster to an Airship Armada manifest, through Helm 3, Helm 4 or Tiller
#[derive(clap::Parser)]
#[command(
    name = "armada-run",
    version,
    max_term_width = 100,
    arg_required_else_help = true,
    override_usage = "armada-run [OPTIONS] MANIFEST...    (the same as `apply`)\n       armada-run [OPTIONS] <COMMAND>",
    after_help = "Exit codes: 0 success; 1 a failure in the cluster; 2 bad input, and nothing was changed; \
                  3 `plan --exit-code` found changes; 128 + N after signal N."
)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) global: Global,
    /// What was typed, from which `--api` makes its request.
    #[arg(skip)]
    pub(super) matches: clap::ArgMatches,
}

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Bring the cluster to the site, and return once it is ready
    Apply(apply::ApplyArgs),
    /// Show what `apply` would do, and change nothing
    Plan(plan::PlanArgs),
    /// Print each release's objects, without a cluster
    Render(render::RenderArgs),
    /// Pin each version range, tag and branch in armada.lock
    Lock(lock::LockArgs),
    /// Check sites without a cluster
    Validate(validate::ValidateArgs),
    /// Print the site as JSON, with overrides applied and secrets shown
    Resolve(resolve::ResolveArgs),
    /// Show whether each release matches the site and is ready
    Status(status::StatusArgs),
    /// Run the chart tests of installed releases
    Test(test::TestArgs),
    /// Delete a site's releases, last first, or the releases named
    Delete(delete::DeleteArgs),
    /// Return a release to an earlier revision
    Rollback(rollback::RollbackArgs),
    /// List the installed releases
    Releases(releases::ReleasesArgs),
    /// List the revisions of a release
    History(history::HistoryArgs),
    /// Show whether Tiller answers, and the releases that it holds
    Tiller(tiller::TillerCommandArgs),
    /// Serve Armada's REST API, for Shipyard and `--api`
    Serve(serve::ServeArgs),
    /// Write, inspect and vet plugins
    Plugin(plugin::PluginArgs),
    /// Print the JSON Schema of the documents, for editors
    Schema,
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
    /// Print the man page
    #[command(hide = true)]
    Man,
}

impl Command {
    /// Whether it must finish its writes and release its lock after a signal.
    pub(super) fn changes_the_cluster(&self) -> bool {
        matches!(
            self,
            Self::Apply(_) | Self::Test(_) | Self::Delete(_) | Self::Rollback(_) | Self::Serve(_)
        )
    }
}

impl Cli {
    pub(super) async fn run(self, cx: &Context) -> Result<Reply, Vec<Error>> {
        if cx.format == Format::Markdown && !matches!(self.command, Command::Plan(_)) {
            return Err(
                Error::new(code::run::USAGE, "only `plan` has `--output markdown`")
                    .hint("use `text` or `json`")
                    .into(),
            );
        }
        if let Some(server) = self.global.server(cx)? {
            return remote::run(server, &self.matches, cx).await;
        }
        match self.command {
            Command::Apply(args) => apply::run(args, cx).await,
            Command::Plan(args) => plan::run(args, cx).await,
            Command::Render(args) => render::run(args, cx).await,
            Command::Lock(args) => lock::run(args, cx).await,
            Command::History(args) => history::run(args, cx).await,
            Command::Validate(args) => validate::run(args, cx).await,
            Command::Resolve(args) => resolve::run(args, cx).await,
            Command::Status(args) => status::run(args, cx).await,
            Command::Test(args) => test::run(args, cx).await,
            Command::Delete(args) => delete::run(args, cx).await,
            Command::Rollback(args) => rollback::run(args, cx).await,
            Command::Releases(args) => releases::run(args, cx).await,
            Command::Plugin(args) => plugin::run(args, cx).await,
            Command::Tiller(args) => tiller::run(args, cx).await,
            Command::Serve(args) => serve::run(args, self.global.debug, cx).await,
            Command::Schema => Ok(schema::run()),
            Command::Completions(args) => Ok(completions::script(&args, Self::command())),
            Command::Man => Ok(completions::man_page(&Self::command())),
        }
    }
}

/// The forms of a command's result.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Every command")]
pub(super) struct Global {
    /// With `json`, stdout is one JSON document, after a failure too. `markdown` makes a plan fit a pull request's comment
    #[arg(
        long,
        short,
        global = true,
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub output: Format,
    /// Show no progress, only warnings, errors and the result
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Also show each Helm command and other detail
    #[arg(long, global = true, alias = "debug-logging", overrides_with = "debug")]
    pub debug: bool,
    /// Do not mask passwords, tokens and Secret data
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Where downloads and compiled plugins are kept [default: armada-run in the user's cache folder]
    #[arg(long, global = true, env = "ARMADA_RUN_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,

    /// Have a server do it: for apply, validate, test, rollback, releases and tiller
    #[arg(long, global = true, overrides_with = "no_api")]
    api: bool,
    #[arg(long, global = true, hide = true)]
    no_api: bool,
    /// With --api, the server's address
    #[arg(long, global = true, value_name = "URL")]
    url: Option<String>,
    /// With --api, the token to send [default: $ARMADA_RUN_TOKEN]
    #[arg(long, global = true, value_name = "TOKEN")]
    token: Option<String>,
}

impl Global {
    /// The server of `--api`, if that was given.
    fn server(&self, cx: &Context) -> Result<Option<remote::Endpoint>, Error> {
        if self.api {
            let token = self.token.as_deref().or(cx.env.text("ARMADA_RUN_TOKEN"));
            return remote::Endpoint::new(self.url.as_deref(), token).map(Some);
        }
        // Otherwise, with --api forgotten, the command would change the cluster that the kubeconfig names.
        if !self.no_api && (self.url.is_some() || self.token.is_some()) {
            return Err(
                Error::new(code::run::NO_SERVER, "--url and --token need --api")
                    .hint("add --api, or leave them out to run here"),
            );
        }
        Ok(None)
    }

    pub(super) fn cache_dir(&self) -> PathBuf {
        // Never a shared temporary folder, where another user could plant compiled plugins.
        let default = || {
            dirs::cache_dir()
                .unwrap_or_else(|| "/var/cache".into())
                .join("armada-run")
        };
        self.cache_dir.clone().unwrap_or_else(default)
    }
}
