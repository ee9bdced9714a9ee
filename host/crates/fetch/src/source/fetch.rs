//! Fetches each origin once, and reads the charts that are wanted from it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::assemble::{self, Fetched, Loaded, SourceRequest};
use super::{Cache, MAX_DOWNLOAD, allowed, blocking, git, local, oci};
use crate::net::{Blob, Net};
use diagnostics::{Error, Events, Result, closest, code};
use manifest::Source;
use manifest::chart::{Archive, Limits, Loader, Parts, Tree};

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
    cache: Cache,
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
    async fn load(&self, requests: Vec<SourceRequest>) -> Loaded {
        let mut types = Source::BUILT_IN.map(str::to_owned).to_vec();
        types.extend(self.plugins.iter().flat_map(|it| it.source_types()));
        let mut loaded = Loaded::default();
        let mut origins: BTreeMap<Origin, Vec<SourceRequest>> = BTreeMap::new();
        for request in requests {
            let source = &request.source;
            match check(source, &types).and_then(|()| allowed::check(source, self.net.allowlist())) {
                Ok(()) => origins
                    .entry(Origin::of(&request.source))
                    .or_default()
                    .push(request),
                Err(error) => loaded.errors.push(request.locate(error)),
            }
        }
        let slots = Semaphore::new(PARALLEL);
        let fetches = origins
            .into_values()
            .map(|requests| self.origin(requests, &slots));
        for part in join_all(fetches).await {
            loaded.charts.extend(part.charts);
            loaded.errors.extend(part.errors);
        }
        loaded
    }

    async fn origin(&self, requests: Vec<SourceRequest>, slots: &Semaphore) -> Loaded {
        let _slot = slots.acquire().await;
        let started = Instant::now();
        let Some(first) = requests.first().cloned() else {
            return Loaded::default();
        };
        if first.source.kind == "local" {
            let disk = allowed::AllowedDisk(self.net.allowlist().clone());
            return blocking(move || from_disk(&disk, requests)).await;
        }
        let shown = self.net.conceal(&first.source.location);
        let loaded = match self.archive(&first.source).await {
            Ok(blob) => blocking(move || from_archive(blob, &shown, requests, started)).await,
            Err(error) => Err(error),
        };
        loaded.unwrap_or_else(|error| Loaded {
            errors: vec![first.locate(error)],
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
        let name = json!([
            pin,
            source.kind,
            source.location,
            source.reference,
            source.with
        ]);
        let name = name.to_string();
        let cached = self.cache.get_named(&name).await;
        if let Some(blob) = cached.filter(|blob| blob.sha256() == *pin) {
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
        let found = blob.sha256();
        if found != pin {
            let shown = self.net.conceal(&source.location);
            let message = format!("{shown} does not have the pinned checksum");
            return Err(Error::new(code::source::CHECKSUM, message)
                .details([format!("pinned: {pin}"), format!("found:  {found}")])
                .hint("if the archive was meant to change, update `sha256`"));
        }
        Ok(blob)
    }

    async fn download(&self, source: &Source) -> Result<Blob> {
        let location = &source.location;
        match source.kind.as_str() {
            "git" => {
                let location = allowed::git_location(resolved(source), self.net.allowlist())?;
                git::snapshot(source, location, self.net, &self.cache, self.events).await
            }
            "oci" => oci::chart(source, self.net, &self.cache).await,
            "tar" if location.contains("://") && !location.starts_with("file://") => {
                let proxy = source.proxy_server.as_deref();
                self.net.download(location, proxy, MAX_DOWNLOAD).await
            }
            "tar" => {
                let path = local::location(source);
                blocking(move || local::archive(&path)).await
            }
            kind => {
                let plugins = self.plugins.ok_or_else(|| unknown_type(kind))?;
                let bytes = plugins.fetch(source, self.events).await?;
                blocking(move || Blob::of(&bytes)).await
            }
        }
    }
}

fn is_http(location: &str) -> bool {
    url::Url::parse(location).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn unknown_type(kind: &str) -> Error {
    let message = format!("no source has the type `{kind}`");
    Error::new(code::source::UNKNOWN_TYPE, message)
}

fn check(source: &Source, types: &[String]) -> Result<()> {
    let kind = source.kind.as_str();
    if !types.iter().any(|known| known == kind) {
        let hint = match closest(kind, types.iter().map(String::as_str)) {
            Some(close) => format!("did you mean `{close}`?"),
            None => {
                let known = types.join(", ");
                format!("use one of {known}, or load a plugin for it with --plugins")
            }
        };
        return Err(unknown_type(kind).hint(hint));
    }
    if source.sha256.is_some() && matches!(kind, "git" | "local") {
        let message = format!("`sha256` pins an archive, and a `{kind}` source has none");
        return Err(Error::new(code::source::INVALID, message)
            .hint("remove it; a full commit id in `reference` pins a git source"));
    }
    Ok(())
}

fn from_disk(disk: &dyn Tree, requests: Vec<SourceRequest>) -> Loaded {
    let mut loader = Loader::new(disk);
    let mut loaded = Loaded::default();
    for request in requests {
        let (started, folder) = (Instant::now(), local::chart_folder(&request.source));
        let chart = loader.load(&folder, parts(&request));
        let chart = chart.map_err(|error| if_not_found(error, || local::hint(&folder)));
        loaded.record(request, chart, started);
    }
    loaded
}

fn from_archive(
    blob: Blob,
    shown: &str,
    requests: Vec<SourceRequest>,
    started: Instant,
) -> Result<Loaded> {
    let is_git = requests.iter().any(|request| request.source.kind == "git");
    let archive = unpack(blob, is_git).map_err(|error| error.context(shown))?;
    let mut loader = Loader::new(&archive);
    let mut loaded = Loaded::default();
    for request in requests {
        let subpath = &request.source.subpath;
        let hint = || subpath_hint(&archive, subpath);
        let chart = loader.load(&archive.chart_folder(subpath), parts(&request));
        let chart = chart.map_err(|error| if_not_found(error, hint).context(shown));
        loaded.record(request, chart, started);
    }
    Ok(loaded)
}

fn if_not_found(error: Error, hint: impl Fn() -> String) -> Error {
    match error.code {
        code::chart::NOT_FOUND => error.hint(hint()),
        _ => error,
    }
}

fn unpack(mut blob: Blob, is_git: bool) -> Result<Archive> {
    if is_git {
        // A repository holds more than charts, so its links are checked only when followed.
        return Archive::unpack(blob.reader()?, Limits::REPOSITORY);
    }
    let archive = Archive::unpack(blob.reader()?, Limits::SOURCE)?;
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

fn parts(request: &SourceRequest) -> Parts {
    Parts {
        // Armada gave Helm these as folders. The other types are packaged charts.
        ignore: matches!(request.source.kind.as_str(), "local" | "git" | "tar"),
        subcharts: request.subcharts,
    }
}

/// Fetches every source once, in parallel, and returns the charts in the order given.
pub async fn fetch_all(
    charts: &[Arc<manifest::ChartDocument>],
    net: &Net,
    cache_dir: &Path,
    plugins: Option<&dyn PluginSources>,
    events: &Events,
) -> Result<Vec<Fetched>, Vec<Error>> {
    let fetcher = Fetcher {
        net,
        cache: Cache::new(cache_dir, events),
        plugins,
        events,
    };
    let loaded = fetcher.load(assemble::requests(charts)).await;
    assemble::releases(charts, loaded)
}
