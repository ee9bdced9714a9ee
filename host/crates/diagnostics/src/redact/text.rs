//! Finds credentials in running text: URLs, config files and scripts.

use std::ops::Range;

use super::base64::login_password;
use super::fields::{FieldContext, announces_secret, classify, is_in_key, looks_generated};
use super::known::Certainty;

/// What may stand before the credential in an `Authorization` header.
const SCHEMES: &[&str] = &["bearer ", "basic ", "token "];
/// The longest value that is read after a `=` or a `:`, which bounds the work on any text.
const LONGEST: usize = 4096;
/// Anything shorter before the `@` of a web address is a user's name.
const SHORTEST_TOKEN: usize = 8;

/// A credential in running text.
pub(super) struct Credential {
    pub value: Range<usize>,
    pub certainty: Certainty,
    pub in_url: bool,
    /// Whether its assignment has a line to itself.
    pub whole_line: bool,
}

impl Credential {
    fn in_url(value: Range<usize>) -> Self {
        Self {
            value,
            certainty: Certainty::Sure,
            in_url: true,
            whole_line: false,
        }
    }
}

/// The values in `password = x`, `"token": "x"`, `--password x`, `<password>x</password>`,
/// `scheme://user:x@host`, `https://x@host` and `user:x@tcp(host)`.
pub(super) fn credentials(text: &[u8]) -> impl Iterator<Item = Credential> {
    let found = text.iter().enumerate().flat_map(|(at, sign)| match sign {
        b':' if text[at..].starts_with(b"://") => url_passwords(text, at),
        b':' | b'=' => dsn_password(text, at).map_or_else(|| assignment(text, at), |dsn| vec![dsn]),
        b' ' => Vec::from_iter(argument(text, at)),
        b'>' => Vec::from_iter(element(text, at)),
        _ => Vec::new(),
    });
    found.filter(|found| !found.value.is_empty())
}

/// The credentials of the URL whose `://` is at `sign`. It may list several hosts, each with its
/// password, as OpenStack's `transport_url` does.
fn url_passwords(text: &[u8], sign: usize) -> Vec<Credential> {
    let scheme = key_before(text, sign);
    let is_web = scheme.starts_with(b"http") || scheme == b"oci";
    let mut start = sign + 3;
    let end = end_of_run(text, start, |byte| {
        !b"\"\\".contains(byte) && !byte.is_ascii_whitespace()
    });
    let authority = authority(&text[start..end], is_web);
    let is_list = authority.iter().filter(|byte| **byte == b'@').count() > 1;
    let mut found = Vec::new();
    for part in authority.split(|byte| is_list && *byte == b',') {
        let login = &part[..part.iter().rposition(|byte| *byte == b'@').unwrap_or(0)];
        let user = login.split(|byte| *byte == b':').next().unwrap_or_default();
        let password = login.get(user.len() + 1..).unwrap_or_default();
        let is_token = matches!(password, b"" | b"x-oauth-basic")
            && (is_web && user.len() >= SHORTEST_TOKEN || looks_generated(user));
        let value = match is_token {
            true => start..start + user.len(),
            false => start + login.len() - password.len()..start + login.len(),
        };
        found.push(Credential::in_url(value));
        start += part.len() + 1;
    }
    found
}

/// The logins and hosts in what follows `://`. A password may hold an unescaped `/`, `?` or `#`.
fn authority(rest: &[u8], is_web: bool) -> &[u8] {
    let strict = rest
        .split(|byte| b"/?#".contains(byte))
        .next()
        .unwrap_or_default();
    let position = |wanted: u8| rest.iter().position(|byte| *byte == wanted);
    let Some((colon, at)) = position(b':').zip(position(b'@')) else {
        return strict;
    };
    if colon >= strict.len() || at < strict.len() || rest.starts_with(b"[") {
        return strict;
    }
    // `host:8080/a@b` has a port and a path, but `postgres://user:80/ab@host` a password.
    let port = &strict[colon + 1..];
    let has_port = !port.is_empty()
        && port.iter().all(u8::is_ascii_digit)
        && (is_web || rest[..at].contains(&b'=') || rest[at..].starts_with(b"@sha256:"));
    if has_port { strict } else { &rest[..=at] }
}

/// Where the API server quotes the whole of an object that it cannot decode once patched
/// (`applyPatchToCurrentObject` in k8s.io/apiserver/pkg/endpoints/handlers/patch.go). That is the
/// live object, so a Secret has entries there that no chart has shown us.
pub(super) fn echoed_objects(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("patch: Invalid value: ")
        .filter_map(|(at, words)| {
            let start = at + words.len();
            let line = text[start..]
                .lines()
                .next()
                .filter(|line| line.starts_with(['"', '\\', '{']))?;
            let ends = ["}\": ", "]\": "].iter().filter_map(|end| line.find(end));
            Some(start..start + ends.min().map_or(line.len(), |end| end + 2))
        })
}

/// The form that Go's MySQL driver takes.
fn dsn_password(text: &[u8], sign: usize) -> Option<Credential> {
    let ends = |byte: &u8| matches!(byte, b':' | b'=' | b'@') || byte.is_ascii_whitespace();
    let start = sign + 1;
    let end = start + text[start..].iter().position(ends)?;
    (text[sign] == b':' && text[end..].starts_with(b"@tcp("))
        .then_some(Credential::in_url(start..end))
}

/// The word after the sign. If the key begins its line, the rest of the line may be the value too.
fn assignment(text: &[u8], sign: usize) -> Vec<Credential> {
    let is_padding = |byte: &&u8| is_blank(byte) || is_quote(byte);
    let gap = text[..sign].iter().rev().take_while(is_padding).count();
    let key = key_before(text, sign - gap);
    let Some(context) = classify(key) else {
        return Vec::new();
    };
    let word = word_after(text, sign);
    let mut found = Vec::from_iter(under(context, text, word.clone()));
    let mut before = text[..sign - gap - key.len()]
        .iter()
        .rev()
        .skip_while(is_padding);
    let is_shell_variable =
        gap == 0 && matches!(text[word.clone()], [b'$', b'A'..=b'Z' | b'0'..=b'9', ..]);
    if before.next().is_some_and(|byte| *byte != b'\n') || is_shell_variable {
        return found;
    }
    let line = match is_quote(&text[word.start - 1]) {
        true => &text[word.clone()],
        false => &text[word.start..end_of_run(text, word.start, |byte| *byte != b'\n')],
    };
    let comment = line
        .windows(2)
        .position(|pair| matches!(pair, b" #" | b" ;"));
    for length in comment.into_iter().chain([line.len()]) {
        let value = word.start..word.start + line[..length].trim_ascii_end().len();
        found.extend(under(context, text, value).map(|found| Credential {
            whole_line: true,
            ..found
        }));
    }
    found
}

fn argument(text: &[u8], space: usize) -> Option<Credential> {
    if !announces_secret(key_before(text, space)) {
        return None;
    }
    let value = word_after(text, space);
    // Another flag, or the end of a script's line.
    if matches!(
        text.get(value.start - 1..=value.start)?,
        [b' ' | b'\t', b'-' | b'\\' | b'=']
    ) {
        return None;
    }
    under(FieldContext::Credential(Certainty::Sure), text, value)
}

fn element(text: &[u8], sign: usize) -> Option<Credential> {
    let key = key_before(text, sign);
    if !text[..sign - key.len()].ends_with(b"<") {
        return None;
    }
    let (context, start) = (classify(key)?, sign + 1);
    let end = end_of_run(text, start, |byte| *byte != b'<');
    under(context, text, start..end).filter(|_| text[end..].starts_with(b"</"))
}

/// The `value` as a credential, if it is one under a key of this `context`.
fn under(context: FieldContext, text: &[u8], value: Range<usize>) -> Option<Credential> {
    let certainty = match context {
        FieldContext::Credential(certainty) => certainty,
        FieldContext::Ambiguous if looks_generated(&text[value.clone()]) => Certainty::Likely,
        FieldContext::Login => {
            login_password(str::from_utf8(&text[value.clone()]).ok()?).map(|_| Certainty::Sure)?
        }
        _ => return None,
    };
    Some(Credential {
        value,
        certainty,
        in_url: false,
        whole_line: false,
    })
}

fn key_before(text: &[u8], end: usize) -> &[u8] {
    let length = text[..end]
        .iter()
        .rev()
        .take_while(|byte| is_in_key(byte))
        .count();
    &text[end - length..end]
}

/// The quoted text or the word that follows `sign`.
fn word_after(text: &[u8], sign: usize) -> Range<usize> {
    let mut start = end_of_run(text, sign + 1, is_blank);
    let quote = text.get(start).filter(|byte| is_quote(byte));
    start += usize::from(quote.is_some());
    let scheme = SCHEMES.iter().find(|scheme| {
        text.get(start..start + scheme.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(scheme.as_bytes()))
    });
    start += scheme.map_or(0, |scheme| scheme.len());
    let inside = |byte: &u8| match quote {
        Some(quote) => byte != quote && *byte != b'\n',
        None => !byte.is_ascii_whitespace() && !is_quote(byte),
    };
    start..end_of_run(text, start, inside)
}

/// Where the bytes from `start` on stop being `wanted`.
fn end_of_run(text: &[u8], start: usize, wanted: impl Fn(&u8) -> bool) -> usize {
    let bytes = text[start..].iter().take(LONGEST);
    start + bytes.take_while(|byte| wanted(byte)).count()
}

fn is_quote(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
