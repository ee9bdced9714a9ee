//! Reads the files and variables of `values_from`, each once, before anything changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use diagnostics::{Error, Events, Location, Result, code};
use fetch::net::Net;
use futures::{StreamExt, stream};
use manifest::{
    ChartDocument, Input, MAX_INPUT_BYTES, Site, ValuesFrom, ValuesOrigin, ValuesReading,
};
use serde_json::Value;

use super::{ChartValues, Layer, Supplied};

/// Files that are read, and so decrypted, at once.
const AT_ONCE: usize = 8;

/// Whether a command needs what only keys and variables can give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Required,
    /// Encrypted files stay so, and a missing variable is a warning.
    Optional,
}

/// Reads values for the charts of one site.
#[derive(Clone, Copy)]
pub struct ValuesReader<'a> {
    pub site: &'a Site,
    pub allow_unrendered: bool,
    pub secrets: Secrets,
    pub net: &'a Net,
    pub events: &'a Events,
}

/// A file, and all that decides what is made of it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FileUse {
    location: String,
    as_text: bool,
    literal: bool,
}

impl FileUse {
    fn of(item: &ValuesFrom) -> Option<Self> {
        let ValuesOrigin::File { name, literal } = &item.origin else {
            return None;
        };
        let location = match item.at.file.rsplit_once('/') {
            _ if name.contains("://") || name.starts_with('/') => name.clone(),
            Some((folder, _)) if folder.contains("://") => format!("{folder}/{name}"),
            _ => {
                let path = manifest::folder_of(&item.at)
                    .unwrap_or(Path::new(""))
                    .join(name);
                PathBuf::from_iter(path.components().filter(|it| *it != Component::CurDir))
                    .display()
                    .to_string()
            }
        };
        Some(Self {
            location,
            as_text: item.path.is_some(),
            literal: *literal,
        })
    }
}

type Files = BTreeMap<FileUse, Result<Option<Arc<Supplied>>, Vec<Error>>>;

impl ValuesReader<'_> {
    /// The values of each chart, or else every error.
    pub async fn read(self, charts: &[Arc<ChartDocument>]) -> Result<Vec<ChartValues>, Vec<Error>> {
        let uses = BTreeSet::from_iter(
            charts
                .iter()
                .flat_map(|chart| &chart.values_from)
                .filter_map(FileUse::of),
        );
        let reads = stream::iter(uses).map(async |file| (file.clone(), self.file(&file).await));
        let files: Files = reads.buffer_unordered(AT_ONCE).collect().await;
        let (mut all, mut errors) = (Vec::new(), Vec::new());
        for chart in charts {
            let mut values = ChartValues {
                layers: Vec::new(),
                own: chart.values.clone(),
            };
            for item in &chart.values_from {
                match self.layer(item, &files) {
                    Ok(layer) => values.layers.extend(layer),
                    Err(found) => errors.extend(found.into_iter().map(|error| error.at(&item.at))),
                }
            }
            all.push(values);
        }
        errors.sort_by(|a, b| a.location.cmp(&b.location));
        errors.dedup();
        errors.is_empty().then_some(all).ok_or(errors)
    }

    fn layer(self, item: &ValuesFrom, files: &Files) -> Result<Option<Layer>, Vec<Error>> {
        let missing = |message: String, hint: &str| {
            Error::new(code::manifest::VALUES_FROM, message)
                .at(&item.at)
                .hint(format!("{hint}, or mark the item `optional: true`"))
        };
        let supplied = match &item.origin {
            ValuesOrigin::Cluster(_) | ValuesOrigin::Plugin(_) => {
                return Ok(Some(Layer::Later(item.clone())));
            }
            ValuesOrigin::Value(value) => Some(Arc::new(Supplied {
                value: value.clone(),
                ..Supplied::default()
            })),
            ValuesOrigin::Env(name) => {
                self.net.allowlist().check_env(name).map_err(|why| {
                    Error::new(code::run::NOT_ALLOWED, format!("the site may not read {name}: {why}"))
                        .hint("under --trust and on the server, name a variable that the site may use with --allow-env")
                })?;
                // CI systems give an empty text for a secret that was never defined.
                let text = self.net.env().text(name);
                if text.is_none() && !item.optional {
                    let error = missing(
                        format!("the variable {name} is not set, or is empty"),
                        "set it",
                    );
                    match self.secrets {
                        Secrets::Required => return Err(error.into()),
                        Secrets::Optional => {
                            self.events.warn(error.with_code(code::run::VALUE_UNKNOWN))
                        }
                    }
                }
                let file = text.map(|text| Input {
                    name: format!("${name}"),
                    bytes: text.into(),
                });
                file.map(|file| self.parse(&file, item.path.is_some(), self.secret_reading()))
                    .transpose()?
            }
            ValuesOrigin::File { .. } => {
                let Some((file, read)) =
                    FileUse::of(item).and_then(|file| files.get_key_value(&file))
                else {
                    return Ok(None);
                };
                if matches!(read, Ok(None)) && !item.optional {
                    let message = format!("there is no file {}", file.location);
                    return Err(missing(
                        message,
                        "check the path, which starts beside this document",
                    )
                    .into());
                }
                let is_not_found = |error: &Error| error.code == code::net::NOT_FOUND;
                match read {
                    Err(errors) if item.optional && errors.iter().all(is_not_found) => None,
                    read => read.clone()?,
                }
            }
        };
        Ok(supplied.map(|supplied| Layer::Known(item.path.clone(), supplied)))
    }

    /// `None` if it does not exist.
    async fn file(
        self,
        FileUse {
            location,
            as_text,
            literal,
        }: &FileUse,
    ) -> Result<Option<Arc<Supplied>>, Vec<Error>> {
        let bytes = if location.contains("://") {
            self.net.get(location, MAX_INPUT_BYTES).await?
        } else {
            self.net.allowlist().check_path(location.as_ref())?;
            match fetch::source::read_file(location.as_ref(), MAX_INPUT_BYTES) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
                bytes => bytes.map_err(|error| {
                    Error::new(
                        code::manifest::VALUES_FROM,
                        format!("cannot read {location}: {error}"),
                    )
                    .hint("check the path and its permissions")
                })?,
            }
        };
        let file = Input {
            name: self.net.conceal(location),
            bytes,
        };
        let mut reading = ValuesReading {
            environment: self.site.environment.as_ref().filter(|_| !literal),
            is_secret: false,
            allow_unrendered: self.allow_unrendered,
        };
        if !manifest::is_sops_file(&file) {
            return self.parse(&file, *as_text, reading).map(Some);
        }
        if self.secrets == Secrets::Optional {
            return Ok(Some(Arc::new(Supplied {
                value: serde_json::json!({}),
                ..Supplied::default()
            })));
        }
        let plain = fetch::sops::decrypt(&file, self.net).await?;
        let secret = manifest::decrypted_parts(&file, &plain)
            .into_iter()
            .next()
            .unwrap_or_default();
        self.events.redactor().learn_all(&secret);
        reading.is_secret = true;
        let value = reading.read(&plain, self.events)?;
        // Substituting a variable may have changed a secret's text.
        super::learn_at(&secret, &value, self.events.redactor());
        Ok(Some(Arc::new(Supplied { value, secret })))
    }

    pub(super) fn secret_reading(self) -> ValuesReading<'static> {
        ValuesReading {
            environment: None,
            is_secret: true,
            allow_unrendered: self.allow_unrendered,
        }
    }

    /// The file as one text, or as a values file.
    pub(super) fn parse(
        self,
        file: &Input,
        as_text: bool,
        reading: ValuesReading<'_>,
    ) -> Result<Arc<Supplied>, Vec<Error>> {
        let value = match as_text {
            false => reading.read(file, self.events)?,
            true => Value::from(str::from_utf8(&file.bytes).map_err(|_| {
                Error::new(
                    code::manifest::ENCODING,
                    "this is not UTF-8 text, and Helm's values can hold nothing else",
                )
                .at(&Location::file(&file.name))
                .hint("store it in base64, and decode it in the chart")
            })?),
        };
        let secret = if reading.is_secret {
            value.clone()
        } else {
            Value::Null
        };
        self.events.redactor().learn_all(&secret);
        Ok(Arc::new(Supplied { value, secret }))
    }
}
