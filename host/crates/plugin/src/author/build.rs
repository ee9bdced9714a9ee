//! From a Rust crate, or any core module, to `plugin.wasm`.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use fetch::Env;
use serde::Deserialize;
use wit_component::ComponentEncoder;

use super::folder::{read, read_descriptor};
use crate::Plugin;
use crate::component::is_crate;
use diagnostics::{Error, Location, Result, code};

/// In order of preference. The first makes smaller plugins, which compile and start sooner.
const TARGETS: [&str; 2] = ["wasm32-unknown-unknown", "wasm32-wasip2"];
const TARGET_HINT: &str = "run `rustup target add wasm32-unknown-unknown`, or with conda install `rust-std-wasm32-unknown-unknown`";

/// The part of one of cargo's JSON messages that names what it built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

fn failed(path: &Path, message: impl Into<String>) -> Error {
    Error::new(code::plugin::BUILD, message).at(&Location::file(path.display()))
}

/// Builds the crate in `folder` and returns the module's path. Cargo writes to our stderr.
pub async fn compile(folder: &Path, target: Option<&str>, env: &Env) -> Result<PathBuf> {
    if !is_crate(folder) {
        return Err(failed(folder, "there is no Cargo.toml to build").hint(
            "for another language, build with its own tools and pass the result to `--module`",
        ));
    }
    let target = match target {
        Some(target) => target,
        None => installed_target(folder, env).await?,
    };
    let remaps = remap_flags(folder, target, env).await?;
    let (env, config) = with_rustflags(env, target, &remaps);
    let mut arguments = vec![
        "build",
        "--release",
        "--lib",
        "--message-format=json-render-diagnostics",
        "--target",
        target,
    ];
    arguments.extend(config.as_deref());
    let output = run(&env, "cargo", &arguments, folder).await?;
    if !output.status.success() {
        return Err(
            failed(folder, "the crate does not build").hint("cargo's messages above say why")
        );
    }
    // The crate itself comes after all that it depends on.
    output
        .stdout
        .rsplit(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
        .flat_map(|artifact| artifact.filenames)
        .find(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        })
        .ok_or_else(|| {
            failed(folder, "cargo made no .wasm file")
                .hint("set `crate-type = [\"cdylib\"]` under `[lib]` in Cargo.toml")
        })
}

/// Flags that keep this machine's paths out of panic messages, so that the same source and
/// compiler give the same bytes anywhere. Where two prefixes match, rustc takes the later.
async fn remap_flags(folder: &Path, target: &str, env: &Env) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    // With the `rust-src` component, rustc names its files in place of `/rustc/COMMIT`.
    let sysroot = run(env, "rustc", &["--print", "sysroot"], folder)
        .await?
        .stdout;
    let version = run(env, "rustc", &["-vV"], folder).await?.stdout;
    let (sysroot, version) = (manifest::decode(&sysroot).0, manifest::decode(&version).0);
    if let Some(commit) = version
        .lines()
        .find_map(|it| it.strip_prefix("commit-hash: "))
    {
        let source = Path::new(sysroot.trim()).join("lib/rustlib/src/rust");
        paths.push((source, format!("/rustc/{commit}")));
    }
    let home = env.text("CARGO_HOME").map(|home| folder.join(home));
    if let Some(home) = home.or_else(|| env.in_home(".cargo")) {
        let home = std::path::absolute(&home).unwrap_or(home);
        // Each registry's folder is named after its mirror, and exists only after a download.
        // If that fails, so will the build.
        run(env, "cargo", &["fetch", "--target", target], folder).await?;
        let registries = home.join("registry/src").read_dir().into_iter().flatten();
        paths.push((home, "cargo".into()));
        paths.extend(registries.flatten().map(|it| (it.path(), "crates".into())));
    }
    let flag = |(from, to): (PathBuf, _)| format!("--remap-path-prefix={}={to}", from.display());
    Ok(paths.into_iter().map(flag).collect())
}

/// The variables, and the argument if any, that add `flags` to the author's own. Cargo reads only
/// the first source of flags that is set, so they go to that one.
fn with_rustflags(env: &Env, target: &str, flags: &[String]) -> (Env, Option<String>) {
    const ENCODED: &str = "CARGO_ENCODED_RUSTFLAGS";
    let own: Vec<&str> = match (env.get(ENCODED), env.get("RUSTFLAGS")) {
        (Some(own), _) => own
            .to_str()
            .unwrap_or_default()
            .split_terminator('\x1f')
            .collect(),
        (_, Some(own)) => own
            .to_str()
            .unwrap_or_default()
            .split_whitespace()
            .collect(),
        (None, None) => {
            let flags = toml::Value::from(flags.to_vec());
            return (
                env.clone(),
                Some(format!("--config=target.{target}.rustflags={flags}")),
            );
        }
    };
    let all = Vec::from_iter(own.into_iter().chain(flags.iter().map(String::as_str)));
    (env.with(ENCODED, all.join("\x1f")), None)
}

async fn installed_target(folder: &Path, env: &Env) -> Result<&'static str> {
    for target in TARGETS {
        let arguments = ["--print", "target-libdir", "--target", target];
        let output = run(env, "rustc", &arguments, folder).await?;
        if Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir() {
            return Ok(target);
        }
    }
    let message = "Rust has no WebAssembly target installed";
    Err(Error::new(code::plugin::BUILD, message).hint(TARGET_HINT))
}

/// Runs `cargo` or `rustc`, or what `CARGO` or `RUSTC` names, in `folder`, where a
/// rust-toolchain.toml may choose the toolchain.
async fn run(env: &Env, program: &str, arguments: &[&str], folder: &Path) -> Result<Output> {
    let mut command = env.command(env.get(&program.to_uppercase()).unwrap_or(program.as_ref()));
    command
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let finished = async { command.spawn()?.wait_with_output().await };
    finished.await.map_err(|cause| {
        Error::new(
            code::plugin::BUILD,
            format!("cannot run `{program}`: {cause}"),
        )
        .hint("install Rust, and its target wasm32-unknown-unknown")
    })
}

/// Writes `module`, as a component, to `plugin.wasm` in `folder`, provided that it would load.
pub fn package(folder: &Path, module: &Path) -> Result<Plugin> {
    let mut wasm = read(module, code::plugin::BUILD)?;
    if wasmparser::Parser::is_core_wasm(&wasm) {
        let encoder = ComponentEncoder::default().validate(true).module(&wasm);
        wasm = encoder.and_then(|mut it| it.encode()).map_err(|cause| {
            let message = format!("cannot make a component of the module: {cause:#}");
            failed(module, message)
                .hint("it must be built with wit-bindgen, and import nothing outside its WIT world")
        })?;
    }
    let plugin = Plugin::new(
        &folder.display().to_string(),
        &read_descriptor(folder)?,
        wasm.into(),
    )?;
    let path = folder.join("plugin.wasm");
    std::fs::write(&path, &plugin.wasm)
        .map_err(|cause| failed(&path, format!("cannot write the file: {cause}")))?;
    Ok(plugin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_authors_own_flags_are_kept() {
        let env = Env::from_iter([("RUSTFLAGS", "--cfg  mine")]);
        let (env, config) =
            with_rustflags(&env, TARGETS[0], &["--remap-path-prefix=/a b=c".into()]);
        let expected = "--cfg\x1fmine\x1f--remap-path-prefix=/a b=c";
        assert_eq!(
            (env.text("CARGO_ENCODED_RUSTFLAGS"), config),
            (Some(expected), None)
        );
    }
}
