//! Private keys, encrypted as cosign encrypts them: scrypt, then NaCl's secretbox.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crypto_secretbox::aead::Aead;
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use p256::elliptic_curve::zeroize::Zeroizing;
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::folder::unwritable;
use super::key::{PublicKey, bad_key, blocks, read_key, refuse_key_text, to_pem, unsupported};
use diagnostics::{Error, Location, Result, code};

const LABEL: &str = "ENCRYPTED SIGSTORE PRIVATE KEY";
/// What older versions of cosign write.
const OLD_LABEL: &str = "ENCRYPTED COSIGN PRIVATE KEY";
/// The powers of two that cosign accepts as scrypt's cost. Others could exhaust memory.
const COSTS: [u8; 3] = [15, 16, 17];
const COST: u8 = 16;

/// A key that signs bundles.
pub struct SecretKey(SigningKey);

impl SecretKey {
    /// A new random key.
    pub fn generate() -> Result<Self> {
        loop {
            // One draw in four billion is outside the curve's order.
            if let Ok(key) = SigningKey::from_slice(&*Zeroizing::new(random::<32>()?)) {
                return Ok(Self(key));
            }
        }
    }

    /// Reads a file, or `env://VARIABLE`. Asks for the password only once the key is found sound.
    pub fn read(
        place: &str,
        env: &fetch::Env,
        password: impl FnOnce() -> Result<SecretString>,
    ) -> Result<Self> {
        refuse_key_text(Path::new(place))?;
        let bytes = read_key(Path::new(place), env);
        let key = bytes.and_then(|bytes| EncryptedKey::parse(&bytes)?.open(&password()?));
        key.map_err(|error| error.at(&Location::file(place)))
    }

    /// Writes the pair to two files, neither of which may exist.
    pub fn write(
        &self,
        private: &Path,
        public: &Path,
        password: impl FnOnce() -> Result<SecretString>,
    ) -> Result<()> {
        if let Some(path) = [private, public]
            .into_iter()
            .find(|it| it.symlink_metadata().is_ok())
        {
            let message = format!("{} exists, and a key is never overwritten", path.display());
            return Err(Error::new(code::bundle::EXISTS, message).hint("choose another name"));
        }
        let public_text = self.public()?.to_pem();
        create(private, 0o600, &self.seal(&password()?)?.to_pem())?;
        create(public, 0o644, &public_text).inspect_err(|_| drop(fs::remove_file(private)))
    }

    /// The half that `--trust` takes.
    pub fn public(&self) -> Result<PublicKey> {
        PublicKey::new(*self.0.verifying_key())
    }

    /// Deterministic (RFC 6979), so that signing again keeps a bundle's digest.
    pub(super) fn sign(&self, bytes: &[u8]) -> Signature {
        self.0.sign(bytes)
    }

    fn seal(&self, password: &SecretString) -> Result<EncryptedKey> {
        let (salt, nonce) = (random::<32>()?.to_vec(), random()?);
        let der = self.0.to_pkcs8_der().map_err(bad_key)?;
        let ciphertext = cipher(password, &salt, COST)?.encrypt(&nonce.into(), der.as_bytes());
        Ok(EncryptedKey {
            cost: COST,
            salt,
            nonce,
            ciphertext: ciphertext.map_err(bad_key)?,
        })
    }
}

/// The body of a private key's file.
struct EncryptedKey {
    cost: u8,
    salt: Vec<u8>,
    nonce: [u8; 24],
    ciphertext: Vec<u8>,
}

impl EncryptedKey {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let blocks = blocks(bytes)?;
        let Some(block) = blocks
            .iter()
            .find(|it| [LABEL, OLD_LABEL].contains(&it.tag()))
        else {
            return Err(
                bad_key("it is not an encrypted private key in cosign's format")
                    .hint("give the .key file; `cosign import-key-pair` converts other P-256 keys"),
            );
        };
        let json = serde_json::from_slice(block.contents()).unwrap_or_default();
        Self::from_json(&json)
            .ok_or_else(|| bad_key("it is damaged, or not encrypted as cosign encrypts keys"))
    }

    fn from_json(json: &Value) -> Option<Self> {
        let bytes = |pointer| STANDARD.decode(json.pointer(pointer)?.as_str()?).ok();
        let params = json.pointer("/kdf/params")?;
        let is_known = json.pointer("/kdf/name")? == "scrypt"
            && json.pointer("/cipher/name")? == "nacl/secretbox";
        Some(Self {
            cost: COSTS
                .into_iter()
                .find(|cost| is_known && *params == scrypt_params(*cost))?,
            salt: bytes("/kdf/salt")?,
            nonce: bytes("/cipher/nonce")?.try_into().ok()?,
            ciphertext: bytes("/ciphertext")?,
        })
    }

    fn to_pem(&self) -> String {
        let json = json!({
            "kdf": {"name": "scrypt", "params": scrypt_params(self.cost), "salt": STANDARD.encode(&self.salt)},
            "cipher": {"name": "nacl/secretbox", "nonce": STANDARD.encode(self.nonce)},
            "ciphertext": STANDARD.encode(&self.ciphertext),
        });
        to_pem(LABEL, json.to_string().as_bytes())
    }

    fn open(&self, password: &SecretString) -> Result<SecretKey> {
        let der = cipher(password, &self.salt, self.cost)?
            .decrypt(&self.nonce.into(), self.ciphertext.as_slice())
            .map(Zeroizing::new)
            .map_err(|_| {
                Error::new(code::bundle::PASSWORD, "wrong password for the private key")
                    .hint("set COSIGN_PASSWORD to the one that the key was made with")
            })?;
        SigningKey::from_pkcs8_der(&der)
            .map(SecretKey)
            .map_err(|_| unsupported(&der))
    }
}

fn scrypt_params(cost: u8) -> Value {
    json!({"N": 1_u64 << cost, "r": 8, "p": 1})
}

fn cipher(password: &SecretString, salt: &[u8], cost: u8) -> Result<XSalsa20Poly1305> {
    let params = scrypt::Params::new(cost, 8, 1).map_err(bad_key)?;
    let mut key = Zeroizing::new([0; 32]);
    scrypt::scrypt(
        password.expose_secret().as_bytes(),
        salt,
        &params,
        &mut *key,
    )
    .map_err(bad_key)?;
    XSalsa20Poly1305::new_from_slice(&*key).map_err(bad_key)
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(bad_key)?;
    Ok(bytes)
}

fn create(path: &Path, mode: u32, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        let written = file
            .write_all(text.as_bytes())
            .and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(fs::remove_file(path)))
    };
    write().map_err(|error| unwritable(path, &error))
}
