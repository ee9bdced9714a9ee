//! Public keys, and the list of those that the operator trusts.

use std::path::{Path, PathBuf};

use p256::ecdsa::signature::Verifier;
use p256::ecdsa::{Signature, VerifyingKey};
use p256::pkcs8::spki::SubjectPublicKeyInfoRef;
use p256::pkcs8::{DecodePublicKey, EncodePublicKey, PrivateKeyInfoRef};
use pem::{EncodeConfig, LineEnding, Pem};

use super::files::LOCK;
use super::folder::{MAX_TEXT, read_at_most};
use diagnostics::{Error, Location, Result, code};
use fetch::{Env, net::sha256_hex};

const VARIABLE: &str = "ARMADA_RUN_TRUST";
const LABEL: &str = "PUBLIC KEY";

/// An ECDSA P-256 public key.
#[derive(Debug, Clone)]
pub struct PublicKey {
    key: VerifyingKey,
    der: Vec<u8>,
}

impl PublicKey {
    pub(super) fn new(key: VerifyingKey) -> Result<Self> {
        let der = key.to_public_key_der().map_err(bad_key)?.into_vec();
        Ok(Self { key, der })
    }

    /// `sha256:HEX` of its DER form.
    pub fn fingerprint(&self) -> String {
        format!("sha256:{}", sha256_hex(&self.der))
    }

    pub(super) fn to_pem(&self) -> String {
        to_pem(LABEL, &self.der)
    }

    fn from_block(block: &Pem) -> Result<Self> {
        match block.tag() {
            LABEL => VerifyingKey::from_public_key_der(block.contents())
                .map_err(|_| unsupported(block.contents()))
                .and_then(Self::new),
            tag if tag.ends_with("PRIVATE KEY") => Err(bad_key("it is a private key")
                .hint("give the .pub file; the private key stays with whoever signs")),
            tag => Err(bad_key(format!("it is a {}", tag.to_lowercase()))),
        }
    }
}

/// The keys whose signatures are accepted.
#[derive(Debug, Default)]
pub struct Trust(Vec<(PathBuf, PublicKey)>);

impl Trust {
    /// The keys of `--trust` or of `ARMADA_RUN_TRUST`. With both, only those that are in both:
    /// the variable is the CI image's rule, which a job may tighten and not loosen.
    pub fn in_force(flags: &[PathBuf], env: &Env) -> Result<Self> {
        let (mut asked, allowed) = (Self::read(flags, env)?, Self::read(&listed(env)?, env)?);
        if allowed.is_empty() {
            return Ok(asked);
        }
        if asked.is_empty() {
            return Ok(allowed);
        }
        asked
            .0
            .retain(|(_, key)| allowed.0.iter().any(|(_, other)| other.der == key.der));
        if asked.is_empty() {
            let message = format!("no key of --trust is among those of {VARIABLE}");
            return Err(Error::new(code::bundle::UNTRUSTED, message)
                .details(allowed.described())
                .hint(format!(
                    "leave --trust out, or have the key added to {VARIABLE}"
                )));
        }
        Ok(asked)
    }

    /// Whether any key is given, in which case only signed plugins run.
    pub fn is_required(flags: &[PathBuf], env: &Env) -> bool {
        !flags.is_empty() || env.get(VARIABLE).is_some()
    }

    fn read(places: &[PathBuf], env: &Env) -> Result<Self> {
        let mut trust = Self::default();
        for place in places {
            refuse_key_text(place)?;
            let added = read_key(place, env).and_then(|bytes| trust.add(place, &bytes));
            added.map_err(|error| error.at(&Location::file(place.display())))?;
        }
        Ok(trust)
    }

    fn described(&self) -> impl Iterator<Item = String> {
        let keys = self.0.iter();
        keys.map(|(path, key)| format!("trusted: {} ({})", path.display(), key.fingerprint()))
    }

    /// Whether no key is trusted, and so none is required.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        for block in blocks(bytes)? {
            self.0
                .push((path.to_owned(), PublicKey::from_block(&block)?));
        }
        Ok(())
    }

    /// The trusted key that made `signature` of `lock`.
    pub(super) fn signer(&self, lock: &[u8], signature: &Signature) -> Result<&PublicKey> {
        let find = |bytes: &[u8]| {
            let mut keys = self.0.iter().map(|(_, key)| key);
            keys.find(|key| key.key.verify(bytes, signature).is_ok())
        };
        find(lock).ok_or_else(|| {
            let with_unix_line_ends = String::from_utf8_lossy(lock).replace("\r\n", "\n");
            let hint = match find(with_unix_line_ends.as_bytes()) {
                Some(_) => {
                    "its line ends were converted: mark the bundle `-text` in .gitattributes"
                }
                None => {
                    "have it signed again, or check that the signer's key is one of those above"
                }
            };
            let message = format!(
                "no trusted key signed this {LOCK}: it has changed since, or another key signed it"
            );
            Error::new(code::bundle::UNTRUSTED, message)
                .details(self.described())
                .hint(hint)
        })
    }
}

/// The places in the variable: a list like `PATH`, unless it holds the keys themselves.
fn listed(env: &Env) -> Result<Vec<PathBuf>> {
    let Some(value) = env.get(VARIABLE) else {
        return Ok(Vec::new());
    };
    if value.to_string_lossy().contains("-----") {
        return Ok(vec![format!("env://{VARIABLE}").into()]);
    }
    if value.to_string_lossy().starts_with("env://") {
        return Ok(vec![value.into()]);
    }
    let places: Vec<_> = std::env::split_paths(value)
        .filter(|it| !it.as_os_str().is_empty())
        .collect();
    // A pipeline's variable that expanded to nothing must not switch the check off.
    if places.is_empty() {
        let message = format!("{VARIABLE} is set, but names no key");
        return Err(Error::new(code::bundle::NEEDS_TRUST, message)
            .hint("give it a public key's path, or unset it"));
    }
    Ok(places)
}

/// Refuses a key's text in place of its path, since errors print the path.
pub(super) fn refuse_key_text(place: &Path) -> Result<()> {
    match place.to_string_lossy().contains("-----BEGIN") {
        true => Err(bad_key("its text was given in place of its name")
            .hint("give a file, or env://VARIABLE with no `$`")),
        false => Ok(()),
    }
}

/// Reads a file, or `env://VARIABLE`.
pub(super) fn read_key(place: &Path, env: &Env) -> Result<Vec<u8>> {
    match place
        .to_str()
        .and_then(|place| place.strip_prefix("env://"))
    {
        Some(name) => env
            .get(name)
            .and_then(|key| key.to_str())
            .map(Vec::from)
            .ok_or_else(|| bad_key(format!("{name} is not set to text"))),
        None => read_at_most(place, MAX_TEXT).map_err(bad_key),
    }
}

/// The PEM blocks of a file: at least one.
pub(super) fn blocks(bytes: &[u8]) -> Result<Vec<Pem>> {
    let (text, _) = manifest::decode(bytes);
    // Keys get pasted into YAML and web forms, which indent them and add blank lines.
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect();
    match pem::parse_many(lines.join("\n")) {
        Ok(blocks) if !blocks.is_empty() => Ok(blocks),
        Ok(_) => Err(bad_key("it has no BEGIN and END lines")),
        Err(_) => Err(bad_key(
            "what lies between its BEGIN and END lines is damaged",
        )),
    }
}

pub(super) fn to_pem(label: &str, bytes: &[u8]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new(label, bytes), config)
}

/// Names the kind of a DER key, public or private, that is not P-256.
pub(super) fn unsupported(der: &[u8]) -> Error {
    let public = SubjectPublicKeyInfoRef::try_from(der)
        .map(|key| key.algorithm)
        .ok();
    let algorithm = public.or_else(|| Some(PrivateKeyInfoRef::try_from(der).ok()?.algorithm));
    let id = algorithm.map(|it| it.parameters_oid().unwrap_or(it.oid).to_string());
    let kind = match id.as_deref() {
        Some("1.2.840.113549.1.1.1") => "an RSA",
        Some("1.3.101.112") => "an Ed25519",
        Some("1.3.132.0.34") => "a P-384",
        Some("1.3.132.0.35") => "a P-521",
        _ => return bad_key("it is damaged, or is not an ECDSA P-256 key"),
    };
    bad_key(format!(
        "it is {kind} key, and only ECDSA P-256 is supported"
    ))
}

pub(super) fn bad_key(why: impl std::fmt::Display) -> Error {
    Error::new(code::bundle::BAD_KEY, format!("cannot use the key: {why}"))
        .hint("`armada-run plugin keygen NAME` or `cosign generate-key-pair` makes a pair")
}
