//! The one way from a file's bytes to its text.

use std::borrow::Cow;

/// The text, in UTF-8 unless a byte order mark says UTF-16, and whether any of it was malformed.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, is_malformed)
}
