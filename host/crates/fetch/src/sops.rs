//! Decrypts files by running `sops`, so that every key service works. Only pipes hold plain text.

use std::process::Stdio;
use std::time::Duration;

use diagnostics::{Error, Location, Result, code};
use manifest::Input;
use tokio::io::AsyncWriteExt;

use crate::net::Net;

/// A key service may be far away, or a person may have to touch a token.
const TIMEOUT: Duration = Duration::from_secs(300);

/// The plain form of a YAML or JSON file.
pub async fn decrypt(file: &Input, net: &Net) -> Result<Input> {
    let failed = |why: String| {
        Error::new(
            code::manifest::VALUES_FROM,
            format!("cannot decrypt this file: {why}"),
        )
        .at(&Location::file(&file.name))
    };
    let format = if file.name.ends_with(".json") {
        "json"
    } else {
        "yaml"
    };
    // The file names its key service, to which `sops` would send any token that it finds.
    let mut command = net.allowlist().env_for_program(net.env()).command("sops");
    command.args([
        "--decrypt",
        "--input-type",
        format,
        "--output-type",
        format,
        "/dev/stdin",
    ]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| {
        failed(format!("cannot run `sops`: {error}")).hint("install sops, and put it on PATH")
    })?;
    let (stdin, text) = (child.stdin.take(), manifest::decode(&file.bytes).0);
    // If it stops reading, its own error says why.
    let feed = async { stdin?.write_all(text.as_bytes()).await.ok() };
    let ended = tokio::time::timeout(TIMEOUT, async {
        tokio::join!(feed, child.wait_with_output()).1
    })
    .await;
    let output = ended
        .map_err(|_| failed("`sops` did not answer".into()))?
        .map_err(|error| failed(error.to_string()))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(failed("`sops` failed".into())
            .details(said.lines().filter(|line| !line.trim().is_empty()))
            .hint("check that `sops decrypt` works on it; under --trust and on the server, sops sees only the variables of --allow-env"));
    }
    Ok(Input {
        name: file.name.clone(),
        bytes: output.stdout,
    })
}
