//! Pinned programs, installed on first use into `.tools`, or `ARMADA_RUN_TOOLS`.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

const KUBERNETES: &[&str] = &[
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
];
const RUST: &[&str] = &["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"];
const PYTHON: &str = "python=3.12";
const PYTHON_PACKAGES: &[&str] = &["componentize-py==0.25.1", "ruff==0.17.8", "mypy==2.5.0"];
const KEYSTONE: &[&str] = &["keystone==28.0.0", "oslo.policy==6.0.1"];
const KWOK: &str = "sigs.k8s.io/kwok/cmd/kwok@v0.8.0";
const REGISTRY: &str = "github.com/distribution/distribution/v3/cmd/registry@v3.1.3";
const ARGO_ROLLOUTS: &str = "github.com/argoproj/argo-rollouts@v1.8.3";
const HELM2: &str = "v2.17.0";
const GO: &[&str] = &["go-nocgo=1.26.3"];
const OLDEST_GO_MINOR: u32 = 26;

/// A program that the tests, the benchmarks, the demo or the linters need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubectl,
    Kwok,
    Helm2,
    Helm3,
    Helm4,
    Tiller,
    Helmfile,
    Sops,
    Registry,
    /// Its controller, with its CRDs in `../manifests/crds`.
    ArgoRollouts,
    Cosign2,
    Cosign3,
    Openssl,
    GitLfs,
    Vault,
    /// Shifts a program's clock. Its library is in `../lib/faketime`.
    Faketime,
    Go,
    /// The cargo that builds plugins, with its rustc beside it.
    Rust,
    Python,
    /// A Python that has Keystone and oslo.policy.
    Keystone,
    ComponentizePy,
    Ruff,
    Mypy,
    Shellcheck,
    CargoDeny,
}

impl Tool {
    /// The program's path. The first call installs it; other threads and processes wait for that.
    pub fn path(self) -> Result<PathBuf> {
        if self == Self::Go
            && let Some(go) = find_on_path("go").filter(|go| is_recent_go(go))
        {
            return Ok(go);
        }
        let (folder, program, recipe) = self.origin();
        Ok(ensure_installed(folder, recipe)?.join("bin").join(program))
    }

    fn origin(self) -> (&'static str, &'static str, Recipe) {
        use Recipe::{ArgoRollouts, Conda, GoModule, Helm2, Python};
        match self {
            Self::Etcd => ("kubernetes", "etcd", Conda(KUBERNETES)),
            Self::KubeApiserver => ("kubernetes", "kube-apiserver", Conda(KUBERNETES)),
            Self::KubeControllerManager => {
                ("kubernetes", "kube-controller-manager", Conda(KUBERNETES))
            }
            Self::KubeScheduler => ("kubernetes", "kube-scheduler", Conda(KUBERNETES)),
            Self::Kubectl => ("kubernetes", "kubectl", Conda(KUBERNETES)),
            Self::Kwok => ("kwok", "kwok", GoModule(KWOK)),
            Self::Helm2 => ("helm2", "helm", Helm2),
            Self::Helm3 => ("helm3", "helm", Conda(&["kubernetes-helm=3.19.0"])),
            Self::Helm4 => ("helm4", "helm", Conda(&["kubernetes-helm=4.2.0"])),
            Self::Tiller => ("helm2", "tiller", Helm2),
            Self::Helmfile => ("helmfile", "helmfile", Conda(&["helmfile=1.5.2"])),
            Self::Sops => ("sops", "sops", Conda(&["go-sops=3.13.1"])),
            Self::Registry => ("registry", "registry", GoModule(REGISTRY)),
            Self::ArgoRollouts => ("argo-rollouts", "rollouts-controller", ArgoRollouts),
            Self::Cosign2 => ("cosign2", "cosign", Conda(&["cosign=2.6.0"])),
            Self::Cosign3 => ("cosign3", "cosign", Conda(&["cosign=3.0.4"])),
            Self::Openssl => ("openssl", "openssl", Conda(&["openssl=3.6.5"])),
            Self::GitLfs => ("git-lfs", "git-lfs", Conda(&["git-lfs=3.7.1"])),
            Self::Vault => ("vault", "vault", Conda(&["vault=1.21.4"])),
            Self::Faketime => ("faketime", "faketime", Conda(&["libfaketime=0.9.8"])),
            Self::Go => ("go", "go", Conda(GO)),
            Self::Rust => ("rust", "cargo", Conda(RUST)),
            Self::Python => ("python", "python", Python(PYTHON_PACKAGES)),
            Self::Keystone => ("keystone", "python", Python(KEYSTONE)),
            Self::ComponentizePy => ("python", "componentize-py", Python(PYTHON_PACKAGES)),
            Self::Ruff => ("python", "ruff", Python(PYTHON_PACKAGES)),
            Self::Mypy => ("python", "mypy", Python(PYTHON_PACKAGES)),
            Self::Shellcheck => ("shellcheck", "shellcheck", Conda(&["shellcheck=0.11.0"])),
            Self::CargoDeny => ("cargo-deny", "cargo-deny", Conda(&["cargo-deny=0.19.0"])),
        }
    }
}

#[derive(Clone, Copy)]
enum Recipe {
    Conda(&'static [&'static str]),
    GoModule(&'static str),
    Helm2,
    ArgoRollouts,
    Python(&'static [&'static str]),
}

impl Recipe {
    /// What an installed folder records, so that a changed pin reinstalls it.
    fn pin(self) -> String {
        match self {
            Self::Conda(packages) => packages.join(" "),
            Self::GoModule(module) => module.to_owned(),
            Self::Helm2 => HELM2.to_owned(),
            Self::ArgoRollouts => ARGO_ROLLOUTS.to_owned(),
            Self::Python(packages) => format!("{PYTHON} {}", packages.join(" ")),
        }
    }

    fn install(self, prefix: &Path) -> Result<()> {
        let bin = prefix.join("bin");
        match self {
            Self::Conda(packages) => conda_create(prefix, packages),
            Self::GoModule(module) => run(go()?.env("GOBIN", bin).args(["install", module])),
            Self::Helm2 => {
                // Without a version, Tiller would accept any client's version header.
                let package = "k8s.io/helm/pkg/version";
                let flags = format!("-X {package}.Version={HELM2} -X {package}.BuildMetadata=");
                run(go()?
                    .env("GOBIN", bin)
                    .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("helm2"))
                    .args(["install", "-buildvcs=false", "-ldflags", &flags, "tool"]))
            }
            Self::ArgoRollouts => build_argo_rollouts(prefix),
            Self::Python(packages) => {
                conda_create(prefix, &[PYTHON, "pip"])?;
                run(Command::new(bin.join("python"))
                    .args(["-m", "pip", "install"])
                    .args(packages))
            }
        }
    }
}

/// Builds in a copy of the module, since `go install` refuses one with `replace` directives, and
/// since no flag keeps the controller's metrics on loopback.
fn build_argo_rollouts(prefix: &Path) -> Result<()> {
    run(go()?.args(["mod", "download", ARGO_ROLLOUTS]))?;
    let cache = String::from_utf8(go()?.args(["env", "GOMODCACHE"]).output()?.stdout)?;
    run(Command::new("cp")
        .args(["--recursive", "--no-preserve=mode"])
        .arg(Path::new(cache.trim()).join(ARGO_ROLLOUTS))
        .arg(prefix))?;
    let controller = prefix.join("controller/controller.go");
    let source = fs::read_to_string(&controller)?;
    let (before, after) = source
        .split_once("0.0.0.0:%d")
        .ok_or("Argo Rollouts' `listenAddr` has changed")?;
    fs::write(controller, format!("{before}127.0.0.1:%d{after}"))?;
    run(go()?
        .env("GOBIN", prefix.join("bin"))
        .current_dir(prefix)
        .args(["install", "-buildvcs=false", "./cmd/rollouts-controller"]))
}

fn ensure_installed(folder: &str, recipe: Recipe) -> Result<PathBuf> {
    let root = tools_folder()?;
    let prefix = root.join(folder);
    let (stamp, pin) = (prefix.join(".installed"), recipe.pin());
    let is_installed = || fs::read_to_string(&stamp).is_ok_and(|found| found == pin);
    if is_installed() {
        return Ok(prefix);
    }
    let _turn = lock(&root.join(format!("{folder}.lock")))?;
    if !is_installed() {
        eprintln!("installing {folder} ({pin}) into {}", root.display());
        // A conda prefix cannot be moved, so it is built in place and stamped last.
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        recipe.install(&prefix)?;
        fs::write(&stamp, &pin)?;
    }
    Ok(prefix)
}

fn tools_folder() -> Result<PathBuf> {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools");
    let folder = env::var_os("ARMADA_RUN_TOOLS").map_or_else(default, PathBuf::from);
    fs::create_dir_all(&folder)
        .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    Ok(folder.canonicalize()?)
}

fn lock(path: &Path) -> Result<File> {
    let file = File::create(path)?;
    file.lock()?;
    Ok(file)
}

fn conda_create(prefix: &Path, packages: &[&str]) -> Result<()> {
    let conda = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(find_on_path)
        .ok_or("micromamba, mamba or conda is needed to install the local cluster, and none is on PATH")?;
    // One at a time, since they share a package cache.
    let _turn = lock(&prefix.with_file_name("conda.lock"))?;
    run(Command::new(conda)
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args(packages))
}

fn go() -> Result<Command> {
    let mut go = Command::new(Tool::Go.path()?);
    go.env("CGO_ENABLED", "0").env("GOTOOLCHAIN", "local");
    Ok(go)
}

fn is_recent_go(go: &Path) -> bool {
    let minor = || {
        let output = Command::new(go)
            .env("GOTOOLCHAIN", "local")
            .args(["env", "GOVERSION"])
            .output()
            .ok()?;
        let version = String::from_utf8(output.stdout).ok()?;
        version
            .trim()
            .strip_prefix("go1.")?
            .split('.')
            .next()?
            .parse::<u32>()
            .ok()
    };
    minor().is_some_and(|minor| minor >= OLDEST_GO_MINOR)
}

fn find_on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn run(command: &mut Command) -> Result<()> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = [output.stdout, output.stderr].concat();
    Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&said)).into())
}
