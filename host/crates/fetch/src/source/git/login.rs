//! Keeps the password in a URL out of git's arguments, which every user of the machine can read.

use percent_encoding::percent_decode_str;
use tokio::process::Command;
use url::Url;

use crate::net::split_login;

/// An address for git's arguments, and the login that was taken out of it.
pub(super) struct Address {
    pub url: String,
    login: Option<Login>,
}

struct Login {
    origin: String,
    user: String,
    password: String,
}

impl Address {
    /// A repository's. The user name goes too, since it is often the token.
    pub(super) fn of_repository(url: &str) -> Self {
        Self::split(url, false)
    }

    /// A proxy's. Only a user name makes git ask for the password.
    pub(super) fn of_proxy(url: &str) -> Self {
        match url.contains("://") {
            true => Self::split(url, true),
            false => Self::split(&format!("http://{url}"), true),
        }
    }

    fn split(url: &str, keep_user: bool) -> Self {
        let split = || {
            let (scheme, login, rest) = split_login(url)?;
            let (user, password) = login.split_once(':')?;
            let is_http = matches!(Url::parse(url).ok()?.scheme(), "http" | "https");
            let decode = |text| {
                let text = percent_decode_str(text).decode_utf8().ok()?;
                (!text.contains(char::is_control)).then(|| text.into_owned())
            };
            let login = Login {
                origin: format!("{scheme}://{}", rest.split(['/', '?', '#']).next()?),
                user: decode(user)?,
                password: decode(password)?,
            };
            let url = match keep_user {
                true => format!("{scheme}://{user}@{rest}"),
                false => format!("{scheme}://{rest}"),
            };
            is_http.then_some((url, Some(login)))
        };
        let (url, login) = split().unwrap_or_else(|| (url.to_owned(), None));
        Self { url, login }
    }

    /// Has git read the login, for this origin alone, from two variables whose names have `tag`.
    pub(super) fn offer_login(&self, git: &mut Command, tag: &str) {
        let Some(login) = &self.login else {
            return;
        };
        let (user, password) = (
            format!("ARMADA_RUN_{tag}_USER"),
            format!("ARMADA_RUN_{tag}_PASSWORD"),
        );
        let key = format!("credential.{}.helper", login.origin);
        let helper = format!(
            r#"!f() {{ [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "${user}" "${password}"; }}; f"#
        );
        // The empty value drops the user's own helpers, which would answer first.
        git.args(["-c", &format!("{key}="), "-c", &format!("{key}={helper}")])
            .env(user, &login.user)
            .env(password, &login.password);
    }
}
