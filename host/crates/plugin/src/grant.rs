//! The plugin asks, the site grants: which requests pass both. Only compares data.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use url::Url;

use super::pattern::{self, matches};
use fetch::{Allowlist, EnvRefusal};
use manifest::{Capabilities, Grant, KubeRule};

/// One thing that a plugin wants to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    Kube {
        verb: String,
        resource: String,
        /// `None` is the chart's own, or no namespace at all.
        namespace: Option<String>,
    },
    Http(Url),
    Env(String),
    Release,
}

impl Permission {
    /// A Kubernetes request.
    pub fn kube(verb: &str, resource: &str, namespace: Option<&str>) -> Self {
        Self::Kube {
            verb: verb.to_owned(),
            resource: resource.to_owned(),
            namespace: namespace.map(str::to_owned),
        }
    }

    fn is_within(&self, capabilities: &Capabilities) -> bool {
        let any = |patterns: &[String], text: &str| patterns.iter().any(|it| matches(it, text));
        match self {
            Self::Kube {
                verb,
                resource,
                namespace,
            } => capabilities.kube.iter().any(|rule| {
                any(&rule.verbs, verb)
                    && (resource != pattern::POD_LOG || rule.resources.contains(resource))
                    && any(&rule.resources, resource)
                    && namespace
                        .as_ref()
                        .is_none_or(|name| any(&rule.namespaces, name))
            }),
            Self::Http(url) => capabilities
                .http
                .iter()
                .any(|it| pattern::matches_url(it, url)),
            Self::Env(name) => any(&capabilities.env, name),
            Self::Release => capabilities.release,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kube {
                verb,
                resource,
                namespace: None,
            } => write!(f, "{verb} {resource}"),
            Self::Kube {
                verb,
                resource,
                namespace: Some(namespace),
            } => {
                write!(f, "{verb} {resource} in namespace {namespace}")
            }
            // Only the host: a webhook's path is its secret.
            Self::Http(url) => write!(f, "reach {}", pattern::host_of(url)),
            Self::Env(name) => write!(f, "read the variable {name}"),
            Self::Release => f.write_str("read the release's values and objects"),
        }
    }
}

/// Why a plugin does not have a [`Permission`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    NotAsked,
    NotGranted,
    /// The runner does not let the site pass this variable on.
    Env(EnvRefusal),
    /// The server does not let a posted site reach this URL.
    Url,
}

impl Denial {
    /// A sentence for the plugin and for the operator.
    pub fn explain(self, want: &Permission) -> String {
        match self {
            Self::NotAsked => format!("may not {want}: its plugin.toml does not ask for that"),
            Self::NotGranted => format!("may not {want}: the site has not granted that"),
            Self::Env(why) => format!("may not {want}: {why}"),
            Self::Url => format!("may not {want}: the URL is under no --allow-url of the server"),
        }
    }
}

/// What one plugin may do at one site. The default permits nothing.
#[derive(Debug, Clone, Default)]
pub struct Permissions {
    asks: Capabilities,
    site: Grant,
    /// What comes with an embedded plugin.
    built_in: Vec<Permission>,
    allowlist: Allowlist,
    /// Whether a trusted key signed the asks.
    is_signed: bool,
}

impl Permissions {
    /// An `embedded` plugin is granted what it needs; `site` adds to that.
    pub fn new(asks: &Capabilities, site: Option<&Grant>, embedded: bool) -> Self {
        Self {
            asks: asks.clone(),
            site: site.cloned().unwrap_or_default(),
            built_in: if embedded { needed(asks) } else { Vec::new() },
            ..Self::default()
        }
    }

    /// The same, within what the runner lets the site reach.
    pub fn within(self, allowlist: &Allowlist, is_signed: bool) -> Self {
        Self {
            allowlist: allowlist.clone(),
            is_signed,
            ..self
        }
    }

    /// Whoever signed an ask has allowed that variable, but a bare `*` names none.
    fn check_env(&self, name: &str) -> Result<(), EnvRefusal> {
        let mut asks = self.asks.env.iter();
        let is_signed = self.is_signed && asks.any(|ask| ask != "*" && matches(ask, name));
        match self.allowlist.check_env(name) {
            Err(EnvRefusal::NotNamed) if is_signed => Ok(()),
            checked => checked,
        }
    }

    /// Whether the plugin asked for `want` and the site granted it.
    pub fn check(&self, want: &Permission) -> Result<(), Denial> {
        if let Permission::Http(url) = want
            && self.allowlist.check_url(url).is_err()
        {
            Err(Denial::Url)
        } else if !want.is_within(&self.asks) {
            Err(Denial::NotAsked)
        } else if let Permission::Env(name) = want
            && let Err(why) = self.check_env(name)
        {
            Err(Denial::Env(why))
        } else if want.is_within(&self.site.allow) || self.built_in.contains(want) {
            Ok(())
        } else {
            Err(Denial::NotGranted)
        }
    }

    /// What `plugin.toml` names without a wildcard, and the site has not granted.
    pub fn missing(&self) -> Vec<Permission> {
        let mut wants = needed(&self.asks);
        wants.retain(|want| self.check(want) == Err(Denial::NotGranted));
        wants
    }

    /// Whether some request to the cluster is both asked for and granted.
    pub fn has_kube(&self) -> bool {
        !self.asks.kube.is_empty() && !self.site.allow.kube.is_empty()
    }

    /// The lines of the site's `Plugin` document once `wants` are added to it.
    pub fn document(&self, plugin: &str, wants: &[Permission]) -> Vec<String> {
        let allow = widened(&self.site.allow, wants);
        let mut lines = vec![
            "---".to_owned(),
            "schema: armada-run/Plugin/v1".to_owned(),
            format!("metadata: {{name: {}}}", scalar(plugin)),
            "data:".to_owned(),
        ];
        lines.extend(
            self.site
                .sha256
                .iter()
                .map(|pin| format!("  sha256: \"{pin}\"")),
        );
        lines.push("  allow:".into());
        if !allow.kube.is_empty() {
            lines.push("    kube:".into());
        }
        for rule in &allow.kube {
            let (resources, verbs) = (flow(&rule.resources), flow(&rule.verbs));
            let namespaces = match rule.namespaces.as_slice() {
                [] => String::new(),
                names => format!(", namespaces: {}", flow(names)),
            };
            lines.push(format!(
                "      - {{resources: {resources}, verbs: {verbs}{namespaces}}}"
            ));
        }
        for (key, list) in [("http", &allow.http), ("env", &allow.env)] {
            if !list.is_empty() {
                lines.push(format!("    {key}: {}", flow(list)));
            }
        }
        if allow.release {
            lines.push("    release: true".into());
        }
        lines
    }
}

/// The asks that have no wildcard. One with a wildcard takes whatever is granted.
fn needed(asks: &Capabilities) -> Vec<Permission> {
    fn exact(patterns: &[String]) -> impl Iterator<Item = &str> {
        patterns
            .iter()
            .map(String::as_str)
            .filter(|it| !it.contains('*'))
    }
    let mut wants = Vec::new();
    for rule in &asks.kube {
        for resource in exact(&rule.resources) {
            for verb in exact(&rule.verbs) {
                let namespaces = std::iter::once(None).chain(exact(&rule.namespaces).map(Some));
                wants.extend(
                    namespaces.map(|namespace| Permission::kube(verb, resource, namespace)),
                );
            }
        }
    }
    let urls = exact(&asks.http).filter_map(|host| Url::parse(&format!("https://{host}")).ok());
    wants.extend(urls.map(Permission::Http));
    wants.extend(exact(&asks.env).map(|name| Permission::Env(name.to_owned())));
    wants.extend(asks.release.then_some(Permission::Release));
    wants
}

fn widened(allow: &Capabilities, wants: &[Permission]) -> Capabilities {
    let mut allow = allow.clone();
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for want in wants {
        match want {
            _ if want.is_within(&allow) => {}
            Permission::Kube {
                verb,
                resource,
                namespace,
            } => {
                verbs
                    .entry((resource, namespace))
                    .or_default()
                    .insert(verb.clone());
            }
            Permission::Http(url) => allow.http.push(pattern::host_of(url)),
            Permission::Env(name) => allow.env.push(name.clone()),
            Permission::Release => allow.release = true,
        }
    }
    allow.kube.extend(
        verbs
            .into_iter()
            .map(|((resource, namespace), verbs)| KubeRule {
                resources: vec![resource.clone()],
                verbs: verbs.into_iter().collect(),
                namespaces: namespace.iter().cloned().collect(),
            }),
    );
    allow
}

fn flow(items: &[String]) -> String {
    let items: Vec<_> = items.iter().map(|item| scalar(item)).collect();
    format!("[{}]", items.join(", "))
}

/// Quotes whatever YAML 1.1 might read as something other than this text.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !WORDS.contains(&text.to_ascii_lowercase().as_str());
    if plain {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn permissions(asks: Value, allow: Value, embedded: bool) -> Permissions {
        let allow = serde_json::from_value(allow).unwrap();
        let grant = Grant {
            allow,
            ..Grant::default()
        };
        Permissions::new(
            &serde_json::from_value(asks).unwrap(),
            Some(&grant),
            embedded,
        )
    }

    fn everything() -> Value {
        json!({
            "kube": [{"resources": ["*"], "verbs": ["*"], "namespaces": ["*"]}],
            "http": ["*"], "env": ["*"], "release": true,
        })
    }

    #[test]
    fn a_request_passes_only_if_both_asked_and_granted() {
        let it = permissions(
            json!({"env": ["A", "B"]}),
            json!({"env": ["A", "C"]}),
            false,
        );
        assert_eq!(it.check(&Permission::Env("A".into())), Ok(()));
        assert_eq!(
            it.check(&Permission::Env("B".into())),
            Err(Denial::NotGranted)
        );
        assert_eq!(
            it.check(&Permission::Env("C".into())),
            Err(Denial::NotAsked)
        );
        assert_eq!(it.missing(), [Permission::Env("B".into())]);
    }

    #[test]
    fn rules_do_not_lend_each_other_verbs_or_namespaces() {
        let allow = json!({"kube": [
            {"resources": ["pods"], "verbs": ["get"], "namespaces": ["other"]},
            {"resources": ["jobs.batch"], "verbs": ["delete"]},
        ]});
        let it = permissions(everything(), allow, false);
        for (verb, resource, namespace, allowed) in [
            ("get", "pods", None, true),
            ("get", "pods", Some("other"), true),
            ("get", "pods", Some("third"), false),
            ("delete", "pods", None, false),
            ("delete", "jobs.batch", None, true),
            ("delete", "jobs.batch", Some("other"), false),
            ("delete", "cronjobs.batch", None, false),
        ] {
            let want = Permission::kube(verb, resource, namespace);
            assert_eq!(it.check(&want).is_ok(), allowed, "{want}");
        }
    }

    #[test]
    fn no_wildcard_opens_a_pods_log() {
        let named = json!({"kube": [{"resources": ["pods/log"], "verbs": ["get"]}]});
        for (asks, allow, expected) in [
            (everything(), named.clone(), Err(Denial::NotAsked)),
            (named.clone(), everything(), Err(Denial::NotGranted)),
            (named.clone(), named, Ok(())),
        ] {
            let want = Permission::kube("get", "pods/log", None);
            assert_eq!(permissions(asks, allow, false).check(&want), expected);
        }
    }

    #[test]
    fn an_embedded_plugin_gets_its_exact_asks_but_not_its_wildcards() {
        let it = permissions(
            json!({"env": ["*"], "release": true}),
            json!({"env": ["A"]}),
            true,
        );
        assert_eq!(it.missing(), []);
        assert_eq!(it.check(&Permission::Release), Ok(()));
        assert_eq!(it.check(&Permission::Env("A".into())), Ok(()));
        assert_eq!(
            it.check(&Permission::Env("B".into())),
            Err(Denial::NotGranted)
        );
    }

    #[test]
    fn restricted_variables_need_a_signed_ask_that_names_them() {
        let mut allowlist = Allowlist::default();
        allowlist.restrict_env();
        let not_named = Err(Denial::Env(EnvRefusal::NotNamed));
        let asks = json!({"env": ["A", "CO*", "*"]});
        for (name, is_signed, granted, expected) in [
            ("A", true, "*", Ok(())),
            ("COLOUR", true, "*", Ok(())),
            ("A", true, "B", Err(Denial::NotGranted)),
            ("A", false, "*", not_named),
            ("B", true, "*", not_named),
            (
                "COSIGN_PASSWORD",
                true,
                "*",
                Err(Denial::Env(EnvRefusal::Credential)),
            ),
        ] {
            let it = permissions(asks.clone(), json!({"env": [granted]}), false);
            let checked = it
                .within(&allowlist, is_signed)
                .check(&Permission::Env(name.into()));
            assert_eq!(checked, expected, "{name}");
        }
    }

    fn want() -> impl Strategy<Value = Permission> {
        let urls = vec![
            "https://a.test/x",
            "http://a.test:81",
            "http://[::1]:9",
            "http://b.test",
        ];
        prop_oneof![
            (
                select(vec!["get", "delete"]),
                select(vec!["pods", "jobs.batch"]),
                select(vec![None, Some("no"), Some("123")]),
            )
                .prop_map(|(verb, resource, namespace)| Permission::kube(
                    verb, resource, namespace
                )),
            select(urls).prop_map(|url| Permission::Http(url.parse().unwrap())),
            select(vec!["ON", "TOKEN", "_1"]).prop_map(|name| Permission::Env(name.into())),
            Just(Permission::Release),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::with_cases(128)
        })]

        #[test]
        fn the_document_to_paste_grants_what_was_missing_and_keeps_what_was_there(
            wants in prop::collection::vec(want(), 0..6),
        ) {
            let before = permissions(everything(), json!({"env": ["OLD_*"]}), false);
            let text = before.document("p", &wants).join("\n");
            let document = manifest::yaml::parse_stream(&text).unwrap().remove(0);
            let after = permissions(everything(), document["data"]["allow"].clone(), false);
            for want in wants.iter().chain([&Permission::Env("OLD_ONE".into())]) {
                prop_assert_eq!(after.check(want), Ok(()));
            }
            prop_assert!(after.check(&Permission::kube("get", "secrets", None)).is_err());
        }
    }
}
