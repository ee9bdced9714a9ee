//! Lets the charts of one repository share one download of its index.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use http::Method;
use tokio::sync::OnceCell;
use url::Url;

use crate::outside::HttpRequest;
use crate::sandbox::bindings::Fault;
use crate::sandbox::bindings::http::Response;
use crate::sandbox::limits::BODY_BYTES;
use cluster::locked;

/// How many GETs of one call are cached, so that made-up URLs cannot fill the host's memory.
const SHARED_PER_CALL: usize = 4;

/// Headers are part of it, so that no call is answered on another's credentials.
type Key = (Url, Vec<(http::HeaderName, http::HeaderValue)>);
type Answer = Result<Response, Fault>;

/// What sources have read in this run, up to [`BODY_BYTES`] in all.
#[derive(Default)]
pub struct ResponseCache {
    answers: HashMap<Key, Arc<OnceCell<Answer>>>,
    bytes: usize,
}

/// One call's access to the [`ResponseCache`].
pub struct CachedReader {
    cache: Arc<Mutex<ResponseCache>>,
    asked: Mutex<HashSet<Key>>,
}

impl CachedReader {
    pub fn new(cache: Arc<Mutex<ResponseCache>>) -> Self {
        Self {
            cache,
            asked: Mutex::default(),
        }
    }

    /// The answer that another call got to the same GET, or else that of `send`. A call that
    /// repeats itself is retrying or polling, so it always gets a fresh one.
    pub(super) async fn read(
        &self,
        request: &HttpRequest,
        send: impl Future<Output = Answer>,
    ) -> Answer {
        let headers = request.headers.iter();
        let headers = headers.map(|(name, value)| (name.clone(), value.clone()));
        let key = (request.url.clone(), headers.collect());
        let is_first = {
            let mut asked = locked(&self.asked);
            let shareable = request.method == Method::GET && request.body.is_empty();
            shareable && asked.len() < SHARED_PER_CALL && asked.insert(Key::clone(&key))
        };
        if !is_first {
            return send.await;
        }
        let cell = Arc::clone(locked(&self.cache).answers.entry(key.clone()).or_default());
        let first = || async {
            let answer = send.await;
            let mut cache = locked(&self.cache);
            match &answer {
                Ok(it) if it.status == 200 && cache.bytes + it.body.len() <= BODY_BYTES => {
                    cache.bytes += it.body.len();
                }
                _ => drop(cache.answers.remove(&key)),
            }
            answer
        };
        cell.get_or_init(first).await.clone()
    }
}
