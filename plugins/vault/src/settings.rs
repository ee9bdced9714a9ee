//! An item's `with`.

use std::num::NonZeroU32;

use armada_run_sdk::prelude::*;
use serde::Deserialize;

const ADDRESS: &str = "VAULT_ADDR";
const TOKEN: &str = "VAULT_TOKEN";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    address: Option<String>,
    #[serde(default = "default_mount")]
    pub mount: String,
    pub path: String,
    pub key: Option<String>,
    pub version: Option<NonZeroU32>,
    pub namespace: Option<String>,
    token_env: Option<String>,
    pub kubernetes: Option<KubernetesLogin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubernetesLogin {
    pub role: String,
    /// A variable with a service account's token.
    pub jwt_env: String,
    #[serde(default = "default_login_mount")]
    pub mount: String,
}

fn default_mount() -> String {
    "secret".into()
}

fn default_login_mount() -> String {
    "kubernetes".into()
}

impl Settings {
    pub fn check(&self) -> Result<Needs> {
        if self.token_env.is_some() && self.kubernetes.is_some() {
            return Err(Error::invalid(
                "with: give `token_env` or `kubernetes`, not both",
            ));
        }
        let login_mount = self
            .kubernetes
            .iter()
            .map(|it| ("kubernetes.mount", &it.mount));
        for (key, path) in [("mount", &self.mount), ("path", &self.path)]
            .into_iter()
            .chain(login_mount)
        {
            if path
                .trim_matches('/')
                .split('/')
                .any(|part| ["", ".", ".."].contains(&part))
            {
                return Err(Error::invalid(format!(
                    "with.{key}: `{path}` is not a path such as `shop/db`"
                )));
            }
        }
        let credential = self
            .kubernetes
            .as_ref()
            .map_or(self.token_env(), |it| &it.jwt_env);
        let address = self.address.is_none().then_some(ADDRESS);
        Ok(Needs {
            urls: self.address.iter().cloned().collect(),
            env: address
                .into_iter()
                .chain([credential])
                .map(String::from)
                .collect(),
            ..Needs::default()
        })
    }

    pub fn token_env(&self) -> &str {
        self.token_env.as_deref().unwrap_or(TOKEN)
    }

    /// With no slash at its end.
    pub fn address(&self, host: &Host) -> Result<String> {
        let address = self
            .address
            .clone()
            .map_or_else(|| host.secret(ADDRESS), Ok)?;
        Ok(address.trim_end_matches('/').into())
    }
}

/// A path as it goes into a URL.
pub fn encoded(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'_' | b'.' | b'~' => char::from(byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    path.trim_matches('/')
        .bytes()
        .map(encode)
        .collect::<Vec<String>>()
        .concat()
}
