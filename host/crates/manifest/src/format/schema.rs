//! The JSON Schema of a document, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{ChartData, EnvironmentData, GroupData, ManifestData, PluginData};
use crate::document::{DocumentKind, SCHEMAS};

/// A schema that checks each of our documents by its `schema` key, and lets foreign ones pass.
pub fn json_schema() -> Value {
    // Draft 7 is the newest that YAML language servers support in full.
    let mut generator = SchemaSettings::draft07().into_generator();
    let rules = SCHEMAS.map(|(name, kind, _)| {
        let data = match kind {
            DocumentKind::Manifest => generator.subschema_for::<ManifestData>(),
            DocumentKind::Group => generator.subschema_for::<GroupData>(),
            DocumentKind::Chart => generator.subschema_for::<ChartData>(),
            DocumentKind::Plugin => generator.subschema_for::<PluginData>(),
            DocumentKind::Environment => generator.subschema_for::<EnvironmentData>(),
        };
        json!({
            "if": {"type": "object", "required": ["schema"], "properties": {"schema": {"const": name}}},
            "then": {
                "required": ["metadata", "data"],
                "properties": {
                    "metadata": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
                    "data": data,
                },
            },
        })
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "armada-run document",
        "properties": {
            "schema": {"description": "The kind of document, and its version.", "examples": SCHEMAS.map(|(name, ..)| name)},
        },
        "allOf": rules,
        "definitions": generator.take_definitions(true),
    })
}
