//! `schema`: prints the JSON Schema of the documents, for editors.

use super::Reply;

pub fn run() -> Reply {
    let schema = manifest::json_schema();
    Reply {
        verbatim: true,
        ..Reply::new(format!("{schema:#}\n"), schema)
    }
}
