//! Names that Helm or Kubernetes would refuse, found before anything is sent to them.

use crate::Labels;
use crate::findings::Findings;
use crate::format::{At, LabelData, Nullable};

const MAX_RELEASE: usize = 53;
const MAX_LABEL: usize = 63;
const MAX_SUBDOMAIN: usize = 253;

const RELEASE_HINT: &str =
    "use lower-case letters, digits, `-` and `.`, with a letter or a digit at each end";

/// A Manifest's prefix. A bad one is reported once, and a stand-in lets its charts be checked.
pub fn prefix<'a>(prefix: &'a At<String>, findings: &mut Findings) -> &'a str {
    if prefix.value.is_empty() || is_subdomain(&format!("{}-x", prefix.value)) {
        return &prefix.value;
    }
    findings.invalid(
        &prefix.at,
        format!(
            "Helm would refuse release names that start with `{}`",
            prefix.value
        ),
        RELEASE_HINT,
    );
    "prefix"
}

/// The full Helm name.
pub fn release(
    chart: &str,
    prefix: &str,
    release: &Nullable,
    findings: &mut Findings,
) -> Option<String> {
    let dash = if prefix.is_empty() { "" } else { "-" };
    let name = format!(
        "{prefix}{dash}{}",
        given(chart, "release", release, findings)?
    );
    if name.len() > MAX_RELEASE {
        let message = format!(
            "release name `{name}` has {} characters, and Helm allows {MAX_RELEASE}",
            name.len()
        );
        findings.invalid(
            &release.0.at,
            message,
            "shorten `release`, or the Manifest's `release_prefix`",
        );
    } else if !is_subdomain(&name) {
        findings.invalid(
            &release.0.at,
            format!("Helm would refuse the release name `{name}`"),
            RELEASE_HINT,
        );
    }
    Some(name)
}

/// A release's namespace.
pub fn namespace(chart: &str, namespace: &Nullable, findings: &mut Findings) -> Option<String> {
    let name = given(chart, "namespace", namespace, findings)?;
    if name.len() > MAX_LABEL || !is_dns_label(name) {
        let hint = format!(
            "use up to {MAX_LABEL} lower-case letters, digits and `-`, with a letter or a digit at each end"
        );
        findings.invalid(
            &namespace.0.at,
            format!("Kubernetes would refuse the namespace `{name}`"),
            hint,
        );
    }
    Some(name.into())
}

fn given<'a>(
    chart: &str,
    key: &str,
    Nullable(name): &'a Nullable,
    findings: &mut Findings,
) -> Option<&'a str> {
    if name.value.is_none() {
        let message = format!("chart `{chart}` is listed in a group, but its `{key}` is empty");
        findings.invalid(
            &name.at,
            message,
            "give it one, or list the chart only under `dependencies`",
        );
    }
    name.value.as_deref()
}

/// A selector. A stray `,` or `=` in it would select other objects.
pub fn labels(data: Option<&LabelData>, findings: &mut Findings) -> Labels {
    let mut labels = Labels::new();
    for (key, label) in data.into_iter().flatten() {
        let At { at, value } = &label.0;
        let is_key = match key.split_once('/') {
            Some((domain, name)) => is_subdomain(domain) && is_label_part(name),
            None => is_label_part(key),
        };
        if !is_key || !(value.is_empty() || is_label_part(value)) {
            let hint = format!(
                "use up to {MAX_LABEL} letters, digits, `-`, `_` and `.`, with a letter or a digit at each end"
            );
            findings.invalid(
                at,
                format!("Kubernetes would refuse the label `{key}={value}`"),
                hint,
            );
        }
        labels.insert(key.clone(), value.clone());
    }
    labels
}

/// Whether `name` is a DNS name in lower case, as most objects and all API groups have.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= MAX_SUBDOMAIN && name.split('.').all(is_dns_label)
}

fn is_dns_label(name: &str) -> bool {
    has_plain_ends(name)
        && name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

fn is_label_part(text: &str) -> bool {
    text.len() <= MAX_LABEL
        && has_plain_ends(text)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn has_plain_ends(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain)
}
