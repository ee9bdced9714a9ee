//! Tests of the whole way from bytes to a site.

mod documents;
mod environments;
mod misread;
mod overrides;
mod references;
mod spellings;

use std::sync::{Arc, Mutex};

use proptest::test_runner::{Config, RngSeed};

use super::*;
use diagnostics::{Error, EventKind, Events};

struct Outcome {
    site: Result<Site, Vec<Error>>,
    warnings: Vec<Error>,
}

impl Outcome {
    fn site(&self) -> &Site {
        self.site.as_ref().unwrap()
    }

    fn chart(&self) -> &ChartDocument {
        self.site().charts().next().unwrap()
    }

    fn errors(&self) -> String {
        lines(self.site.as_ref().unwrap_err())
    }

    fn warnings(&self) -> String {
        lines(&self.warnings)
    }
}

fn lines(errors: &[Error]) -> String {
    let line = |error: &Error| {
        let at = error
            .location
            .as_ref()
            .map(|at| format!("{at}: "))
            .unwrap_or_default();
        let details: String = error
            .details
            .iter()
            .map(|line| format!("  {line}\n"))
            .collect();
        format!(
            "{at}{error} [{}]\n{details}  hint: {}\n",
            error.code,
            error.hint.as_ref().unwrap()
        )
    };
    errors.iter().map(line).collect()
}

fn input(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input {
        name: name.into(),
        bytes: bytes.as_ref().into(),
    }
}

fn site_input(text: impl AsRef<[u8]>) -> SiteInput {
    SiteInput {
        files: vec![input("site.yaml", text)],
        ..SiteInput::default()
    }
}

fn read(text: impl AsRef<[u8]>) -> Outcome {
    read_with(text, &Overrides::default(), None)
}

fn read_with(text: impl AsRef<[u8]>, overrides: &Overrides, target: Option<&str>) -> Outcome {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = warnings.clone();
    let events = Events::new(Arc::default(), move |event| {
        if let EventKind::Warning(warning) = event.kind {
            sink.lock().unwrap().push(warning);
        }
    });
    let site = SiteInput {
        overrides: overrides.clone(),
        target: target.map(Into::into),
        ..site_input(text)
    }
    .load(&events);
    Outcome {
        site,
        warnings: warnings.lock().unwrap().clone(),
    }
}

/// A document of two lines, or more if `data` has line breaks. `data` is a flow mapping's inside.
fn document(schema: &str, name: &str, data: &str) -> String {
    format!("---\n{{schema: {schema}, metadata: {{name: {name}}}, data: {{{data}}}}}\n")
}

fn chart(version: &str, name: &str, more: &str) -> String {
    let data =
        format!("release: {name}, namespace: ns, source: {{type: local, location: x}}, {more}");
    document(&format!("armada/Chart/{version}"), name, &data)
}

/// Manifest `m` with one group, `g`.
fn manifest(charts: &str) -> String {
    document(
        "armada/Manifest/v1",
        "m",
        "release_prefix: p, chart_groups: [g]",
    ) + &document(
        "armada/ChartGroup/v1",
        "g",
        &format!("chart_group: [{charts}]"),
    )
}

/// A site with one chart, `web`.
fn site(version: &str, more: &str) -> String {
    chart(version, "web", more) + &manifest("web")
}

fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
