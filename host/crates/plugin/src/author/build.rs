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
    let arguments = [
        "build",
        "--release",
        "--lib",
        "--message-format=json-render-diagnostics",
        "--target",
        target,
    ];
    let output = run(env, "cargo", &arguments, folder).await?;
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
