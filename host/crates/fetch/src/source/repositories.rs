//! The repositories that `helm repo add` stored, with their logins.

use manifest::with_login;
use serde_json::Value;

use crate::net::{Net, helm_settings};

/// Helm's `repositories.yaml`.
#[derive(Default)]
pub struct HelmRepositories(Vec<Value>);

impl HelmRepositories {
    /// Empty if there is no such file, or if the site was posted to the server. Blocking.
    pub fn read(net: &Net) -> Self {
        let path = net.env().text("HELM_REPOSITORY_CONFIG").map(Into::into);
        let path = path.or_else(|| Some(helm_settings(net.env())?.join("repositories.yaml")));
        let text = path
            .filter(|_| !net.allowlist().restricts_urls())
            .and_then(|path| std::fs::read_to_string(path).ok());
        let tree = text.and_then(|text| manifest::yaml::parse_stream(&text).ok()?.pop());
        Self(
            tree.and_then(|tree| tree["repositories"].as_array().cloned())
                .unwrap_or_default(),
        )
    }

    /// The URL, with its login, of a repository that is given by its URL, as `@NAME` or as `alias:NAME`.
    pub fn url(&self, repository: &str) -> Option<String> {
        let name = repository
            .strip_prefix('@')
            .or(repository.strip_prefix("alias:"));
        let is_it = |entry: &&Value| match name {
            Some(name) => entry["name"] == name,
            None => entry["url"]
                .as_str()
                .is_some_and(|url| url.trim_end_matches('/') == repository.trim_end_matches('/')),
        };
        let url = match self.0.iter().find(is_it) {
            Some(entry) => {
                let text = |key: &str| entry[key].as_str().unwrap_or_default();
                with_login(text("url"), text("username"), text("password"))
            }
            None => repository.to_owned(),
        };
        ["http://", "https://", "oci://"]
            .iter()
            .any(|scheme| url.starts_with(scheme))
            .then_some(url)
    }
}
