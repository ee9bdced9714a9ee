//! `plugin verify`, `plugin push` and `plugin pull`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::input::DownloadArgs;
use crate::cli::{Context, Reply};
use diagnostics::{Error, Result, code};
use fetch::net::{Net, OciReference};
use plugin::bundle::{Bundle, PluginLock, Trust};

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The bundle
    #[arg(value_name = "DIR|oci://…")]
    bundle: String,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(clap::Args)]
pub struct PushArgs {
    /// The bundle's folder
    dir: PathBuf,
    /// Where to put it
    #[arg(value_name = "oci://HOST/NAME:TAG")]
    address: String,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(clap::Args)]
pub struct PullArgs {
    /// The bundle, by tag or digest
    #[arg(value_name = "oci://…")]
    address: String,
    /// A new or empty folder
    dir: PathBuf,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(clap::Args)]
struct RegistryArgs {
    /// Require a signature by this public key (repeatable; also $ARMADA_RUN_TRUST)
    #[arg(long, alias = "key", value_name = "KEY", allow_hyphen_values = true)]
    trust: Vec<PathBuf>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
    /// Do not verify the registry's TLS certificate, and use plain HTTP if it has no TLS
    #[arg(long)]
    insecure: bool,
}

impl RegistryArgs {
    fn open(self, cx: &Context) -> Result<(Trust, Net)> {
        let downloads = DownloadArgs {
            ca_bundle: self.ca_bundle,
            insecure: self.insecure,
            ..DownloadArgs::default()
        };
        Ok((Trust::in_force(&self.trust, &cx.env)?, downloads.net(cx)?))
    }
}

pub async fn verify(args: VerifyArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    if trust.is_empty() {
        return Err(Error::new(
            code::bundle::NEEDS_TRUST,
            "there is no key to verify against",
        )
        .hint("give the signer's public key with --trust or ARMADA_RUN_TRUST")
        .into());
    }
    let mut bundle = Bundle::load(&args.bundle, &net, &cx.cache_dir, &cx.events).await?;
    let lock = bundle.verify(&trust)?;
    Ok(reply(
        &bundle,
        &lock,
        describe(&bundle, &lock),
        &bundle.origin,
    ))
}

pub async fn push(args: PushArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    let reference = OciReference::parse(&args.address)?;
    let mut bundle = Bundle::read(&args.dir)?;
    let lock = bundle.verify(&trust)?;
    let pinned = bundle.push(&reference, &net).await?.to_string();
    let caveat = match bundle.signer {
        Some(_) => "",
        None => "; only --trust checks that its signature is still valid",
    };
    cx.events
        .info(format!("pushed {} to {reference}{caveat}", bundle.origin));
    // The address alone, for a script to capture.
    Ok(reply(&bundle, &lock, format!("{pinned}\n"), &pinned))
}

pub async fn pull(args: PullArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    OciReference::parse(&args.address)?;
    let mut bundle = Bundle::load(&args.address, &net, &cx.cache_dir, &cx.events).await?;
    let lock = bundle.verify(&trust)?;
    bundle.write(&args.dir)?;
    let text = format!(
        "{}Wrote {}.\n",
        describe(&bundle, &lock),
        args.dir.display()
    );
    Ok(reply(&bundle, &lock, text, &bundle.origin))
}

fn describe(bundle: &Bundle, lock: &PluginLock) -> String {
    let origin = &bundle.origin;
    let heading = match &bundle.signer {
        Some(signer) => format!("{origin} is signed by {signer}\n"),
        None => format!("{origin} matches its lock; only --trust checks who signed it\n"),
    };
    let plugins = lock.plugins.values();
    let lines = plugins.map(|plugin| format!("  {} {}\n", plugin.name, plugin.version));
    std::iter::once(heading).chain(lines).collect()
}

fn reply(bundle: &Bundle, lock: &PluginLock, text: String, location: &str) -> Reply {
    let digest = OciReference::parse(location).ok();
    let digest = digest.and_then(|reference| Some(format!("sha256:{}", reference.pinned()?)));
    let json = json!({
        "location": location,
        "digest": digest,
        "signer": bundle.signer,
        "plugins": lock.plugins.values().collect::<Vec<_>>(),
    });
    Reply::new(text, json)
}
