//! Removes what could steer a terminal or a CI system, or make a line read as something else.

use std::borrow::Cow;

const ESC: char = '\x1b';

/// `text` without escape sequences, control characters (but tab and newline) or direction overrides.
pub(super) fn strip(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if !is_unsafe(c) {
            clean.push(c);
        } else if c == ESC {
            if chars.next_if_eq(&'[').is_some() {
                while chars.next_if(|c| matches!(c, ' '..='?')).is_some() {}
                chars.next_if(|c| matches!(c, '@'..='~'));
            } else if chars.next_if(|c| "]PX^_".contains(*c)).is_some() {
                // A title or a link. Its end, a bell or another escape, is dropped by the next iteration.
                while chars.next_if(|c| !c.is_control()).is_some() {}
            } else {
                while chars.next_if(|c| matches!(c, ' '..='/')).is_some() {}
                chars.next_if(|c| matches!(c, '0'..='~'));
            }
        }
    }
    clean.into()
}

/// `text` with a space inside each marker that a CI system would obey: `##vso[`, `##[` and
/// `##teamcity[` anywhere, and GitHub's `::command::` at the start of a line.
pub(super) fn disarm(mut text: String) -> String {
    let is_name = |c: char| c.is_ascii_alphabetic();
    let brackets = text.match_indices('[').filter_map(|(at, _)| {
        let before = text[..at].trim_end_matches(is_name);
        before.ends_with("##").then_some(before.len())
    });
    let colons = text.match_indices("::").filter_map(|(at, _)| {
        let before = text[..at].trim_end_matches(|c: char| c != '\n' && c.is_whitespace());
        let rest = &text[at + 2..];
        let is_command = (before.is_empty() || before.ends_with('\n'))
            && rest.starts_with(is_name)
            && rest.lines().next().is_some_and(|line| line.contains("::"));
        is_command.then_some(at + 1)
    });
    let mut gaps = Vec::from_iter(brackets.chain(colons));
    gaps.sort_unstable();
    for at in gaps.into_iter().rev() {
        text.insert(at, ' ');
    }
    text
}

fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
