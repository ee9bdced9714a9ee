//! TLS for every client, set up to accept what Go's `crypto/tls` accepts.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};

use super::p521::{self, P521Key};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds without CMake"
)]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    let mut provider = crypto::ring::default_provider();
    let ring = provider.signature_verification_algorithms;
    let handshakes = [(p521::SCHEME, p521::FOR_HANDSHAKES)];
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [ring.all, p521::FOR_CERTIFICATES].concat().leak(),
        mapping: [ring.mapping, &handshakes].concat().leak(),
    };
    Arc::new(provider)
});

/// The cryptography behind every connection.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::clone(&PROVIDER)
}

/// Makes ours the default provider of rustls. Idempotent.
pub fn install_crypto() {
    // It fails only when a provider is in place already.
    let _ = CryptoProvider::clone(&PROVIDER).install_default();
}

/// Which servers a client accepts.
#[derive(Clone, PartialEq)]
pub enum TrustedServers {
    Any,
    /// Those that these certificates vouch for.
    Only(Vec<CertificateDer<'static>>),
    /// Also those that the system's authorities vouch for.
    SystemAnd(Vec<CertificateDer<'static>>),
}

impl TrustedServers {
    /// The configuration of a client that shows `identity` when it is asked for one.
    pub fn client_config(self, identity: Option<CertifiedKey>) -> Result<ClientConfig, Error> {
        let verifier = Verifier(match self {
            Self::Any => None,
            Self::Only(own) => Some(Roots::lazily(|| own)),
            Self::SystemAnd(own) => Some(Roots::lazily(|| {
                [own, rustls_native_certs::load_native_certs().certs].concat()
            })),
        });
        let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match identity {
            // Unlike `with_client_auth_cert`, this takes an X.509 v1 certificate.
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        })
    }
}

/// The certificates in PEM text, or what is wrong with it.
pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err("it holds no certificate".to_owned()),
        read => read.map_err(|_| "it is not valid PEM".to_owned()),
    }
}

/// A client's certificate and key from PEM text, or what is wrong with them.
pub fn client_identity(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey, String> {
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "its key is not unencrypted PEM")?;
    let key = match P521Key::read(&key) {
        Some(key) => Arc::new(key),
        None => PROVIDER.key_provider.load_private_key(key).map_err(
            |_| "its key is none of RSA (2048 to 4096 bits), P-256, P-384, P-521 and Ed25519",
        )?,
    };
    Ok(CertifiedKey::new(certificates(certificate)?, key))
}

/// Whether a connection failed because of the server's certificate.
pub(super) fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    // An `io::Error` leaves the error that it wraps out of its sources.
    let inner = match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    matches!(error.downcast_ref(), Some(Error::InvalidCertificate(_)))
        || inner.is_some_and(is_untrusted)
}

#[derive(Debug)]
struct Roots {
    store: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

/// Loaded at the first handshake: the system's are slow to read, and plain HTTP needs none.
type LazyRoots = LazyLock<Roots, Box<dyn FnOnce() -> Roots + Send>>;

impl Roots {
    fn lazily(load: impl FnOnce() -> Vec<CertificateDer<'static>> + Send + 'static) -> LazyRoots {
        LazyLock::new(Box::new(|| {
            let (mut store, certificates) = (RootCertStore::empty(), load());
            store.add_parsable_certificates(certificates.iter().cloned());
            Self {
                store,
                certificates,
            }
        }))
    }
}

/// With no roots, it checks nothing.
#[derive(Debug)]
struct Verifier(Option<LazyRoots>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.0 else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(server)?;
        let all = PROVIDER.signature_verification_algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots.store,
            intermediates,
            now,
            all,
        ) {
            // `openssl req -x509` marks a certificate as an authority. Go lets a server show one
            // that is itself trusted (`Certificate.Verify` in crypto/x509). webpki has checked
            // the dates before it objects to the mark.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !roots.certificates.contains(server) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            other => other?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        match self.0 {
            Some(_) => crypto::verify_tls12_signature(message, server, signature, algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        match self.0 {
            Some(_) => crypto::verify_tls13_signature(message, server, signature, algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}
