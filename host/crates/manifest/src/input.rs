//! What the caller hands over, before any of it is parsed.

use std::borrow::Cow;
use std::path::Path;

use diagnostics::{Error, Location, Result, code};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A file's content, and what to call it in messages.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Input {
    /// The content as text, or an error at the first line that is not.
    pub(crate) fn text(&self) -> Result<String> {
        let (text, is_malformed) = decode(&self.bytes);
        if !is_malformed {
            // Files that were joined with `cat` each bring their own byte order mark.
            return Ok(text.replace("\n\u{feff}", "\n"));
        }
        let mut at = Location::file(&self.name);
        let mut lines = text.lines().zip(1..);
        at.line = lines
            .find(|(line, _)| line.contains('\u{fffd}'))
            .map_or(0, |(_, number)| number);
        let error = Error::new(code::manifest::ENCODING, "this is not UTF-8 text");
        Err(error.at(&at).hint("save the file as UTF-8"))
    }
}

/// The text, in UTF-8 unless a byte order mark says UTF-16, and whether any of it was malformed.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, is_malformed)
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
