//! The revisions that this run is writing. Questions about them are answered from memory, since
//! Tiller allows few calls a second, and stores nothing until the pre-install hooks have passed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::stored::Stored;
use cluster::locked;

type Preview = Option<Arc<Stored>>;

#[derive(Default)]
pub(super) struct InFlight(Mutex<HashMap<String, watch::Receiver<Preview>>>);

/// Lasts as long as one write.
pub(super) struct InFlightWrite<'a> {
    list: &'a InFlight,
    name: &'a str,
    preview: watch::Sender<Preview>,
}

impl InFlight {
    pub(super) fn enter<'a>(&'a self, name: &'a str) -> InFlightWrite<'a> {
        let (preview, receiver) = watch::channel(None);
        locked(&self.0).insert(name.to_owned(), receiver);
        InFlightWrite {
            list: self,
            name,
            preview,
        }
    }

    /// The revision that is being written, as soon as it is rendered.
    pub(super) async fn get(&self, name: &str) -> Preview {
        let mut receiver = locked(&self.0).get(name).cloned()?;
        let preview = receiver.wait_for(Option::is_some).await.ok()?;
        (*preview).clone()
    }
}

impl InFlightWrite<'_> {
    pub(super) fn show(&self, preview: &Arc<Stored>) {
        self.preview.send_replace(Some(Arc::clone(preview)));
    }
}

impl Drop for InFlightWrite<'_> {
    fn drop(&mut self) {
        locked(&self.list.0).remove(self.name);
    }
}
