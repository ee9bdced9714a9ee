//! Keeps the login in a URL out of git's arguments, which every user of the machine can read.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering};

use percent_encoding::percent_decode_str;
use tokio::process::Command;
use url::Url;

use crate::Env;
use crate::net::{shown, split_login, with_scheme};
use diagnostics::{Error, Result, code};

const HELPER: &str = r#"!f() { [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$ARMADA_RUN_GIT_USER" "$ARMADA_RUN_GIT_PASSWORD"; }; f"#;

/// How to reach a repository: a URL for git's arguments, and the rest for its environment.
pub(super) struct Remote {
    pub url: String,
    login: Option<Login>,
    proxy: Option<String>,
    /// Set once the server has refused a user name with no password.
    asks_helpers: AtomicBool,
}

struct Login {
    origin: String,
    user: Vec<u8>,
    password: Option<Vec<u8>>,
}

impl Login {
    /// The login in a URL of any scheme, and the URL without it.
    fn split(url: &str) -> Option<(Self, String)> {
        let (scheme, login, rest) = split_login(url)?;
        let mut parts = login
            .splitn(2, ':')
            .map(|part| percent_decode_str(part).collect());
        let login = Self {
            origin: format!("{scheme}://{}", rest.split(['/', '?', '#']).next()?),
            user: parts.next()?,
            password: parts.next(),
        };
        Some((login, format!("{scheme}://{rest}")))
    }
}

impl Remote {
    pub fn new(location: &str, proxy: Option<&str>) -> Result<Self> {
        let is_http = location.starts_with("https://") || location.starts_with("http://");
        let (login, url) = Login::split(location).filter(|_| is_http).unzip();
        if let Some(Login { user, password, .. }) = &login
            && (Url::parse(location).is_err()
                || user
                    .iter()
                    .chain(password.iter().flatten())
                    .any(u8::is_ascii_control))
        {
            let message = format!("the login for {} is malformed", shown(location));
            return Err(Error::new(code::source::INVALID, message)
                .hint("percent-encode its punctuation, and leave out control characters"));
        }
        Ok(Self {
            url: url.unwrap_or(location.to_owned()),
            login,
            proxy: proxy.map(with_scheme),
            asks_helpers: AtomicBool::new(false),
        })
    }

    /// `NAME@` is a token or a user. Like git, we try it alone, and then ask the user's helpers
    /// for its password. Returns whether that is still to be tried.
    pub fn turn_to_helpers(&self) -> bool {
        self.login.as_ref().is_some_and(|it| it.password.is_none())
            && !self.asks_helpers.swap(true, Ordering::Relaxed)
    }

    /// Gives git the login, for the repository's origin alone, and the proxy.
    pub fn configure(&self, git: &mut Command, env: &Env) {
        // This is how git itself hands `-c` on. `GIT_CONFIG_COUNT` would need git 2.31.
        const SETTINGS: &str = "GIT_CONFIG_PARAMETERS";
        let mut settings = env.get(SETTINGS).unwrap_or_default().to_owned().into_vec();
        let mut set = |key: &str, value: &[u8]| {
            let setting = [key.as_bytes(), b"=", value].concat();
            let pieces: Vec<_> = setting.split(|byte| *byte == b'\'').collect();
            settings.extend([b" '", &*pieces.join(&br"'\''"[..]), b"'"].concat());
        };
        // An LFS filter looks here for its server.
        set("remote.origin.url", self.url.as_bytes());
        match &self.login {
            Some(Login { origin, user, .. }) if self.asks_helpers.load(Ordering::Relaxed) => {
                set(&format!("credential.{origin}.username"), user);
            }
            Some(Login {
                origin,
                user,
                password,
            }) => {
                // The empty value drops the user's own helpers, which would answer first.
                set(&format!("credential.{origin}.helper"), b"");
                set(&format!("credential.{origin}.helper"), HELPER.as_bytes());
                let password = password.clone().unwrap_or_default();
                git.env("ARMADA_RUN_GIT_USER", OsString::from_vec(user.clone()))
                    .env("ARMADA_RUN_GIT_PASSWORD", OsString::from_vec(password));
            }
            None => {}
        }
        if let Some(proxy) = &self.proxy {
            set("http.proxy", proxy.as_bytes());
            if let Some((login, _)) = Login::split(proxy).filter(|it| it.0.password.is_some()) {
                // The user's helpers would store the password.
                set(&format!("credential.{}.helper", login.origin), b"");
            }
        }
        git.env(SETTINGS, OsString::from_vec(settings.trim_ascii().to_vec()));
    }
}
