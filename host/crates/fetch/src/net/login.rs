//! Docker's credentials for a registry.

use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use oci_client::secrets::RegistryAuth;

use crate::Env;
use diagnostics::{Error, Events, code};

/// The user name with which a registry takes an identity token as the password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// What `docker login` stored for `host`. Blocking, since it may run a credential helper.
pub(super) fn credentials(host: &str, env: &Env, events: &Events) -> RegistryAuth {
    let server = match host {
        "docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
        host => host,
    };
    let (user, password) = match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => (user, password),
        Ok(DockerCredential::IdentityToken(token)) => (TOKEN_USER.to_owned(), token),
        Err(failure) => {
            if let Some(problem) = problem(&failure, env) {
                let message = format!("cannot read Docker's credentials for {host}: {problem}");
                let hint = format!("run `docker login {host}` again");
                events.warn(Error::new(code::net::CREDENTIALS, message).hint(hint));
            }
            return RegistryAuth::Anonymous;
        }
    };
    events.redactor().learn(&password);
    RegistryAuth::Basic(user, password)
}

/// `None` when there merely is no login. A helper's output is left out, as it may hold one.
fn problem(failure: &Failure, env: &Env) -> Option<String> {
    match failure {
        Failure::NoCredentialConfigured | Failure::ConfigNotFound => None,
        // Also what a missing file is reported as.
        Failure::ConfigReadError => config_file(env)
            .filter(|file| file.metadata().is_ok_and(|it| it.len() > 0))
            .map(|file| format!("{} is unreadable or malformed", file.display())),
        Failure::HelperFailure { stdout, .. } if stdout.contains("not found") => None,
        Failure::HelperFailure { helper, .. } => Some(format!("the helper `{helper}` failed")),
        other => Some(other.to_string().to_lowercase()),
    }
}

fn config_file(env: &Env) -> Option<PathBuf> {
    let folder = env.get("DOCKER_CONFIG").map(PathBuf::from);
    Some(folder.or(env.in_home(".docker"))?.join("config.json"))
}
