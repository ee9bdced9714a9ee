//! What an unquoted scalar means.

use serde_json::{Number, Value};

/// Whose reading of YAML 1.1 applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// go-yaml's (its `resolve.go`), which Helm and Kubernetes use.
    Helm,
    /// PyYAML's, and then go-yaml's of whatever was still text. PyYAML's `resolver.py` adds base 60.
    Armada,
}

impl Dialect {
    /// The null, boolean or number that `text` stands for; `None` if it is text.
    ///
    /// Dates, infinities and NaN stay text, since JSON has no place for them.
    pub fn resolve(self, text: &str) -> Option<Value> {
        match text {
            _ if is_null(text) => Some(Value::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Some(true.into())
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Some(false.into()),
            _ if !text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => None,
            _ if text.starts_with("._") => None,
            _ if text.contains(':') => match self {
                Self::Armada => base_60(text).map(Value::Number),
                Self::Helm => None,
            },
            _ => {
                let text = text.replace('_', "");
                integer(&text).or_else(|| float(&text)).map(Value::Number)
            }
        }
    }
}

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_digit(radix))
}

fn integer(text: &str) -> Option<Number> {
    let (negative, body) = split_sign(text);
    let (radix, digits) = match body.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if body.starts_with('0') && is_digits(body, 8) => (8, body),
        _ => (10, body),
    };
    if !is_digits(digits, radix) {
        return None;
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    Number::from_i128(if negative { -size } else { size })
}

/// Rust's grammar is go-yaml's, but for `inf` and `nan`, which `from_f64` refuses.
fn float(text: &str) -> Option<Number> {
    Number::from_f64(text.parse().ok()?)
}

fn base_60(text: &str) -> Option<Number> {
    let (negative, body) = split_sign(text);
    let (whole, fraction) = match body.split_once('.') {
        Some((whole, fraction)) => (whole, Some(fraction.replace('_', ""))),
        None => (body, None),
    };
    let (first, rest) = whole.split_once(':')?;
    let lowest = if fraction.is_some() { '0' } else { '1' };
    if !first.starts_with(|c| (lowest..='9').contains(&c)) {
        return None;
    }
    let mut total: i128 = first.replace('_', "").parse().ok()?;
    for part in rest.split(':') {
        let digit: u8 = part.parse().ok()?;
        if part.len() > 2 || !is_digits(part, 10) || digit >= 60 {
            return None;
        }
        total = total.checked_mul(60)?.checked_add(digit.into())?;
    }
    let sign = if negative { "-" } else { "" };
    match fraction {
        None => integer(&format!("{sign}{total}")).or_else(|| float(&format!("{sign}{total}"))),
        Some(digits) if digits.is_empty() || is_digits(&digits, 10) => {
            float(&format!("{sign}{total}.{digits}"))
        }
        Some(_) => None,
    }
}

/// How Armada's reading of the unquoted `text` under `key` differs from what it looks like.
/// The answer never repeats the value, which may be a password.
pub fn surprise(key: &str, text: &str) -> Option<&'static str> {
    if text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
        return Some("text that includes its curly quotes");
    }
    if text.starts_with('\u{a0}') || text.contains(":\u{a0}") {
        return Some("text, since a no-break space is not a space to YAML");
    }
    let number = match Dialect::Armada.resolve(text)? {
        Value::Bool(true) if text.len() == 1 => return Some("the boolean true, not a letter"),
        Value::Bool(false) if text.len() == 1 => return Some("the boolean false, not a letter"),
        Value::Number(number) => number,
        _ => return None,
    };
    let (_, body) = split_sign(text);
    let is_file_mode = body.len() == 4 && is_digits(body, 8);
    let is_version = || {
        ["tag", "version"]
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    if text.contains(':') {
        Some("one number in base 60")
    } else if is_digits(body, 10) && body.len() > 1 && body.starts_with('0') && !is_file_mode {
        Some(if is_digits(body, 8) {
            "an octal number"
        } else {
            "a number without its leading zeros"
        })
    } else if number.is_f64() && body.contains(['e', 'E']) && !body.contains(['+', '-']) {
        Some("a number with an exponent")
    } else if is_digits(body, 10) && number.as_i64().is_none_or(|n| n.unsigned_abs() > 1 << 53) {
        Some("a rounded number")
    } else if body.contains('.') && body.ends_with('0') && (!body.ends_with(".0") || is_version()) {
        Some("a number without its trailing zeros")
    } else {
        None
    }
}
