//! What the caller hands over, before any of it is parsed.

use std::path::Path;

use diagnostics::Location;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A file's content, and what to call it in messages.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The folder of the file that `at` is in, unless that is a URL, a pipe or a flag.
pub fn folder_of(at: &Location) -> Option<&Path> {
    Some(Path::new(&*at.file))
        .filter(|file| file.is_file())?
        .parent()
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

/// `url` with `user:password@` before its host, if there is a user.
pub fn with_login(url: &str, user: &str, password: &str) -> String {
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    match url.split_once("://") {
        Some((scheme, rest)) if !user.is_empty() => {
            format!("{scheme}://{}:{}@{rest}", encode(user), encode(password))
        }
        _ => url.to_owned(),
    }
}
