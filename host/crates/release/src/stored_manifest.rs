//! The two edits that we make to a revision's stored manifest.

use base64::prelude::{BASE64_STANDARD, Engine};
use manifest::yaml;
use serde_json::Value;

use crate::Content;

/// Begins a comment that holds an object, as JSON in base64. A stored format.
const PATCHED: &str = "# armada-run/patched: ";

impl Content {
    /// The manifest with these objects in place of its own.
    pub fn manifest_of(&self, objects: &[Value]) -> String {
        let comments = self.patched_lines().map(|line| format!("{line}\n"));
        let documents = objects
            .iter()
            .map(|object| format!("---\n{}# end\n", yaml::to_string(object)));
        comments.chain(documents).collect()
    }

    /// The manifest with a record that a live object is being patched towards this one. It is a
    /// comment, so Helm and Tiller still see only what the revision rendered.
    pub fn manifest_with_patched(&self, object: &Value) -> String {
        let encoded = BASE64_STANDARD.encode(object.to_string());
        format!(
            "{PATCHED}{encoded}
{}",
            self.manifest
        )
    }

    /// What [`Self::manifest_with_patched`] has recorded.
    pub fn patched_objects(&self) -> impl Iterator<Item = Value> {
        self.patched_lines().filter_map(|line| {
            let json = BASE64_STANDARD.decode(line.strip_prefix(PATCHED)?).ok()?;
            serde_json::from_slice(&json).ok()
        })
    }

    /// A chart cannot write these, since Helm begins each of its documents with a line of its own.
    fn patched_lines(&self) -> impl Iterator<Item = &str> {
        self.manifest
            .lines()
            .take_while(|line| line.starts_with(PATCHED))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn content(manifest: String) -> Content {
        Content {
            manifest,
            ..Content::default()
        }
    }

    #[test]
    fn the_record_outlasts_other_edits_and_adds_no_object() {
        let [a, b, c] = ["a\u{2028}\n---", "b", "c"].map(|name| json!({"kind": name}));
        let mut stored = content("---\n# Source: x\nkind: rendered\n".into());
        for object in [&a, &b] {
            stored = content(stored.manifest_with_patched(object));
        }
        let objects = yaml::parse_stream(&stored.manifest).unwrap();
        assert_eq!(objects, [json!({"kind": "rendered"})]);
        stored = content(stored.manifest_of(std::slice::from_ref(&c)));
        assert_eq!(yaml::parse_stream(&stored.manifest).unwrap(), [c]);
        assert_eq!(Vec::from_iter(stored.patched_objects()), [b, a]);
    }

    #[test]
    fn the_stored_form_reads_and_a_charts_comment_does_not() {
        let line = "# armada-run/patched: eyJraW5kIjoiYiJ9\n";
        let stored = content(format!("{line}---\n{line}kind: a\n"));
        assert_eq!(
            Vec::from_iter(stored.patched_objects()),
            [json!({"kind": "b"})]
        );
    }
}
