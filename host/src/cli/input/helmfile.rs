//! Has `helmfile` expand a helmfile, and turns what it prints into documents.

use std::path::Path;
use std::process::Stdio;

use cluster::KubeOptions;
use diagnostics::{Error, Result, code};
use fetch::net::Net;
use fetch::source::{HelmRepositories, read_file};
use manifest::helmfile::{self, Converted, Helmfile, Machine};

/// Whether helmfile would take `argument` for its own by its name.
pub fn has_helmfile_name(argument: &str) -> bool {
    let name = Path::new(argument)
        .file_name()
        .and_then(|name| name.to_str());
    !argument.contains("://")
        && matches!(
            name,
            Some("helmfile.yaml" | "helmfile.yaml.gotmpl" | "helmfile.d")
        )
}

/// A helmfile, and how to build it.
pub struct HelmfileBuild<'a> {
    pub path: &'a str,
    pub environment: Option<&'a str>,
    pub kube: KubeOptions,
    pub helm: Option<&'a Path>,
    pub net: &'a Net,
}

impl HelmfileBuild<'_> {
    pub async fn convert(&self) -> Result<Converted, Vec<Error>> {
        let machine = LocalMachine {
            build: self,
            repositories: HelmRepositories::read(self.net),
            namespace: Default::default(),
        };
        let helmfiles = self.build(&["build"]).await?;
        let embedded = match helmfiles.iter().any(|it| it.needs_embedding(&machine)) {
            true => self.build(&["build", "--embed-values"]).await?,
            false => Vec::new(),
        };
        let environment = self
            .environment
            .or(self.net.env().text("HELMFILE_ENVIRONMENT"))
            .unwrap_or("default");
        helmfile::convert(&helmfiles, &embedded, environment, &machine)
    }

    async fn build(&self, arguments: &[&str]) -> Result<Vec<Helmfile>> {
        let output = match self.run(arguments).await {
            // A build pulls OCI charts, but unlike a sync it does not log in first.
            Err(error)
                if error
                    .details
                    .iter()
                    .any(|line| line.starts_with("Pulling ")) =>
            {
                self.run(&["repos"]).await?;
                self.run(arguments).await?
            }
            output => output?,
        };
        Helmfile::parse(&output, &std::env::current_dir().unwrap_or_default())
    }

    /// What it prints may hold secrets, and is never shown.
    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.net.env().command("helmfile");
        command.arg(format!("--file={}", self.path));
        // Otherwise it prints the helmfiles of a folder in any order.
        command.arg("--sequential-helmfiles");
        command.args(self.environment.map(|name| format!("--environment={name}")));
        // For the commands that its templates and `prepare` hooks run.
        command.envs(self.kube.kubeconfig.iter().map(|file| ("KUBECONFIG", file)));
        command.envs(
            self.kube
                .context
                .iter()
                .map(|name| ("HELM_KUBECONTEXT", name)),
        );
        command.args(
            self.helm
                .filter(|helm| *helm != Path::new("helm"))
                .map(|helm| format!("--helm-binary={}", helm.display())),
        );
        let output = command
            .args(arguments)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .map_err(|error| {
                Error::new(
                    code::manifest::HELMFILE,
                    format!("cannot run `helmfile`: {error}"),
                )
                .hint("install helmfile 1.3 or later: it expands the templates")
            })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        // After a YAML error it lists the rendered file, as numbered lines, with every secret in it.
        let is_listing = |line: &&str| {
            line.trim_start_matches([' ', '>'])
                .split_once([':', '|'])
                .is_some_and(|it| it.0.trim().parse::<u32>().is_ok())
        };
        Err(Error::new(
            code::manifest::HELMFILE,
            format!("`helmfile {}` failed on {}", arguments.join(" "), self.path),
        )
        .details(
            said.lines()
                .filter(|line| !line.trim().is_empty() && !is_listing(line))
                .take(40),
        )
        .hint("fix what helmfile reports"))
    }
}

struct LocalMachine<'a> {
    build: &'a HelmfileBuild<'a>,
    repositories: HelmRepositories,
    /// A run has only one context.
    namespace: std::cell::OnceCell<String>,
}

impl Machine for LocalMachine<'_> {
    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn read(&self, path: &Path) -> Option<String> {
        Some(
            manifest::decode(&read_file(path, manifest::MAX_INPUT_BYTES).ok()?)
                .0
                .into_owned(),
        )
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.build.net.env().text(name).map(str::to_owned)
    }

    fn helm_repository(&self, name: &str) -> Option<String> {
        self.repositories.url(&format!("@{name}"))
    }

    fn default_namespace(&self, context: Option<&str>) -> String {
        let kube = &self.build.kube;
        let kube = KubeOptions {
            context: context.map(str::to_owned).or(kube.context.clone()),
            ..kube.clone()
        };
        self.namespace
            .get_or_init(|| kube.default_namespace(self.build.net.env()))
            .clone()
    }
}
