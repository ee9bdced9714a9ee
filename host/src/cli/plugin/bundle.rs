//! The commands that lock, sign and distribute a bundle.

use std::path::PathBuf;

use serde_json::json;

use super::{bundle_keys, bundle_lock};
use crate::cli::input::InputArgs;
use crate::cli::{Context, Reply};
use diagnostics::{Error, Result, code};
use fetch::net::{Net, OciReference};
use plugin::bundle::{Bundle, PluginLock, Trust};

#[derive(clap::Subcommand)]
pub enum BundleCommand {
    /// Pin a folder's plugins in plugins.lock, and show what changed
    Lock(bundle_lock::LockArgs),
    /// Make a signing key, NAME.key and NAME.pub, in cosign's format
    Keygen(bundle_keys::KeygenArgs),
    /// Sign a folder's plugins.lock
    Sign(bundle_keys::SignArgs),
    /// Check that a trusted key signed a bundle, and that nothing in it has changed
    Verify(VerifyArgs),
    /// Upload a signed bundle to an OCI registry, and print its address by digest
    Push(PushArgs),
    /// Download a bundle from an OCI registry into a folder
    Pull(PullArgs),
}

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
        let input = InputArgs {
            ca_bundle: self.ca_bundle,
            insecure: self.insecure,
            ..InputArgs::default()
        };
        Ok((Trust::in_force(&self.trust, &cx.env)?, input.net(cx)?))
    }
}

/// Runs one of the commands.
pub async fn run(command: BundleCommand, cx: &Context) -> Result<Reply, Vec<Error>> {
    match command {
        BundleCommand::Lock(args) => bundle_lock::run(&args, cx),
        BundleCommand::Keygen(args) => bundle_keys::keygen(args).await,
        BundleCommand::Sign(args) => bundle_keys::sign(args, cx.env.clone()).await,
        BundleCommand::Verify(args) => verify(args, cx).await,
        BundleCommand::Push(args) => push(args, cx).await,
        BundleCommand::Pull(args) => pull(args, cx).await,
    }
}

async fn verify(args: VerifyArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    if trust.is_empty() {
        return Err(Error::new(
            code::bundle::NEEDS_TRUST,
            "there is no key to verify against",
        )
        .hint("give the signer's public key with --trust or ARMADA_RUN_TRUST")
        .into());
    }
    let bundle = Bundle::load(&args.bundle, &net, &cx.cache_dir, &cx.events).await?;
    let vetted = Vetted::of(&bundle, &trust)?;
    Ok(vetted.reply(vetted.text(bundle.origin()), bundle.origin()))
}

async fn push(args: PushArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    let reference = OciReference::parse(&args.address)?;
    let bundle = Bundle::read(&args.dir)?;
    let vetted = Vetted::of(&bundle, &trust)?;
    let pinned = bundle.push(&reference, &net).await?.to_string();
    let caveat = match vetted.signer {
        Some(_) => "",
        None => "; only --trust checks that its signature is still valid",
    };
    cx.events
        .info(format!("pushed {} to {reference}{caveat}", bundle.origin()));
    // The address alone, for a script to capture.
    Ok(vetted.reply(format!("{pinned}\n"), &pinned))
}

async fn pull(args: PullArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (trust, net) = args.registry.open(cx)?;
    OciReference::parse(&args.address)?;
    let bundle = Bundle::load(&args.address, &net, &cx.cache_dir, &cx.events).await?;
    let vetted = Vetted::of(&bundle, &trust)?;
    bundle.write(&args.dir)?;
    let text = format!(
        "{}Wrote {}.\n",
        vetted.text(bundle.origin()),
        args.dir.display()
    );
    Ok(vetted.reply(text, bundle.origin()))
}

/// A bundle that matches its lock, and was signed by a trusted key if there is any.
struct Vetted {
    lock: PluginLock,
    signer: Option<String>,
}

impl Vetted {
    fn of(bundle: &Bundle, trust: &Trust) -> Result<Self, Vec<Error>> {
        let (signer, lock) = match trust.is_empty() {
            true => (None, bundle.check()?),
            false => bundle
                .verify(trust)
                .map(|(key, lock)| (Some(key.fingerprint()), lock))?,
        };
        Ok(Self { lock, signer })
    }

    fn text(&self, origin: &str) -> String {
        let heading = match &self.signer {
            Some(signer) => format!("{origin} is signed by {signer}\n"),
            None => format!("{origin} matches its lock; only --trust checks who signed it\n"),
        };
        let plugins = self.lock.plugins.values();
        let lines = plugins.map(|plugin| format!("  {} {}\n", plugin.name, plugin.version));
        std::iter::once(heading).chain(lines).collect()
    }

    fn reply(&self, text: String, location: &str) -> Reply {
        let digest = OciReference::parse(location).ok();
        let digest = digest.and_then(|reference| Some(format!("sha256:{}", reference.pinned()?)));
        let json = json!({
            "location": location,
            "digest": digest,
            "signer": self.signer,
            "plugins": self.lock.plugins.values().collect::<Vec<_>>(),
        });
        Reply::new(text, json)
    }
}
