//! Which keys hold credentials, and what that means for each position in a tree of values.

use serde_json::{Map, Value};

use super::base64::login_password;
use super::known::Certainty;

/// Endings of a key that holds a credential, with separators and case ignored.
const SURE: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "token",
    "credential",
    "authorization",
    "keyring",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "encryptionkey",
    "signingkey",
    "hmackey",
    "hmackeys",
    "masterkey",
    "adminkey",
    "authkey",
    "accountkey",
    "clientkey",
    "clientkeydata",
    "licensekey",
    "sshkey",
    "tlskey",
    "clientsecret",
    "sharedsecret",
    "erlangcookie",
];
/// Last words that mean a credential, but are also the endings of other words.
const SURE_WORDS: &[&str] = &["pass", "pwd", "pw", "psk", "salt"];
/// Endings of a key under which everything is secret.
const COLLECTIONS: &[&str] = &["passwords", "secrets", "credentials", "tokens", "apikeys"];
/// Words of a key that as often holds a name, as a toleration's `key` does.
const AMBIGUOUS_WORDS: &[&str] = &["key", "keys", "secret", "token"];
/// Last words of a key that says where a secret is, or how to treat it.
const ABOUT: &[&str] = &[
    "name",
    "names",
    "namespace",
    "ref",
    "file",
    "path",
    "dir",
    "type",
    "kind",
    "enabled",
    "length",
    "policy",
    "regex",
    "algorithm",
    "days",
    "seconds",
    "audience",
    "mode",
    "annotations",
    "labels",
];

/// What the enclosing keys imply about a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FieldContext {
    Ordinary,
    /// Directly under a key such as `password`.
    Credential(Certainty),
    /// Under a key such as `userKey`, where only a value that looks generated is secret.
    Ambiguous,
    /// Under the key `auth`, where Docker keeps `user:password` in base64.
    Login,
    /// Anywhere under a key such as `secrets`.
    Collection,
    /// In a Secret's `data` or `stringData`.
    SecretData,
}

/// What a mapping's `kind` and `name` imply about its other fields.
#[derive(Debug, Clone, Copy)]
pub(super) struct Siblings {
    is_secret: bool,
    /// As in an `env` entry, where `name` serves as the key of `value`.
    named: FieldContext,
}

impl Siblings {
    pub fn of(fields: &Map<String, Value>) -> Self {
        let text = |key| fields.get(key).and_then(Value::as_str);
        let name = text("name").filter(|_| fields.contains_key("value"));
        Self {
            is_secret: text("kind") == Some("Secret"),
            named: name
                .and_then(|name| classify(name.as_bytes()))
                .filter(|named| *named != FieldContext::Login)
                .unwrap_or(FieldContext::Ordinary),
        }
    }
}

impl FieldContext {
    /// The context of the field `key` of a mapping that is in this context.
    pub fn enter(self, key: &str, siblings: Siblings) -> Self {
        match (self, key, classify(key.as_bytes())) {
            (_, "data" | "stringData", _) if siblings.is_secret => Self::SecretData,
            (Self::Ordinary, "value", _) if siblings.named == Self::Ambiguous => siblings.named,
            (_, "value", _) if !matches!(siblings.named, Self::Ordinary | Self::Ambiguous) => {
                siblings.named
            }
            (Self::Credential(_), "value" | "data", _) => self,
            (Self::Credential(Certainty::Sure), _, None) => Self::Collection,
            (Self::SecretData, _, Some(sure @ Self::Credential(Certainty::Sure))) => sure,
            (Self::SecretData, ..)
            | (Self::Collection | Self::Ambiguous, _, None | Some(Self::Ambiguous | Self::Login)) => {
                self
            }
            (_, _, context) => context.unwrap_or(Self::Ordinary),
        }
    }

    /// The context of each item of a list that is in this context. In a list of arguments, a flag
    /// serves as the key of the next item.
    pub fn of_items(self, items: &[Value]) -> Vec<Self> {
        let flags = std::iter::once(None).chain(items.iter().map(Value::as_str));
        let context = |(item, flag): (&Value, Option<&str>)| {
            let is_flag = item.as_str().is_some_and(|item| item.starts_with('-'));
            match self == Self::Ordinary
                && !is_flag
                && flag.is_some_and(|flag| announces_secret(flag.as_bytes()))
            {
                true => Self::Credential(Certainty::Sure),
                false => self,
            }
        };
        items.iter().zip(flags).map(context).collect()
    }

    /// `None` if `value` is no secret here.
    pub fn certainty(self, value: &Value) -> Option<Certainty> {
        match self {
            Self::Ordinary => None,
            Self::Ambiguous => {
                looks_generated(value.as_str()?.as_bytes()).then_some(Certainty::Likely)
            }
            Self::Login => login_password(value.as_str()?).map(|_| Certainty::Sure),
            Self::Credential(certainty) => Some(certainty),
            Self::Collection | Self::SecretData => Some(Certainty::Likely),
        }
    }
}

/// What a key implies about its value, if anything.
pub(super) fn classify(key: &[u8]) -> Option<FieldContext> {
    let letters = key.iter().filter(|byte| byte.is_ascii_alphabetic());
    let plain: String = letters
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect();
    let last = plain.get(plain.len().saturating_sub(last_word_length(key))..)?;
    let ends = |endings: &[&str]| endings.iter().any(|ending| plain.ends_with(ending));
    if plain.starts_with("existing")
        || plain.contains("pullsecret")
        || plain == "proxypass"
        || ABOUT.contains(&last)
    {
        Some(FieldContext::Ordinary)
    } else if ends(SURE) || SURE_WORDS.contains(&last) {
        Some(FieldContext::Credential(Certainty::Sure))
    } else if plain == "auth" {
        Some(FieldContext::Login)
    } else if ends(COLLECTIONS) {
        Some(FieldContext::Collection)
    } else if plain.ends_with("secret") || plain.contains("password") {
        Some(FieldContext::Credential(Certainty::Likely))
    } else if has_ambiguous_word(key) {
        Some(match plain.contains("pub") {
            true => FieldContext::Ordinary,
            false => FieldContext::Ambiguous,
        })
    } else {
        None
    }
}

/// Whether the next word is a credential, as after `--password` or Redis's `requirepass`.
pub(super) fn announces_secret(word: &[u8]) -> bool {
    const DIRECTIVES: [&[u8]; 2] = [b"requirepass", b"masterauth"];
    const SWITCHES: [&[u8]; 4] = [b"no-", b"skip-", b"ask-", b"with-"];
    let flag = word.strip_prefix(b"--");
    DIRECTIVES.contains(&flag.unwrap_or(word))
        || flag.is_some_and(|flag| {
            flag.iter().all(is_in_key)
                && !SWITCHES.iter().any(|switch| flag.starts_with(switch))
                && classify(flag) == Some(FieldContext::Credential(Certainty::Sure))
        })
}

pub(super) fn is_in_key(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

fn has_ambiguous_word(key: &[u8]) -> bool {
    let same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic() && b.is_ascii_lowercase()
            || a.is_ascii_uppercase() && b.is_ascii_uppercase()
    };
    key.chunk_by(same_word).any(|word| {
        let is_it = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
        AMBIGUOUS_WORDS.iter().any(is_it)
    })
}

/// Whether `text` reads like random bytes in base64 or hex, and not like a name.
pub(super) fn looks_generated(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let has = |class: fn(&u8) -> bool| text.iter().any(class);
    let is_mixed =
        has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    text.len() >= 16
        && text.iter().copied().all(super::base64::is_base64)
        && (is_mixed || text.ends_with(b"=") || text.iter().all(u8::is_ascii_hexdigit))
}

/// The number of letters in the last word of `snake_case`, `camelCase` or `UPPER_CASE`.
fn last_word_length(key: &[u8]) -> usize {
    let letters = || {
        key.iter()
            .rev()
            .skip_while(|byte| !byte.is_ascii_alphabetic())
    };
    match letters()
        .take_while(|byte| byte.is_ascii_lowercase())
        .count()
    {
        0 => letters()
            .take_while(|byte| byte.is_ascii_uppercase())
            .count(),
        lower => lower + usize::from(letters().nth(lower).is_some_and(u8::is_ascii_uppercase)),
    }
}

pub(super) fn is_private_key(text: &str) -> bool {
    text.trim_start().starts_with("-----BEGIN") && text.contains("PRIVATE KEY")
}

/// Whether a script or a template gets the credential from elsewhere here, or passes it on.
/// Where the assignment is a `whole_line`, as in a config file, `$abc` and `abc)` are passwords.
pub(super) fn is_code(value: &str, whole_line: bool) -> bool {
    let is_substitution = ["${", "$(", "{{", "%(", "`", "<"]
        .iter()
        .any(|start| value.starts_with(start));
    let is_expression = match whole_line {
        true => value.ends_with([')', ']']) && value.contains(['(', '[']),
        false => value.starts_with('$') || value.ends_with([')', ']']),
    };
    is_substitution || is_expression || value.ends_with(['(', '[', '{', '|'])
}
