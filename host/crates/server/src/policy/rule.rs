//! One rule in the language of oslo.policy (its `_parser.py` and `_checks.py`). A rule that
//! oslo.policy would log and deny, or crash on, is an error here.

use std::iter::Peekable;

use serde_json::Value;

/// How deep parentheses, `not` and references to rules may go.
pub(super) const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Rule {
    Constant(bool),
    /// In lower case.
    Role(String),
    Named(String),
    Credential {
        key: String,
        value: String,
    },
    Not(Box<Rule>),
    All(Vec<Rule>),
    Any(Vec<Rule>),
}

type Parsed = Result<Rule, String>;

impl Rule {
    /// Text, or the older list of lists.
    pub fn from_value(value: &Value) -> Parsed {
        let single = |item: &Value| check(item.as_str().ok_or("a list may hold only text")?);
        let all = |item: &Value| match item {
            Value::Array(checks) => checks
                .iter()
                .map(single)
                .collect::<Result<_, _>>()
                .map(Self::All),
            _ => single(item),
        };
        let is_empty = |item: &Value| {
            item.is_null() || item == "" || item.as_array().is_some_and(Vec::is_empty)
        };
        match value {
            _ if is_empty(value) => Ok(Self::Constant(true)),
            Value::String(text) => Self::parse(text),
            Value::Array(items) => {
                let items = items.iter().filter(|item| !is_empty(item));
                items.map(all).collect::<Result<_, _>>().map(Self::Any)
            }
            _ => Err("it is neither text nor a list".into()),
        }
    }

    fn parse(text: &str) -> Parsed {
        let mut tokens = text.split_whitespace().flat_map(tokens).peekable();
        let rule = any(&mut tokens, 0)?;
        match tokens.next() {
            None => Ok(rule),
            Some(extra) => Err(format!(
                "`{extra}` stands where `and`, `or` or the end should be"
            )),
        }
    }
}

/// A word's leading `(`, its middle, and its trailing `)`.
fn tokens(word: &str) -> impl Iterator<Item = &str> {
    let opened = word.trim_start_matches('(');
    let middle = opened.trim_end_matches(')');
    std::iter::repeat_n("(", word.len() - opened.len())
        .chain((!middle.is_empty()).then_some(middle))
        .chain(std::iter::repeat_n(")", opened.len() - middle.len()))
}

fn takes<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>, word: &str) -> bool {
    tokens
        .next_if(|next| next.eq_ignore_ascii_case(word))
        .is_some()
}

fn any<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>, depth: usize) -> Parsed {
    let mut choices = Vec::new();
    while choices.is_empty() || takes(tokens, "or") {
        let mut all = vec![operand(tokens, depth)?];
        while takes(tokens, "and") {
            all.push(operand(tokens, depth)?);
        }
        choices.push(Rule::All(all));
    }
    Ok(Rule::Any(choices))
}

fn operand<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>, depth: usize) -> Parsed {
    if depth > MAX_DEPTH {
        return Err(format!("it is nested over {MAX_DEPTH} deep"));
    }
    let token = tokens.next().ok_or("it ends where a check should be")?;
    match token.to_ascii_lowercase().as_str() {
        "not" => Ok(Rule::Not(Box::new(operand(tokens, depth + 1)?))),
        "(" => {
            let inner = any(tokens, depth + 1)?;
            takes(tokens, ")")
                .then_some(inner)
                .ok_or("a `(` is not closed".into())
        }
        "and" | "or" | ")" => Err(format!("`{token}` stands where a check should be")),
        _ if unquoted(token).is_some() => Err(format!("{token} is quoted text, not a check")),
        _ => check(token),
    }
}

fn unquoted(text: &str) -> Option<&str> {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('\'').or(within('"'))
}

fn check(text: &str) -> Parsed {
    let Some((key, value)) = text.split_once(':') else {
        return Ok(Rule::Constant(text == "@"));
    };
    let pieces = || value.split("%%");
    let is_literal = matches!(key, "True" | "False" | "None") || key.parse::<u64>().is_ok();
    let literal = unquoted(key).or(is_literal.then_some(key));
    let plain = value.replace("%%", "%");
    Ok(match (key, literal) {
        ("rule", _) => Rule::Named(value.to_owned()),
        ("http" | "https", _) => return Err("a check may not ask another server".into()),
        // It would be filled in from the request's target, which Armada leaves empty.
        _ if pieces().any(|piece| piece.contains("%(")) => Rule::Constant(false),
        _ if pieces().any(|piece| piece.contains('%')) => {
            return Err(format!("`{text}` has a `%` that should be `%%`"));
        }
        ("role", _) => Rule::Role(plain.to_lowercase()),
        (_, Some(literal)) => Rule::Constant(literal == plain),
        (_, None) => Rule::Credential {
            key: key.to_owned(),
            value: plain,
        },
    })
}
