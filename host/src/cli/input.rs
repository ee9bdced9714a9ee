//! The arguments that say which manifests to read, and how to reach what they name.

mod gather;

use std::path::PathBuf;

use super::Context;
use diagnostics::{Error, Result, code};
use engine::{NamedReleases, Releases};
use fetch::net::{Net, NetSettings};
use gather::Gatherer;
use manifest::{Overrides, SiteInput};
use server::ArmadaConf;

/// The manifests, their overrides, and the settings for downloads.
#[derive(clap::Args, Default)]
pub struct InputArgs {
    /// A YAML file, a folder of them, an HTTP(S) URL, or `-` for standard input
    #[arg(value_name = "MANIFEST", help_heading = None)]
    pub manifests: Vec<String>,

    /// The Manifest document to use, when the input has several
    #[arg(long, value_name = "NAME", help_heading = "Manifest")]
    pub target_manifest: Option<String>,

    /// Merge a file of partial documents into those of the same schema and name (repeatable)
    #[arg(long, short = 'f', value_name = "FILE", help_heading = "Manifest")]
    pub values: Vec<String>,

    /// Set one key, as in `chart:api:values.image.tag=1.4`; under `values` it is text (repeatable)
    #[arg(long, value_name = "KIND:NAME:PATH=VALUE", help_heading = "Manifest")]
    pub set: Vec<String>,

    /// Like --set, with a JSON value of any type (repeatable)
    #[arg(long, value_name = "KIND:NAME:PATH=JSON", help_heading = "Manifest")]
    pub set_json: Vec<String>,

    /// Use documents as they are, with Deckhand substitutions unmade or `ref+…://` unresolved
    #[arg(long, help_heading = "Manifest")]
    pub allow_unrendered: bool,

    #[command(flatten)]
    downloads: DownloadArgs,
}

/// How to trust the servers that are downloaded from, and how to log in to them.
#[derive(clap::Args, Default)]
pub struct DownloadArgs {
    /// Also trust the certificate authorities in this PEM file [default: `certs` in armada.conf]
    #[arg(long, value_name = "FILE", help_heading = "Downloads")]
    pub ca_bundle: Option<PathBuf>,

    /// Do not verify the TLS certificates and SSH host keys of downloads
    #[arg(long, help_heading = "Downloads")]
    pub insecure: bool,

    /// The key for git sources with `auth_method: SSH` [default: `ssh_key_path` in armada.conf]
    #[arg(long, value_name = "FILE", help_heading = "Downloads")]
    pub ssh_key: Option<PathBuf>,
}

impl DownloadArgs {
    /// The client for downloads.
    pub fn net(&self, cx: &Context) -> Result<Net> {
        let settings = self.settings(&ArmadaConf::find(&cx.env)?);
        Ok(Net::new(settings, cx.env.clone(), cx.events.clone()))
    }

    /// These flags, and else what Armada's `armada.conf` says.
    pub fn settings(&self, conf: &ArmadaConf) -> NetSettings {
        let path = |key| conf.text("DEFAULT", key).map(PathBuf::from);
        NetSettings {
            ca_bundle: self.ca_bundle.clone().or(path("certs")),
            insecure: self.insecure,
            ssh_key: self.ssh_key.clone().or(path("ssh_key_path")),
        }
    }
}

impl InputArgs {
    /// The client for downloads.
    pub fn net(&self, cx: &Context) -> Result<Net> {
        self.downloads.net(cx)
    }

    /// The bytes of every manifest and override, unless a signal comes first.
    pub async fn read(&self, cx: &Context) -> Result<SiteInput, Vec<Error>> {
        cx.unless_signalled(self.gather(&self.net(cx)?)).await
    }

    /// The releases of these names, or with no names those of the manifest.
    pub async fn releases(
        &self,
        names: Vec<String>,
        namespace: Option<String>,
        cx: &Context,
    ) -> Result<Releases, Vec<Error>> {
        Ok(match names.is_empty() {
            true => Releases::OfSite(self.read(cx).await?, Default::default()),
            false => Releases::Named(NamedReleases { names, namespace }),
        })
    }

    async fn gather(&self, net: &Net) -> Result<SiteInput, Vec<Error>> {
        if self.manifests.is_empty() {
            let hint = "name a YAML file, a folder, a URL, or `-` for standard input";
            return Err(Error::new(code::run::USAGE, "no manifest was given")
                .hint(hint)
                .into());
        }
        let mut gatherer = Gatherer::new(net);
        // First, so that an override file in a folder of manifests is not taken for one of them.
        let files = gatherer.read(&self.values).await;
        let inputs = gatherer.read(&self.manifests).await;
        if !gatherer.errors.is_empty() {
            return Err(gatherer.errors);
        }
        let (set, set_json) = (self.set.clone(), self.set_json.clone());
        Ok(SiteInput {
            files: inputs,
            overrides: Overrides {
                files,
                set,
                set_json,
            },
            target: self.target_manifest.clone(),
            allow_unrendered: self.allow_unrendered,
        })
    }
}
