//! What the caller hands over, before any of it is parsed.

/// A file's content, and what to call it in messages.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Edits of the documents, applied in the order of the fields.
#[derive(Clone, Default)]
pub struct Overrides {
    /// `--values`: streams of partial documents.
    pub files: Vec<Input>,
    /// `--set`: `KIND:NAME:PATH=TEXT`.
    pub set: Vec<String>,
    /// `--set-json`: `KIND:NAME:PATH=JSON`.
    pub set_json: Vec<String>,
}
