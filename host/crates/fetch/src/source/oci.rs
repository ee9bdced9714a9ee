//! Artifacts in OCI registries, through the cache.

use serde_json::Value;

use super::{Cache, MAX_DOWNLOAD};
use crate::net::{Blob, Net, OciReference, sha256_hex, sha256_of};
use diagnostics::{Error, Result, code};
use manifest::Source;

/// Helm's media type for a chart, and the one that it used before 3.7.
const CHART_TYPES: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];

/// One layer of an artifact.
pub struct Pulled {
    /// The artifact's address by digest.
    pub pinned: OciReference,
    pub layer: Blob,
}

/// The first layer that has one of `media_types`, if any does.
///
/// A tag is always asked for again. What a digest names is taken from the cache.
pub async fn pull(
    address: &OciReference,
    media_types: &[&str],
    proxy: Option<&str>,
    net: &Net,
    cache: &Cache,
) -> Result<Option<Pulled>> {
    net.allowlist().check_address(&address.unversioned())?;
    let cached = match address.pinned() {
        Some(sha256) => cache.get(sha256).await,
        None => None,
    };
    let manifest = match cached {
        Some(blob) => blob.into_bytes()?,
        None => {
            let manifest = net.registry(address, proxy).await?.manifest().await?;
            cache.put_bytes(manifest).await?.into_bytes()?
        }
    };
    let parsed: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let mut layers = parsed["layers"].as_array().into_iter().flatten();
    let wanted = layers.find(|layer| media_types.iter().any(|it| layer["mediaType"] == *it));
    let Some(sha256) = wanted.and_then(|layer| sha256_of(layer["digest"].as_str()?)) else {
        return Ok(None);
    };
    let layer = match cache.get(sha256).await {
        Some(layer) => layer,
        None => {
            let registry = net.registry(address, proxy).await?;
            cache.put(registry.blob(sha256, MAX_DOWNLOAD).await?).await
        }
    };
    let pinned = address.pin(&sha256_hex(&manifest));
    Ok(Some(Pulled { pinned, layer }))
}

/// The archive of an `oci` source.
pub(super) async fn chart(source: &Source, net: &Net, cache: &Cache) -> Result<Blob> {
    let address = address_of(source)?;
    let proxy = source.proxy_server.as_deref();
    let pulled = pull(&address, &CHART_TYPES, proxy, net, cache).await?;
    let message = format!("{address} is not a Helm chart");
    let error = Error::new(code::source::INVALID, message).hint("upload charts with `helm push`");
    Ok(pulled.ok_or(error)?.layer)
}

pub(super) fn address_of(source: &Source) -> Result<OciReference> {
    let location = source.location.trim_end_matches('/');
    // A tag cannot hold a version's `+`, so Helm pushes it as `_`.
    let parse = |text: &str| OciReference::parse(&text.replace('+', "_"));
    let address = parse(location)?;
    let invalid = |why: &str, hint: &str| {
        let location = crate::net::shown(location);
        Err(Error::new(code::source::INVALID, format!("{location} {why}")).hint(hint))
    };
    match (source.reference.as_deref(), address.is_versioned()) {
        (None, true) => Ok(address),
        (Some(digest), false) if digest.starts_with("sha256:") => {
            parse(&format!("{location}@{digest}"))
        }
        (Some(tag), false) => parse(&format!("{location}:{tag}")),
        (None, false) => invalid("has no version", "set `reference` to a version or a digest"),
        (Some(_), true) => invalid("has two versions", "drop the one in `location`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(location: &str, reference: Option<&str>) -> Result<String> {
        let source = Source {
            location: location.into(),
            reference: reference.map(Into::into),
            ..Source::default()
        };
        address_of(&source).map(|address| address.to_string())
    }

    #[test]
    fn a_chart_is_named_by_exactly_one_version() {
        let digest = format!("sha256:{}", "0".repeat(64));
        let by_digest = address("oci://r.test/a", Some(&digest));
        assert_eq!(by_digest.unwrap(), format!("oci://r.test/a@{digest}"));
        let by_tag = address("oci://r.test:5000/a/", Some("1.0.0+b7"));
        assert_eq!(by_tag.unwrap(), "oci://r.test:5000/a:1.0.0_b7");
        assert_eq!(
            address("oci://r.test/a:2", None).unwrap(),
            "oci://r.test/a:2"
        );
        assert!(address("oci://r.test:5000/a", None).is_err());
        assert!(address("oci://r.test/a:2", Some("3")).is_err());
    }
}
