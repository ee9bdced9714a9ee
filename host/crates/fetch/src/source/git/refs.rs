//! What a `reference` names in a repository.

use std::collections::BTreeMap;

use diagnostics::{Error, Result, closest, code};

/// What to fetch.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum GitTarget {
    /// A full name, and the commit that it had when listed.
    Named { name: String, commit: String },
    /// A commit's id, in full or shortened.
    Id { id: String, is_sha256: bool },
}

impl GitTarget {
    pub(super) fn commit(&self) -> &str {
        match self {
            Self::Named { commit, .. } | Self::Id { id: commit, .. } => commit,
        }
    }

    pub(super) fn is_sha256(&self) -> bool {
        match self {
            Self::Named { commit, .. } => commit.len() == 64,
            Self::Id { is_sha256, .. } => *is_sha256,
        }
    }
}

/// Commit ids by full name.
pub(super) struct Refs(BTreeMap<String, String>);

impl Refs {
    /// Reads the output of `git ls-remote`.
    pub(super) fn parse(listing: &str) -> Self {
        let mut refs = BTreeMap::new();
        for (id, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            // An annotated tag is followed by `NAME^{}`, with the commit that it points to.
            if is_full_id(id) {
                refs.insert(name.trim_end_matches("^{}").to_owned(), id.to_owned());
            }
        }
        Self(refs)
    }

    pub(super) fn are_sha256(&self) -> bool {
        self.0.values().any(|id| id.len() == 64)
    }

    /// Tries a short name in git's order, and then as a clone would name a branch.
    pub(super) fn find(&self, reference: &str) -> Option<GitTarget> {
        let prefixes = ["", "refs/", "refs/tags/", "refs/heads/"];
        let branch = reference.strip_prefix("origin/");
        prefixes
            .iter()
            .map(|prefix| format!("{prefix}{reference}"))
            .chain(branch.map(|branch| format!("refs/heads/{branch}")))
            .find_map(|name| {
                let commit = self.0.get(&name)?.clone();
                Some(GitTarget::Named { name, commit })
            })
    }

    /// What to use in place of a name that is not there.
    pub(super) fn hint(&self, reference: &str) -> String {
        let under = |prefix| {
            self.0
                .keys()
                .filter_map(move |name| name.strip_prefix(prefix))
        };
        if let Some(close) = closest(reference, under("refs/heads/").chain(under("refs/tags/"))) {
            return format!("did you mean `{close}`?");
        }
        match under("refs/heads/").take(8).collect::<Vec<_>>().join(", ") {
            branches if branches.is_empty() => "the repository has no branches yet".to_owned(),
            branches => format!("set `reference` to a tag, a commit or a branch: {branches}"),
        }
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_full_id(reference: &str) -> bool {
    matches!(reference.len(), 40 | 64) && is_hex(reference)
}

pub(super) fn is_short_id(reference: &str) -> bool {
    matches!(reference.len(), 7..40) && is_hex(reference)
}

/// Whether a name is surely neither a branch nor a tag.
pub(super) fn is_special(reference: &str) -> bool {
    match reference.strip_prefix("refs/") {
        Some(rest) => !rest.starts_with("heads/") && !rest.starts_with("tags/"),
        None => reference == "HEAD",
    }
}

/// Refuses what git would take for an option, a refspec or an expression.
pub(super) fn check(reference: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    if reference.starts_with(['-', '+']) || reference.contains(is_odd) || reference.contains("..") {
        let message = format!("`{}` cannot be a git reference", reference.escape_debug());
        return Err(Error::new(code::source::INVALID, message)
            .hint("give a branch, a tag, a commit id or a name such as refs/changes/12/3412/1"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_beats_a_branch_and_stands_for_its_commit() {
        let [branch, tag, commit] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let refs = Refs::parse(&format!(
            "{branch}\trefs/heads/v1\n{tag}\trefs/tags/v1\n{commit}\trefs/tags/v1^{{}}\n"
        ));
        assert_eq!(refs.find("v1").unwrap().commit(), commit);
        for name in ["heads/v1", "refs/heads/v1", "origin/v1"] {
            assert_eq!(refs.find(name).unwrap().commit(), branch);
        }
        assert_eq!(refs.find("v"), None);
    }

    #[test]
    fn options_refspecs_and_expressions_are_not_references() {
        for reference in ["--depth=1", "+main", "a:b", "main~1", "a..b", "*", "a\nb"] {
            assert!(check(reference).is_err(), "{reference}");
        }
        for reference in ["stable/2024.1", "v1.0+build", "refs/changes/12/3412/1"] {
            assert!(check(reference).is_ok(), "{reference}");
        }
    }
}
