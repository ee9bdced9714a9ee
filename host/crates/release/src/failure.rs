//! Gives a code and a hint to an error text of Helm's or Tiller's, which have no codes of their own.

use super::kinds::is_built_in;
use diagnostics::{Code, Error, code::release as code};

pub(crate) const RACE_HINT: &str = "someone else is changing this release; run again";
pub(crate) const TOO_LARGE_HINT: &str = "leave files out with `.helmignore`, or split the chart";

/// Lower-case texts to look for, and what they mean. The first row that matches wins.
const KNOWN: &[(&[&str], Code, &str)] = &[
    (
        &["no matches for kind"],
        code::UNKNOWN_KIND,
        "install the CRD in an earlier chart, or move the chart to an API version that the cluster serves",
    ),
    (
        &[
            "execution error at (",
            "parse error",
            "render error in",
            " template: ",
            "values don't meet the specifications",
            "chart requires kube",
            "missing in charts/ directory",
        ],
        code::RENDER,
        "fix the chart or its values; the release is as it was",
    ),
    (
        &[
            "failed pre-install",
            "failed post-install",
            "hooks failed",
            "job failed: ",
        ],
        code::HOOK,
        "fix the hook and run again",
    ),
    (
        &[
            "context deadline exceeded",
            "timed out waiting for the condition",
        ],
        code::TIMEOUT,
        "fix what is not ready, or raise `wait.timeout`",
    ),
    (
        &[
            "release: already exists",
            "is in progress",
            "a name that is still in use",
        ],
        code::RACE,
        RACE_HINT,
    ),
    (
        &[
            "may not be more than 1048576 bytes",
            "must have at most 1048576 bytes",
            "entity too large",
        ],
        code::TOO_LARGE,
        TOO_LARGE_HINT,
    ),
    (
        &["invalid ownership metadata"],
        code::WRITE,
        "the object belongs to someone else: rename it in the chart, or give it the labels and annotations named above",
    ),
    (
        &["field is immutable", "updates to statefulset spec"],
        code::WRITE,
        "that field cannot change: undo the change, or replace the object first (`upgrade.pre.delete` for a Job, `upgrade.pre.update` for a StatefulSet or DaemonSet)",
    ),
    (
        &["because it is being terminated"],
        code::WRITE,
        "the namespace is being deleted: run again once it is gone",
    ),
    (
        &["too many open files"],
        code::WRITE,
        "raise the limit on open files (`ulimit -n`), or lower --concurrency",
    ),
    (
        &["is forbidden"],
        code::WRITE,
        "grant the right that the message names, and run again",
    ),
];

/// The error that `text` stands for. Its first line is the message, and the rest are details.
pub fn classify(text: &str) -> Error {
    let text = text.replace("1 error occurred:\n\t* ", "");
    // The space tells Go's `template: ` from a field such as `spec.template: `.
    let lower = format!(" {}", text.to_lowercase().replace('\n', " "));
    let known = KNOWN
        .iter()
        .find(|(texts, ..)| texts.iter().any(|text| lower.contains(text)));
    let (code, hint) = known.map_or((code::WRITE, "fix the cause and run again"), |row| {
        (row.1, row.2)
    });
    let mut lines = text
        .lines()
        .map(|line| without_dumps(line.trim_end()))
        .filter(|line| !line.is_empty());
    Error::new(
        code,
        lines
            .next()
            .unwrap_or_else(|| "no reason was given".to_owned()),
    )
    .details(lines)
    .hint(hint)
}

/// Leaves out the value of an immutable field, which for a Job is its whole pod template.
fn without_dumps(line: &str) -> String {
    const END: &str = "field is immutable";
    line.split_inclusive(END)
        .map(|part| match part.rsplit_once("Invalid value: ") {
            Some((before, _)) if part.ends_with(END) => format!("{before}{END}"),
            _ => part.to_owned(),
        })
        .collect()
}

/// Whether a template failed, and so might not with other objects in the cluster.
pub fn is_template_error(error: &Error) -> bool {
    error.code == code::RENDER
        && !error
            .message
            .contains("values don't meet the specifications")
}

/// Whether the error is only that a CRD is missing, which an earlier chart may yet install.
pub fn awaits_crd(error: &Error) -> bool {
    let mut versions = std::iter::once(&error.message)
        .chain(&error.details)
        .flat_map(|line| line.split(" in version \"").skip(1))
        .filter_map(|rest| rest.split('"').next());
    error.code == code::UNKNOWN_KIND && !versions.any(is_built_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_timed_out_is_a_hook_failure() {
        let error = classify(
            "pre-upgrade hooks failed: 1 error occurred:\n\t* timed out waiting for the condition\n",
        );
        assert_eq!(error.code, code::HOOK);
        assert_eq!(
            error.message,
            "pre-upgrade hooks failed: timed out waiting for the condition"
        );
    }

    #[test]
    fn a_removed_api_is_not_a_crd_to_come() {
        let missing = |version: &str| {
            classify(&format!(
                "no matches for kind \"X\" in version \"{version}\""
            ))
        };
        assert!(awaits_crd(&missing("cert-manager.io/v1")));
        assert!(awaits_crd(&missing("gateway.networking.k8s.io/v1")));
        assert!(!awaits_crd(&missing("extensions/v1beta1")));
        assert!(!awaits_crd(&missing("rbac.authorization.k8s.io/v1beta1")));
    }
}
