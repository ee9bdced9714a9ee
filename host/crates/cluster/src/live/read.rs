//! Reads whole live objects for many releases, with a list for each type and namespace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use diagnostics::{Result, code};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::list::Filter;
use crate::{ApiType, Objects, locked};

/// How long a list is used without asking again.
const FRESH_FOR: Duration = Duration::from_secs(10);

/// By name, as text: parsed, they would take ten times the memory.
type List = (HashMap<String, Box<str>>, Instant);
type Lists = HashMap<(ApiType, Option<String>), Arc<tokio::sync::Mutex<Option<List>>>>;

/// The lists of one run.
pub struct LiveObjects {
    selector: &'static str,
    lists: Mutex<Lists>,
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

impl LiveObjects {
    /// `selector` narrows each list to the objects that releases are likely to own.
    pub fn new(selector: &'static str) -> Self {
        let lists = Mutex::default();
        Self { selector, lists }
    }

    /// Forgets every list, so that what is read next is current.
    pub fn clear(&self) {
        locked(&self.lists).clear();
    }

    /// An object as of a few seconds ago at most. A list hands each out once; after that, or if it
    /// is not in the list, it is asked for by name.
    pub async fn get(&self, objects: &Objects, name: &str) -> Result<Option<Value>> {
        let listed = self
            .list(objects)
            .await?
            .as_mut()
            .and_then(|(items, _)| items.remove(name));
        match listed.and_then(|json| objects.value(&json).ok()) {
            Some(object) => Ok(Some(object)),
            None => objects.get(name).await,
        }
    }

    /// Reads a list ahead of its use.
    pub async fn prefetch(&self, objects: &Objects) -> Result<()> {
        self.list(objects).await.map(drop)
    }

    async fn list(&self, objects: &Objects) -> Result<OwnedMutexGuard<Option<List>>> {
        let key = (objects.kind.clone(), objects.namespace.clone());
        let list = Arc::clone(locked(&self.lists).entry(key).or_default());
        let mut list = list.lock_owned().await;
        if list.as_ref().is_none_or(|(_, at)| at.elapsed() > FRESH_FOR) {
            let read = |json: &str| {
                Ok((
                    serde_json::from_str::<Named>(json)?.metadata.name,
                    json.into(),
                ))
            };
            let items = match objects
                .snapshot(&Filter::labelled(self.selector), read)
                .await
            {
                Ok(snapshot) => snapshot.items,
                Err(error)
                    if [code::cluster::FORBIDDEN, code::cluster::NOT_FOUND]
                        .contains(&error.code) =>
                {
                    Vec::new()
                }
                Err(error) => return Err(error),
            };
            *list = Some((HashMap::from_iter(items), Instant::now()));
        }
        Ok(list)
    }
}
