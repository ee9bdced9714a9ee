//! Finds credentials in running text: URLs, config files and scripts.

use std::ops::Range;

use super::fields::{FieldContext, announces_secret, classify, is_in_key, looks_generated};
use super::known::Certainty;

/// What may stand before the credential in an `Authorization` header.
const SCHEMES: &[&str] = &["bearer ", "basic ", "token "];
/// The longest value that is read after a `=` or a `:`, which bounds the work on any text.
const LONGEST: usize = 4096;

/// A credential in running text.
pub(super) struct Credential {
    pub value: Range<usize>,
    pub certainty: Certainty,
    pub in_url: bool,
}

/// The values in `password = x`, `"token": "x"`, `--password x`, `<password>x</password>`,
/// `scheme://user:x@host` and `user:x@tcp(host)`.
pub(super) fn credentials(text: &[u8]) -> impl Iterator<Item = Credential> {
    let found = text.iter().enumerate().flat_map(|(at, sign)| match sign {
        b':' if text[at..].starts_with(b"://") => url_passwords(text, at + 3),
        b':' | b'=' => Vec::from_iter(dsn_password(text, at).or_else(|| assignment(text, at))),
        b' ' => Vec::from_iter(argument(text, at)),
        b'>' => Vec::from_iter(element(text, at)),
        _ => Vec::new(),
    });
    found.filter(|found| !found.value.is_empty())
}

/// A URL may list several hosts, each with its password, as OpenStack's `transport_url` does.
fn url_passwords(text: &[u8], mut start: usize) -> Vec<Credential> {
    let authority = text[start..]
        .split(|byte| b"/?#\"\\".contains(byte) || byte.is_ascii_whitespace())
        .next();
    let authority = authority.unwrap_or_default();
    let is_list = authority.iter().filter(|byte| **byte == b'@').count() > 1;
    let mut found = Vec::new();
    for part in authority.split(|byte| is_list && *byte == b',') {
        let colon = part.iter().position(|byte| *byte == b':');
        if let Some((colon, end)) = colon.zip(part.iter().rposition(|byte| *byte == b'@')) {
            let value = start + colon + 1..start + end;
            found.push(Credential {
                value,
                certainty: Certainty::Sure,
                in_url: true,
            });
        }
        start += part.len() + 1;
    }
    found
}

/// The form that Go's MySQL driver takes.
fn dsn_password(text: &[u8], sign: usize) -> Option<Credential> {
    let ends = |byte: &u8| matches!(byte, b':' | b'=' | b'@') || byte.is_ascii_whitespace();
    let start = sign + 1;
    let end = start + text[start..].iter().position(ends)?;
    (text[sign] == b':' && text[end..].starts_with(b"@tcp(")).then_some(Credential {
        value: start..end,
        certainty: Certainty::Sure,
        in_url: true,
    })
}

fn assignment(text: &[u8], sign: usize) -> Option<Credential> {
    let before = text[..sign].iter().rev();
    let gap = before
        .take_while(|byte| is_blank(byte) || is_quote(byte))
        .count();
    let context = classify(key_before(text, sign - gap))?;
    under(context, text, word_after(text, sign))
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
        _ => return None,
    };
    Some(Credential {
        value,
        certainty,
        in_url: false,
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
