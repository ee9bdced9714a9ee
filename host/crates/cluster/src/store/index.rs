//! Two indexes: the objects that match a query, and the listeners whose query matches an object.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use tokio::sync::Notify;

use super::{Object, OwnerReference};
use manifest::Labels;

/// Some objects of one namespace, which is empty for cluster-wide ones.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub namespace: Arc<str>,
    pub selector: Selector,
}

/// How a [`Query`] chooses.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Selector {
    Name(Arc<str>),
    /// With no labels, everything.
    Labels(Labels),
    OwnedBy(OwnerReference),
}

impl Query {
    pub(super) fn matches(&self, object: &Object) -> bool {
        self.namespace == object.namespace
            && match &self.selector {
                Selector::Name(name) => *name == object.name,
                Selector::Labels(labels) => object.has_labels(labels),
                Selector::OwnedBy(owner) => object.owner.as_ref() == Some(owner),
            }
    }

    /// Keys that every match has. Any one of them finds all the matches.
    fn keys(&self) -> Vec<u64> {
        let namespace = &self.namespace;
        match &self.selector {
            Selector::Name(name) => vec![key(namespace, "/name", name)],
            Selector::OwnedBy(owner) => vec![key(namespace, "/owner", &owner.name)],
            Selector::Labels(labels) if labels.is_empty() => vec![key(namespace, "", "")],
            Selector::Labels(labels) => labels.iter().map(|(k, v)| key(namespace, k, v)).collect(),
        }
    }
}

/// A collision only adds candidates, and each candidate is checked against the query.
fn key(namespace: &str, what: &str, value: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (namespace, what, value).hash(&mut hasher);
    hasher.finish()
}

/// Every key of an object but that of its name.
fn shared_keys(object: &Object) -> impl Iterator<Item = u64> {
    let owner = object.owner.iter().map(|owner| ("/owner", &*owner.name));
    let pairs = object.labels().chain(owner).chain([("", "")]);
    pairs.map(|(what, value)| key(&object.namespace, what, value))
}

type Id = (Arc<str>, Arc<str>);

fn id(object: &Object) -> Id {
    (object.namespace.clone(), object.name.clone())
}

/// Objects by name, label and owner.
#[derive(Default)]
pub(super) struct Index {
    objects: BTreeMap<Id, Arc<Object>>,
    names: BTreeSet<(u64, Arc<str>)>,
    counts: HashMap<u64, usize>,
}

impl Index {
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The object of the same name as `like`.
    pub fn same_name(&self, like: &Object) -> Option<&Arc<Object>> {
        self.objects.get(&id(like))
    }

    pub fn insert(&mut self, object: Arc<Object>) {
        self.remove(&object);
        for key in shared_keys(&object) {
            self.names.insert((key, object.name.clone()));
            *self.counts.entry(key).or_default() += 1;
        }
        self.objects.insert(id(&object), object);
    }

    pub fn remove(&mut self, like: &Object) -> Option<Arc<Object>> {
        let old = self.objects.remove(&id(like))?;
        for key in shared_keys(&old) {
            self.names.remove(&(key, old.name.clone()));
            match self.counts.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.counts.remove(&key)),
            }
        }
        Some(old)
    }

    /// The matches, in order of name.
    pub fn select(&self, query: &Query) -> Vec<Arc<Object>> {
        let named = |name: &Arc<str>| self.objects.get(&(query.namespace.clone(), name.clone()));
        if let Selector::Name(name) = &query.selector {
            return named(name).cloned().into_iter().collect();
        }
        let rarest = query
            .keys()
            .into_iter()
            .min_by_key(|key| self.counts.get(key));
        let rarest = rarest.unwrap_or_default();
        self.names
            .range((rarest, Arc::from(""))..)
            .take_while(|(key, _)| *key == rarest)
            .filter_map(|(_, name)| named(name))
            .filter(|object| query.matches(object))
            .cloned()
            .collect()
    }
}

/// Who is to be woken by which objects.
#[derive(Default)]
pub(super) struct Listeners(HashMap<u64, Vec<(Query, Weak<Notify>)>>);

impl Listeners {
    pub fn add(&mut self, query: &Query, listener: &Arc<Notify>) {
        let crowd = |key: &u64| self.0.get(key).map(Vec::len);
        let quietest = query
            .keys()
            .into_iter()
            .min_by_key(crowd)
            .unwrap_or_default();
        self.0
            .entry(quietest)
            .or_default()
            .push((query.clone(), Arc::downgrade(listener)));
    }

    /// Wakes those whose query matches, and forgets those who have left.
    pub fn notify(&mut self, object: &Object) {
        if self.0.is_empty() {
            return;
        }
        for key in shared_keys(object).chain([key(&object.namespace, "/name", &object.name)]) {
            if let Some(listeners) = self.0.get_mut(&key) {
                listeners.retain(|(query, listener)| !query.matches(object) || notify(listener));
            }
        }
    }

    pub fn notify_all(&mut self) {
        for listeners in self.0.values_mut() {
            listeners.retain(|(_, listener)| notify(listener));
        }
    }
}

fn notify(listener: &Weak<Notify>) -> bool {
    listener
        .upgrade()
        .inspect(|listener| listener.notify_one())
        .is_some()
}
