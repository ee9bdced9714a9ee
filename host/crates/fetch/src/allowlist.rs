//! What a run's input may read from the machine that runs it.
//!
//! A manifest on the command line is the operator's own. One that is not, as under `--trust`, may
//! reach only what the runner's side names.

use std::fmt;

use crate::Env;
use diagnostics::{Error, Result, code};

const VARIABLE: &str = "ARMADA_RUN_ALLOW_ENV";
/// These unlock the signing key and the cluster, so no input has a use for them.
const CREDENTIALS: [&str; 2] = ["COSIGN_PASSWORD", "ARMADA_RUN_BEARER_TOKEN"];

/// What a run's input may reach. Whatever reads on the input's behalf asks it first.
/// The default is for the operator's own input.
#[derive(Debug, Clone, Default)]
pub struct Allowlist {
    /// `NAME`, `PREFIX*` or `*`.
    env: Rule<String>,
}

/// The rule for one kind of thing: all of it is open, until it is restricted to what is named.
#[derive(Debug, Clone, Default)]
struct Rule<T> {
    is_restricted: bool,
    named: Vec<T>,
}

impl<T> Rule<T> {
    fn allows(&self, covers: impl Fn(&T) -> bool) -> bool {
        !self.is_restricted || self.named.iter().any(covers)
    }
}

/// Why the input may not read a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EnvRefusal {
    /// It is one of the runner's own credentials, which nothing opens.
    Credential,
    /// Variables are restricted, and the runner's side has not named this one.
    NotNamed,
}

impl fmt::Display for EnvRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential => f.write_str("it is the runner's own credential"),
            Self::NotNamed => write!(f, "neither --allow-env nor {VARIABLE} names it"),
        }
    }
}

impl Allowlist {
    /// Names the variables of `--allow-env` and of `ARMADA_RUN_ALLOW_ENV`, each a list with commas.
    pub fn new(allow_env: &[String], env: &Env) -> Result<Self> {
        let flags = allow_env.iter().map(|list| ("--allow-env", list.as_str()));
        let mut allowlist = Self::default();
        for (from, list) in flags.chain(env.text(VARIABLE).map(|list| (VARIABLE, list))) {
            for name in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
                let prefix = name.strip_suffix('*').unwrap_or(name);
                // Not quoted, since `$TOKEN` in place of `TOKEN` puts the secret here.
                if !prefix
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_')
                {
                    let message = format!("{from} has an entry that is not a variable's name");
                    let hint =
                        "write NAME or PREFIX*, with no `$` or value, and commas between them";
                    return Err(Error::new(code::run::USAGE, message).hint(hint));
                }
                if CREDENTIALS.contains(&name) {
                    let message = format!("{from} cannot allow {name}: {}", EnvRefusal::Credential);
                    let hint = "give the plugin a variable of its own";
                    return Err(Error::new(code::run::USAGE, message).hint(hint));
                }
                allowlist.env.named.push(name.to_owned());
            }
        }
        Ok(allowlist)
    }

    /// Closes every variable that is not named.
    pub fn restrict_env(&mut self) {
        self.env.is_restricted = true;
    }

    /// Whether the input may read this variable.
    pub fn check_env(&self, name: &str) -> Result<(), EnvRefusal> {
        let covers = |named: &String| match named.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == named,
        };
        if CREDENTIALS.contains(&name) {
            Err(EnvRefusal::Credential)
        } else if self.env.allows(covers) {
            Ok(())
        } else {
            Err(EnvRefusal::NotNamed)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowlist(flag: &str, variable: &str) -> Result<Allowlist> {
        Allowlist::new(&[flag.into()], &Env::from_iter([(VARIABLE, variable)]))
    }

    #[test]
    fn once_restricted_only_the_named_variables_are_open() {
        let mut it = allowlist("TOKEN", "A, CHARTS_*,").unwrap();
        assert_eq!(it.check_env("OTHER"), Ok(()));
        it.restrict_env();
        for name in ["TOKEN", "A", "CHARTS_TOKEN"] {
            assert_eq!(it.check_env(name), Ok(()), "{name}");
        }
        for name in ["OTHER", "TOKEN_2", "token", "CHARTS"] {
            assert_eq!(it.check_env(name), Err(EnvRefusal::NotNamed), "{name}");
        }
    }

    #[test]
    fn nothing_opens_the_runners_credentials() {
        for name in CREDENTIALS {
            let it = allowlist("*", "").unwrap();
            assert_eq!(it.check_env(name), Err(EnvRefusal::Credential));
            assert!(
                allowlist(name, "")
                    .unwrap_err()
                    .message
                    .contains("cannot allow")
            );
        }
    }

    #[test]
    fn a_malformed_entry_is_refused_and_not_printed() {
        for entry in ["A=hunter2", "A hunter2", "A:hunter2", "*hunter2"] {
            let error = allowlist("", entry).unwrap_err();
            assert!(error.message.contains(VARIABLE) && !error.message.contains("hunter2"));
        }
    }
}
