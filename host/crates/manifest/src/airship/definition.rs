//! Pegleg's `site-definition.yaml`, which says what else belongs to a site.

use super::{field, text};
use crate::Input;
use crate::yaml::{self, Budget, Dialect};
use diagnostics::{Error, Location, Result, code};

const SCHEMA: &str = "pegleg/SiteDefinition/v1";

/// What a site is made of, besides `global/` and its own folder.
pub struct SiteDefinition {
    pub at: Location,
    /// The folder under `type/`.
    pub site_type: String,
    /// The aliases of the further repositories that Pegleg would clone.
    pub repositories: Vec<String>,
}

impl SiteDefinition {
    /// Reads the file.
    pub fn read(file: &Input) -> Result<Self> {
        let stream = yaml::read(
            &file.text()?,
            &file.name,
            Dialect::Armada,
            &mut Budget::for_site(),
        )?;
        let mut trees = stream.documents.iter();
        let Some(tree) = trees.find(|tree| text(tree, &["schema"]).as_deref() == Some(SCHEMA))
        else {
            return Err(Error::new(
                code::manifest::MISSING_KEY,
                format!("this file has no `{SCHEMA}` document"),
            )
            .at(&Location::file(&file.name))
            .hint("check its `schema`"));
        };
        let is_folder =
            |name: &String| !name.contains('/') && !["", ".", ".."].contains(&name.as_str());
        let site_type = text(tree, &["data", "site_type"])
            .filter(is_folder)
            .ok_or_else(|| {
                Error::new(
                    code::manifest::INVALID,
                    "`data.site_type` must name a folder under `type/`",
                )
                .at(&field(tree, &["data", "site_type"])
                    .as_ref()
                    .unwrap_or(tree)
                    .at)
                .hint("write `site_type: NAME` under `data`")
            })?;
        let mut repositories = Vec::new();
        if let Some(map) = field(tree, &["data", "repositories"])
            .as_ref()
            .and_then(yaml::Node::mapping)
        {
            repositories.extend(map.entries().iter().map(|entry| entry.name().to_owned()));
        }
        repositories.retain(|alias| alias != "site");
        Ok(Self {
            at: tree.at.clone(),
            site_type,
            repositories,
        })
    }
}
