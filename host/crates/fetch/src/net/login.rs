//! The login for a registry that `helm registry login` or `docker login` stored.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::Env;
use diagnostics::{Error, Events, code};

/// A helper may have to ask a cloud, or have a keychain unlocked.
const HELPER_TIMEOUT: Duration = Duration::from_secs(120);

pub type RegistryLogins = std::collections::BTreeMap<String, (String, String)>;

#[derive(Clone)]
pub(super) enum Login {
    Password(String, String),
    /// An OAuth 2 refresh token, for the registry's token server.
    IdentityToken(String),
    /// A token for the registry itself.
    RegistryToken(String),
}

/// Helm's login for `host`, or else Docker's, as in `NewClient` of Helm's `pkg/registry`.
pub(super) async fn find(
    host: &str,
    given: &RegistryLogins,
    env: &Env,
    events: &Events,
) -> Option<Login> {
    if let Some((user, password)) = given.get(host) {
        events.redactor().learn(password);
        return Some(Login::Password(user.clone(), password.clone()));
    }
    for file in files(env).into_iter().flatten() {
        match in_file(&file, host, env).await {
            Ok(None) => {}
            Ok(Some(login)) => {
                let (Login::Password(_, secret)
                | Login::IdentityToken(secret)
                | Login::RegistryToken(secret)) = &login;
                events.redactor().learn(secret);
                return Some(login);
            }
            Err(problem) => {
                let message = format!("cannot read the login for {host}: {problem}");
                let hint =
                    format!("run `helm registry login {host}` or `docker login {host}` again");
                events.warn(Error::new(code::net::CREDENTIALS, message).hint(hint));
            }
        }
    }
    None
}

/// The folder of Helm's own settings.
pub fn helm_settings(env: &Env) -> Option<PathBuf> {
    let path = |name| env.text(name).map(PathBuf::from);
    let settings = path("XDG_CONFIG_HOME").or(env.in_home(".config"));
    path("HELM_CONFIG_HOME").or(settings.map(|it| it.join("helm")))
}

fn files(env: &Env) -> [Option<PathBuf>; 2] {
    let (path, helm) = (|name| env.text(name).map(PathBuf::from), helm_settings(env));
    let docker = path("DOCKER_CONFIG").or(env.in_home(".docker"));
    [
        path("HELM_REGISTRY_CONFIG").or(helm.map(|it| it.join("registry/config.json"))),
        docker.map(|it| it.join("config.json")),
    ]
}

async fn in_file(file: &Path, host: &str, env: &Env) -> Result<Option<Login>, String> {
    let malformed = || format!("{} is unreadable or malformed", file.display());
    let config: Value = match tokio::fs::read(file).await {
        Ok(bytes) if bytes.trim_ascii().is_empty() => return Ok(None),
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| malformed())?,
        Err(_) if !file.exists() => return Ok(None),
        Err(_) => return Err(malformed()),
    };
    let server = match host {
        "docker.io" | "index.docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
        host => host,
    };
    let inline = inline(&config["auths"], server);
    // A helper comes first: an entry beside it is a placeholder, or older than the helper.
    match text(&config["credHelpers"][server]).or(text(&config["credsStore"])) {
        Some(helper) => match ask_helper(&helper, server, env).await {
            Err(_) if inline.is_some() => Ok(inline),
            answer => Ok(answer?.or(inline)),
        },
        None => Ok(inline),
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|it| !it.is_empty()).map(Into::into)
}

fn inline(auths: &Value, server: &str) -> Option<Login> {
    // Old versions of Docker wrote URLs as keys.
    fn host_of(key: &str) -> Option<&str> {
        key.split_once("://")
            .map_or(key, |it| it.1)
            .split('/')
            .next()
    }
    let mut entries = auths.as_object()?.iter();
    let by_url = entries.find(|(key, _)| host_of(key) == host_of(server));
    let entry = auths.get(server).or(by_url.map(|(_, entry)| entry))?;
    let encoded = || {
        let pair = String::from_utf8(BASE64_STANDARD.decode(text(&entry["auth"])?).ok()?).ok()?;
        let (user, password) = pair.split_once(':')?;
        Some(Login::Password(user.into(), password.into()))
    };
    let plain = || {
        Some(Login::Password(
            text(&entry["username"])?,
            text(&entry["password"])?,
        ))
    };
    let token = text(&entry["registrytoken"]).map(Login::RegistryToken);
    let token = token.or(text(&entry["identitytoken"]).map(Login::IdentityToken));
    token.or_else(encoded).or_else(plain)
}

/// A failure leaves the helper's output out, as it may hold a login.
async fn ask_helper(name: &str, server: &str, env: &Env) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{name}");
    let mut helper = env.command(&program);
    helper.arg("get").kill_on_drop(true).stdin(Stdio::piped());
    helper.stdout(Stdio::piped()).stderr(Stdio::null());
    let run = async {
        let mut child = helper.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper that has one answer for every server need not read this.
            let _ = stdin.write_all(server.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(HELPER_TIMEOUT, run).await;
    let output = output.map_err(|_| format!("the helper `{program}` did not answer"))?;
    let output = output.map_err(|error| format!("cannot run the helper `{program}`: {error}"))?;
    let answer = serde_json::from_slice::<Value>(&output.stdout).ok();
    let Some(answer) = answer.filter(|_| output.status.success()) else {
        // The protocol has only these words to say that there is no login.
        return match String::from_utf8_lossy(&output.stdout).contains("not found") {
            true => Ok(None),
            false => Err(format!("the helper `{program}` failed")),
        };
    };
    let user = text(&answer["Username"]).filter(|user| user != "<token>");
    Ok(text(&answer["Secret"]).map(|secret| match user {
        Some(user) => Login::Password(user, secret),
        None => Login::IdentityToken(secret),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_run_finds_the_login_that_its_own_variables_lead_to() {
        for variable in ["DOCKER_CONFIG", "HELM_REGISTRY_CONFIG"] {
            let home = tempfile::tempdir().unwrap();
            let file = home.path().join("config.json");
            let config = serde_json::json!({"auths": {"r.test": {"identitytoken": variable}}});
            std::fs::write(&file, config.to_string()).unwrap();
            let path = if variable == "DOCKER_CONFIG" {
                home.path()
            } else {
                &file
            };
            let env = Env::from_iter([("HOME", home.path()), (variable, path)]);
            let login = find("r.test", &RegistryLogins::new(), &env, &Events::silent()).await;
            assert!(matches!(login, Some(Login::IdentityToken(token)) if token == variable));
            assert!(
                find("r.test:1", &RegistryLogins::new(), &env, &Events::silent())
                    .await
                    .is_none()
            );
        }
    }
}
