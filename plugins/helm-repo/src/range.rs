//! Version ranges as Helm reads them (`constraints.go` of Masterminds/semver v3).
//! Hand-written because the `semver` crate reads `1.2.3` as `^1.2.3`, and has no `||` or `1.2 - 1.4`.

use crate::version::Version;

/// Alternatives, each a list of terms that must all hold.
pub struct Range<'a>(Vec<Vec<Term<'a>>>);

struct Term<'a> {
    operator: Operator,
    version: Version<'a>,
    /// How many numbers it gives: two in `1.2` and in `1.2.x`.
    given: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before those that they start with.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

impl<'a> Range<'a> {
    pub fn parse(text: &'a str) -> Option<Range<'a>> {
        text.split("||")
            .map(terms)
            .collect::<Option<_>>()
            .map(Range)
    }

    /// A prerelease counts only in an alternative that mentions one.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|terms| {
            (!version.is_prerelease() || terms.iter().any(|term| term.version.is_prerelease()))
                && terms.iter().all(|term| term.allows(version))
        })
    }
}

fn terms(text: &str) -> Option<Vec<Term<'_>>> {
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let mut terms: Vec<Term> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, rest) = if word == "-" {
            terms
                .last_mut()
                .filter(|from| matches!(from.operator, Operator::Equal))?
                .operator = Operator::AtLeast;
            (Operator::AtMost, "")
        } else {
            OPERATORS
                .iter()
                .find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)))?
        };
        let (version, given) =
            Version::parse_pattern(if rest.is_empty() { words.next()? } else { rest })?;
        terms.push(Term {
            operator,
            version,
            given,
        });
    }
    (!terms.is_empty()).then_some(terms)
}

impl Term<'_> {
    fn allows(&self, version: &Version) -> bool {
        let Term {
            operator,
            version: bound,
            given,
        } = self;
        // Compares only the first numbers.
        let start = |count| {
            version
                .numbers
                .iter()
                .take(count)
                .cmp(bound.numbers.iter().take(count))
        };
        let within = |count| version >= bound && start(count).is_eq();
        let order = if matches!(given, 1 | 2) {
            start(*given)
        } else {
            version.cmp(bound)
        };
        match operator {
            Operator::Equal if *given == 3 => order.is_eq(),
            Operator::Equal => within(*given),
            Operator::NotEqual => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::AtLeast => version >= bound,
            Operator::Below => version < bound,
            Operator::AtMost => order.is_le(),
            // Helm reads `~0.0.0` as any version.
            Operator::Tilde if *given == 3 && bound.numbers == [0; 3] => within(0),
            Operator::Tilde => within((*given).min(2)),
            Operator::Caret => {
                let zeros = bound
                    .numbers
                    .iter()
                    .take_while(|number| **number == 0)
                    .count();
                within((zeros + 1).min(*given))
            }
        }
    }
}
