//! Environment variables as a value, so that runs in one process can each have their own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::process::Command;

/// The variables that a run reads, and that the programs which it starts inherit.
#[derive(Clone, Default)]
pub struct Env(Arc<BTreeMap<OsString, OsString>>);

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        Self(Arc::new(pairs.collect()))
    }
}

impl Env {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The value, unless it is empty or not text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str().filter(|value| !value.is_empty())
    }

    /// A copy in which one more variable is set.
    pub fn with(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut variables = BTreeMap::clone(&self.0);
        variables.insert(name.into(), value.into());
        Self(Arc::new(variables))
    }

    /// A copy with only the variables whose names pass.
    pub fn filtered(&self, passes: impl Fn(&str) -> bool) -> Self {
        self.0
            .iter()
            .filter(|(name, _)| name.to_str().is_some_and(&passes))
            .collect()
    }

    /// A path in the user's home folder.
    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        let home = self.text("HOME").map(PathBuf::from);
        Some(home.or_else(dirs::home_dir)?.join(path))
    }

    /// A program that is looked up in, and inherits, exactly these variables.
    #[expect(clippy::disallowed_methods, reason = "it passes the variables on")]
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.0);
        command
    }
}
