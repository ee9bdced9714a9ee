//! Pulling from and pushing to an OCI registry.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{DigestError, OciDistributionError as OciError, OciErrorCode};
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::StatusCode;
use reqwest::header::HeaderValue;
use url::{Host, Url};

use super::blob::Transfer;
use super::client::{CONNECT_TIMEOUT, Connection, USER_AGENT, tls_setup};
use super::http::{status_failure, transport_failure};
use super::{Blob, FetchFailure, Net, login, retry, sha256_hex};
use crate::{locked, task::blocking};
use diagnostics::{Error, Result, causes, code};

/// An `oci://HOST/REPOSITORY[:TAG][@sha256:HEX]` address.
#[derive(Debug, Clone)]
pub struct OciReference {
    reference: Reference,
    versioned: bool,
}

impl OciReference {
    /// The prefix that marks an address.
    pub const SCHEME: &str = "oci://";

    /// Reads an address.
    pub fn parse(text: &str) -> Result<Self> {
        let bad = |why: &str| {
            let message = format!("`{}` is not a registry address: {why}", super::shown(text));
            Error::new(code::net::BAD_ADDRESS, message)
                .hint("write oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:HEX, in lower case")
        };
        let rest = text.strip_prefix(Self::SCHEME);
        let rest = rest.ok_or_else(|| bad("it does not start with oci://"))?;
        let (host, path) = rest.split_once('/').ok_or_else(|| bad("it has no name"))?;
        if host.contains('@') {
            return Err(bad("it holds a login").hint("log in with `docker login` instead"));
        }
        if host.is_empty() || Url::parse(&format!("https://{host}")).is_err() {
            return Err(bad("its host is malformed"));
        }
        // Parsed under a stand-in host, since a host with no dot would be taken for Docker Hub.
        let parsed: Reference = format!("host.invalid/{path}")
            .parse()
            .map_err(|_| bad("its name, tag or digest is malformed"))?;
        let (host, name) = (host.to_owned(), parsed.repository().to_owned());
        let reference = match (parsed.digest(), parsed.tag()) {
            (Some(digest), _) if sha256_of(digest).is_none() => {
                return Err(bad("its digest is not a SHA-256"));
            }
            (Some(digest), _) => Reference::with_digest(host, name, digest.to_owned()),
            (None, tag) => Reference::with_tag(host, name, tag.unwrap_or("latest").to_owned()),
        };
        Ok(Self {
            reference,
            versioned: path.contains(':'),
        })
    }

    /// Whether a tag or a digest was written out.
    pub fn is_versioned(&self) -> bool {
        self.versioned
    }

    /// The hex digest of the manifest, if the address pins one.
    pub fn pinned(&self) -> Option<&str> {
        self.reference.digest().and_then(sha256_of)
    }

    /// The same repository, at the manifest with this hex digest.
    pub fn pin(&self, sha256: &str) -> Self {
        Self {
            reference: self.reference.clone_with_digest(format!("sha256:{sha256}")),
            versioned: true,
        }
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::SCHEME, self.reference)
    }
}

/// The hex digits of `sha256:HEX`, unless it is of another kind or malformed.
pub fn sha256_of(digest: &str) -> Option<&str> {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let hex = digest.strip_prefix("sha256:")?;
    (hex.len() == 64 && hex.bytes().all(is_hex)).then_some(hex)
}

/// One [`OciReference`], and a logged-in client for its registry.
pub struct Registry<'a> {
    net: &'a Net,
    address: &'a OciReference,
    client: Client,
    auth: RegistryAuth,
}

impl Net {
    /// Prepares to talk to the registry of `address`. `proxy` overrides the proxy variables.
    pub async fn registry<'a>(
        &'a self,
        address: &'a OciReference,
        proxy: Option<&str>,
    ) -> Result<Registry<'a>> {
        let host = address.reference.registry();
        let key = (host.to_owned(), proxy.map(str::to_owned));
        let cell = Arc::clone(locked(&self.shared.registries).entry(key).or_default());
        let connection = cell.get_or_try_init(|| self.connect(host, proxy)).await?;
        let (client, auth) = connection.clone();
        Ok(Registry {
            net: self,
            address,
            client,
            auth,
        })
    }

    async fn connect(&self, host: &str, proxy: Option<&str>) -> Result<Connection> {
        // Also checks the proxy's address and teaches the redactor its password.
        let probe = self.client(proxy)?;
        let may_be_plain = is_loopback(host) || self.settings().insecure;
        let protocol = match may_be_plain && lacks_tls(&probe, host).await {
            true => ClientProtocol::HttpsExcept(vec![host.to_owned()]),
            false => ClientProtocol::Https,
        };
        let authorities = self.authorities()?.iter().map(|der| Certificate {
            encoding: CertificateEncoding::Der,
            data: der.to_vec(),
        });
        let client = Client::try_from(ClientConfig {
            protocol,
            accept_invalid_certificates: self.settings().insecure,
            extra_root_certificates: authorities.collect(),
            use_monolithic_push: true,
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(super::STALL_TIMEOUT),
            user_agent: USER_AGENT,
            http_proxy: proxy.map(str::to_owned),
            https_proxy: proxy.map(str::to_owned),
            ..ClientConfig::default()
        })
        .map_err(tls_setup)?;
        let (host, events) = (host.to_owned(), self.events.clone());
        let env = self.env().clone();
        let auth = blocking(move || login::credentials(&host, &env, &events));
        Ok((client, auth.await))
    }
}

fn is_loopback(host: &str) -> bool {
    Url::parse(&format!("https://{host}")).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

/// A certificate that is not trusted still counts as TLS.
async fn lacks_tls(client: &reqwest::Client, host: &str) -> bool {
    let answer = client.head(format!("https://{host}/v2/")).send().await;
    answer.is_err_and(|error| !causes(&error).contains("certificate"))
}

impl Registry<'_> {
    /// The manifest's bytes, checked against the digest if the address pins one.
    pub async fn manifest(&self) -> Result<Vec<u8>> {
        let image = &self.address.reference;
        let pull = || async {
            let accept = [OCI_IMAGE_MEDIA_TYPE];
            let pulled = self.client.pull_manifest_raw(image, &self.auth, &accept);
            pulled.await.map_err(|error| self.failure(error))
        };
        let (bytes, _) = retry(&self.net.events, &self.address.to_string(), pull).await?;
        match self.address.pinned() {
            Some(pinned) if pinned != sha256_hex(&bytes) => Err(self.wrong_digest()),
            _ => Ok(bytes.into()),
        }
    }

    /// The blob with this hex digest, checked against it.
    pub async fn blob(&self, sha256: &str, limit: u64) -> Result<Blob> {
        let (image, shown) = (&self.address.reference, self.address.to_string());
        let digest = format!("sha256:{sha256}");
        let host = image.resolve_registry();
        self.client.store_auth_if_needed(host, &self.auth).await;
        let pull = || async {
            let body = self.client.pull_blob_stream(image, digest.as_str()).await;
            let body = body.map_err(|error| self.failure(error))?;
            Transfer::new(&self.net.events, &shown, body.content_length)
                .receive(
                    body.stream.map_err(|error| self.failure(error.into())),
                    limit,
                )
                .await
        };
        let blob = retry(&self.net.events, &shown, pull).await?;
        match blob.sha256() == sha256 {
            true => Ok(blob),
            false => Err(self.wrong_digest()),
        }
    }

    /// Uploads `blobs`, and then the manifest that names them.
    pub async fn push(&self, blobs: &[Bytes], manifest: &Bytes) -> Result<()> {
        let (client, image) = (&self.client, &self.address.reference);
        let push = || async {
            let operation = RegistryOperation::Push;
            client.auth(image, &self.auth, operation).await?;
            for blob in blobs {
                let digest = format!("sha256:{}", sha256_hex(blob));
                client.push_blob(image, blob.clone(), &digest).await?;
            }
            let media_type = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            let pushed = client.push_manifest_raw(image, manifest.clone(), media_type);
            pushed.await.map(drop)
        };
        let attempt = || async { push().await.map_err(|error| self.failure(error)) };
        retry(&self.net.events, &self.address.to_string(), attempt).await
    }

    fn wrong_digest(&self) -> Error {
        let message = format!("{} served other bytes than the digest names", self.address);
        Error::new(code::net::WRONG_DIGEST, message)
            .hint("the registry or a proxy is damaged or has been tampered with: push it again")
    }

    fn failure(&self, error: OciError) -> FetchFailure {
        let shown = self.address.to_string();
        let why = match self.auth {
            RegistryAuth::Anonymous => "Docker has no login for it",
            _ => "Docker's login has the wrong password, or no right to this repository",
        };
        let host = self.address.reference.registry();
        let login = format!("{why}: run `docker login {host}`, or check DOCKER_CONFIG");
        match (status_of(&error), &error) {
            (Some(status), _) => status_failure(&shown, status, None, &login),
            (_, OciError::RequestError(error)) => transport_failure(&shown, error),
            (_, OciError::DigestError(_)) => self.wrong_digest().into(),
            (_, OciError::IoError(error)) => {
                if error.get_ref().is_some_and(|e| e.is::<DigestError>()) {
                    return self.wrong_digest().into();
                }
                let message = format!("the download of {shown} broke off");
                let error = Error::new(code::net::UNREACHABLE, message).hint("try again");
                FetchFailure::Transient(error, None)
            }
            _ => Error::new(code::net::REFUSED, format!("{shown}: {}", causes(&error)))
                .hint("check that the host is an OCI registry")
                .into(),
        }
    }
}

/// The HTTP status that an error stands for, where there is one.
fn status_of(error: &OciError) -> Option<StatusCode> {
    match error {
        OciError::UnauthorizedError { .. } | OciError::AuthenticationFailure(_) => {
            Some(StatusCode::UNAUTHORIZED)
        }
        OciError::ImageManifestNotFoundError(_) => Some(StatusCode::NOT_FOUND),
        OciError::ServerError { code, .. } => StatusCode::from_u16(*code).ok(),
        OciError::RequestError(error) => error.status(),
        OciError::RegistryError { envelope, .. } => match envelope.errors.first()?.code {
            OciErrorCode::BlobUnknown
            | OciErrorCode::ManifestUnknown
            | OciErrorCode::NameUnknown
            | OciErrorCode::NotFound => Some(StatusCode::NOT_FOUND),
            OciErrorCode::Unauthorized => Some(StatusCode::UNAUTHORIZED),
            OciErrorCode::Denied => Some(StatusCode::FORBIDDEN),
            OciErrorCode::Toomanyrequests => Some(StatusCode::TOO_MANY_REQUESTS),
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_dot_is_not_docker_hub() {
        let address = OciReference::parse("oci://registry/charts/api:1.0").unwrap();
        assert_eq!(address.to_string(), "oci://registry/charts/api:1.0");
    }

    #[test]
    fn a_digest_beats_the_tag_beside_it() {
        let hex = "ab".repeat(32);
        let address = OciReference::parse(&format!("oci://r.test:5000/a:v1@sha256:{hex}")).unwrap();
        assert_eq!(address.pinned(), Some(hex.as_str()));
        assert!(
            !OciReference::parse("oci://r.test:5000/a")
                .unwrap()
                .is_versioned()
        );
    }

    #[test]
    fn malformed_addresses_are_refused_without_showing_a_password() {
        for text in [
            "r.test/a",
            "oci://r.test",
            "oci:///a",
            "oci://r.test/A",
            "oci://r.test/a/../b",
            "oci://r.test/a@sha256:12",
            "oci://me:hunter2@r.test/a",
        ] {
            let error = OciReference::parse(text).unwrap_err();
            assert_eq!(error.code, code::net::BAD_ADDRESS, "{text}");
            assert!(!error.message.contains("hunter2"));
        }
    }

    #[test]
    fn only_this_machine_counts_as_loopback() {
        for host in ["localhost:5000", "127.0.0.1", "[::1]:5000"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in [
            "localhost.example.org",
            "127.0.0.1.example.org",
            "192.0.2.1",
        ] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
