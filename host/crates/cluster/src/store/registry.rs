//! Hands out stores, and runs each for as long as it is of use.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::sleep;

use super::watched::{FRESH, Health, Store};
use crate::{ApiType, Cluster, locked};

/// How long a watch outlives its last user, for the next chart's sake.
const LINGER: Duration = Duration::from_secs(3);
/// Pairs of (namespaces, objects): a type that is needed in that many namespaces is read cluster-wide, if
/// RBAC allows it and the cluster has at most that many objects of it.
/// That trades a request per namespace for objects of other namespaces.
const WIDEN: [(usize, usize); 3] = [(8, 2_000), (64, 8_000), (512, 20_000)];

/// The stores of one run.
#[derive(Clone)]
pub struct Stores {
    cluster: Cluster,
    types: Arc<Mutex<HashMap<ApiType, OfType>>>,
}

#[derive(Default)]
struct OfType {
    /// By namespace; `None` is the store for all of them.
    running: HashMap<Option<String>, Running>,
    /// Whether each namespace that was asked for is served by the store for all of them.
    wide: HashMap<String, Arc<OnceCell<bool>>>,
    /// How many objects the whole cluster has, if we may know.
    total: Arc<OnceCell<Option<usize>>>,
}

struct Running {
    store: Arc<Store>,
    /// Handed out again since it was last checked for idleness.
    reused: bool,
}

type Types = Mutex<HashMap<ApiType, OfType>>;

impl Stores {
    /// No store runs until one is asked for.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            types: Arc::default(),
        }
    }

    /// The store that covers a type in a namespace. It runs for as long as it is held.
    pub async fn get(&self, kind: &ApiType, namespace: &str) -> Arc<Store> {
        let narrow = kind.namespaced && !self.is_wide(kind, namespace).await;
        let scope = narrow.then(|| namespace.to_owned());
        let mut types = locked(&self.types);
        let running = &mut types.entry(kind.clone()).or_default().running;
        if let Some(found) = running.get_mut(&scope) {
            found.reused = true;
            return found.store.clone();
        }
        let store = Arc::new(Store::new(self.cluster.objects(kind, scope.as_deref())));
        let entry = Running {
            store: store.clone(),
            reused: false,
        };
        running.insert(scope, entry);
        tokio::spawn(run(store.clone(), Arc::downgrade(&self.types)));
        store
    }

    /// Decides ahead of use whether a type is read cluster-wide, given that all these namespaces will need it.
    pub async fn choose_scope(&self, kind: &ApiType, namespaces: &BTreeSet<&str>) {
        for namespace in namespaces {
            let mut types = locked(&self.types);
            let wide = &mut types.entry(kind.clone()).or_default().wide;
            wide.entry((*namespace).to_owned()).or_default();
        }
        for namespace in namespaces {
            self.is_wide(kind, namespace).await;
        }
    }

    async fn is_wide(&self, kind: &ApiType, namespace: &str) -> bool {
        let (choice, total, namespaces) = {
            let mut types = locked(&self.types);
            let of_type = types.entry(kind.clone()).or_default();
            let choice = of_type
                .wide
                .entry(namespace.to_owned())
                .or_default()
                .clone();
            (choice, of_type.total.clone(), of_type.wide.len())
        };
        let choose = || async {
            let Some((_, most)) = WIDEN.iter().rfind(|(from, _)| namespaces >= *from) else {
                return false;
            };
            let everywhere = self.cluster.objects(kind, None);
            let total = total.get_or_init(|| everywhere.count()).await;
            total.is_some_and(|total| total <= *most)
        };
        *choice.get_or_init(choose).await
    }
}

async fn run(store: Arc<Store>, types: Weak<Types>) {
    let mut watcher = store.watcher();
    let follow = async {
        while store.advance(&mut watcher).await {
            if matches!(store.health(), Health::Listed) {
                break;
            }
        }
        let _ = tokio::time::timeout(FRESH, store.wanted.notified()).await;
        if retire(&store, &types) {
            return;
        }
        while !matches!(store.health(), Health::Broken(_)) && store.advance(&mut watcher).await {}
        // Those who come next get the same error without asking again.
        std::future::pending().await
    };
    let idle = async {
        sleep(LINGER).await;
        while !retire(&store, &types) {
            sleep(LINGER).await;
        }
    };
    tokio::select! {
        () = follow => {}
        () = idle => {}
    }
}

/// Unregisters a store if nobody holds it and nobody has asked for it since the last check.
fn retire(store: &Arc<Store>, types: &Weak<Types>) -> bool {
    let Some(types) = types.upgrade() else {
        return Arc::strong_count(store) == 1;
    };
    let mut types = locked(&types);
    let running = &mut types.entry(store.objects.kind.clone()).or_default().running;
    let scope = &store.objects.namespace;
    let reused = running
        .get_mut(scope)
        .is_some_and(|entry| std::mem::take(&mut entry.reused));
    // One reference is the registry's and one the task's.
    let idle = !reused && Arc::strong_count(store) <= 2;
    if idle {
        running.remove(scope);
    }
    idle
}
