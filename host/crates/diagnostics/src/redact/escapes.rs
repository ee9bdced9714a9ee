//! Removes what could steer a terminal, or make a line read as something else.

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
                // A title or a link. Its end, a bell or another escape, goes on the next turn.
                while chars.next_if(|c| !c.is_control()).is_some() {}
            } else {
                while chars.next_if(|c| matches!(c, ' '..='/')).is_some() {}
                chars.next_if(|c| matches!(c, '0'..='~'));
            }
        }
    }
    clean.into()
}

fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
