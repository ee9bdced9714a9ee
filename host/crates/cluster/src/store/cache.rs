//! Merges a watch and consistent reads into one picture that never moves back in time.

use std::collections::HashSet;
use std::sync::Arc;

use super::index::{Index, Listeners};
use super::{Object, Query};

/// The objects of one store.
#[derive(Default)]
pub(super) struct ObjectCache {
    pub present: Index,
    /// The last state of deleted Jobs, whose outcome would otherwise be lost with them.
    pub deleted_jobs: Index,
    pub listeners: Listeners,
    /// Counts changes, so that "since then" needs no agreement with the cluster's clocks.
    pub clock: u64,
    keeps_deleted: bool,
    /// How far the watch has come.
    version: u64,
    /// Reads that are ahead of the watch. Older events for the objects that they covered are stale.
    reads: Vec<(Query, u64)>,
}

impl ObjectCache {
    pub fn new(keeps_deleted: bool) -> Self {
        Self {
            keeps_deleted,
            ..Self::default()
        }
    }

    /// Whether the watch has yet to deliver changes that a read has already skipped over.
    pub fn is_behind(&self) -> bool {
        !self.reads.is_empty()
    }

    /// Takes in the watch's own list of everything.
    pub fn listed(&mut self, items: Vec<Object>, version: u64) {
        if version < self.version {
            // The cluster was restored from a backup, so what we hold is from another history.
            (self.present, self.reads) = Default::default();
        }
        let known = self.present.all().cloned().collect();
        self.merge(known, items, version);
        self.reached(version);
    }

    /// Takes in a consistent read of the objects that match a query.
    pub fn read(&mut self, query: &Query, items: Vec<Object>, version: u64) {
        if version != 0 && version <= self.version {
            return;
        }
        self.merge(self.present.select(query), items, version);
        if version != 0 {
            self.reads.push((query.clone(), version));
        }
    }

    /// Takes in a change from the watch.
    pub fn changed(&mut self, object: Object) {
        let version = object.version;
        if !self.is_stale(&object, version) {
            self.put(object);
        }
        self.reached(version);
    }

    /// Takes in a deletion from the watch.
    pub fn deleted(&mut self, object: Object) {
        let version = object.version;
        let object = self.stamp(object);
        if !self.is_stale(&object, version)
            && let Some(old) = self.present.remove(&object)
        {
            self.listeners.notify(&old);
        }
        self.record_deletion(object);
        self.reached(version);
    }

    /// Notes how far the watch has come.
    pub fn reached(&mut self, version: u64) {
        self.version = version;
        self.reads.retain(|(_, read)| *read > version);
    }

    fn merge(&mut self, known: Vec<Arc<Object>>, items: Vec<Object>, version: u64) {
        let mut listed = HashSet::new();
        for item in items {
            listed.insert((item.namespace.clone(), item.name.clone()));
            if !self.is_stale(&item, version) {
                self.put(item);
            }
        }
        for old in known {
            let id = (old.namespace.clone(), old.name.clone());
            if !listed.contains(&id) && !self.is_stale(&old, version) {
                self.present.remove(&old);
                self.record_deletion(old);
            }
        }
    }

    /// True if the cache already holds a later state of this object than `version`.
    fn is_stale(&self, object: &Object, version: u64) -> bool {
        let held = self.present.same_name(object);
        let covers =
            |query: &Query| query.matches(object) || held.is_some_and(|o| query.matches(o));
        version != 0
            && (held.is_some_and(|held| held.version > version)
                || self
                    .reads
                    .iter()
                    .any(|(query, read)| *read > version && covers(query)))
    }

    fn put(&mut self, object: Object) {
        let old = self.present.same_name(&object).cloned();
        if old
            .as_ref()
            .is_some_and(|old| old.version == object.version && old.version != 0)
        {
            return;
        }
        let object = self.stamp(object);
        for state in old.iter().chain([&object]) {
            self.listeners.notify(state);
        }
        self.present.insert(object);
    }

    fn record_deletion(&mut self, object: Arc<Object>) {
        self.listeners.notify(&object);
        let scheduled = object
            .owner
            .as_ref()
            .is_some_and(|owner| &*owner.kind == "CronJob");
        let held = self.deleted_jobs.same_name(&object);
        if self.keeps_deleted && !scheduled && held.is_none_or(|o| o.version <= object.version) {
            self.deleted_jobs.insert(object);
        }
    }

    fn stamp(&mut self, mut object: Object) -> Arc<Object> {
        self.clock += 1;
        let earlier = [&self.present, &self.deleted_jobs]
            .into_iter()
            .filter_map(|index| index.same_name(&object))
            .find(|earlier| earlier.uid == object.uid);
        if let Some(earlier) = earlier {
            object.follow(earlier);
        }
        object.first_seen = earlier.map_or(self.clock, |earlier| earlier.first_seen);
        object.generation_seen = earlier
            .filter(|earlier| earlier.generation == object.generation)
            .map_or(self.clock, |earlier| earlier.generation_seen);
        Arc::new(object)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use futures::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;
    use tokio::sync::Notify;

    use super::*;
    use crate::ApiType;
    use crate::store::Selector;

    fn job(name: &str, app: &str, version: u64) -> Object {
        let metadata = json!({
            "namespace": "n", "name": name, "uid": name, "labels": {"app": app},
            "resourceVersion": version.to_string(),
        });
        Object::read(&ApiType::jobs(), &json!({"metadata": metadata}).to_string()).unwrap()
    }

    fn app(app: &str) -> Query {
        Query {
            namespace: "n".into(),
            selector: Selector::Labels([("app".to_owned(), app.to_owned())].into()),
        }
    }

    fn versions(index: &Index, query: &Query) -> Vec<u64> {
        index
            .select(query)
            .iter()
            .map(|object| object.version)
            .collect()
    }

    #[test]
    fn a_list_that_began_before_a_read_does_not_undo_it() {
        let mut cache = ObjectCache::new(true);
        cache.listed(vec![job("a", "x", 1), job("b", "x", 2)], 2);
        cache.read(&app("x"), vec![job("a", "x", 8), job("c", "x", 9)], 9);
        cache.listed(vec![job("a", "x", 1), job("b", "x", 2)], 5);
        assert_eq!(versions(&cache.present, &app("x")), [8, 9]);
    }

    #[test]
    fn a_job_that_came_and_went_before_a_read_is_still_remembered() {
        let mut cache = ObjectCache::new(true);
        cache.read(&app("x"), vec![], 9);
        cache.changed(job("a", "x", 3));
        assert_eq!(cache.present.len(), 0);
        cache.deleted(job("a", "x", 4));
        assert_eq!(versions(&cache.deleted_jobs, &app("x")), [4]);
    }

    #[test]
    fn a_change_wakes_only_those_whom_it_concerns() {
        let mut cache = ObjectCache::new(false);
        let (mine, other) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        cache.listeners.add(&app("x"), &mine);
        cache.listeners.add(&app("y"), &other);
        cache.changed(job("a", "x", 1));
        assert!(mine.notified().now_or_never().is_some());
        assert!(other.notified().now_or_never().is_none());
        cache.changed(job("a", "z", 2));
        assert!(
            mine.notified().now_or_never().is_some(),
            "leaving a selector is a change"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
        })]

        /// However far the watch lags, nothing older than a read shows, and both end up agreeing.
        #[test]
        fn a_lagging_watch_never_undoes_a_read(
            steps in prop::collection::vec((0..3u8, any::<bool>()), 1..20),
            cut in any::<(prop::sample::Index, prop::sample::Index)>(),
        ) {
            let read_at = cut.0.index(steps.len()) + 1;
            let lag = cut.1.index(read_at);
            let mut states = vec![BTreeMap::new()];
            for (version, (name, deleted)) in (1u64..).zip(&steps) {
                let mut state = states.last().unwrap().clone();
                match deleted {
                    true => state.remove(name),
                    false => state.insert(*name, version),
                };
                states.push(state);
            }
            let mut cache = ObjectCache::new(true);
            for (at, (name, deleted)) in steps.iter().enumerate() {
                if at == lag {
                    let items = states[read_at].iter().map(|(n, v)| job(&n.to_string(), "x", *v));
                    cache.read(&app("x"), items.collect(), read_at as u64);
                }
                let object = job(&name.to_string(), "x", at as u64 + 1);
                if *deleted { cache.deleted(object) } else { cache.changed(object) }
                let shown = if at >= lag { read_at.max(at + 1) } else { at + 1 };
                let expected: Vec<u64> = states[shown].values().copied().collect();
                prop_assert_eq!(versions(&cache.present, &app("x")), expected);
            }
        }
    }
}
