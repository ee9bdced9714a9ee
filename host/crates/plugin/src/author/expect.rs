//! What a case expects, against what the plugin did.

use serde::Deserialize;

use diagnostics::Result;

/// A case's `expect`. What it leaves out is not compared, except that an error must be expected.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    verdict: Option<String>,
    reason: Option<String>,
    ask_again: Option<f64>,
    url: Option<String>,
    sha256: Option<String>,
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
}

impl Expect {
    /// Whether it says what a waiter should answer.
    pub fn has_outcome(&self) -> bool {
        self.verdict.is_some() || self.error.is_some()
    }

    /// Whether it names both an error and an answer, one of which would go unchecked.
    pub fn is_contradictory(&self) -> bool {
        let answer = [&self.verdict, &self.reason, &self.url, &self.sha256];
        self.error.is_some() && (self.ask_again.is_some() || answer.iter().any(|it| it.is_some()))
    }

    /// One line for each way in which `outcome` and `log` are not as expected.
    pub fn differences(&self, outcome: &Result<Answer>, log: &[String]) -> Vec<String> {
        let mut lines = Vec::new();
        match (outcome, &self.error) {
            (Ok(answer), None) => lines.extend(self.compare(answer)),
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
        let seconds = |it: Option<f64>| it.map(|seconds| seconds.to_string());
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
                &seconds(self.ask_again),
                &seconds(answer.ask_again),
            ),
            ("url", &self.url, &answer.url),
            ("sha256", &self.sha256, &answer.sha256),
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
