//! Colours, and the wording of times, sizes and counts.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;

use diagnostics::{Phase, Redactor};

/// The few styles that output uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
}

const RESET: &str = "\x1b[0m";

impl Style {
    const fn escape(self) -> &'static str {
        match self {
            Self::Plain => RESET,
            Self::Bold => "\x1b[1m",
            Self::Dim => "\x1b[2m",
            Self::Red => "\x1b[31m",
            Self::Green => "\x1b[32m",
            Self::Yellow => "\x1b[33m",
            Self::Cyan => "\x1b[36m",
        }
    }

    /// `text` in this style, if `colour` is on.
    pub fn on(self, text: &str, colour: bool) -> Cow<'_, str> {
        if colour && self != Self::Plain && !text.is_empty() {
            format!("{}{text}{RESET}", self.escape()).into()
        } else {
            text.into()
        }
    }
}

/// Masks text that is already coloured. The escapes of [`Style`] stay, and any others go.
pub(super) fn mask_coloured(text: &str, redactor: &Redactor) -> String {
    use Style::{Bold, Cyan, Dim, Green, Plain, Red, Yellow};
    let ours = [Plain, Bold, Dim, Red, Green, Yellow, Cyan].map(Style::escape);
    let mut masked = String::with_capacity(text.len());
    let mut from = 0;
    for (at, _) in text.match_indices('\x1b') {
        if let Some(escape) = ours.iter().find(|ours| text[at..].starts_with(**ours)) {
            masked.push_str(&redactor.text(&text[from..at]));
            masked.push_str(escape);
            from = at + escape.len();
        }
    }
    masked + &redactor.text(&text[from..])
}

/// A length of time, to the precision that matters at its size: `0.4s`, `42s`, `3m05s`, `1h02m`.
pub(super) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        all @ 10..60 => format!("{all}s"),
        all @ 60..3600 => format!("{}m{:02}s", all / 60, all % 60),
        all => format!("{}h{:02}m", all / 3600, all / 60 % 60),
    }
}

/// Minutes and seconds, as on a stopwatch.
pub(super) fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

/// A moment in UTC, to the second.
pub(super) fn moment(at: Timestamp) -> String {
    at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KiB", bytes / 1024),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(0x10_0000)),
    }
}

/// `1 chart`, `2 charts`.
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The counts that are not zero, as in `2 installed, 1 failed`.
pub(super) fn tally<'a>(counts: impl IntoIterator<Item = (usize, &'a str)>) -> String {
    let present = counts.into_iter().filter(|(number, _)| *number > 0);
    let parts: Vec<_> = present.map(|(n, what)| format!("{n} {what}")).collect();
    parts.join(", ")
}

/// `text` with each run of white space, line breaks included, as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Its name in JSON, as words: `rolling back`.
pub(super) fn phase(phase: Phase) -> String {
    let name = serde_json::json!(phase);
    name.as_str().unwrap_or_default().replace('-', " ")
}
