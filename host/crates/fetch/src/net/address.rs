//! The logins that URLs may hold.

use percent_encoding::percent_decode_str;

use diagnostics::Events;

/// Teaches the redactor the credentials in `url`, and returns [`shown`] of it.
pub fn conceal(url: &str, events: &Events) -> String {
    if let Some((_, login, _)) = split_login(url) {
        // A long user name with no password is a token.
        let secret = match login.split_once(':') {
            Some((_, password)) if !password.is_empty() => Some(password),
            _ => Some(login.trim_end_matches(':')).filter(|user| user.len() >= 16),
        };
        if let Some(secret) = secret {
            events.redactor().learn(secret);
            events
                .redactor()
                .learn(&percent_decode_str(secret).decode_utf8_lossy());
        }
    }
    shown(url)
}

/// `url` without its login and query, either of which may be a secret.
pub fn shown(url: &str) -> String {
    let url = match split_login(url) {
        Some((scheme, _, rest)) => format!("{scheme}://{rest}"),
        None => url.to_owned(),
    };
    match url.split_once('?') {
        Some((before, _)) if before.contains("://") => before.to_owned(),
        _ => url,
    }
}

/// The scheme, the login and the rest. Works on text, because malformed URLs get shown too.
pub fn split_login(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // Otherwise it is most likely a password with a `/` or a `#` that was not escaped.
    let is_sound = url::Url::parse(url).is_ok() && !authority.ends_with(':');
    let end = if is_sound { authority } else { rest }.len();
    let (login, rest) = rest.split_at(rest.get(..end)?.rfind('@')?);
    Some((scheme, login, rest.strip_prefix('@')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_login_or_query() {
        for (url, expected) in [
            ("https://me:pw@host/a.tgz?token=x", "https://host/a.tgz"),
            ("https://me:p@w@host/a", "https://host/a"),
            ("https://me:p/w#x@host/a", "https://host/a"),
            ("https://me:/pw@host/a", "https://host/a"),
            ("https://me:#pw@host/a", "https://host/a"),
            ("https://host/a@b", "https://host/a@b"),
            ("oci://host/a@sha256:00", "oci://host/a@sha256:00"),
            ("git@host:a/b.git", "git@host:a/b.git"),
            ("charts/what?", "charts/what?"),
        ] {
            assert_eq!(shown(url), expected);
        }
    }
}
