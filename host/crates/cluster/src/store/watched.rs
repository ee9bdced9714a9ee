//! One store, and the watch that keeps it current.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::{Notify, OnceCell, watch};
use tokio::time::Instant;

use super::{Object, Query, Selector, cache::ObjectCache};
use crate::list::Filter;
use crate::watcher::{Update, Watcher};
use crate::{Objects, locked, selector};
use diagnostics::{Error, Result};

/// How long a list counts as current with no watch behind it.
pub(super) const FRESH: Duration = Duration::from_millis(250);
/// Up to this many objects per query, one list of the namespace is cheaper than a read for each.
const OBJECTS_PER_REQUEST: usize = 16;

/// Set once a read that several callers wait for has succeeded.
type SharedRead = Arc<OnceCell<()>>;

/// How far a store can be trusted.
#[derive(Debug, Clone)]
pub enum Health {
    Loading,
    /// Just read, and not watched yet.
    Listed,
    /// Current, as far as a watch can be.
    Live,
    /// Out of touch, and trying again.
    Interrupted(Error),
    /// Out of touch for good.
    Broken(Error),
}

/// The copy of one type's objects, in one namespace or in all.
pub struct Store {
    pub(super) objects: Objects,
    created: Instant,
    cache: Mutex<ObjectCache>,
    health: watch::Sender<Health>,
    /// Notified when someone starts to wait for changes.
    pub(super) wanted: Notify,
    shared_reads: Mutex<HashMap<(Query, Instant), SharedRead>>,
}

impl Store {
    pub(super) fn new(objects: Objects) -> Self {
        Self {
            cache: Mutex::new(ObjectCache::new(objects.kind.is("batch", "Job"))),
            objects,
            created: Instant::now(),
            health: watch::Sender::new(Health::Loading),
            wanted: Notify::new(),
            shared_reads: Mutex::default(),
        }
    }

    /// Whether what it holds is current.
    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// Waits for the first list, or for the first failure to get it.
    pub async fn loaded(&self) -> Result<()> {
        self.until(|now| !matches!(now, Health::Loading)).await
    }

    /// Starts the watch, and waits for the server's answer to it.
    pub async fn watching(&self) -> Result<()> {
        self.watch_now();
        self.until(|now| !matches!(now, Health::Loading | Health::Listed))
            .await
    }

    async fn until(&self, reached: impl Fn(&Health) -> bool) -> Result<()> {
        let _ = self.health.subscribe().wait_for(reached).await;
        match self.health() {
            Health::Broken(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// The objects that match, in order of name.
    pub fn select(&self, query: &Query) -> Vec<Arc<Object>> {
        locked(&self.cache).present.select(query)
    }

    /// The last state of the deleted Jobs that match.
    pub fn deleted_jobs(&self, query: &Query) -> Vec<Arc<Object>> {
        locked(&self.cache).deleted_jobs.select(query)
    }

    /// A moment to compare with [`Object::first_seen`] and [`Object::generation_seen`].
    pub fn clock(&self) -> u64 {
        locked(&self.cache).clock
    }

    /// Whether changes from before the last [`Self::refresh`] may still be on their way.
    pub fn is_behind(&self) -> bool {
        locked(&self.cache).is_behind()
    }

    /// Notifies `listener` whenever a match changes or the store's health does, for as long as it exists.
    pub fn listen(&self, query: &Query, listener: &Arc<Notify>) {
        locked(&self.cache).listeners.add(query, listener);
    }

    /// Starts the watch now, if it is not running yet.
    pub fn watch_now(&self) {
        self.wanted.notify_one();
    }

    /// Makes sure that what these queries find is loaded, and no older than `since`.
    pub async fn refresh(&self, queries: &[Query], since: Option<Instant>) -> Result<()> {
        self.loaded().await?;
        if since.is_none_or(|since| self.created >= since) {
            return Ok(());
        }
        let held = locked(&self.cache).present.len();
        let mut queries = queries.to_vec();
        if queries.len() > 1 && held <= queries.len().saturating_mul(OBJECTS_PER_REQUEST) {
            for query in &mut queries {
                query.selector = Selector::Labels(Default::default());
            }
            queries.dedup();
        }
        try_join_all(queries.iter().map(|query| self.read(query)))
            .await
            .map(drop)
    }

    /// Like [`Self::refresh`] for a whole namespace, with one read for all who give the same `since`.
    pub async fn refresh_namespace(&self, namespace: Arc<str>, since: Instant) -> Result<()> {
        let selector = Selector::Labels(Default::default());
        let all = Query {
            namespace,
            selector,
        };
        let key = (all.clone(), since);
        let done = locked(&self.shared_reads).entry(key).or_default().clone();
        let refresh = async || self.refresh(&[all], Some(since)).await;
        done.get_or_try_init(refresh).await.copied()
    }

    async fn read(&self, query: &Query) -> Result<()> {
        let filter = match &query.selector {
            Selector::Name(name) => Filter::named(name),
            Selector::Labels(labels) => Filter::labelled(&selector(labels)),
            Selector::OwnedBy(_) => Filter::default(),
        };
        let mut objects = self.objects.clone();
        objects.namespace = objects.kind.namespaced.then(|| query.namespace.to_string());
        let snapshot = objects
            .snapshot(&filter, |json| Object::read(&objects.kind, json))
            .await?;
        let version = snapshot.version.parse().unwrap_or_default();
        locked(&self.cache).read(query, snapshot.items, version);
        Ok(())
    }

    pub(super) fn watcher(&self) -> Watcher {
        Watcher::new(self.objects.clone(), Filter::default())
    }

    /// Takes in the watcher's next update. False means that there will be no more.
    pub(super) async fn advance(&self, watcher: &mut Watcher) -> bool {
        let update = watcher
            .next(|json| Object::read(&self.objects.kind, json))
            .await;
        let version = watcher.version().parse().unwrap_or_default();
        let mut cache = locked(&self.cache);
        let mut health = None;
        match update {
            Ok(Update::Changed(object)) => cache.changed(object),
            Ok(Update::Deleted(object)) => cache.deleted(object),
            Ok(Update::Bookmark) => cache.reached(version),
            Ok(Update::Listed(snapshot)) => {
                cache.listed(snapshot.items, version);
                health = Some(Health::Listed);
            }
            Ok(Update::Connected) => health = Some(Health::Live),
            Ok(Update::Interrupted(error)) => health = Some(Health::Interrupted(error)),
            Err(error) => health = Some(Health::Broken(error)),
        }
        let broken = matches!(health, Some(Health::Broken(_)));
        if let Some(health) = health {
            self.health.send_replace(health);
            cache.listeners.notify_all();
        }
        !broken
    }
}
