//! Watches that resume where they broke off.
//! Not kube's watcher: it reports neither bookmarks nor reconnects, and the store needs both.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::Objects;
use super::list::{Filter, Position, Snapshot, unreadable};
use super::objects::{check_name, escape};
use super::transport::{ApiFailure, ApiRequest, Backoff, Retry, decode};
use diagnostics::code::cluster::EXPIRED;
use diagnostics::{Error, Result};

/// The server sends a bookmark every minute, so this much silence is a dead connection.
const IDLE: Duration = Duration::from_secs(150);
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// What a [`Watcher`] reports.
pub(super) enum Update<T> {
    /// Everything there is: at the start, and after changes were missed.
    Listed(Snapshot<T>),
    Changed(T),
    Deleted(T),
    /// Every change up to [`Watcher::version`] has been reported.
    Bookmark,
    Connected,
    /// The watcher is behind until the next `Connected`, and keeps trying.
    Interrupted(Error),
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// What the watcher itself needs of a line's object, which for an error is a Status.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    metadata: Position,
}

impl Objects {
    /// Watches one object until `done` holds for it; `None` stands for its absence. Outages are
    /// ridden out for as long as the caller waits.
    pub async fn until(
        &self,
        name: &str,
        done: impl Fn(Option<&Value>) -> bool + Send + Sync,
    ) -> Result<()> {
        check_name(name)?;
        self.follow(Filter::named(name), done).await
    }

    /// As [`Self::until`], with only the object's `metadata`.
    pub async fn until_metadata(
        &self,
        name: &str,
        done: impl Fn(Option<&Value>) -> bool + Send + Sync,
    ) -> Result<()> {
        check_name(name)?;
        self.follow(Filter::named(name).metadata_only(), done).await
    }

    /// Watches the objects that `selector` matches until `done` holds for them, and returns them.
    pub async fn until_listed(
        &self,
        selector: &str,
        done: impl Fn(&[Value]) -> bool + Send + Sync,
    ) -> Result<Vec<Value>> {
        let mut watcher = Watcher::new(self.clone(), Filter::labelled(selector));
        let mut objects = Vec::new();
        let differ = |a: &Value, b: &Value| a["metadata"]["uid"] != b["metadata"]["uid"];
        loop {
            match watcher.next(|item| self.value(item)).await? {
                Update::Listed(snapshot) => objects = snapshot.items,
                Update::Changed(object) => {
                    objects.retain(|other| differ(other, &object));
                    objects.push(object);
                }
                Update::Deleted(object) => objects.retain(|other| differ(other, &object)),
                Update::Bookmark | Update::Connected | Update::Interrupted(_) => continue,
            }
            if done(&objects) {
                return Ok(objects);
            }
        }
    }

    async fn follow(&self, filter: Filter, done: impl Fn(Option<&Value>) -> bool) -> Result<()> {
        let mut watcher = Watcher::new(self.clone(), filter);
        loop {
            let finished = match watcher.next(|item| self.value(item)).await? {
                Update::Listed(snapshot) => done(snapshot.items.first()),
                Update::Changed(object) => done(Some(&object)),
                Update::Deleted(_) => done(None),
                Update::Bookmark | Update::Connected | Update::Interrupted(_) => false,
            };
            if finished {
                return Ok(());
            }
        }
    }
}

/// A list, and then every change to it.
pub(super) struct Watcher {
    objects: Objects,
    filter: Filter,
    /// Where to resume; `None` calls for a list.
    version: Option<String>,
    stream: Option<Stream>,
    backoff: Backoff,
    /// Set after a failure, with the pause that the server asked for.
    pause: Option<Duration>,
}

impl Watcher {
    pub fn new(objects: Objects, filter: Filter) -> Self {
        Self {
            objects,
            filter,
            version: None,
            stream: None,
            backoff: Backoff::default(),
            pause: None,
        }
    }

    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// The next update. An error is one that trying again would not cure.
    pub async fn next<T>(
        &mut self,
        read: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Update<T>> {
        loop {
            if let Some(asked) = self.pause.take() {
                self.backoff.pause(Some(asked)).await;
            }
            let failure = match self.step(&read).await {
                Ok(Some(update)) => return Ok(update),
                Ok(None) => continue,
                Err(failure) => failure,
            };
            self.stream = None;
            self.pause = Some(failure.after.unwrap_or_default());
            if failure.error.code == EXPIRED {
                self.version = None;
            } else if failure.retry == Retry::Never {
                return Err(failure.error);
            }
            return Ok(Update::Interrupted(failure.error));
        }
    }

    async fn step<T>(
        &mut self,
        read: &impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Option<Update<T>>, ApiFailure> {
        let Some(version) = &self.version else {
            let snapshot = self.objects.snapshot(&self.filter, read).await?;
            self.version = Some(snapshot.version.clone());
            return Ok(Some(Update::Listed(snapshot)));
        };
        let transport = &self.objects.transport;
        let Some(stream) = &mut self.stream else {
            let call = self.watch(version)?;
            let body = transport.open(&call).await?;
            self.stream = Some(Stream::new(call, body));
            return Ok(Some(Update::Connected));
        };
        let line = stream.line().await;
        if stream.opened.elapsed() > Duration::from_secs(5) {
            self.backoff = Backoff::default();
        }
        let call = &stream.call;
        let Some(line) = line.map_err(|error| transport.broken(call, &error))? else {
            // Servers and proxies end healthy watches. Back off anyway, in case one ends every watch at once.
            (self.stream, self.pause) = (None, Some(Duration::ZERO));
            return Ok(None);
        };
        let line: Line = serde_json::from_slice(&line).map_err(|e| transport.broken(call, &e))?;
        let object = line.object.get();
        if line.r#type == "ERROR" {
            let status: Value = decode(&call.action, object.as_bytes())?;
            let code = status["code"]
                .as_u64()
                .and_then(|code| code.try_into().ok());
            let reason = status["message"].as_str().unwrap_or_default();
            return Err(transport.refused(call, code.unwrap_or(500), reason));
        }
        let header: Header = decode(&call.action, object.as_bytes())?;
        self.version = Some(header.metadata.resource_version);
        let read = || read(object).map_err(|error| unreadable(call, &error));
        Ok(Some(match line.r#type {
            "BOOKMARK" => Update::Bookmark,
            "DELETED" => Update::Deleted(read()?),
            _ => Update::Changed(read()?),
        }))
    }

    fn watch(&self, version: &str) -> Result<ApiRequest> {
        let mut call = self.objects.call("watch", None)?;
        call.path = format!(
            "{}?watch=true&allowWatchBookmarks=true&resourceVersion={}{}",
            call.path,
            escape(version),
            self.filter.query()
        );
        if self.filter.metadata_only {
            call.accept = METADATA;
        }
        Ok(call)
    }
}

/// An open watch, cut into lines.
struct Stream {
    call: ApiRequest,
    body: Body,
    buffer: bytes::BytesMut,
    opened: Instant,
}

impl Stream {
    fn new(call: ApiRequest, body: Body) -> Self {
        Self {
            call,
            body,
            buffer: bytes::BytesMut::new(),
            opened: Instant::now(),
        }
    }

    /// The next whole line, or `None` once the watch has ended or fallen silent.
    async fn line(&mut self) -> Result<Option<bytes::BytesMut>, kube::Error> {
        let mut searched = 0;
        loop {
            if let Some(at) = self
                .buffer
                .iter()
                .skip(searched)
                .position(|byte| *byte == b'\n')
            {
                return Ok(Some(self.buffer.split_to(searched + at + 1)));
            }
            searched = self.buffer.len();
            let Ok(Some(frame)) = timeout(IDLE, self.body.frame()).await else {
                return Ok(None);
            };
            if let Some(data) = frame?.data_ref() {
                self.buffer.extend_from_slice(data);
            }
        }
    }
}
