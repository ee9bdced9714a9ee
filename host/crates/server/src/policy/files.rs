//! The policy's files, which are read again for each request so that an edit counts at once.

use std::path::PathBuf;
use std::sync::Mutex;

use super::set::{Policy, invalid};
use crate::conf::{ArmadaConf, read_text};
use crate::identity::Identity;
use diagnostics::{Location, Redactor, Result};
use fetch::locked;

/// Each file's name and text.
type Texts = Vec<(String, String)>;

pub struct PolicyFiles {
    locations: Locations,
    /// What was last read, and the last policy that could be parsed.
    current: Mutex<(Result<Texts>, Policy)>,
}

struct Locations {
    /// The first of these that exists counts.
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    default_rule: String,
}

impl PolicyFiles {
    pub fn load(conf: &ArmadaConf) -> Result<Self> {
        let setting = |key, default: &str| conf.text("oslo_policy", key).unwrap_or(default.into());
        let paths =
            |list: String| Vec::from_iter(list.split(',').map(|it| conf.folder.join(it.trim())));
        let locations = Locations {
            // oslo.policy falls back to the name that was once its default.
            files: paths(setting("policy_file", "policy.yaml,policy.json")),
            folders: paths(setting("policy_dirs", "policy.d")),
            default_rule: setting("policy_default_rule", "default"),
        };
        let texts = locations.read()?;
        let policy = Policy::parse(&texts, &locations.default_rule)?;
        Ok(Self {
            locations,
            current: Mutex::new((Ok(texts), policy)),
        })
    }

    pub fn allows(&self, rule: &str, caller: &Identity) -> bool {
        let (seen, policy) = &mut *locked(&self.current);
        let texts = self.locations.read();
        if texts != *seen {
            match texts
                .clone()
                .and_then(|texts| Policy::parse(&texts, &self.locations.default_rule))
            {
                Ok(new) => {
                    tracing::info!("read the changed policy");
                    *policy = new;
                }
                Err(error) => {
                    let file = error.location.clone().unwrap_or_default();
                    tracing::error!(
                        "{}",
                        Redactor::default()
                            .line(&format!("keeping the old policy: {error} {file}"))
                    );
                }
            }
            *seen = texts;
        }
        policy.allows(rule, caller)
    }
}

impl Locations {
    fn read(&self) -> Result<Texts> {
        let unreadable = |path: &PathBuf, error: std::io::Error| {
            invalid(error.to_string())
                .at(&Location::file(path.display()))
                .hint("make it readable")
        };
        let mut paths = Vec::from_iter(
            self.files
                .iter()
                .find(|it| !matches!(it.try_exists(), Ok(false)))
                .cloned(),
        );
        for folder in self
            .folders
            .iter()
            .filter(|it| !matches!(it.try_exists(), Ok(false)))
        {
            let listed = folder
                .read_dir()
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut found: Vec<PathBuf> = listed.map_err(|error| unreadable(folder, error))?;
            found.retain(|path| {
                let is_hidden = path
                    .file_name()
                    .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
                !is_hidden && !path.is_dir()
            });
            found.sort();
            paths.extend(found);
        }
        let read = |path: &PathBuf| {
            let text = read_text(path).map_err(|error| unreadable(path, error))?;
            Ok((path.display().to_string(), text.unwrap_or_default()))
        };
        paths.iter().map(read).collect()
    }
}
