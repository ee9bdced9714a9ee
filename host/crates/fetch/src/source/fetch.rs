//! Fetches each origin once, and reads the charts that are wanted from it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::assemble::{self, Fetched, Loaded, SourceRequest};
use super::{Cache, MAX_DOWNLOAD, blocking, git, local, oci};
use crate::net::{Blob, Net};
use diagnostics::{Error, Events, Result, closest, code};
use manifest::Source;
use manifest::chart::{Archive, Chart, Disk, Limits, Loader, Parts};

/// Origins fetched at once.
const PARALLEL: usize = 8;

/// The source types that plugins add.
#[async_trait]
pub trait PluginSources: Send + Sync {
    /// Every type that a plugin claims.
    fn source_types(&self) -> Vec<String>;
    /// The chart's archive.
    async fn fetch(&self, source: &Source, events: &Events) -> Result<Vec<u8>>;
}

struct Fetcher<'a> {
    net: &'a Net,
    cache: &'a Cache,
    plugins: Option<&'a dyn PluginSources>,
    events: &'a Events,
}

/// All that decides which files a source gives. Every `local` source has the same: the disk.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    kind: String,
    location: String,
    reference: Option<String>,
    sha256: Option<String>,
    with: String,
}

impl Origin {
    fn of(source: &Source) -> Self {
        let location = match source.kind.as_str() {
            "local" => return Self::default(),
            "git" | "tar" => resolved(source),
            _ => source.location.clone(),
        };
        Self {
            kind: source.kind.clone(),
            location,
            reference: source.reference.clone().filter(|_| source.kind != "tar"),
            sha256: source.sha256.clone(),
            with: source.with.to_string(),
        }
    }
}

/// A URL as it is; a path as it was found.
fn resolved(source: &Source) -> String {
    match source.location.contains("://") {
        true => source.location.clone(),
        false => local::location(source).to_string_lossy().into_owned(),
    }
}

impl Fetcher<'_> {
    async fn load(&self, wants: Vec<SourceRequest>) -> Loaded {
        let types = self
            .plugins
            .map(PluginSources::source_types)
            .unwrap_or_default();
        let mut loaded = Loaded::default();
        let mut origins: BTreeMap<Origin, Vec<SourceRequest>> = BTreeMap::new();
        for want in wants {
            match check(&want.source, &types) {
                Ok(()) => origins
                    .entry(Origin::of(&want.source))
                    .or_default()
                    .push(want),
                Err(error) => loaded.errors.push(blame(error, &want)),
            }
        }
        let slots = Semaphore::new(PARALLEL);
        let fetches = origins
            .into_values()
            .map(|wants| self.origin(wants, &slots));
        for part in join_all(fetches).await {
            loaded.charts.extend(part.charts);
            loaded.errors.extend(part.errors);
        }
        loaded
    }

    async fn origin(&self, wants: Vec<SourceRequest>, slots: &Semaphore) -> Loaded {
        let _slot = slots.acquire().await;
        let started = Instant::now();
        let Some(first) = wants.first().cloned() else {
            return Loaded::default();
        };
        if first.source.kind == "local" {
            return blocking(move || from_disk(wants)).await;
        }
        let shown = self.net.conceal(&first.source.location);
        let loaded = match self.archive(&first.source).await {
            Ok(blob) => blocking(move || from_archive(blob, &shown, wants, started)).await,
            Err(error) => Err(error),
        };
        loaded.unwrap_or_else(|error| Loaded {
            errors: vec![blame(error, &first)],
            ..Loaded::default()
        })
    }

    /// The origin's files as a tar archive, checked against `sha256`.
    async fn archive(&self, source: &Source) -> Result<Blob> {
        let Some(pin) = &source.sha256 else {
            return self.download(source).await;
        };
        if source.kind == "tar" && !is_http(&source.location) {
            return self.download_pinned(source, pin).await;
        }
        // By origin, not by the pin alone: a new version under a forgotten pin must be refused,
        // and not be served as the old one.
        let Source {
            kind,
            location,
            reference,
            with,
            ..
        } = source;
        let name = json!([pin, kind, location, reference, with]).to_string();
        let cached = self.cache.get_named(&name).await;
        if let Some(blob) = cached.filter(|blob| blob.sha256() == pin) {
            return Ok(blob);
        }
        match self.download_pinned(source, pin).await {
            Ok(blob) => Ok(self.cache.put_named(&name, blob).await),
            Err(error) if error.code == code::net::UNREACHABLE => {
                let Some(blob) = self.cache.get(pin).await else {
                    return Err(error);
                };
                let hint = "the cached archive with the pinned `sha256` is used instead";
                self.events.warn(error.at(&source.at).hint(hint));
                Ok(blob)
            }
            Err(error) => Err(error),
        }
    }

    async fn download_pinned(&self, source: &Source, pin: &str) -> Result<Blob> {
        let blob = self.download(source).await?;
        if blob.sha256() != pin {
            let shown = self.net.conceal(&source.location);
            let message = format!("{shown} does not have the pinned checksum");
            return Err(Error::new(code::source::CHECKSUM, message)
                .details([
                    format!("pinned: {pin}"),
                    format!("found:  {}", blob.sha256()),
                ])
                .hint("if the archive was meant to change, update `sha256`"));
        }
        Ok(blob)
    }

    async fn download(&self, source: &Source) -> Result<Blob> {
        let location = &source.location;
        match source.kind.as_str() {
            "git" => {
                git::snapshot(source, resolved(source), self.net, self.cache, self.events).await
            }
            "oci" => oci::chart(source, self.net, self.cache).await,
            "tar" if location.contains("://") && !location.starts_with("file://") => {
                let proxy = source.proxy_server.as_deref();
                self.net.download(location, proxy, MAX_DOWNLOAD).await
            }
            "tar" => {
                let path = local::location(source);
                blocking(move || local::archive(&path)).await
            }
            kind => {
                let unknown = || {
                    Error::new(
                        code::source::UNKNOWN_TYPE,
                        format!("no source has the type `{kind}`"),
                    )
                };
                let bytes = self
                    .plugins
                    .ok_or_else(unknown)?
                    .fetch(source, self.events)
                    .await?;
                blocking(move || Blob::of(&bytes)).await
            }
        }
    }
}

fn is_http(location: &str) -> bool {
    url::Url::parse(location).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn check(source: &Source, plugin_types: &[String]) -> Result<()> {
    let kind = source.kind.as_str();
    let known = || {
        Source::BUILT_IN
            .into_iter()
            .chain(plugin_types.iter().map(String::as_str))
    };
    if !known().any(|known| known == kind) {
        let hint = match closest(kind, known()) {
            Some(close) => format!("did you mean `{close}`?"),
            None => {
                let known = known().collect::<Vec<_>>().join(", ");
                format!("use one of {known}, or load a plugin for it with --plugins")
            }
        };
        let message = format!("no source has the type `{kind}`");
        return Err(Error::new(code::source::UNKNOWN_TYPE, message).hint(hint));
    }
    if source.sha256.is_some() && matches!(kind, "git" | "local") {
        let message = format!("`sha256` pins an archive, and a `{kind}` source has none");
        return Err(Error::new(code::source::INVALID, message)
            .hint("remove it; a full commit id in `reference` pins a git source"));
    }
    Ok(())
}

fn from_disk(wants: Vec<SourceRequest>) -> Loaded {
    let mut loader = Loader::new(&Disk);
    let mut loaded = Loaded::default();
    for want in wants {
        let (started, folder) = (Instant::now(), local::chart_folder(&want.source));
        let chart = loader
            .load(&folder, parts(&want))
            .map_err(|error| match error.code {
                code::chart::NOT_FOUND => error.hint(local::hint(&folder)),
                _ => error,
            });
        record(&mut loaded, want, chart, started);
    }
    loaded
}

fn from_archive(
    mut blob: Blob,
    shown: &str,
    wants: Vec<SourceRequest>,
    started: Instant,
) -> Result<Loaded> {
    let is_git = wants.iter().any(|want| want.source.kind == "git");
    let archive = unpack(&mut blob, is_git).map_err(|error| error.context(shown))?;
    drop(blob);
    let mut loader = Loader::new(&archive);
    let mut loaded = Loaded::default();
    for want in wants {
        let folder = archive.chart_folder(&want.source.subpath);
        let chart = loader
            .load(&folder, parts(&want))
            .map_err(|error| match error.code {
                code::chart::NOT_FOUND => error.hint(subpath_hint(&archive, &want.source.subpath)),
                _ => error,
            });
        record(
            &mut loaded,
            want,
            chart.map_err(|error| error.context(shown)),
            started,
        );
    }
    Ok(loaded)
}

fn unpack(blob: &mut Blob, is_git: bool) -> Result<Archive> {
    let reader = blob.reader().map_err(|error| {
        Error::new(
            code::net::SCRATCH,
            format!("cannot read the download back: {error}"),
        )
    })?;
    if is_git {
        // A repository holds more than charts, so its links are checked only when followed.
        return Archive::unpack(reader, Limits::REPOSITORY);
    }
    let archive = Archive::unpack(reader, Limits::SOURCE)?;
    archive.check_links()?;
    Ok(archive)
}

fn subpath_hint(archive: &Archive, subpath: &str) -> String {
    let charts = archive.charts();
    let names = || charts.iter().map(String::as_str);
    let below = format!("/{}", subpath.trim_matches('/'));
    let close = names().find(|name| name.ends_with(&below));
    match close.or_else(|| closest(subpath, names())) {
        Some(close) => format!("did you mean `subpath: {close}`?"),
        None if charts.is_empty() => "it holds no chart at all: check `location`".to_owned(),
        None => {
            let some = names().take(8).collect::<Vec<_>>().join(", ");
            format!("set `subpath` to a chart's folder, such as: {some}")
        }
    }
}

fn parts(want: &SourceRequest) -> Parts {
    Parts {
        // Armada gave Helm these as folders. The other types are packaged charts.
        ignore: matches!(want.source.kind.as_str(), "local" | "git" | "tar"),
        subcharts: want.subcharts,
    }
}

fn record(loaded: &mut Loaded, want: SourceRequest, chart: Result<Arc<Chart>>, started: Instant) {
    match chart {
        Ok(chart) => {
            let elapsed = started.elapsed();
            loaded.charts.insert(want.name, Fetched { chart, elapsed });
        }
        Err(error) => loaded.errors.push(blame(error, &want)),
    }
}

fn blame(error: Error, want: &SourceRequest) -> Error {
    error
        .context(format!("chart `{}`", want.name))
        .at(&want.source.at)
}

/// Fetches every source once, in parallel, and returns the charts in the order given.
pub async fn fetch_all(
    charts: &[Arc<manifest::ChartDocument>],
    net: &Net,
    cache_dir: &Path,
    plugins: Option<&dyn PluginSources>,
    events: &Events,
) -> Result<Vec<Fetched>, Vec<Error>> {
    let cache = Cache::new(cache_dir, events);
    let fetcher = Fetcher {
        net,
        cache: &cache,
        plugins,
        events,
    };
    let loaded = fetcher.load(assemble::wants(charts)).await;
    assemble::releases(charts, loaded)
}
