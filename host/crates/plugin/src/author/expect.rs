//! What a case expects, against what the plugin did.

use serde::Deserialize;
use serde_json::Value;

use diagnostics::Result;

/// A case's `expect`. What it leaves out is not compared, except that an error or a finding must be expected.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    verdict: Option<String>,
    reason: Option<String>,
    ask_again: Option<f64>,
    url: Option<String>,
    sha256: Option<String>,
    /// A text within each blocking finding, in order. A case that names none expects none.
    blocks: Vec<String>,
    /// The same for the other findings.
    warns: Vec<String>,
    value: Option<Value>,
    public: Option<bool>,
    error: Option<String>,
    log: Vec<String>,
}

/// What a plugin answered, in the terms of [`Expect`].
#[derive(Default)]
pub struct Answer {
    pub verdict: Option<String>,
    pub reason: Option<String>,
    /// In seconds.
    pub ask_again: Option<f64>,
    pub url: Option<String>,
    pub sha256: Option<String>,
    pub blocks: Vec<String>,
    pub warns: Vec<String>,
    pub value: Option<Value>,
    pub public: Option<bool>,
}

impl Expect {
    /// Whether it says what a waiter should answer.
    pub fn has_outcome(&self) -> bool {
        self.verdict.is_some() || self.error.is_some()
    }

    /// Whether it names both an error and an answer, one of which would go unchecked.
    pub fn is_contradictory(&self) -> bool {
        let answer = [&self.verdict, &self.reason, &self.url, &self.sha256];
        let has_findings = !self.blocks.is_empty() || !self.warns.is_empty();
        let others = [
            self.ask_again.is_some(),
            self.value.is_some(),
            self.public.is_some(),
            has_findings,
        ];
        self.error.is_some() && (others.contains(&true) || answer.iter().any(|it| it.is_some()))
    }

    /// One line for each way in which `outcome` and `log` are not as expected.
    pub fn differences(&self, outcome: &Result<Answer>, log: &[String]) -> Vec<String> {
        let mut lines = Vec::new();
        match (outcome, &self.error) {
            (Ok(answer), None) => {
                lines.extend(self.compare(answer));
                lines.extend(compare_findings("blocks", &self.blocks, &answer.blocks));
                lines.extend(compare_findings("warns", &self.warns, &answer.warns));
            }
            (Ok(_), Some(text)) => lines.push(format!(
                "expected an error with `{text}`, but there was none"
            )),
            (Err(error), Some(text)) if error.message.contains(text) => {}
            (Err(error), Some(text)) => {
                lines.push(format!("expected an error with `{text}`, but got: {error}"))
            }
            (Err(error), None) => {
                lines.push(error.message.clone());
                lines.extend(error.details.iter().cloned());
            }
        }
        let unlogged = self
            .log
            .iter()
            .filter(|text| !log.iter().any(|line| line.contains(*text)));
        lines.extend(unlogged.map(|text| format!("expected `{text}` in the log")));
        lines
    }

    fn compare(&self, answer: &Answer) -> Vec<String> {
        let why = answer
            .reason
            .as_ref()
            .map(|why| format!(" ({why})"))
            .unwrap_or_default();
        [
            ("verdict", &self.verdict, &answer.verdict),
            ("reason", &self.reason, &answer.reason),
            (
                "ask_again",
                &text(&self.ask_again),
                &text(&answer.ask_again),
            ),
            ("url", &self.url, &answer.url),
            ("sha256", &self.sha256, &answer.sha256),
            ("value", &text(&self.value), &text(&answer.value)),
            ("public", &text(&self.public), &text(&answer.public)),
        ]
        .into_iter()
        .filter_map(|(field, expected, actual)| {
            let expected = expected.as_ref()?;
            let Some(actual) = actual else {
                return Some(format!("expected {field} `{expected}`, but there is none"));
            };
            let matches = actual == expected || (field == "reason" && actual.contains(expected));
            let why = if field == "verdict" { why.as_str() } else { "" };
            (!matches).then(|| format!("expected {field} `{expected}`, but got `{actual}`{why}"))
        })
        .collect()
    }
}

fn text(field: &Option<impl ToString>) -> Option<String> {
    field.as_ref().map(ToString::to_string)
}

fn compare_findings(field: &str, expected: &[String], actual: &[String]) -> Option<String> {
    let matches = expected.len() == actual.len()
        && expected
            .iter()
            .zip(actual)
            .all(|(text, finding)| finding.contains(text));
    (!matches).then(|| format!("expected {field} {expected:?}, but got {actual:?}"))
}
