//! Holds back an action's first write to the cluster until the caller has prepared for it.

use tokio::sync::{mpsc, oneshot};

use crate::sandbox::bindings::Fault;
use diagnostics::{Error, Result};

/// What each write of one action must pass.
pub struct WriteGate(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl WriteGate {
    /// The gate, and a future to poll beside the action. That runs `before_write` when the first
    /// write arrives, and ends only if it fails.
    pub fn new(
        before_write: impl Future<Output = Result<()>>,
    ) -> (Self, impl Future<Output = Error>) {
        let (sender, mut writes) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        let serve = async move {
            let mut before_write = Some(before_write);
            while let Some(write) = writes.recv().await {
                if let Some(first) = before_write.take()
                    && let Err(error) = first.await
                {
                    return error;
                }
                // The plugin may have stopped waiting.
                let _ = write.send(());
            }
            std::future::pending().await
        };
        (Self(sender), serve)
    }

    /// Returns when the write may be sent.
    pub async fn pass(&self) -> Result<(), Fault> {
        let (sender, opened) = oneshot::channel();
        drop(self.0.send(sender));
        opened
            .await
            .map_err(|_| Fault::failed("the action was stopped"))
    }
}
