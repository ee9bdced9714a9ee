//! `.helmignore` as Helm reads it, which is not as git would (`pkg/ignore/rules.go` in Helm).

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

use diagnostics::{Error, Result, code};

pub(super) const FILE: &str = ".helmignore";
/// Helm adds this rule to every chart that it loads from a folder.
const ALWAYS: &str = "templates/.?*";

/// The rules of one `.helmignore`. The default ignores nothing.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Rules(Vec<Rule>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Rule {
    /// One pattern for each part of a path.
    parts: Vec<Vec<Token>>,
    whole_path: bool,
    folders_only: bool,
    negated: bool,
}

/// A piece of Go's `filepath.Match` syntax, which has no `{a,b}` and negates with `^` only.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Token {
    Star,
    Any,
    Literal(char),
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl Rules {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let (text, _) = crate::decode(bytes);
        let lines = text.lines().chain([ALWAYS]).map(str::trim).zip(1..);
        let rules = lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(|(line, number): (&str, u64)| {
                Rule::parse(line).ok_or_else(|| {
                    let message = format!("{FILE}:{number}: Helm cannot read the pattern `{line}`");
                    Error::new(code::chart::INVALID, message)
                        .hint("a pattern may use `*`, `?` and `[a-z]`, but not `**`")
                })
            });
        rules.collect::<Result<_>>().map(Self)
    }

    /// Whether a path, relative to the top chart, is left out. Its folders are not considered.
    pub(super) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // `!p` brings nothing back: it drops whatever does not match `p`.
        let drops = |rule: &Rule| rule.matches(path, is_folder) != rule.negated;
        self.0.iter().any(drops)
    }

    /// Whether the file at `path` is left out, or a folder above it.
    pub(super) fn hides(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').filter_map(|(at, _)| path.get(..at));
        self.ignores(path, false) || folders.any(|folder| self.ignores(folder, true))
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        if line.contains("**") {
            return None;
        }
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        let tokens = tokens(pattern.strip_prefix('/').unwrap_or(pattern))?;
        let mut parts = vec![Vec::new()];
        for token in tokens {
            match token {
                Token::Literal('/') => parts.push(Vec::new()),
                token => parts.last_mut()?.push(token),
            }
        }
        Some(Self {
            parts,
            whole_path: pattern.contains('/'),
            folders_only: line.ends_with('/'),
            negated: line.starts_with('!'),
        })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let mut names = path.rsplit('/');
        let mut parts = self.parts.iter().rev();
        (is_folder || !self.folders_only)
            && parts.all(|part| names.next().is_some_and(|name| matches(part, name)))
            && (!self.whole_path || names.next().is_none())
    }
}

fn tokens(pattern: &str) -> Option<Vec<Token>> {
    let mut chars = pattern.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(next) = chars.next() {
        tokens.push(match next {
            '*' => Token::Star,
            '?' => Token::Any,
            '[' => class(&mut chars)?,
            '\\' => Token::Literal(chars.next()?),
            other => Token::Literal(other),
        });
    }
    Some(tokens)
}

fn class(chars: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let member = |chars: &mut Peekable<Chars<'_>>| match chars.next()? {
        '-' | ']' => None,
        '\\' => chars.next(),
        other => Some(other),
    };
    let negated = chars.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
        let low = member(chars)?;
        let high = match chars.next_if_eq(&'-') {
            Some(_) => member(chars)?,
            None => low,
        };
        ranges.push(low..=high);
    }
    Some(Token::Class { negated, ranges })
}

/// Goes back only to the latest star, so no pattern takes exponential time.
fn matches(pattern: &[Token], name: &str) -> bool {
    let (mut tokens, mut chars) = (pattern.iter(), name.chars());
    let mut star = None;
    loop {
        let fits = match tokens.next() {
            Some(Token::Star) => {
                star = Some((tokens.clone(), chars.clone()));
                true
            }
            Some(Token::Any) => chars.next().is_some(),
            Some(Token::Literal(wanted)) => chars.next() == Some(*wanted),
            Some(Token::Class { negated, ranges }) => chars
                .next()
                .is_some_and(|c| ranges.iter().any(|range| range.contains(&c)) != *negated),
            None if chars.as_str().is_empty() => return true,
            None => false,
        };
        if !fits {
            let Some((after, rest)) = &mut star else {
                return false;
            };
            if rest.next().is_none() {
                return false;
            }
            (tokens, chars) = (after.clone(), rest.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::chart::tests::seeded;

    fn ignores(rules: &str, path: &str) -> bool {
        let rules = Rules::parse(rules.as_bytes()).unwrap();
        rules.ignores(path.trim_end_matches('/'), path.ends_with('/'))
    }

    #[test]
    fn patterns_mean_what_they_mean_to_helm() {
        for (rules, path, expected) in [
            ("*.bak", "templates/a.bak", true),
            ("*.bak", "a.bak.yaml", false),
            ("/a.txt", "a.txt", true),
            ("/a.txt", "files/a.txt", false),
            ("files/*", "files/a", true),
            ("files/*", "files/a/b", false),
            ("files/*", "charts/x/files/a", false),
            ("ci/", "deep/ci/", true),
            ("ci/", "ci", false),
            ("a?c", "aéc", true),
            ("[a-c].txt", "b.txt", true),
            ("[^a-c].txt", "b.txt", false),
            ("[!a].txt", "a.txt", true),
            ("{a,b}", "a", false),
            (r"\*", "a", false),
            ("# a", "# a", false),
            ("\u{feff}  a  \r\n\r\n", "a", true),
            ("!a", "a", false),
            ("!a", "b", true),
            ("a\n!a", "a", true),
            ("!a/", "a", true),
            ("", "templates/.swap", true),
            ("", "templates/deep/.swap", false),
        ] {
            assert_eq!(ignores(rules, path), expected, "{rules:?} on {path}");
        }
    }

    #[test]
    fn a_pattern_that_helm_refuses_is_named_by_line() {
        for pattern in ["a/**", "[", "[]", "[a-]", "a\\"] {
            let error = Rules::parse(format!("ok\n{pattern}").as_bytes()).unwrap_err();
            assert!(error.message.starts_with(".helmignore:2:"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn wildcards_agree_with_a_regular_expression(
            pattern in r"(\*?([ab?]|\[ab\]|\[\^a\])){0,4}\*?",
            name in "[abc]{0,6}",
        ) {
            let expression = format!("^{}$", pattern.replace('?', ".").replace('*', ".*"));
            let expected = regex::Regex::new(&expression).unwrap().is_match(&name);
            prop_assert_eq!(matches(&tokens(&pattern).unwrap(), &name), expected);
        }

        #[test]
        fn a_path_is_ignored_by_its_own_escaped_name(path in r"[a\[\]*?é-]{1,4}(/[a*]{1,2}){0,2}") {
            let escaped: String = path.chars().flat_map(|c| ['\\', c]).collect();
            prop_assert!(ignores(&escaped, &path));
        }
    }
}
