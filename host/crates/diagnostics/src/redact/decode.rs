//! Finds secrets through URL encoding, backslash escapes, XML entities and base64.
//!
//! Encoders differ in what they escape, and base64 in where it starts. So the text is decoded and
//! searched again, which covers every spelling, and one encoding inside another.

use std::ops::Range;

use super::base64::{base64_text, sextet};
use super::known::KnownSecrets;
use super::text::credentials;

/// Layers of encoding that are seen through: a URL in a config file in a Secret in quoted JSON.
const DEPTH: u8 = 4;
/// The length of four bytes in base64.
const SHORTEST_RUN: usize = 6;
/// A line of base64 as long as this goes on in the next.
const WRAPPED: usize = 60;

/// The parts of `text` to mask, in no order, and perhaps overlapping.
pub(super) fn search(text: &[u8], known: &KnownSecrets) -> Vec<Range<usize>> {
    if known.is_empty() {
        return search_to(text, known, 0);
    }
    let mut found = search_to(text, known, DEPTH);
    found.extend(garbled_words(text));
    found
}

/// Tiller uses an error as a Go format string (pkg/kube/client.go), so `a%40b` comes back as `a%!b(MISSING)`. That
/// cannot be undone, and a `%` is most often a password's, so the whole word goes.
fn garbled_words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    text.split(u8::is_ascii_whitespace).filter_map(move |word| {
        let range = next..next + word.len();
        next = range.end + 1;
        let is_garbled = word.windows(2).any(|pair| pair == b"%!") && word.contains(&b'(');
        is_garbled.then_some(range)
    })
}

fn search_to(text: &[u8], known: &KnownSecrets, depth: u8) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    known.find(text, &mut found);
    for credential in credentials(text) {
        let value = &text[credential.value.clone()];
        let word = value
            .split(|byte| !byte.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        if credential.in_url || known.contains(value) {
            found.push(credential.value);
        } else if known.contains(word) {
            found.push(credential.value.start..credential.value.start + word.len());
        }
    }
    let Some(depth) = depth.checked_sub(1) else {
        return found;
    };
    for (mark, escape) in ESCAPES {
        if let Some((decoded, origins)) = unescape(text, mark, escape) {
            let inner = search_to(&decoded, known, depth).into_iter();
            found.extend(inner.map(|range| origins[range.start]..origins[range.end]));
        }
    }
    let runs = base64_runs(text).filter(|run| run.len() >= SHORTEST_RUN);
    found.extend(runs.filter(|run| holds_secret(&text[run.clone()], known, depth)));
    found
}

/// Calls `visit` with `text`, and with all that it or its parts decode to.
pub(super) fn decodings(text: &[u8], visit: &mut impl FnMut(&[u8])) {
    fn walk(text: &[u8], depth: u8, visit: &mut impl FnMut(&[u8])) {
        visit(text);
        let Some(depth) = depth.checked_sub(1) else {
            return;
        };
        for (mark, escape) in ESCAPES {
            if let Some((decoded, _)) = unescape(text, mark, escape) {
                walk(&decoded, depth, visit);
            }
        }
        for run in base64_runs(text).filter(|run| run.len() >= SHORTEST_RUN) {
            if let Some(decoded) = str::from_utf8(&text[run]).ok().and_then(base64_text) {
                walk(decoded.as_bytes(), depth, visit);
            }
        }
    }
    walk(text, DEPTH, visit);
}

/// Each kind of escape, and the byte that begins it.
const ESCAPES: [(u8, Escape); 3] = [(b'%', percent), (b'\\', backslash), (b'&', entity)];

/// Reads the escape that follows a mark, adds its meaning to a buffer, and returns its length.
type Escape = fn(&[u8], &mut Vec<u8>) -> Option<usize>;

/// The decoded text, and for each of its bytes and its end the place in `text`. `None` if the same.
fn unescape(text: &[u8], mark: u8, escape: Escape) -> Option<(Vec<u8>, Vec<usize>)> {
    if !text.contains(&mark) {
        return None;
    }
    let (mut decoded, mut origins) = (Vec::new(), Vec::new());
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let length = (byte == mark)
            .then(|| escape(&text[at + 1..], &mut decoded))
            .flatten();
        if length.is_none() {
            decoded.push(byte);
        }
        origins.resize(decoded.len(), at);
        at += 1 + length.unwrap_or(0);
    }
    origins.push(text.len());
    (decoded.len() < text.len()).then_some((decoded, origins))
}

fn hex(text: &[u8], digits: Range<usize>) -> Option<u32> {
    let mut digits = text
        .get(digits)?
        .iter()
        .map(|digit| char::from(*digit).to_digit(16));
    digits.try_fold(0, |number, digit| Some(number << 4 | digit?))
}

fn percent(text: &[u8], decoded: &mut Vec<u8>) -> Option<usize> {
    decoded.push(hex(text, 0..2)? as u8);
    Some(2)
}

/// What XML and a template's `html` make of punctuation.
fn entity(text: &[u8], decoded: &mut Vec<u8>) -> Option<usize> {
    let end = text.iter().take(5).position(|byte| *byte == b';')?;
    decoded.push(match &text[..end] {
        b"amp" => b'&',
        b"lt" => b'<',
        b"gt" => b'>',
        b"quot" | b"#34" => b'"',
        b"apos" | b"#39" => b'\'',
        _ => return None,
    });
    Some(end + 1)
}

/// The escapes of JSON, YAML and Go.
fn backslash(text: &[u8], decoded: &mut Vec<u8>) -> Option<usize> {
    let (code, length) = match *text.first()? {
        b'x' => return percent(&text[1..], decoded).map(|_| 3),
        b'U' => (hex(text, 1..9)?, 9),
        b'u' => match (hex(text, 1..5)?, text.get(5..7), hex(text, 7..11)) {
            (high @ 0xd800..0xdc00, Some(b"\\u"), Some(low @ 0xdc00..0xe000)) => {
                (0x1_0000 + ((high - 0xd800) << 10) + (low - 0xdc00), 11)
            }
            (code, ..) => (code, 5),
        },
        b'n' => (0x0a, 1),
        b'r' => (0x0d, 1),
        b't' => (0x09, 1),
        b'b' => (0x08, 1),
        b'f' => (0x0c, 1),
        other if other.is_ascii_punctuation() => (other.into(), 1),
        _ => return None,
    };
    decoded.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    Some(length)
}

/// Each stretch of `text` that could be base64, with its padding.
fn base64_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let skip = move |from: usize, wanted: fn(u8) -> bool| {
        from + text[from..]
            .iter()
            .take_while(|byte| wanted(**byte))
            .count()
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = skip(at, |byte| sextet(byte).is_none());
        let mut line = start;
        loop {
            at = skip(line, |byte| sextet(byte).is_some());
            if at - line < WRAPPED || text.get(at) != Some(&b'\n') {
                break;
            }
            line = skip(at + 1, |byte| byte == b' ');
            if text.get(line).copied().and_then(sextet).is_none() {
                break;
            }
        }
        at = skip(at, |byte| byte == b'=');
        (start < at).then_some(start..at)
    })
}

fn holds_secret(run: &[u8], known: &KnownSecrets, depth: u8) -> bool {
    // Names and paths, which are most runs, have no capitals; encoded text all but always does.
    if run.len() > 24 && !run.iter().any(u8::is_ascii_uppercase) {
        return false;
    }
    let sextets: Vec<u8> = run.iter().copied().filter_map(sextet).collect();
    (0..4)
        .filter_map(|skipped| sextets.get(skipped..))
        .any(|sextets| {
            let mut decoded = Vec::with_capacity(sextets.len());
            for group in sextets.chunks(4) {
                let bits = group
                    .iter()
                    .fold(0, |bits, sextet| bits << 6 | u32::from(*sextet));
                decoded.extend(&(bits << (6 * (4 - group.len()))).to_be_bytes()[1..group.len()]);
            }
            // Only text can hold a further layer, and not looking in the rest keeps this linear.
            let characters = decoded
                .utf8_chunks()
                .flat_map(|chunk| chunk.valid().chars());
            let printable = characters.filter(|c| !c.is_control() || c.is_ascii_whitespace());
            let is_text = printable.map(char::len_utf8).sum::<usize>() * 4 >= decoded.len() * 3;
            decoded.len() >= 4 && known.contains(decoded.trim_ascii())
                || !search_to(&decoded, known, if is_text { depth } else { 0 }).is_empty()
        })
}
