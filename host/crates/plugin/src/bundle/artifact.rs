//! A bundle in a registry: an OCI artifact whose one layer is a tar of its files.

use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::Bytes;
use serde_json::{Value, json};

use super::files::{Bundle, Files, LOCK, SIGNATURE, TOML, WASM, is_folder_name};
use diagnostics::{Error, Result, code};
use fetch::net::{Net, OciReference, sha256_hex};
use fetch::source::{self, Cache, MAX_DOWNLOAD};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// Registries, old ones too, take the config's type as the artifact's.
const CONFIG_TYPE: &str = "application/vnd.armada-run.bundle.config.v1+json";
/// Not compressed, so that no compressor's version can change the digest.
const LAYER_TYPE: &str = "application/vnd.armada-run.bundle.layer.v1.tar";
const CONFIG: &[u8] = b"{}";

impl Bundle {
    /// Uploads a signed bundle, and returns its address by digest.
    pub async fn push(&self, reference: &OciReference, net: &Net) -> Result<OciReference> {
        self.parsed_signature()?;
        if reference.pinned().is_some() {
            return Err(
                Error::new(code::net::BAD_ADDRESS, "a bundle is pushed to a tag")
                    .hint("write oci://HOST/NAME:TAG; the digest is printed afterwards"),
            );
        }
        let layer = self.pack().map_err(|error| {
            Error::new(
                code::bundle::UNWRITABLE,
                format!("cannot pack the bundle: {error}"),
            )
        })?;
        let manifest = Bytes::from(manifest(&layer));
        let blobs = [Bytes::from_static(CONFIG), layer.into()];
        net.registry(reference, None)
            .await?
            .push(&blobs, &manifest)
            .await?;
        Ok(reference.pin(&sha256_hex(&manifest)))
    }

    pub(super) async fn pull(reference: &OciReference, net: &Net, cache: &Cache) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            let message = format!("{reference} is not a plugin bundle: {why}");
            Error::new(code::bundle::NOT_A_BUNDLE, message)
                .hint("upload bundles with `armada-run plugin push`")
        };
        let pulled = source::pull(reference, &[LAYER_TYPE], None, net, cache).await?;
        let pulled = pulled.ok_or_else(|| refuse(&"it has no layer of that type"))?;
        let layer = pulled.layer.into_bytes()?;
        Self::unpack(&layer, pulled.pinned.to_string()).map_err(|error| refuse(&error))
    }

    /// Holds no time, owner or mode of this machine's, so one bundle has one digest.
    pub(super) fn pack(&self) -> io::Result<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (name, bytes) in self.files() {
            let mut header = tar::Header::new_ustar();
            header.set_entry_type(tar::EntryType::Regular);
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            tar.append_data(&mut header, name, bytes)?;
        }
        let layer = tar.into_inner()?;
        if layer.len() as u64 > MAX_DOWNLOAD {
            return Err(io::Error::other(format!(
                "it is over {} MiB",
                MAX_DOWNLOAD >> 20
            )));
        }
        Ok(layer)
    }

    /// Takes only what [`Self::pack`] writes, since these names may become paths.
    pub(super) fn unpack(layer: &[u8], origin: String) -> io::Result<Self> {
        let stray = |name: &str| io::Error::other(format!("it holds `{}`", name.escape_debug()));
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(layer).entries()?.raw(true) {
            let mut entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if !entry.header().entry_type().is_file() || files.contains_key(&name) {
                return Err(stray(&name));
            }
            entry.read_to_end(files.entry(name).or_default())?;
        }
        let mut bundle = Self {
            origin,
            lock: files.remove(LOCK),
            signature: files.remove(SIGNATURE),
            ..Self::default()
        };
        while let Some((name, toml)) = files.pop_first() {
            let folder = match name.split_once('/') {
                Some((folder, TOML)) if is_folder_name(folder) => folder,
                _ => return Err(stray(&name)),
            };
            let wasm = files.remove(&format!("{folder}/{WASM}"));
            let wasm =
                wasm.ok_or_else(|| io::Error::other(format!("{folder}/{WASM} is missing")))?;
            bundle
                .plugins
                .insert(folder.to_owned(), Files { toml, wasm });
        }
        Ok(bundle)
    }
}

/// Keys are in alphabetical order, so the bytes do not depend on how maps are kept.
pub(super) fn manifest(layer: &[u8]) -> String {
    let descriptor = |media_type: &str, bytes: &[u8]| -> Value {
        let digest = format!("sha256:{}", sha256_hex(bytes));
        json!({"digest": digest, "mediaType": media_type, "size": bytes.len()})
    };
    json!({
        "config": descriptor(CONFIG_TYPE, CONFIG),
        "layers": [descriptor(LAYER_TYPE, layer)],
        "mediaType": MANIFEST_TYPE,
        "schemaVersion": 2,
    })
    .to_string()
}
