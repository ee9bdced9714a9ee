//! TLS to Tiller, with the meaning that Helm 2 gives its flags.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio_rustls::TlsConnector;

use super::options::Tls;
use diagnostics::{Error, Result, code};
use fetch::Env;
use fetch::net::{TrustedServers, crypto_provider};

/// Tiller speaks first, but a proxy in front of it may not.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(super) type TillerStream = Box<dyn Duplex>;

/// Our side of a handshake.
pub(super) struct Handshake {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Handshake {
    /// Reads the files that `tls` names, or their defaults.
    pub(super) fn new(tls: &Tls, host: &str, env: &Env) -> Result<Self> {
        let authority = tls.verify.then(|| authority(tls, env)).transpose()?;
        let identity = identity(tls, env)?;
        let name = tls.hostname.as_deref().unwrap_or(host);
        Self::with(authority, identity, name)
    }

    /// Checks nothing and shows nothing: enough to learn whether the other side speaks TLS.
    pub(super) fn anonymous() -> Result<Self> {
        Self::with(None, None, "localhost")
    }

    fn with(
        authority: Option<RootCertStore>,
        identity: Option<CertifiedKey>,
        name: &str,
    ) -> Result<Self> {
        let config = match authority {
            Some(roots) => verifying(roots, identity),
            None => TrustedServers::Any.client_config(identity),
        };
        let mut config =
            config.map_err(|error| Error::new(code::run::INTERNAL, error.to_string()))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let name = ServerName::try_from(name.to_owned()).map_err(|_| {
            Error::new(
                code::tiller::SETTINGS,
                format!("`{name}` is not a host name"),
            )
            .hint("give --tls-hostname the name in Tiller's certificate")
        })?;
        Ok(Self {
            connector: Arc::new(config).into(),
            name,
        })
    }

    /// Shakes hands, and hears whether Tiller takes our certificate, which TLS 1.3 tells only afterwards.
    pub(super) async fn secure(&self, stream: TillerStream) -> io::Result<TillerStream> {
        let mut stream = BufReader::new(self.connector.connect(self.name.clone(), stream).await?);
        if let Ok(Err(refusal)) = tokio::time::timeout(FIRST_BYTE_TIMEOUT, stream.fill_buf()).await
        {
            return Err(refusal);
        }
        Ok(Box::new(stream))
    }
}

/// What a failed handshake means, unless the connection merely broke.
pub(super) fn refusal(error: &io::Error, address: &str) -> Option<Error> {
    let cause = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let (what, hint) = match cause {
        rustls::Error::AlertReceived(_) => (
            "refused our client certificate",
            "give --tls-cert and --tls-key a pair that Tiller's authority signed",
        ),
        rustls::Error::InvalidCertificate(_) => (
            "has a certificate that we cannot trust",
            "check --tls-ca-cert and --tls-hostname; the certificate must have that name as a subjectAltName",
        ),
        _ => (
            "does not speak TLS",
            "leave out --tls and --tls-verify, or start Tiller with -tls",
        ),
    };
    Some(
        Error::new(
            code::tiller::TLS,
            format!("Tiller at {address} {what}: {cause}"),
        )
        .hint(hint),
    )
}

/// The configuration for `--tls-verify`.
fn verifying(
    roots: RootCertStore,
    identity: Option<CertifiedKey>,
) -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(match identity {
        // Unlike `with_client_auth_cert`, this takes the X.509 v1 certificates of old sites.
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    })
}

fn file(given: &Option<PathBuf>, env: &Env, default: &str) -> PathBuf {
    let home = env.text("HELM_HOME").map(PathBuf::from);
    let default = home
        .or(env.in_home(".helm"))
        .unwrap_or_default()
        .join(default);
    given.clone().unwrap_or(default)
}

fn unusable(flag: &str, path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(
        code::tiller::SETTINGS,
        format!("cannot use {}: {why}", path.display()),
    )
    .hint(format!("give {flag} a PEM file"))
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(chain) if chain.is_empty() => Err(unusable(flag, path, "it holds no certificate")),
        read => read.map_err(|error| unusable(flag, path, error)),
    }
}

fn authority(tls: &Tls, env: &Env) -> Result<RootCertStore> {
    let (flag, path) = ("--tls-ca-cert", file(&tls.ca_cert, env, "ca.pem"));
    let mut roots = RootCertStore::empty();
    for certificate in certificates(flag, &path)? {
        roots
            .add(certificate)
            .map_err(|error| unusable(flag, &path, error))?;
    }
    Ok(roots)
}

/// `None` if no file was named, and the default one does not exist.
fn identity(tls: &Tls, env: &Env) -> Result<Option<CertifiedKey>> {
    let (certificate, key) = (
        file(&tls.cert, env, "cert.pem"),
        file(&tls.key, env, "key.pem"),
    );
    if tls.cert.is_none() && tls.key.is_none() && !certificate.exists() {
        return Ok(None);
    }
    let chain = certificates("--tls-cert", &certificate)?;
    let der =
        PrivateKeyDer::from_pem_file(&key).map_err(|error| unusable("--tls-key", &key, error))?;
    let signer = crypto_provider().key_provider.load_private_key(der);
    let signer = signer.map_err(|error| unusable("--tls-key", &key, error))?;
    Ok(Some(CertifiedKey::new(chain, signer)))
}
