//! A name that stands for another document.

use crate::findings::Findings;
use crate::format::{At, DocumentsOfKind, Typed};
use diagnostics::code;

/// The document that `reference` names. `who` starts the error's sentence.
pub fn follow<'a, T>(
    by_name: &'a DocumentsOfKind<T>,
    noun: &str,
    who: &str,
    reference: &At<String>,
    findings: &mut Findings,
) -> Option<&'a Typed<T>> {
    let name = &reference.value;
    let found = by_name.get(name);
    if found.is_none() {
        let near = findings.suggest(name, by_name.keys().map(String::as_str));
        let hint = match near.and_then(|near| by_name.get_key_value(near)) {
            Some((near, document)) => format!("did you mean `{near}` ({})?", document.at),
            None => format!(
                "use the `metadata.name` of a {noun}, or pass the file that defines this one"
            ),
        };
        let message = format!("{who} `{name}`, but no {noun} has that name");
        findings.fail(code::manifest::UNKNOWN_NAME, &reference.at, message, hint);
    }
    found
}
