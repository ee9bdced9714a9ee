//! Python's regular expressions, as far as they can run without backtracking.

use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind, Look};

use super::limits::RenderLimits;
use diagnostics::{Error, Result, code};

const MAX_LENGTH: usize = 1000;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// The steps that it takes to compile any pattern, and each letter or range of letters in it.
const PATTERN_STEPS: usize = 20_000;
const RANGE_STEPS: usize = 100;

/// Compiles each pattern once.
#[derive(Default)]
pub struct Patterns(HashMap<String, Rc<Pattern>>);

/// A compiled pattern.
pub struct Pattern {
    regex: Regex,
    /// How many states a search may have to follow for each byte.
    states: usize,
    /// The length of its longest match, if there is a limit.
    longest: Option<usize>,
    has_dollar: bool,
}

impl Patterns {
    pub fn get(&mut self, typed: &str, limits: &mut RenderLimits) -> Result<Rc<Pattern>> {
        if let Some(known) = self.0.get(typed) {
            return Ok(known.clone());
        }
        let refuse = |why: &str| {
            Error::new(
                code::manifest::INVALID,
                format!("the pattern cannot be used: {why}"),
            )
            .hint("it is a regular expression: put `\\` before a character that is meant as itself")
        };
        if typed.len() > MAX_LENGTH {
            return Err(refuse(&format!("it is longer than {MAX_LENGTH} bytes")));
        }
        let translated = translate(typed);
        let hir = regex_syntax::parse(&translated).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => refuse(&error.kind().to_string()),
            _ => refuse("it is not a regular expression"),
        })?;
        let properties = hir.properties();
        limits.spend(PATTERN_STEPS)?;
        limits.spend(size(&hir, |class| class.ranges().len()).saturating_mul(RANGE_STEPS))?;
        let regex = RegexBuilder::new(&translated)
            .size_limit(MAX_COMPILED_BYTES)
            .build();
        let pattern = Rc::new(Pattern {
            regex: regex.map_err(|_| refuse("it repeats too much"))?,
            states: if properties.is_literal() {
                1
            } else {
                size(&hir, |_| 1)
            },
            longest: properties.maximum_len(),
            has_dollar: properties.look_set().contains(Look::End) && typed.contains('$'),
        });
        self.0.insert(typed.into(), pattern.clone());
        Ok(pattern)
    }
}

impl Pattern {
    /// The number of its last group.
    pub fn groups(&self) -> usize {
        self.regex.captures_len() - 1
    }

    /// The first match from the byte `start` on.
    pub fn search<'t>(
        &self,
        text: &'t str,
        start: usize,
        limits: &mut RenderLimits,
    ) -> Result<Option<Captures<'t>>> {
        let whole = self.search_in(text, start, limits)?;
        // Python's `$` also matches before a final line break.
        let Some(line) = text
            .strip_suffix('\n')
            .filter(|line| self.has_dollar && start <= line.len())
        else {
            return Ok(whole);
        };
        let matches = [whole, self.search_in(line, start, limits)?]
            .into_iter()
            .flatten();
        Ok(matches.min_by_key(|found| found.get_match().start()))
    }

    /// `text` with `value`, taken literally, in place of each match.
    pub fn replace_all(
        &self,
        text: &str,
        value: &str,
        limits: &mut RenderLimits,
    ) -> Result<String> {
        let (mut result, mut copied, mut start) = (String::new(), 0, 0);
        while let Some(found) = self.search(text, start, limits)? {
            let found = found.get_match();
            limits.write_text(found.start() - copied + value.len())?;
            result.extend([&text[copied..found.start()], value]);
            (copied, start) = (found.end(), found.end());
            if found.is_empty() {
                let Some(next) = text[start..].chars().next() else {
                    break;
                };
                start += next.len_utf8();
            }
        }
        limits.write_text(text.len() - copied)?;
        Ok(result + &text[copied..])
    }

    /// A search may read to the end of the text before it settles on an early match, so many
    /// matches can take quadratic time. Each is charged for all that it may have read.
    fn search_in<'t>(
        &self,
        text: &'t str,
        start: usize,
        limits: &mut RenderLimits,
    ) -> Result<Option<Captures<'t>>> {
        let steps =
            |end: usize| (end - start + 1).saturating_mul(self.states * self.regex.captures_len());
        limits.check(steps(text.len()))?;
        let found = self.regex.captures_at(text, start);
        let end = found
            .as_ref()
            .zip(self.longest)
            .map(|(found, longest)| found.get_match().end() + longest);
        limits.spend(steps(end.unwrap_or(text.len()).min(text.len())))?;
        limits.visit(1)?;
        Ok(found)
    }
}

/// The parts of a pattern once its repeats are written out.
fn size(hir: &Hir, of_class: fn(&ClassUnicode) -> usize) -> usize {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => of_class(class),
        HirKind::Repetition(repeated) => {
            let times = repeated.max.unwrap_or(repeated.min).max(1);
            size(&repeated.sub, of_class).saturating_mul(times as usize)
        }
        other => other
            .subs()
            .iter()
            .map(|part| size(part, of_class))
            .fold(1, usize::saturating_add),
    }
}

/// Respells what Python and the `regex` crate read differently.
fn translate(pattern: &str) -> String {
    let (mut chars, mut result) = (pattern.chars(), String::new());
    // Where the members of the open class begin. A `]` there is a member.
    let mut class: Option<usize> = None;
    while let Some(c) = chars.next() {
        match (c, class) {
            ('\\', _) => match chars.next() {
                Some('Z') => result.push_str("\\z"),
                Some(plain) if "<>".contains(plain) || !plain.is_ascii() => result.push(plain),
                other => result.extend([c].into_iter().chain(other)),
            },
            ('[', None) => {
                result.push(c);
                class = Some(result.len() + usize::from(chars.as_str().starts_with('^')));
            }
            (']', Some(first)) if result.len() > first => {
                result.push(c);
                class = None;
            }
            ('[' | '&' | '~', Some(_)) => result.extend(['\\', c]),
            ('{', None) => {
                let inside = chars
                    .as_str()
                    .split_once('}')
                    .map_or("", |(inside, _)| inside);
                let is_count = !inside.is_empty()
                    && inside
                        .replacen(',', "", 1)
                        .bytes()
                        .all(|it| it.is_ascii_digit());
                result.push_str(match is_count {
                    true if inside.starts_with(',') => "{0",
                    true => "{",
                    false => "\\{",
                });
            }
            _ => result.push(c),
        }
    }
    result
}
