//! Decrypts files by running `sops`, so that every key service works. Only pipes hold plain text.

use std::process::Stdio;
use std::time::Duration;

use diagnostics::{Error, Location, Result, code};
use manifest::Input;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::Allowlist;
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
    if net.allowlist().restricts_urls() {
        let documents = manifest::yaml::parse_stream(&manifest::decode(&file.bytes).0)?;
        let fields = documents.iter().flat_map(Value::as_object).flatten();
        for (_, keys) in fields.filter(|(name, _)| name.to_uppercase() == "SOPS") {
            check_key_services(keys, net.allowlist())
                .map_err(|error| error.context(format_args!("the key service of {}", file.name)))?;
        }
    }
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

/// Fails unless `sops` may reach each service that a file's metadata, or one of its key groups, lists.
fn check_key_services(keys: &Value, allowlist: &Allowlist) -> Result<()> {
    for (kind, list) in keys.as_object().into_iter().flatten() {
        for key in list.as_array().into_iter().flatten() {
            // Go reads the fields of JSON without regard to case.
            let fields = key.as_object().into_iter().flatten();
            let is_lower_case = fields
                .map(|it| it.0)
                .all(|it| it.to_lowercase() == *it && it.is_ascii());
            let text = |name: &str| key[name].as_str().unwrap_or_default();
            let address = match kind.as_str() {
                "age" | "pgp" => continue,
                "key_groups" => {
                    check_key_services(key, allowlist)?;
                    continue;
                }
                "hc_vault" if is_lower_case => text("vault_address").to_owned(),
                "azure_kv" if is_lower_case => text("vault_url").to_owned(),
                "kms" if is_lower_case => {
                    let region = text("arn").split(':').nth(3).unwrap_or_default();
                    format!("https://kms.{region}.amazonaws.com/")
                }
                "gcp_kms" => "https://cloudkms.googleapis.com/".to_owned(),
                _ => {
                    let message = format!("`{kind}` cannot be compared with --allow-url");
                    return Err(Error::new(code::run::NOT_ALLOWED, message).hint(
                        "encrypt the file with age, PGP, Vault or a key of AWS, Azure or GCP",
                    ));
                }
            };
            allowlist.check_address(&address)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_service_must_be_under_an_allowed_url() {
        let mut allowlist = Allowlist::default();
        let urls = ["https://vault.example.org/".to_owned()];
        allowlist.restrict_all(&[], &urls).unwrap();
        let passes = |keys: Value| check_key_services(&keys, &allowlist).is_ok();
        let vault =
            |host: &str| json!({"hc_vault": [{"vault_address": format!("https://{host}")}]});
        assert!(passes(
            json!({"age": [{"recipient": "age1"}], "kms": [], "version": "3"})
        ));
        assert!(passes(vault("vault.example.org")));
        assert!(!passes(vault("other.example.org")));
        assert!(!passes(json!({"key_groups": [vault("other.example.org")]})));
        assert!(!passes(json!({"HC_VAULT": [{}]})));
        assert!(!passes(
            json!({"kms": [{"arn": "arn:aws:kms:eu-west-1:1:key/a"}]})
        ));
    }
}
