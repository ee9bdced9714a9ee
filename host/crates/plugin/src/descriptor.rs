//! `plugin.toml`: who a plugin is, what it claims and what it asks for.

use serde::{Deserialize, Serialize};

use super::pattern::{self, InvalidValue};
use diagnostics::{Error, Location, Result, code};
use manifest::{Capabilities, Source};

/// A valid `plugin.toml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub claims: Claims,
    /// The most that a site can grant it.
    #[serde(default)]
    pub asks: Capabilities,
}

/// The types that go to a plugin without the site naming it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Claims {
    /// `PLURAL.GROUP` or `*.SUFFIX`.
    pub waiter: Vec<String>,
    /// Values of a chart's `source.type`.
    pub source: Vec<String>,
}

impl Descriptor {
    /// Reads and checks a `plugin.toml`. `folder` is only for messages.
    pub fn parse(toml: &[u8], folder: &str) -> Result<Self> {
        let file = format!("{}/plugin.toml", folder.trim_end_matches('/'));
        let (text, garbled) = manifest::decode(toml);
        let error = |message: String, offset: Option<usize>| {
            Error::new(code::plugin::DESCRIPTOR, message).at(&locate(&file, &text, offset))
        };
        if garbled {
            let offset = text.find(char::REPLACEMENT_CHARACTER);
            return Err(error("plugin.toml is not UTF-8".into(), offset).hint("save it as UTF-8"));
        }
        let descriptor: Self = toml::from_str(&text).map_err(|cause| {
            error(
                cause.message().to_owned(),
                cause.span().map(|span| span.start),
            )
            .hint("`armada-run plugin new NAME --kind action` writes a valid plugin.toml")
        })?;
        descriptor.check().map_err(|InvalidValue { value, why }| {
            error(
                format!("`{value}` {why}"),
                text.find(&format!("\"{value}\"")),
            )
        })?;
        Ok(descriptor)
    }

    fn check(&self) -> Result<(), InvalidValue> {
        InvalidValue::unless(
            is_name(&self.name),
            &self.name,
            "cannot be a plugin's name: use lower-case letters, digits and dashes, starting with a letter",
        )?;
        InvalidValue::unless(
            semver::Version::parse(&self.version).is_ok(),
            &self.version,
            "is not a version such as 1.0.0",
        )?;
        for claim in &self.claims.waiter {
            let why = "is not PLURAL.GROUP or *.SUFFIX in lower case";
            InvalidValue::unless(pattern::is_type_pattern(claim), claim, why)?;
            let why = "has no group: write PLURAL.GROUP, which is the name of its CustomResourceDefinition";
            InvalidValue::unless(!pattern::is_short_name(claim), claim, why)?;
            let why = "cannot be claimed: Kubernetes' own types keep the built-in rules";
            InvalidValue::unless(!pattern::is_built_in(claim), claim, why)?;
        }
        for claim in &self.claims.source {
            let why = "cannot be a source type: use lower-case letters, digits and dashes";
            InvalidValue::unless(is_name(claim), claim, why)?;
            let why = "cannot be claimed: it is a built-in source type";
            InvalidValue::unless(!Source::BUILT_IN.contains(&claim.as_str()), claim, why)?;
        }
        pattern::check(&self.asks)
    }
}

/// Whether `name` can name a plugin or a source type.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase()) && pattern::is_dns_label(name)
}

fn locate(file: &str, text: &str, offset: Option<usize>) -> Location {
    let mut location = Location::file(file);
    if let Some(before) = offset.and_then(|offset| text.get(..offset)) {
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        location.line = u32::try_from(before.matches('\n').count() + 1).unwrap_or(0);
        location.column = u32::try_from(column).unwrap_or(0);
    }
    location
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "name = \"widgets\"\nversion = \"1.0.0\"\n";

    #[test]
    fn reads_claims_and_asks_from_a_file_saved_on_windows() {
        let text = format!(
            "\u{feff}{HEAD}[claims]\nwaiter = [\"*.example.org\"]\n[asks]\nenv = [\"A_*\"]\n"
        );
        let descriptor = Descriptor::parse(text.replace('\n', "\r\n").as_bytes(), "p").unwrap();
        assert_eq!(descriptor.claims.waiter, ["*.example.org"]);
        assert_eq!(descriptor.asks.env, ["A_*"]);
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let kube = |resource: &str, verb: &str| {
            format!("[asks]\nkube = [{{resources = [\"{resource}\"], verbs = [\"{verb}\"]}}]")
        };
        for (tail, message) in [
            ("[claims]\nwaiters = []", "unknown field `waiters`"),
            ("[claims]\nwaiter = [\"pods\"]", "cannot be claimed"),
            ("[claims]\nwaiter = [\"*\"]", "cannot be claimed"),
            ("[claims]\nwaiter = [\"*.apps\"]", "cannot be claimed"),
            ("[claims]\nwaiter = [\"jobs.batch\"]", "cannot be claimed"),
            ("[claims]\nwaiter = [\"Kafka.x.io\"]", "lower case"),
            ("[claims]\nsource = [\"git\"]", "built-in source type"),
            ("[asks]\nhttp = [\"https://example.org\"]", "not a host"),
            ("[asks]\nenv = [\"A=B\"]", "not a variable"),
            (&kube("pods/exec", "create"), "subresource"),
            (&kube("pods", "watch"), "not a verb"),
        ] {
            let error = Descriptor::parse(format!("{HEAD}{tail}").as_bytes(), "p/").unwrap_err();
            assert!(error.message.contains(message), "{tail}: {error}");
            let location = error.location.as_ref().unwrap();
            assert_eq!((&*location.file, location.line), ("p/plugin.toml", 4));
        }
    }

    #[test]
    fn a_name_cannot_be_a_path() {
        let error = Descriptor::parse(b"name = \"../x\"\nversion = \"1.0.0\"", "p").unwrap_err();
        assert!(error.message.contains("cannot be a plugin's name"));
    }
}
