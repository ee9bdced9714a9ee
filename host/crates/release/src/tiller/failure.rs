//! Gives codes to Tiller's errors, which differ only in their text.

use std::borrow::Cow;

use regex::{Captures, Regex};

use crate::ReleaseId;
use crate::failure::{RACE_HINT, TOO_LARGE_HINT, classify};
use diagnostics::{Code, Error, code};

/// Messages that Helm 3 and 4 do not have. The first row that matches wins.
const KNOWN: &[(&[&str], Code, &str)] = &[
    (
        &[INCOMPATIBLE, "Chart incompatible with Tiller"],
        code::tiller::VERSION,
        "upgrade Tiller, or change the chart's `tillerVersion`",
    ),
    (
        &["current release manifest contains removed kubernetes api"],
        code::release::WRITE,
        "the stored revision has an API that the cluster has dropped: rewrite it with Helm's mapkubeapis plugin",
    ),
    (
        &["unable to convert to CRD type"],
        code::release::HOOK,
        "Tiller knows only v1beta1 CRDs as `crd-install` hooks: make it a template of an earlier chart",
    ),
    (&["a release named "], code::release::RACE, RACE_HINT),
    (&["already exists"], code::tiller::EXISTS, EXISTS_HINT),
    (
        &["larger than max"],
        code::release::TOO_LARGE,
        TOO_LARGE_HINT,
    ),
];

const INCOMPATIBLE: &str = "incompatible versions client[";
pub(super) const EXISTS_HINT: &str =
    "delete it, or rename it in the chart: Tiller cannot take over an object";

/// The error of a call that renders or changes `release`.
pub(super) fn of_write(text: &str, release: &str) -> Error {
    // A dry run appends all that it rendered to a parse error, secrets included
    // (`renderResources` in pkg/tiller/release_server.go).
    let text = text.split("\n---\n# Source: ").next().unwrap_or(text);
    let error = classify(&without_garble(text));
    if text.contains(&format!("\"{release}.v")) && !text.contains(INCOMPATIBLE) {
        return match text.contains("already exists") {
            true => error.with_code(code::release::RACE).hint(RACE_HINT),
            false => of_read(text),
        };
    }
    let is_said = |known: &&str| text.contains(known);
    match KNOWN.iter().find(|(texts, ..)| texts.iter().any(is_said)) {
        Some((_, code, hint)) => error.with_code(*code).hint(*hint),
        None => error,
    }
}

/// Tiller uses some messages as format strings (pkg/kube/client.go), which garbles a secret with
/// a `%` beyond recognition. So each quoted text or word that shows the damage is masked.
fn without_garble(text: &str) -> Cow<'_, str> {
    let Ok(token) = Regex::new(r#""(?:[^"\\\n]|\\.)*"|[^\s"]+"#) else {
        return "***".into();
    };
    token.replace_all(text, |found: &Captures<'_>| {
        match found.get_match().as_str() {
            garbled if garbled.contains("%!") => "***".to_owned(),
            intact => intact.to_owned(),
        }
    })
}

/// The error of a call that only reads Tiller's storage.
pub(super) fn of_read(text: &str) -> Error {
    if text.contains(INCOMPATIBLE) {
        return of_write(text, "");
    }
    Error::new(
        code::tiller::STORAGE,
        format!("Tiller cannot use its storage: {text}"),
    )
    .hint("check the rights of Tiller's own account, and the quota of its namespace")
}

/// Whether Tiller says that there is no such release or revision.
pub(super) fn is_absence(text: &str) -> bool {
    (text.starts_with("release: \"") && text.ends_with("not found"))
        || text.contains("no revision for release")
        || text.contains("no release provided")
}

/// Whether an uninstall complains only of objects that are not there, or whose CRD is gone.
pub(super) fn is_already_gone(error: &Error) -> bool {
    let complaints = error.message.strip_prefix("deletion completed with ");
    let is_harmless =
        |text: &str| text.contains("object not found") || text.contains("no matches for kind");
    error.details.is_empty()
        && complaints.is_some_and(|complaints| complaints.split("; ").all(is_harmless))
}

pub(super) fn raced(id: &ReleaseId) -> Error {
    Error::new(
        code::release::RACE,
        format!("someone else changed {id} just now"),
    )
    .hint("run again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_gets_its_code() {
        for (text, expected) in [
            (
                "release db failed: configmaps \"x\" already exists",
                code::tiller::EXISTS,
            ),
            ("release: \"db.v2\" already exists", code::release::RACE),
            ("a release named db already exists.", code::release::RACE),
            (
                "configmaps \"db.v2\" is forbidden: exceeded quota",
                code::tiller::STORAGE,
            ),
            (
                "no matches for kind \"X\" in version \"a.b/v1\"",
                code::release::UNKNOWN_KIND,
            ),
            ("Job failed: BackoffLimitExceeded", code::release::HOOK),
            (
                "incompatible versions client[v3] server[v2]",
                code::tiller::VERSION,
            ),
            (
                r#"incompatible versions client[v3] "db.v1" ".v""#,
                code::tiller::VERSION,
            ),
        ] {
            assert_eq!(of_write(text, "db").code, expected, "{text}");
        }
    }

    #[test]
    fn a_secret_that_tiller_garbled_is_masked() {
        let error = of_write(
            r#"Service "web" is invalid: "two w%!o(MISSING)rds", p%!w(MISSING)d too"#,
            "db",
        );
        assert_eq!(error.message, r#"Service "web" is invalid: ***, *** too"#);
    }

    #[test]
    fn a_parse_error_does_not_quote_the_render() {
        let error = of_write(
            "YAML parse error on a.yaml: bad\n\n---\n# Source: a.yaml\npassword: x",
            "db",
        );
        assert_eq!(
            (error.code, error.details.len()),
            (code::release::RENDER, 0)
        );
    }
}
