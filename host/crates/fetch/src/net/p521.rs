//! ECDSA on the curve P-521, which Go has and ring lacks.

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::pkcs8::DecodePrivateKey;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use rustls_pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, alg_id,
};
use sha2::{Digest, Sha256, Sha384, Sha512};

pub(super) const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;
pub(super) static FOR_HANDSHAKES: &[&dyn SignatureVerificationAlgorithm] =
    &[&HashAlgorithm::Sha512];
pub(super) static FOR_CERTIFICATES: &[&dyn SignatureVerificationAlgorithm] = &[
    &HashAlgorithm::Sha256,
    &HashAlgorithm::Sha384,
    &HashAlgorithm::Sha512,
];

#[derive(Debug, Clone)]
pub(super) struct P521Key(p521::ecdsa::SigningKey);

impl P521Key {
    pub fn read(der: &PrivateKeyDer<'_>) -> Option<Self> {
        let key = match der {
            PrivateKeyDer::Sec1(_) => p521::SecretKey::from_sec1_der(der.secret_der()).ok(),
            _ => p521::SecretKey::from_pkcs8_der(der.secret_der()).ok(),
        };
        Some(Self(key?.into()))
    }
}

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered
            .contains(&SCHEME)
            .then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signed = self.0.try_sign(message);
        let signature: Signature = signed.map_err(|it| rustls::Error::General(it.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

/// The hash that a signature was made with.
#[derive(Debug)]
enum HashAlgorithm {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for HashAlgorithm {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // Leading zeros keep a hash's value, and make it as long as the library wants it.
        let hash = match self {
            Self::Sha256 => [&[0; 32][..], &Sha256::digest(message)].concat(),
            Self::Sha384 => [&[0; 16][..], &Sha384::digest(message)].concat(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify_prehash(&hash, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}
