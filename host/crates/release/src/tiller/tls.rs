//! TLS to Tiller, with the meaning that Helm 2 gives its flags.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::sign::CertifiedKey;
use rustls_pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio_rustls::TlsConnector;

use super::options::Tls;
use diagnostics::{Error, Result, code};
use fetch::Env;
use fetch::net::{TrustedServers, certificates, client_identity};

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
        let trusted = match tls.verify {
            true => {
                let path = file(&tls.ca_cert, env, "ca.pem");
                TrustedServers::Only(read("--tls-ca-cert", &path, certificates)?)
            }
            false => TrustedServers::Any,
        };
        let identity = identity(tls, env)?;
        let name = tls.hostname.as_deref().unwrap_or(host);
        Self::with(trusted, identity, name)
    }

    /// Checks nothing and shows nothing: enough to learn whether the other side speaks TLS.
    pub(super) fn anonymous() -> Result<Self> {
        Self::with(TrustedServers::Any, None, "localhost")
    }

    fn with(trusted: TrustedServers, identity: Option<CertifiedKey>, name: &str) -> Result<Self> {
        let config = trusted.client_config(identity);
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

fn file(given: &Option<PathBuf>, env: &Env, default: &str) -> PathBuf {
    let home = env.text("HELM_HOME").map(PathBuf::from);
    let default = home
        .or(env.in_home(".helm"))
        .unwrap_or_default()
        .join(default);
    given.clone().unwrap_or(default)
}

fn read<T>(flag: &str, path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T> {
    let pem = std::fs::read(path).map_err(|error| error.to_string());
    pem.and_then(|pem| parse(&pem)).map_err(|why| {
        let message = format!("cannot use {}: {why}", path.display());
        Error::new(code::tiller::SETTINGS, message).hint(format!("give {flag} a PEM file"))
    })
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
    let check = |pem: &[u8]| certificates(pem).map(|_| pem.to_vec());
    let chain = read("--tls-cert", &certificate, check)?;
    read("--tls-key", &key, |key| client_identity(&chain, key)).map(Some)
}
