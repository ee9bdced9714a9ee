//! The set of secrets, and the search for them in plain text.
//!
//! Charts teach new secrets between events, so an automaton would be rebuilt thousands of times.
//! Here a secret is added in constant time, and a search costs one table look-up for most bytes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::escapes;

/// Secrets are indexed by this many leading bytes. A shorter one is masked only as a credential.
const HEAD: usize = 4;
const FILTER_BITS: u32 = 18;

/// Words that are common as passwords or as a Secret's data, and just as common in messages.
const COMMON: &str = "added admin administrator apply changed chart client cluster config database \
    debug default delete deleted deployed disabled enabled error example external failed false guest \
    halt helm http https info install installed installing internal keep kubernetes local localhost \
    master name namespace none null observing opaque pass password plan private protected public \
    purging ready reinstall release removed rendering root secret server service settle settling \
    skip skipped status system test tested testing tiller token true unchanged upgrade upgraded \
    upgrading user username value waiting warning 127.0.0.1 0.0.0.0 cluster.local";

/// How sure it is that a value is secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// Such as a Secret's `host`, or the value of a key `secret`, which may well name an object.
    Likely,
    Sure,
}

/// What has been learnt. Secrets are kept as keyed hashes, since whole config files are among them.
#[derive(Clone, Default)]
pub(super) struct KnownSecrets {
    hasher: RandomState,
    secrets: HashMap<u64, Certainty>,
    /// The lengths of the secrets that start with each head.
    lengths: HashMap<[u8; HEAD], BTreeSet<usize>>,
    /// A bit for each head in `lengths`.
    filter: Vec<u64>,
    /// Secrets that are masked as a whole field, however short or common.
    fields: HashSet<u64>,
    site_names: HashSet<Vec<u8>>,
    object_names: HashSet<Vec<u8>>,
}

impl KnownSecrets {
    pub fn learn(&mut self, secret: &str, certainty: Certainty) {
        let secret = secret.trim();
        self.insert(secret, certainty);
        // As it reads once its escapes are gone, in a URL's query, inside YAML's single quotes, and
        // after Tiller has used it as a format string.
        for spelling in [
            &*escapes::strip(secret),
            &secret.replace(' ', "+"),
            &secret.replace('\'', "''"),
            &secret.replace("%%", "%"),
        ] {
            if spelling != secret {
                self.insert(spelling, certainty);
            }
        }
        if let Some(float) = as_go_float(secret) {
            self.insert(&float, certainty);
        }
        // A log's tail may hold only some lines of a key.
        let is_key_line =
            |line: &&str| line.len() >= 20 && line.bytes().all(super::base64::is_base64);
        for line in secret.lines().map(str::trim).filter(is_key_line) {
            self.insert(line, certainty);
        }
    }

    pub fn learn_field(&mut self, secret: &str) {
        // Masking every `1` would garble the output, and hide nothing.
        if secret.len() > 2 {
            self.fields.insert(self.hasher.hash_one(secret));
        }
    }

    /// Whether a field with exactly this text is secret. A name in the site never is, since output shows it.
    pub fn is_field(&self, text: &str) -> bool {
        !self.fields.is_empty()
            && self.fields.contains(&self.hasher.hash_one(text))
            && !self.site_names.contains(text.as_bytes())
    }

    pub fn site_name(&mut self, name: &str) {
        let words = name.split(['-', '_', '.']).chain([name]);
        self.site_names
            .extend(words.map(|word| word.as_bytes().to_vec()));
    }

    pub fn object_name(&mut self, name: &str) {
        // The API server rejects any other name, and what it rejects may be a misplaced secret.
        if name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        {
            self.object_names.insert(name.as_bytes().to_vec());
        }
    }

    /// A placeholder for `secret`, which is masked like a secret.
    pub fn token(&mut self, secret: &str) -> String {
        let token = format!("concealed{:016x}", self.hasher.hash_one(secret));
        self.insert(&token, Certainty::Sure);
        token
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Whether `bytes` is a secret, however short or common.
    pub fn contains(&self, bytes: &[u8]) -> bool {
        self.secrets.contains_key(&self.hasher.hash_one(bytes))
    }

    /// Where `text` holds secrets that are distinctive enough to be masked anywhere.
    pub fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        for (start, head) in text.array_windows::<HEAD>().enumerate() {
            let (word, bit) = slot(*head);
            if self.filter.get(word).is_none_or(|word| word & bit == 0) {
                continue;
            }
            let lengths = self.lengths.get(head).into_iter();
            let fitting = lengths.flat_map(|lengths| lengths.range(..=text.len() - start).rev());
            found.extend(
                fitting
                    .map(|length| start..start + length)
                    .find(|range| self.stands_out(text, range)),
            );
        }
    }

    fn stands_out(&self, text: &[u8], range: &Range<usize>) -> bool {
        let bytes = &text[range.clone()];
        let Some(&certainty) = self.secrets.get(&self.hasher.hash_one(bytes)) else {
            return false;
        };
        let is_number = bytes.iter().all(u8::is_ascii_digit);
        let is_short = bytes.len() < 6 && (is_number || certainty == Certainty::Likely);
        let is_name = self.site_names.contains(bytes)
            || certainty == Certainty::Likely && self.object_names.contains(bytes);
        let is_common = || {
            COMMON
                .split(' ')
                .any(|word| word.as_bytes().eq_ignore_ascii_case(bytes))
        };
        let could_be_part = bytes.len() < 6
            || bytes.len() < 8 && (is_number || bytes.iter().all(u8::is_ascii_alphabetic));
        let neighbours = [
            range.start.checked_sub(1).and_then(|at| text.get(at)),
            text.get(range.end),
        ];
        let is_part = could_be_part
            && neighbours
                .into_iter()
                .flatten()
                .any(u8::is_ascii_alphanumeric);
        !(is_short || is_name || is_part || is_common())
    }

    fn insert(&mut self, secret: &str, certainty: Certainty) {
        if secret.bytes().all(|byte| byte == b'*') {
            return;
        }
        let known = self
            .secrets
            .entry(self.hasher.hash_one(secret.as_bytes()))
            .or_insert(certainty);
        *known = certainty.max(*known);
        if let Some(head) = secret.as_bytes().first_chunk::<HEAD>() {
            self.lengths.entry(*head).or_default().insert(secret.len());
            self.filter.resize(1 << (FILTER_BITS - 6), 0);
            let (word, bit) = slot(*head);
            self.filter[word] |= bit;
        }
    }
}

/// A long whole number as a template prints it: Helm reads numbers as floats, and Go writes those
/// with an exponent from a million up.
pub(super) fn as_go_float(digits: &str) -> Option<String> {
    if digits.len() < 7 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let float = format!("{:e}", digits.parse::<f64>().ok()?);
    let (mantissa, exponent) = float.split_once('e')?;
    Some(format!("{mantissa}e+{exponent:0>2}"))
}

fn slot(head: [u8; HEAD]) -> (usize, u64) {
    let hash = u32::from_le_bytes(head).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}
