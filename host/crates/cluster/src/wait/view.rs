//! One wait's access to the shared stores.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::ApiType;
use crate::store::{Health, Object, Query, Store, Stores};
use diagnostics::{Error, Result, code};

/// Holds the stores that a wait has used, and is notified when the results of its queries change.
pub struct View {
    stores: Stores,
    held: HashMap<(ApiType, Arc<str>), StoreHandle>,
    listener: Arc<Notify>,
    /// Nothing read before this moment counts.
    since: Option<Instant>,
    /// Whether other views have the same `since`, and so can share reads.
    shares_reads: bool,
}

struct StoreHandle {
    store: Arc<Store>,
    /// The store's clock just before the write, if it was current then.
    baseline: Option<u64>,
    listening: HashSet<Query>,
    fresh: HashSet<Query>,
}

/// What a store knows of a Job that no longer exists.
pub struct DeletedJob {
    /// Its last known state. One from before the write is left out.
    pub last: Option<Arc<Object>>,
    /// Whether `last` is known to have been made by the write.
    pub is_new: bool,
    /// Whether the watch has yet to deliver events that a read has skipped.
    pub is_behind: bool,
}

impl View {
    pub fn new(stores: Stores) -> Self {
        Self {
            stores,
            held: HashMap::new(),
            listener: Arc::default(),
            since: None,
            shares_reads: false,
        }
    }

    /// The stores of these types that it holds.
    pub fn stores_of(&self, kinds: &[ApiType]) -> Vec<Arc<Store>> {
        let held = self
            .held
            .iter()
            .filter(|((kind, _), _)| kinds.contains(kind));
        held.map(|(_, held)| held.store.clone()).collect()
    }

    /// Starts watches, without waiting for the server.
    pub async fn start(&mut self, kinds: &[ApiType], namespace: &str) -> Vec<Arc<Store>> {
        let mut stores = Vec::new();
        for kind in kinds {
            let namespace = if kind.namespaced { namespace } else { "" };
            stores.push(self.hold(kind, &namespace.into()).await.store.clone());
        }
        stores.iter().for_each(|store| store.watch_now());
        stores
    }

    /// Starts watches, and returns once the server has answered each, or failed to.
    pub async fn watch(&mut self, kinds: &[ApiType], namespace: &str) -> Result<()> {
        let stores = self.start(kinds, namespace).await;
        try_join_all(stores.iter().map(|store| store.watching()))
            .await
            .map(drop)
    }

    /// Remembers what exists now, to tell it from what a write brings.
    pub fn mark_baseline(&mut self) {
        for held in self.held.values_mut() {
            // A store that is out of touch would take what it has missed for the write's work.
            let is_current = matches!(held.store.health(), Health::Listed | Health::Live);
            held.baseline = is_current.then(|| held.store.clock());
        }
    }

    /// From now on, each query needs a consistent read before it is answered.
    pub fn invalidate(&mut self) {
        self.since = Some(Instant::now());
        self.held.values_mut().for_each(|held| held.fresh.clear());
    }

    /// Nothing read before `since` counts. Views with the same `since` share one read of each namespace.
    pub fn invalidate_with_others(&mut self, since: Instant) {
        self.invalidate();
        (self.since, self.shares_reads) = (Some(since), true);
    }

    /// Does at once all the reading that these queries need.
    pub async fn prefetch(&mut self, wanted: Vec<(&ApiType, &Query)>) -> Result<()> {
        let mut due: HashMap<_, (Arc<Store>, Vec<Query>)> = HashMap::new();
        for (kind, query) in wanted {
            let held = self.hold(kind, &query.namespace).await;
            if !held.fresh.contains(query) {
                let place = due.entry((kind, &query.namespace));
                let (_, queries) = place.or_insert_with(|| (held.store.clone(), Vec::new()));
                if !queries.contains(query) {
                    queries.push(query.clone());
                }
            }
        }
        let this = &*self;
        let refresh = due
            .iter()
            .map(|((_, namespace), (store, queries))| async move {
                match this.since.filter(|_| this.shares_reads) {
                    Some(since) => store.refresh_namespace(Arc::clone(namespace), since).await,
                    None => store.refresh(queries, this.since).await,
                }
            });
        try_join_all(refresh).await?;
        for ((kind, namespace), (_, queries)) in due {
            self.hold(kind, namespace).await.fresh.extend(queries);
        }
        Ok(())
    }

    /// The matches, fit to base a verdict on. The error is `UNREACHABLE` while the watch is down.
    pub async fn select(&mut self, kind: &ApiType, query: &Query) -> Result<Vec<Arc<Object>>> {
        self.prefetch(vec![(kind, query)]).await?;
        let store = self.listen(kind, query).await;
        match store.health() {
            Health::Broken(error) => Err(error),
            Health::Interrupted(error) => {
                Err(Error::new(code::cluster::UNREACHABLE, &error.message))
            }
            _ => Ok(store.select(query)),
        }
    }

    /// The cached matches, which may be stale but are good enough to explain a verdict.
    pub async fn select_cached(
        &mut self,
        kind: &ApiType,
        query: &Query,
    ) -> Result<Vec<Arc<Object>>> {
        let store = self.listen(kind, query).await;
        store.loaded().await?;
        Ok(store.select(query))
    }

    /// What became of the last deleted Job that matches.
    pub async fn deleted_job(&mut self, query: &Query) -> DeletedJob {
        let has_read = self.since.is_some();
        let StoreHandle {
            store, baseline, ..
        } = self.hold(&ApiType::jobs(), &query.namespace).await;
        let is_behind = store.is_behind();
        let mut jobs = store.deleted_jobs(query);
        jobs.retain(|job| baseline.is_none_or(|baseline| job.first_seen > baseline));
        let last = jobs.into_iter().max_by_key(|job| job.version);
        DeletedJob {
            is_new: baseline.is_some(),
            is_behind: is_behind && (has_read || last.is_some()),
            last,
        }
    }

    /// Whether the write made an object or changed its spec; `None` if there is no telling.
    pub fn is_written(&self, kind: &ApiType, object: &Object) -> Option<bool> {
        Some(object.generation_seen > self.baseline(kind, object)?)
    }

    /// Whether an object is known to have been there before the write.
    pub fn is_old(&self, kind: &ApiType, object: &Object) -> bool {
        self.baseline(kind, object)
            .is_some_and(|baseline| object.first_seen <= baseline)
    }

    fn baseline(&self, kind: &ApiType, object: &Object) -> Option<u64> {
        self.held
            .get(&(kind.clone(), object.namespace.clone()))?
            .baseline
    }

    /// Returns when something that was asked for has changed, or at `recheck`.
    pub async fn changed(&self, recheck: Option<Instant>) {
        self.held.values().for_each(|held| held.store.watch_now());
        match recheck {
            Some(recheck) => drop(tokio::time::timeout_at(recheck, self.listener.notified()).await),
            None => self.listener.notified().await,
        }
    }

    async fn listen(&mut self, kind: &ApiType, query: &Query) -> Arc<Store> {
        let listener = self.listener.clone();
        let held = self.hold(kind, &query.namespace).await;
        if !held.listening.contains(query) {
            held.store.listen(query, &listener);
            held.listening.insert(query.clone());
        }
        held.store.clone()
    }

    async fn hold(&mut self, kind: &ApiType, namespace: &Arc<str>) -> &mut StoreHandle {
        use std::collections::hash_map::Entry;
        match self.held.entry((kind.clone(), namespace.clone())) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(place) => place.insert(StoreHandle {
                store: self.stores.get(kind, namespace).await,
                baseline: None,
                listening: HashSet::new(),
                fresh: HashSet::new(),
            }),
        }
    }
}
