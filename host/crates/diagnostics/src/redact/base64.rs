//! Recognises base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The value of a digit in either alphabet.
pub(super) fn sextet(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    }
}

pub(super) fn is_base64(byte: u8) -> bool {
    sextet(byte).is_some() || byte == b'='
}

/// What `text` decodes to, if it is the base64 of some text.
pub(super) fn base64_text(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| is_base64(byte) || byte == b'\n') {
        return None;
    }
    String::from_utf8(STANDARD.decode(text.replace('\n', "")).ok()?).ok()
}

/// The password, if `text` is the base64 of `user:password`, as in Docker's `auth`.
pub(super) fn login_password(text: &str) -> Option<String> {
    let login = base64_text(text).filter(|login| !login.trim_end().contains(char::is_control))?;
    Some(login.trim_end().split_once(':')?.1.to_owned())
}
