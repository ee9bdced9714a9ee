//! The server's certificate, which is read again for each connection so that it can be renewed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use diagnostics::{Error, Result, code};
use fetch::locked;
use fetch::net::{client_identity, crypto_provider};

/// The PEM files of a certificate chain and its key.
#[derive(Debug, Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// The files, and the last good pair from them.
#[derive(Debug)]
struct Renewable(TlsFiles, Mutex<Arc<CertifiedKey>>);

impl TlsFiles {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor> {
        let unusable = |why: String| {
            let message = format!(
                "cannot use the certificate {}: {why}",
                self.certificate.display()
            );
            Error::new(code::server::CONFIG, message)
                .hint("check --tls-cert-file and --tls-key-file")
        };
        let first = self.read().map_err(unusable)?;
        let resolver = Arc::new(Renewable(self.clone(), Mutex::new(first)));
        let builder = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions();
        let config = builder
            .map_err(|error| unusable(error.to_string()))?
            .with_no_client_auth()
            .with_cert_resolver(resolver);
        Ok(Arc::new(config).into())
    }

    fn read(&self) -> Result<Arc<CertifiedKey>, String> {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
        };
        let pair = client_identity(&read(&self.certificate)?, &read(&self.key)?)?;
        if pair.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
            return Err("the key is another certificate's".into());
        }
        Ok(Arc::new(pair))
    }
}

impl ResolvesServerCert for Renewable {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        match self.0.read() {
            Ok(pair) => *locked(&self.1) = pair,
            Err(why) => tracing::warn!("keeping the old certificate: {why}"),
        }
        Some(locked(&self.1).clone())
    }
}
