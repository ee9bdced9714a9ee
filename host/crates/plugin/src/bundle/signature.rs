//! `plugins.lock.sig`, in each form that `cosign sign-blob` writes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p256::ecdsa::Signature;
use serde_json::Value;

use super::SecretKey;
use super::files::{Bundle, SIGNATURE};
use diagnostics::{Error, Location, Result, code};

impl Bundle {
    /// The text for `plugins.lock.sig`.
    pub fn signature_by(&self, key: &SecretKey) -> Result<String> {
        Ok(encode(&key.sign(self.lock_bytes()?)))
    }

    pub(super) fn parsed_signature(&self) -> Result<Signature> {
        let bytes = self.signature.as_deref().ok_or_else(|| {
            Error::new(
                code::bundle::UNSIGNED,
                format!("the bundle is not signed: there is no {SIGNATURE}"),
            )
            .at(&Location::file(&self.origin))
            .hint("have it reviewed and signed with `armada-run plugin sign`")
        })?;
        parse(bytes).map_err(|error| error.at(&self.at(SIGNATURE)))
    }
}

/// Plain base64, which every version of cosign verifies.
pub(super) fn encode(signature: &Signature) -> String {
    STANDARD.encode(signature.to_der())
}

/// Takes only the signature itself. A key that comes with it proves nothing, and is never read.
pub(super) fn parse(bytes: &[u8]) -> Result<Signature> {
    let (text, _) = manifest::decode(bytes);
    let encoded = match text.trim() {
        json if json.starts_with('{') => from_json(json)?,
        bare => bare.split_whitespace().collect(),
    };
    let der = STANDARD
        .decode(encoded)
        .map_err(|_| refuse("is not base64"))?;
    Signature::from_der(&der).map_err(|_| refuse("is not an ECDSA P-256 signature"))
}

fn from_json(text: &str) -> Result<String> {
    let json: Value = serde_json::from_str(text).map_err(|_| refuse("is not valid JSON"))?;
    let first = |pointers: [&str; 2]| pointers.into_iter().find_map(|it| json.pointer(it));
    if json.get("dsseEnvelope").is_some() {
        return Err(refuse("is an attestation, not the signature of a file"));
    }
    let certificates = [
        "/verificationMaterial/certificate",
        "/verificationMaterial/x509CertificateChain",
    ];
    if first(certificates).is_some() {
        return Err(refuse(
            "rests on a certificate, and keyless signatures are not supported",
        ));
    }
    let signature = first(["/messageSignature/signature", "/base64Signature"]);
    let signature = signature.and_then(Value::as_str).map(str::to_owned);
    signature.ok_or_else(|| refuse("holds no signature"))
}

fn refuse(why: &str) -> Error {
    Error::new(code::bundle::BAD_SIGNATURE, format!("{SIGNATURE} {why}"))
        .hint("sign with `armada-run plugin sign`, or with `cosign sign-blob --key`")
}
