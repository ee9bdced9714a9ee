//! Tests of the rendering, on documents in one line each.

mod corpus;
mod paths;
mod rules;
mod sites;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::yaml::{self, Budget, Dialect};
use diagnostics::{Error, Events};

const POLICY: &str = "--- {schema: deckhand/LayeringPolicy/v1, metadata: {schema: metadata/Control/v1, name: policy}, data: {layerOrder: [global, type, site]}}\n";
const MERGE: &str = "parentSelector: {k: v}, actions: [{method: merge, path: .}]";

fn trees(text: &str) -> Vec<Node> {
    yaml::read(text, "site.yaml", Dialect::Armada, &mut Budget::for_site())
        .unwrap()
        .documents
}

/// The data of every kind of document that is output, by name.
fn rendered(text: &str) -> Result<Value, Vec<Error>> {
    let mut findings = Findings::default();
    let all = render_all(
        &trees(text),
        &Layering::default(),
        &mut Secrets::default(),
        &mut findings,
    );
    let (graph, data) = findings.finish(all, &Events::silent())?;
    let documents = graph.documents.iter().zip(data).enumerate();
    let output = documents
        .filter(|(index, (document, _))| graph.is_output(*index) && document.layer.is_some());
    Ok(output
        .map(|(_, (document, data))| {
            (
                document.name.clone(),
                data.unwrap().to_json(Dialect::Armada),
            )
        })
        .collect())
}

/// The policy is on line 1, and the documents follow.
fn render(documents: &[String]) -> Result<Value, Vec<Error>> {
    rendered(&format!("{POLICY}{}", documents.concat()))
}

/// A document of kind `x/K/v1`. `layering` starts with the layer's name.
fn document(name: &str, layering: &str, metadata: &str, data: &str) -> String {
    let metadata = format!("name: {name}, layeringDefinition: {{layer: {layering}}}, {metadata}");
    format!("--- {{schema: x/K/v1, metadata: {{{metadata}}}, data: {data}}}\n")
}

/// A document's `substitutions`, from the source's name, the rest of `src`, and the inside of `dest`.
fn takes(substitutions: &[(&str, &str, &str)]) -> String {
    let write = |(name, src, dest): &(_, _, _)| {
        format!("{{src: {{schema: x/K/v1, name: {name}, {src}}}, dest: {{{dest}}}}}, ")
    };
    format!(
        "substitutions: [{}]",
        String::from_iter(substitutions.iter().map(write))
    )
}

/// Each error as `LINE: MESSAGE`.
fn lines(errors: &[Error]) -> Vec<String> {
    let line = |error: &Error| {
        assert!(error.hint.is_some(), "{error}");
        format!("{}: {error}", error.location.as_ref().unwrap().line)
    };
    errors.iter().map(line).collect()
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
