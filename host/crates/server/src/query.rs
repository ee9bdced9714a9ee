//! A request's query, read as by Falcon, Armada's web framework. Unknown names are ignored.

use std::time::Duration;

use crate::answer::bad_request;
use diagnostics::Result;

pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(text: &str) -> Self {
        Self(
            url::form_urlencoded::parse(text.as_bytes())
                .into_owned()
                .collect(),
        )
    }

    /// Every value of a name that may be repeated.
    pub fn list(&self, name: &str) -> Vec<String> {
        let pairs = self.0.iter().filter(|pair| pair.0 == name);
        pairs.map(|pair| pair.1.clone()).collect()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.list(name).pop().filter(|value| !value.is_empty())
    }

    /// A name with no value is true, so that a bare `dry_run` cannot start a real run.
    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.list(name).pop().as_deref() {
            Some("" | "true" | "True" | "t" | "yes" | "y" | "1" | "on") => Ok(true),
            None | Some("false" | "False" | "f" | "no" | "n" | "0" | "off") => Ok(false),
            Some(_) => Err(
                bad_request(format!("the query's `{name}` is not a boolean"))
                    .hint("write true or false"),
            ),
        }
    }

    pub fn number(&self, name: &str) -> Result<Option<u32>> {
        let invalid = |_| {
            bad_request(format!("the query's `{name}` is not a whole number"))
                .hint("write digits only")
        };
        self.text(name)
            .map(|text| text.parse().map_err(invalid))
            .transpose()
    }

    /// As in Armada, 0 means that no timeout was given.
    pub fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.number("timeout")?.filter(|seconds| *seconds > 0);
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }
}
