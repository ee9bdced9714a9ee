//! The arguments that say which files make up the site, and how to reach what they name.

mod airship;
mod gather;
mod helmfile;

use std::path::PathBuf;

use super::Context;
use diagnostics::{Error, Result, code};
use engine::{ConnectOptions, NamedReleases, Releases, Selection};
use fetch::net::{Net, NetSettings};
use gather::Gatherer;
use helmfile::{HelmfileBuild, has_helmfile_name};
use manifest::{Overrides, SiteInput};
use server::ArmadaConf;

/// The site's files, their overrides, and the settings for downloads.
#[derive(clap::Args, Default)]
pub struct InputArgs {
    /// A YAML file, a folder of them, an HTTP(S) URL, a helmfile, or `-` for standard input
    #[arg(value_name = "MANIFEST", help_heading = None)]
    pub manifests: Vec<String>,

    /// The Manifest document to use, when the input has several
    #[arg(long, value_name = "NAME", help_heading = "Manifest")]
    pub target_manifest: Option<String>,

    /// The environment to use, when the input has several
    #[arg(
        long,
        short,
        env = "ARMADA_RUN_ENVIRONMENT",
        value_name = "NAME",
        help_heading = "Manifest"
    )]
    pub environment: Option<String>,

    /// Read MANIFEST as a helmfile, whatever its name
    #[arg(long, help_heading = "Manifest")]
    pub helmfile: bool,

    /// Merge a file of partial documents into those of the same schema and name; SOPS may have encrypted it (repeatable)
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
    airship: airship::AirshipArgs,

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
            ..NetSettings::default()
        }
    }
}

impl InputArgs {
    /// The client for downloads.
    pub fn net(&self, cx: &Context) -> Result<Net> {
        self.downloads.net(cx)
    }

    /// Whether the documents are to be rendered first.
    pub fn is_layered(&self) -> bool {
        self.airship.is_layered()
    }

    /// The bytes of every file and override, unless a signal comes first.
    pub async fn read(&self, cx: &Context) -> Result<SiteInput, Vec<Error>> {
        self.read_for(&ConnectOptions::default(), cx).await
    }

    /// The same for a command that names a cluster or a Helm, which a helmfile's build is told of.
    pub async fn read_for(
        &self,
        connect: &ConnectOptions,
        cx: &Context,
    ) -> Result<SiteInput, Vec<Error>> {
        if plugin::bundle::Trust::is_required(&[], &cx.env) {
            self.refuse_helmfile("ARMADA_RUN_TRUST")?;
        }
        cx.unless_signalled(self.gather(connect, &self.net(cx)?, cx))
            .await
    }

    fn is_helmfile(&self) -> bool {
        self.helmfile
            || self
                .manifests
                .iter()
                .any(|argument| has_helmfile_name(argument))
    }

    /// Fails if the input is a helmfile, which cannot go with `flag`.
    pub fn refuse_helmfile(&self, flag: &str) -> Result<()> {
        let hint = match flag {
            "--enable-chart-cleanup" => {
                "nothing records which releases were this helmfile's: set `installed: false` to remove one"
            }
            _ => {
                "a helmfile can run any program: turn it into documents with `armada-run resolve --documents`"
            }
        };
        match self.is_helmfile() {
            true => Err(Error::new(
                code::run::USAGE,
                format!("a helmfile cannot go with {flag}"),
            )
            .hint(hint)),
            false => Ok(()),
        }
    }

    /// The releases of these names, or with no names those of the site.
    pub async fn releases(
        &self,
        names: Vec<String>,
        namespace: Option<String>,
        selection: Selection,
        connect: &ConnectOptions,
        cx: &Context,
    ) -> Result<Releases, Vec<Error>> {
        Ok(match names.is_empty() {
            true => Releases::OfSite(Box::new(self.read_for(connect, cx).await?), selection),
            false => Releases::Named(NamedReleases { names, namespace }),
        })
    }

    async fn gather(
        &self,
        connect: &ConnectOptions,
        net: &Net,
        cx: &Context,
    ) -> Result<SiteInput, Vec<Error>> {
        if self.manifests.is_empty() {
            let hint = "name a YAML file, a folder, a URL, or `-` for standard input";
            return Err(Error::new(code::run::USAGE, "no site was given")
                .hint(hint)
                .into());
        }
        let mut gatherer = Gatherer::new(net);
        // First, so that an override file in the site's folder is not also read as part of the site.
        let mut files = gatherer.read(&self.values).await;
        let mut input = match self.is_helmfile() {
            true => self.read_helmfile(connect, net).await?,
            false => SiteInput {
                files: match self
                    .airship
                    .collect(&self.manifests, &mut gatherer, cx)
                    .await?
                {
                    Some(files) => files,
                    None => gatherer.read(&self.manifests).await,
                },
                layering: self.airship.layering(cx),
                environment: self.environment(),
                ..SiteInput::default()
            },
        };
        if !gatherer.errors.is_empty() {
            return Err(gatherer.errors);
        }
        for file in files.iter_mut().filter(|file| manifest::is_sops_file(file)) {
            let plain = fetch::sops::decrypt(file, net).await?;
            let parts = manifest::decrypted_parts(file, &plain);
            input
                .secrets
                .extend(parts.iter().map(|part| part["data"].clone()));
            *file = plain;
        }
        for secret in &input.secrets {
            cx.events.redactor().learn_all(secret);
        }
        input.overrides = Overrides {
            files,
            set: self.set.clone(),
            set_json: self.set_json.clone(),
        };
        Ok(SiteInput {
            target: self.target_manifest.clone(),
            allow_unrendered: self.allow_unrendered,
            ..input
        })
    }

    /// An empty variable counts as unset.
    fn environment(&self) -> Option<String> {
        self.environment.clone().filter(|name| !name.is_empty())
    }

    async fn read_helmfile(
        &self,
        connect: &ConnectOptions,
        net: &Net,
    ) -> Result<SiteInput, Vec<Error>> {
        let [path] = self.manifests.as_slice() else {
            return Err(
                Error::new(code::run::USAGE, "a helmfile must be the only MANIFEST")
                    .hint("list the others under its `helmfiles`")
                    .into(),
            );
        };
        let (environment, helm) = (
            self.environment(),
            Some(connect.backend.helm.as_path()).filter(|it| !it.as_os_str().is_empty()),
        );
        let build = HelmfileBuild {
            path,
            environment: environment.as_deref(),
            kube: connect.kube.clone(),
            helm,
            net,
        };
        let manifest::helmfile::Converted {
            documents,
            secrets,
            commands,
            registry_logins,
        } = build.convert().await?;
        Ok(SiteInput {
            files: vec![documents],
            secrets,
            commands,
            registry_logins,
            shares_name: true,
            ..SiteInput::default()
        })
    }
}
