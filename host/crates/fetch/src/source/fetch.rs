//! Fetches each origin once.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::assemble::{self, Fetched, Loaded, SourceRequest};
use super::read::{from_archive, from_disk};
use super::{
    Cache, HelmRepositories, MAX_DOWNLOAD, Resolved, SourcePins, allowed, blocking, git, local,
    manifests, oci,
};
use crate::net::{Blob, Net};
use diagnostics::{Error, Events, Result, closest, code};
use manifest::Source;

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
    pins: &'a SourcePins,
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
            "manifests" => local::chart_folder(source).to_string_lossy().into_owned(),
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
            match check(source, &types).and_then(|()| allowed::check(source, self.net.allowlist()))
            {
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
            loaded.unbuilt.extend(part.unbuilt);
            loaded.errors.extend(part.errors);
        }
        loaded
    }

    /// Fetches the subcharts that charts lack, and puts them in.
    async fn build_dependencies(&self, loaded: &mut Loaded) {
        let unbuilt = std::mem::take(&mut loaded.unbuilt);
        if unbuilt.is_empty() {
            return;
        }
        let (started, known, mut requests) =
            (Instant::now(), HelmRepositories::read(self.net), Vec::new());
        for (parent, unbuilt) in &unbuilt {
            let added = unbuilt.requests(&parent.source, &known, &mut requests);
            loaded
                .errors
                .extend(added.err().map(|error| parent.locate(error)));
        }
        let downloads = self.load(requests).await;
        for (parent, unbuilt) in unbuilt {
            let Some(own) = loaded.charts.remove(&parent.name) else {
                continue;
            };
            match unbuilt.build(&downloads) {
                Some(Ok(chart)) => drop(loaded.charts.insert(
                    parent.name,
                    Fetched {
                        chart,
                        elapsed: own.elapsed + started.elapsed(),
                    },
                )),
                Some(Err(error)) => loaded.errors.push(parent.locate(error)),
                None => {}
            }
        }
        loaded.errors.extend(downloads.errors);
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
        let loaded = match first.source.kind.as_str() {
            "manifests" => manifests::chart(&first.source, self.net)
                .await
                .map(|chart| {
                    let (chart, mut loaded) = (Arc::new(chart), Loaded::default());
                    requests
                        .into_iter()
                        .for_each(|request| loaded.record(request, Ok(chart.clone()), started));
                    loaded
                }),
            _ => self.unpack(&first.source, requests, started).await,
        };
        loaded.unwrap_or_else(|error| Loaded {
            errors: vec![first.locate(error)],
            ..Loaded::default()
        })
    }

    /// Reads charts from the archive of `source`, or of what the lock pins it to.
    async fn unpack(
        &self,
        source: &Source,
        requests: Vec<SourceRequest>,
        started: Instant,
    ) -> Result<Loaded> {
        let (shown, pinned) = (self.net.conceal(&source.location), self.pins.apply(source)?);
        let (blob, mut resolved) = match &pinned.sha256 {
            Some(pin) => (
                self.pinned_archive(&pinned, pin).await?,
                Resolved::default(),
            ),
            None => self.download(&pinned).await?,
        };
        let names = Vec::from_iter(requests.iter().map(|request| request.name.clone()));
        let loaded = blocking(move || from_archive(blob, &shown, requests, started)).await?;
        if !matches!(source.kind.as_str(), "git" | "tar") {
            resolved.version = names
                .iter()
                .find_map(|name| Some(loaded.charts.get(name)?.chart.version()));
        }
        self.pins.record(source, names, resolved);
        Ok(loaded)
    }

    /// The origin's files as a tar archive that has the digest `pin`.
    async fn pinned_archive(&self, source: &Source, pin: &str) -> Result<Blob> {
        if source.kind == "tar" && !is_http(&source.location) {
            return self.download_pinned(source, pin).await;
        }
        // Cached by origin as well as by pin. If `location` changes and `sha256` is left as it was,
        // the checksum must fail, and the old archive must not be served.
        let name = json!([
            pin,
            source.kind,
            source.location,
            source.reference,
            source.with
        ]);
        let name = name.to_string();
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
        let (blob, _) = self.download(source).await?;
        let found = blob.sha256();
        if found != pin {
            let shown = self.net.conceal(&source.location);
            let message = format!("{shown} does not have the pinned checksum");
            return Err(Error::new(code::source::CHECKSUM, message)
                .details([format!("pinned: {pin}"), format!("found:  {found}")])
                .hint("if the archive was meant to change, update `sha256`, or run `armada-run lock --update`"));
        }
        Ok(blob)
    }

    async fn download(&self, source: &Source) -> Result<(Blob, Resolved)> {
        let location = &source.location;
        let by_digest = |hex: &str| Resolved {
            digest: Some(format!("sha256:{hex}")),
            ..Resolved::default()
        };
        let blob = match source.kind.as_str() {
            "git" => {
                let location = allowed::git_location(resolved(source), self.net.allowlist())?;
                let (blob, commit) =
                    git::snapshot(source, location, self.net, &self.cache, self.events).await?;
                return Ok((
                    blob,
                    Resolved {
                        commit: Some(commit),
                        ..Resolved::default()
                    },
                ));
            }
            "oci" => {
                let pulled = oci::chart(source, self.net, &self.cache).await?;
                return Ok((
                    pulled.layer,
                    by_digest(pulled.pinned.pinned().unwrap_or_default()),
                ));
            }
            "tar" if location.contains("://") && !location.starts_with("file://") => {
                let proxy = source.proxy_server.as_deref();
                self.net.download(location, proxy, MAX_DOWNLOAD).await?
            }
            "tar" => {
                let path = local::location(source);
                blocking(move || local::archive(&path)).await?
            }
            kind => {
                let plugins = self.plugins.ok_or_else(|| unknown_type(kind))?;
                let bytes = plugins.fetch(source, self.events).await?;
                blocking(move || Blob::of(&bytes)).await?
            }
        };
        let resolved = by_digest(&blob.sha256());
        Ok((blob, resolved))
    }
}

pub(super) fn is_http(location: &str) -> bool {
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
    if source.sha256.is_some() && matches!(kind, "git" | "local" | "manifests") {
        let message = format!("`sha256` pins an archive, and a `{kind}` source has none");
        return Err(Error::new(code::source::INVALID, message)
            .hint("remove it; a full commit id in `reference` pins a git source"));
    }
    Ok(())
}

/// Fetches every source once, in parallel, and returns the charts in the order given.
pub async fn fetch_all(
    charts: &[Arc<manifest::ChartDocument>],
    net: &Net,
    cache_dir: &Path,
    plugins: Option<&dyn PluginSources>,
    pins: &SourcePins,
    events: &Events,
) -> Result<Vec<Fetched>, Vec<Error>> {
    let fetcher = Fetcher {
        net,
        cache: Cache::new(cache_dir, events),
        plugins,
        pins,
        events,
    };
    let mut loaded = fetcher.load(assemble::requests(charts)).await;
    fetcher.build_dependencies(&mut loaded).await;
    assemble::releases(charts, loaded)
}
