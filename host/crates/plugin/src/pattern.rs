//! The names and wildcards that claims, asks and grants are written in.

use url::{Host, Url};

use manifest::Capabilities;

/// The one subresource that can be granted. It must be named: no wildcard includes it.
pub const POD_LOG: &str = "pods/log";

const VERBS: [&str; 6] = ["get", "list", "create", "patch", "delete", "*"];

/// Kubernetes' own groups under `k8s.io`. Others there, such as Gateway API's, are custom.
const BUILT_IN_GROUPS: [&str; 17] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// The only types that have no group (Kubernetes' `pkg/registry/core`).
const CORE_TYPES: [&str; 17] = [
    "bindings",
    "componentstatuses",
    "configmaps",
    "endpoints",
    "events",
    "limitranges",
    "namespaces",
    "nodes",
    "persistentvolumeclaims",
    "persistentvolumes",
    "pods",
    "podtemplates",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "serviceaccounts",
    "services",
];

/// A value that is not allowed, and why.
pub(super) struct InvalidValue {
    pub value: String,
    pub why: &'static str,
}

impl InvalidValue {
    pub(super) fn unless(fine: bool, value: &str, why: &'static str) -> Result<(), Self> {
        if fine {
            return Ok(());
        }
        let value = value.to_owned();
        Err(Self { value, why })
    }
}

/// What is wrong with a name for which [`is_short_name`] holds.
pub const SHORT_NAME: &str = "is not a type's full name: write the plural, and its group if it has one, as in pods or jobs.batch";

/// Whether `text` is a name such as `jobs` or `pod`, which kubectl takes but no cluster serves.
pub fn is_short_name(text: &str) -> bool {
    is_dns_label(text) && !CORE_TYPES.contains(&text)
}

/// Whether `PLURAL[.GROUP]` is one of Kubernetes' own types. A custom group always has a dot.
pub fn is_built_in(resource: &str) -> bool {
    let group = resource.split_once('.').map_or("", |(_, group)| group);
    !group.contains('.')
        || group
            .strip_suffix(".k8s.io")
            .is_some_and(|group| BUILT_IN_GROUPS.contains(&group))
}

/// Whether `text` can name a namespace.
pub fn is_dns_label(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&text.len())
        && text.chars().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// Whether `text` has the form `PLURAL[.GROUP]`.
pub fn is_type(text: &str) -> bool {
    text.len() <= 317 && text.split('.').all(is_dns_label)
}

/// Whether `text` is a type, `*.SUFFIX` or `*`.
pub fn is_type_pattern(text: &str) -> bool {
    text == "*" || is_type(text.strip_prefix("*.").unwrap_or(text))
}

/// Whether `text` can name an environment variable.
pub fn is_variable(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Matches `text` against a literal, `*SUFFIX` or `PREFIX*`.
pub fn matches(pattern: &str, text: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(suffix), _) => text.ends_with(suffix),
        (_, Some(prefix)) => text.starts_with(prefix),
        _ => pattern == text,
    }
}

/// Matches a URL against `HOST[:PORT]`. With no port, only the scheme's own port matches.
pub fn matches_url(pattern: &str, url: &Url) -> bool {
    let (host, port) = split_port(pattern);
    let port_matches = match port {
        None => pattern == "*" || url.port().is_none(),
        Some("*") => true,
        Some(port) => port.parse().ok() == url.port_or_known_default(),
    };
    port_matches
        && url
            .host_str()
            .is_some_and(|name| matches(&host.to_ascii_lowercase(), name))
}

/// The `HOST[:PORT]` that grants exactly this URL's host.
pub fn host_of(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

fn split_port(pattern: &str) -> (&str, Option<&str>) {
    match pattern.rsplit_once(':') {
        Some((host, port)) if !pattern.ends_with(']') => (host, Some(port)),
        _ => (pattern, None),
    }
}

fn is_host_pattern(pattern: &str) -> bool {
    let (host, port) = split_port(pattern);
    let name = host.strip_prefix("*.").unwrap_or(host);
    // A spelling that URLs normalise away, such as `127.1`, would never match.
    let canonical = Host::parse(name).is_ok_and(|it| it.to_string().eq_ignore_ascii_case(name));
    (host == "*" || (canonical && !name.contains('*')))
        && port.is_none_or(|port| port == "*" || port.parse::<u16>().is_ok())
}

/// Finds the first entry that could never match anything.
pub(super) fn check(capabilities: &Capabilities) -> Result<(), InvalidValue> {
    for rule in &capabilities.kube {
        for resource in rule.resources.iter().filter(|it| *it != POD_LOG) {
            let why = "is a subresource, and of those only pods/log can be granted";
            InvalidValue::unless(!resource.contains('/'), resource, why)?;
            let why = "is not PLURAL or PLURAL.GROUP in lower case, such as pods or jobs.batch";
            InvalidValue::unless(is_type_pattern(resource), resource, why)?;
            InvalidValue::unless(!is_short_name(resource), resource, SHORT_NAME)?;
        }
        for verb in &rule.verbs {
            let why =
                "is not a verb: use get, list (which covers watching), create, patch or delete";
            InvalidValue::unless(VERBS.contains(&verb.as_str()), verb, why)?;
        }
        for namespace in &rule.namespaces {
            let fine = namespace == "*" || is_dns_label(namespace);
            InvalidValue::unless(fine, namespace, "is not a namespace's name or *")?;
        }
    }
    for host in &capabilities.http {
        let why = "is not a host: write HOST, HOST:PORT or *.DOMAIN, with no scheme or path";
        InvalidValue::unless(is_host_pattern(host), host, why)?;
    }
    for name in &capabilities.env {
        let fine = name == "*" || is_variable(name.strip_suffix('*').unwrap_or(name));
        InvalidValue::unless(fine, name, "is not a variable's name, PREFIX* or *")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_pattern_matches_its_host_and_port_only() {
        for (pattern, url, expected) in [
            ("example.org", "https://example.org/a", true),
            ("Example.ORG", "http://EXAMPLE.org:80", true),
            ("example.org", "https://example.org:8443", false),
            ("example.org", "https://example.org.other.test", false),
            ("example.org", "https://example.org@other.test", false),
            ("example.org:443", "https://example.org", true),
            ("example.org:443", "http://example.org", false),
            ("example.org:*", "http://example.org:81", true),
            ("*.example.org", "https://a.b.example.org", true),
            ("*.example.org", "https://example.org", false),
            ("*.example.org", "https://badexample.org", false),
            ("[::1]", "http://[::1]", true),
            ("[::1]:81", "http://[::1]:81", true),
            ("*", "http://example.org:81", true),
        ] {
            assert!(is_host_pattern(pattern), "{pattern}");
            let url = Url::parse(url).unwrap();
            assert_eq!(matches_url(pattern, &url), expected, "{pattern} {url}");
        }
    }

    #[test]
    fn a_host_pattern_that_could_match_by_accident_or_never_is_refused() {
        for pattern in [
            "",
            "example.*",
            "*example.org",
            "a/b",
            "a:b",
            "127.1",
            "u@a",
            "::1",
        ] {
            assert!(!is_host_pattern(pattern), "{pattern}");
        }
    }

    #[test]
    fn custom_groups_under_k8s_io_are_not_built_in() {
        assert!(is_built_in("ingresses.networking.k8s.io"));
        assert!(is_built_in("secrets"));
        assert!(!is_built_in("gateways.gateway.networking.k8s.io"));
        assert!(!is_built_in("clusters.cluster.x-k8s.io"));
    }
}
