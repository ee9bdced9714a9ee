//! Artifacts in OCI registries, through the cache.

use serde_json::Value;

use super::{Cache, MAX_DOWNLOAD};
use crate::net::{Blob, Net, OciReference, sha256_hex, sha256_of};
use crate::range::Range;
use crate::version::Version;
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
pub(super) async fn chart(source: &Source, net: &Net, cache: &Cache) -> Result<Pulled> {
    let reference = highest_in_range(source, net)
        .await?
        .or(source.reference.clone());
    let address = address_of(&Source {
        reference,
        ..source.clone()
    })?;
    let proxy = source.proxy_server.as_deref();
    let pulled = pull(&address, &CHART_TYPES, proxy, net, cache).await?;
    let message = format!("{address} is not a Helm chart");
    let error = Error::new(code::source::INVALID, message).hint("upload charts with `helm push`");
    pulled.ok_or(error)
}

/// The tag that `reference` chooses, if it is a range.
async fn highest_in_range(source: &Source, net: &Net) -> Result<Option<String>> {
    let is_range = |text: &&str| {
        text.contains(['~', '^', '<', '>', '=', '*', ' ', '|']) || text.ends_with(".x")
    };
    let reference = source.reference.as_deref().filter(is_range);
    let Some((reference, range)) = reference.and_then(|text| Some((text, Range::parse(text)?)))
    else {
        return Ok(None);
    };
    let address = repository(source)?;
    let tags = net
        .registry(&address, source.proxy_server.as_deref())
        .await?
        .tags()
        .await?;
    let tags = Vec::from_iter(tags.iter().map(|tag| tag.replace('_', "+")));
    let versions = tags
        .iter()
        .filter_map(|tag| Some((Version::parse(tag)?, tag)));
    let (_, tag) = versions
        .filter(|(version, _)| range.allows(version))
        .max()
        .ok_or_else(|| {
            let message = format!(
                "no version in {} matches `{reference}`",
                address.unversioned()
            );
            Error::new(code::source::NOT_FOUND, message)
                .hint("check `reference` against the registry's tags")
        })?;
    Ok(Some(tag.clone()))
}

pub(super) fn names_a_digest(source: &Source) -> bool {
    address_of(source).is_ok_and(|address| address.pinned().is_some())
}

/// What `location` alone names.
pub(super) fn repository(source: &Source) -> Result<OciReference> {
    parse(source.location.trim_end_matches('/'))
}

/// A tag cannot hold a version's `+`, so Helm pushes it as `_`.
fn parse(text: &str) -> Result<OciReference> {
    OciReference::parse(&text.replace('+', "_"))
}

fn address_of(source: &Source) -> Result<OciReference> {
    let location = source.location.trim_end_matches('/');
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
        (None, false) => invalid(
            "has no version",
            "set `reference` to a version, a range or a digest",
        ),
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
