//! The address of an artifact in an OCI registry.

use std::fmt;

use url::Url;

use super::address::shown;
use diagnostics::{Error, Result, code};

/// An `oci://HOST/REPOSITORY[:TAG][@sha256:HEX]` address.
#[derive(Debug, Clone)]
pub struct OciReference {
    pub(super) host: String,
    pub(super) repository: String,
    /// A tag, or `sha256:HEX`.
    version: Option<String>,
}

impl OciReference {
    /// The prefix that marks an address.
    pub const SCHEME: &str = "oci://";

    /// Reads an address.
    pub fn parse(text: &str) -> Result<Self> {
        let bad = |why: &str| {
            let message = format!("`{}` is not a registry address: {why}", shown(text));
            Error::new(code::net::BAD_ADDRESS, message)
                .hint("write oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:HEX, in lower case")
        };
        let rest = text.strip_prefix(Self::SCHEME);
        let rest = rest.ok_or_else(|| bad("it does not start with oci://"))?;
        let (host, path) = rest.split_once('/').ok_or_else(|| bad("it has no name"))?;
        if host.contains('@') {
            return Err(bad("it holds a login").hint("log in with `helm registry login` instead"));
        }
        if host.contains(['?', '#', '\\']) || Url::parse(&format!("https://{host}")).is_err() {
            return Err(bad("its host is malformed"));
        }
        let (path, digest) = split(path, '@');
        let (repository, tag) = split(path, ':');
        if !repository.split('/').all(is_name) || !tag.is_none_or(is_tag) {
            return Err(bad("its name, tag or digest is malformed"));
        }
        if digest.is_some_and(|digest| sha256_of(digest).is_none()) {
            return Err(bad("its digest is not a SHA-256"));
        }
        Ok(Self {
            host: host.to_owned(),
            repository: repository.to_owned(),
            version: digest.or(tag).map(str::to_owned),
        })
    }

    /// Whether a tag or a digest was written out.
    pub fn is_versioned(&self) -> bool {
        self.version.is_some()
    }

    /// The repository's address, with no tag or digest.
    pub fn unversioned(&self) -> String {
        format!("{}{}/{}", Self::SCHEME, self.host, self.repository)
    }

    pub(super) fn version(&self) -> &str {
        self.version.as_deref().unwrap_or("latest")
    }

    /// The hex digest of the manifest, if the address pins one.
    pub fn pinned(&self) -> Option<&str> {
        sha256_of(self.version())
    }

    /// The same repository, at the manifest with this hex digest.
    pub fn pin(&self, sha256: &str) -> Self {
        Self {
            version: Some(format!("sha256:{sha256}")),
            ..self.clone()
        }
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.pinned().is_some() { '@' } else { ':' };
        let (host, name, version) = (&self.host, &self.repository, self.version());
        write!(f, "{}{host}/{name}{mark}{version}", Self::SCHEME)
    }
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at)
        .map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_name(segment: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    segment.starts_with(is_plain)
        && segment.ends_with(is_plain)
        && segment.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn is_tag(tag: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128
        && tag.starts_with(is_plain)
        && tag.chars().all(|c| is_plain(c) || ".-".contains(c))
}

/// The hex digits of `sha256:HEX`, unless it is of another kind or malformed.
pub fn sha256_of(digest: &str) -> Option<&str> {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let hex = digest.strip_prefix("sha256:")?;
    (hex.len() == 64 && hex.bytes().all(is_hex)).then_some(hex)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_dot_is_not_docker_hub() {
        let address = OciReference::parse("oci://registry/charts/api:1.0").unwrap();
        assert_eq!(address.to_string(), "oci://registry/charts/api:1.0");
    }

    #[test]
    fn a_digest_beats_the_tag_beside_it() {
        let hex = "ab".repeat(32);
        let address = OciReference::parse(&format!("oci://r.test:5000/a:v1@sha256:{hex}")).unwrap();
        assert_eq!(address.pinned(), Some(hex.as_str()));
        assert!(
            !OciReference::parse("oci://r.test:5000/a")
                .unwrap()
                .is_versioned()
        );
    }

    #[test]
    fn malformed_addresses_are_refused_without_showing_a_password() {
        for text in [
            "r.test/a",
            "oci://r.test",
            "oci:///a",
            "oci://r.test/A",
            "oci://r.test/a/../b",
            "oci://r.test/a@sha256:12",
            "oci://me:hunter2@r.test/a",
        ] {
            let error = OciReference::parse(text).unwrap_err();
            assert_eq!(error.code, code::net::BAD_ADDRESS, "{text}");
            assert!(!error.message.contains("hunter2"));
        }
    }
}
