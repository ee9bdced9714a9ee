//! Loads the credentials that a kubeconfig describes: reads its files, and runs its exec plugin.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, Cluster};
use secrecy::ExposeSecret;

use crate::exec;
use diagnostics::code::cluster::KUBECONFIG;
use diagnostics::{Error, Events, Result};
use fetch::Env;
use fetch::net::{TrustedServers, basic_auth, certificates};

/// How often client-go reads a token's file again (`transport/token_source.go`).
pub(super) const REREAD_AFTER: SignedDuration = SignedDuration::from_secs(60);

/// Where credentials come from. A field that the kubeconfig leaves empty is `None`.
#[derive(Default)]
pub(super) struct CredentialSource {
    pub cluster: Cluster,
    pub user: AuthInfo,
}

/// How each side of a connection proves who it is.
#[derive(Clone, PartialEq)]
pub(super) struct Credentials {
    pub trusted: TrustedServers,
    pub authorization: Option<HeaderValue>,
    /// A certificate and its key, as PEM.
    pub certificate: Option<(Vec<u8>, Vec<u8>)>,
}

impl CredentialSource {
    /// Whether loading again may give other credentials. kube renews those of an `auth-provider`.
    pub fn can_change(&self) -> bool {
        self.user.auth_provider.is_none() && (self.user.exec.is_some() || self.has_files())
    }

    pub fn has_files(&self) -> bool {
        self.user.token_file.is_some() || self.user.client_certificate.is_some()
    }

    /// The credentials, and when to load them again.
    pub async fn load(
        &self,
        env: &Env,
        events: &Events,
    ) -> Result<(Credentials, Option<Timestamp>)> {
        let user = &self.user;
        let inline = user.token.as_ref().map(|it| it.expose_secret().to_owned());
        // The file wins, as in client-go's `NewBearerAuthWithRefreshRoundTripper`.
        let mut token = match read("tokenFile", None, &user.token_file) {
            Ok(Some(bytes)) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if inline.is_none() => return Err(error),
            _ => inline,
        };
        let data = user.client_certificate_data.as_deref();
        let mut certificate = read("client-certificate", data, &user.client_certificate)?;
        let data = user.client_key_data.as_ref().map(|it| it.expose_secret());
        let mut key = read("client-key", data, &user.client_key)?;
        let mut expires = self.has_files().then(|| Timestamp::now() + REREAD_AFTER);
        // Any other credential keeps a plugin from running.
        if let (Some(plugin), None, None, None) = (&user.exec, &token, &certificate, &user.username)
        {
            let status = exec::run(plugin, &self.cluster, env, events).await?;
            let given = |text: Option<String>| text.filter(|text| !text.is_empty());
            token = given(status.token);
            certificate = given(status.client_certificate_data).map(String::into_bytes);
            key = given(status.client_key_data).map(String::into_bytes);
            expires = status.expiration_timestamp;
        }
        if certificate.is_some() && key.is_none() {
            return Err(invalid("client-certificate", "it has no `client-key`"));
        }
        let password = user.password.as_ref().map_or("", |it| it.expose_secret());
        let basic = user
            .username
            .as_ref()
            .map(|name| basic_auth(name, password));
        let bearer = token.map(|token| {
            events.redactor().learn(token.trim());
            format!("Bearer {}", token.trim())
        });
        let authorization = bearer.or(basic).map(HeaderValue::try_from).transpose();
        let credentials = Credentials {
            trusted: self.trusted()?,
            authorization: authorization
                .map_err(|_| invalid("token", "it has a line break or a control character"))?,
            certificate: certificate.zip(key),
        };
        Ok((credentials, expires.filter(|_| self.can_change())))
    }

    fn trusted(&self) -> Result<TrustedServers> {
        let (cluster, field) = (&self.cluster, "certificate-authority");
        let data = cluster.certificate_authority_data.as_deref();
        Ok(match read(field, data, &cluster.certificate_authority)? {
            _ if cluster.insecure_skip_tls_verify == Some(true) => TrustedServers::Any,
            Some(pem) => {
                TrustedServers::Only(certificates(&pem).map_err(|why| invalid(field, why))?)
            }
            None => TrustedServers::SystemAnd(Vec::new()),
        })
    }
}

/// The bytes of a field that is given as base64, or as a file.
fn read(field: &str, data: Option<&str>, file: &Option<String>) -> Result<Option<Vec<u8>>> {
    let bytes = match (data, file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map_err(|_| invalid(&format!("{field}-data"), "it is not base64")),
        (None, Some(file)) => {
            std::fs::read(file).map_err(|error| invalid(field, format!("{file}: {error}")))
        }
        (None, None) => return Ok(None),
    };
    bytes.map(Some)
}

/// The error for a field of the kubeconfig.
pub(super) fn invalid(field: &str, why: impl std::fmt::Display) -> Error {
    Error::new(
        KUBECONFIG,
        format!("cannot use the kubeconfig's `{field}`: {why}"),
    )
    .hint("correct it, and check that `kubectl version` works with the same context")
}
