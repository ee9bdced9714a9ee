//! `serve`: Armada's REST API.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use diagnostics::Error;
use engine::Output;
use fetch::Allowlist;
use server::{ArmadaConf, Screen, ServerSettings, TlsFiles};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::connect::ConnectArgs;
use super::context::{Context, Reply};
use super::input::DownloadArgs;
use super::run::runner;
use crate::terminal::{self, Size};

/// The arguments of `serve`.
#[derive(clap::Args)]
pub struct ServeArgs {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8000")]
    listen: SocketAddr,
    /// Speak HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
    /// Admit the one token in this file as an admin, in place of asking Keystone
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Let posted sites read this folder (repeatable)
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// Let posted sites reach the URLs under this one (repeatable)
    #[arg(long, value_name = "PREFIX")]
    allow_url: Vec<String>,
    /// Let posted sites use this variable, or all with a PREFIX* (repeatable; also $ARMADA_RUN_ALLOW_ENV)
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// How many requests that change the cluster may be under way, and how many that only read
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=200))]
    max_requests: u16,

    /// A folder of plugins, or a vetted bundle at oci://… (repeatable)
    #[arg(long, value_name = "DIR|oci://…", help_heading = "Plugins")]
    plugins: Vec<String>,
    /// Run only plugins that this public key has signed (repeatable; also $ARMADA_RUN_TRUST)
    #[arg(long, value_name = "KEY", help_heading = "Plugins")]
    trust: Vec<PathBuf>,
    /// How many Helm processes may be starting at once [default: twice the cores, and more far from the cluster]
    #[arg(long, value_name = "N", help_heading = "Cluster")]
    concurrency: Option<NonZeroUsize>,
    #[command(flatten)]
    downloads: DownloadArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Serves until a signal.
pub async fn run(args: ServeArgs, debug: bool, cx: &Context) -> Result<Reply, Vec<Error>> {
    let conf = ArmadaConf::find(&cx.env)?;
    start_logging(debug || conf.flag("DEFAULT", "debug")? == Some(true));
    let mut allowlist = Allowlist::new(&args.allow_env, &cx.env)?;
    allowlist.restrict_all(&args.allow_path, &args.allow_url)?;
    let tls = args.tls_cert_file.zip(args.tls_key_file);
    let settings = ServerSettings {
        listen: args.listen,
        tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
        token_file: args.token_file,
        max_requests: args.max_requests,
        env: cx.env.clone(),
        connect: args.connect.options(),
        downloads: args.downloads.settings(&conf),
        allowlist,
        plugins: args.plugins,
        trust: args.trust,
        render,
    };
    server::serve(
        settings,
        conf,
        runner(args.concurrency, cx),
        cx.cancel.clone(),
    )
    .await?;
    Ok(Reply::default())
}

/// Only the server's own lines: those of libraries have not passed the redactor.
fn start_logging(debug: bool) {
    let level = if debug { Level::DEBUG } else { Level::INFO };
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    let subscriber = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("server", level));
    // It fails only when there is a subscriber already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

fn render(output: &Output, Screen { size, colour }: Screen) -> String {
    let size = size.map(|(columns, rows)| Size { columns, rows });
    terminal::output(output, size, colour)
}
