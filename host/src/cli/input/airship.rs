//! `--site` and `--layered`: collects the files of an Airship site as Pegleg does.

use std::path::{Path, PathBuf};

use super::Context;
use super::gather::{Gatherer, entries, is_hidden};
use diagnostics::{Error, Location, Result, closest, code};
use manifest::{Input, Layering, SiteDefinition};

const DEFINITION: &str = "site-definition.yaml";

/// The flags that ask for Deckhand's rendering.
#[derive(clap::Args, Default)]
pub struct AirshipArgs {
    /// Take each MANIFEST as an Airship repository, and collect and render this site
    #[arg(long, value_name = "NAME", help_heading = "Manifest")]
    site: Option<String>,

    /// Render the documents as Deckhand does, with layering and substitution
    #[arg(long, help_heading = "Manifest")]
    layered: bool,
}

impl AirshipArgs {
    pub fn is_layered(&self) -> bool {
        self.layered || self.site.is_some()
    }

    /// What the rendering needs, if a flag asks for it.
    pub fn layering(&self, cx: &Context) -> Option<Layering> {
        let variable = |name| cx.env.text(name).map(str::to_owned);
        self.is_layered().then(|| Layering {
            passphrase: variable("PEGLEG_PASSPHRASE"),
            salt: variable("PEGLEG_SALT"),
        })
    }

    /// The files of `--site` in the repositories that `arguments` name, if that flag was given.
    pub async fn collect(
        &self,
        arguments: &[String],
        gatherer: &mut Gatherer<'_>,
        cx: &Context,
    ) -> Result<Option<Vec<Input>>> {
        let Some(site) = &self.site else {
            return Ok(None);
        };
        // A shell completes a folder's name with a slash.
        let site = site.trim_end_matches('/');
        let repositories = Vec::from_iter(arguments.iter().map(Path::new));
        if let Some(other) = repositories.iter().find(|path| !path.is_dir()) {
            let shown = fetch::net::shown(&other.to_string_lossy());
            return Err(Error::new(code::manifest::UNREADABLE, format!("--site takes folders, and {shown} is not one"))
                .hint("name the folder that holds `site/`; for documents that are already collected, pass `--layered`"));
        }
        let mut inputs = gatherer
            .read_files(vec![find_definition(&repositories, site)?])
            .await?;
        let Some(file) = inputs.first() else {
            return Err(Error::new(
                code::run::USAGE,
                format!("{DEFINITION} is not a `--values` file"),
            )
            .hint("leave it out"));
        };
        let definition = SiteDefinition::read(file)?;
        if definition.repositories.len() >= repositories.len() {
            let message = format!(
                "the site names repositories that are not cloned: {}",
                definition.repositories.join(", ")
            );
            let hint =
                "check out each one that you need at its `revision`, and pass its folder too";
            cx.events.warn(
                Error::new(code::manifest::IGNORED, message)
                    .at(&definition.at)
                    .hint(hint),
            );
        }
        let of_type = format!("type/{}", definition.site_type);
        if !repositories.iter().any(|it| it.join(&of_type).is_dir()) {
            let warning = Error::new(
                code::manifest::IGNORED,
                format!("no repository has {of_type}"),
            );
            let hint = "check `site_type`, or pass the repository that has that folder";
            cx.events.warn(warning.at(&definition.at).hint(hint));
        }
        let folders = ["global".into(), of_type, format!("site/{site}")];
        let mut files = Vec::new();
        for repository in repositories {
            for folder in folders
                .iter()
                .map(|folder| repository.join(folder))
                .filter(|it| it.is_dir())
            {
                walk(&folder, &mut files, cx)?;
            }
        }
        inputs.extend(gatherer.read_files(files).await?);
        Ok(Some(inputs))
    }
}

fn find_definition(repositories: &[&Path], site: &str) -> Result<PathBuf> {
    let folders = repositories
        .iter()
        .filter_map(|repository| entries(&repository.join("site")).ok())
        .flatten();
    let folders = Vec::from_iter(folders.filter(|folder| folder.join(DEFINITION).is_file()));
    if let Some(folder) = folders
        .iter()
        .find(|folder| folder.file_name() == Some(site.as_ref()))
    {
        return Ok(folder.join(DEFINITION));
    }
    let names = Vec::from_iter(
        folders
            .iter()
            .filter_map(|folder| folder.file_name()?.to_str()),
    );
    let hint = match closest(site, names.iter().copied()) {
        Some(near) => format!("did you mean `--site {near}`?"),
        None if names.is_empty() => "name the folder that holds `site/`".into(),
        None => format!("the sites are {}", names.join(", ")),
    };
    Err(Error::new(
        code::manifest::UNREADABLE,
        format!("no repository has site/{site}/{DEFINITION}"),
    )
    .hint(hint))
}

/// Pegleg leaves out `tools` folders, links to folders, hidden files, and the files of a hidden
/// folder, though not its subfolders.
fn walk(folder: &Path, files: &mut Vec<PathBuf>, cx: &Context) -> Result<()> {
    for path in entries(folder)? {
        if path.is_dir() {
            if !path.is_symlink() && !path.ends_with("tools") {
                walk(&path, files, cx)?;
            }
        } else if let Some(end) = path
            .extension()
            .filter(|_| !is_hidden(folder) && !is_hidden(&path))
        {
            if end == "yaml" {
                files.push(path);
            } else if end.eq_ignore_ascii_case("yml") || end.eq_ignore_ascii_case("yaml") {
                let warning =
                    Error::new(code::manifest::IGNORED, "this file is not part of the site");
                cx.events.warn(
                    warning
                        .at(&Location::file(path.display()))
                        .hint("Pegleg takes only names that end in `.yaml`"),
                );
            }
        }
    }
    Ok(())
}
