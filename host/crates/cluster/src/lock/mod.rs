//! The run lock: a Lease for each release prefix.
//!
//! No clock is compared with another. A waiting run takes over a lease that it has itself watched
//! stay unchanged for the lease's duration, and a holder stops starting writes well before that.

mod armada;
mod lease;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{Cluster, locked};
use diagnostics::code::{cluster, lock as code, run};
use diagnostics::{Error, Events, Result};
use lease::{DURATION, Lease, Renewal};

const RENEW_EVERY: Duration = Duration::from_secs(3);
/// How long after a renewal was sent a write may begin.
const FRESH: Duration = Duration::from_secs(8);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// How long a write waits for renewals to work again.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// How long a request may delay the end of a run.
const GRACE: Duration = Duration::from_secs(5);
const REMIND_EVERY: Duration = Duration::from_secs(30);

/// The held lock. It is renewed until it is released or dropped.
pub struct Lock {
    lease: Arc<Lease>,
    state: watch::Receiver<State>,
    renewer: JoinHandle<()>,
    events: Events,
}

#[derive(Clone)]
enum State {
    Held {
        /// When the last good renewal was sent.
        renewed: Instant,
        version: String,
        /// Why the latest renewal failed.
        failure: Option<Error>,
    },
    Lost(Error),
}

impl Lock {
    /// Takes the lock, in one round trip if it is free. Otherwise names the holder and waits.
    pub async fn acquire(
        cluster: &Cluster,
        namespace: &str,
        release_prefix: &str,
        cancel: &CancellationToken,
        events: &Events,
    ) -> Result<Self> {
        let lease = Arc::new(Lease::new(cluster, namespace, release_prefix));
        let mut sent = Instant::now();
        let first = async {
            let (created, armada) = tokio::join!(lease.claim(None), armada::is_held(cluster));
            Ok((created?, armada))
        };
        let (mut version, armada_was_busy) = unless_cancelled(cancel, GRACE, first).await?;
        let contended = version.is_none();
        let notice = Notice::new(events);
        let version = loop {
            if let Some(version) = version {
                break version;
            }
            let vacant = notice.repeated(lease.until_free(|text| notice.set(text)));
            let stale = unless_cancelled(cancel, Duration::ZERO, vacant).await?;
            sent = Instant::now();
            version = unless_cancelled(cancel, GRACE, lease.claim(stale)).await?;
        };
        let lock = Self::hold(lease, version, sent, events);
        if contended || armada_was_busy {
            let free = notice.repeated(armada::until_free(cluster, |text| notice.set(text)));
            if let Err(error) = unless_cancelled(cancel, Duration::ZERO, free).await {
                lock.release().await;
                return Err(error);
            }
            events.info("took the lock");
            // Its last holder may have changed CRDs.
            cluster.forget_types();
        }
        Ok(lock)
    }

    fn hold(lease: Arc<Lease>, version: String, renewed: Instant, events: &Events) -> Self {
        let (sender, state) = watch::channel(State::Held {
            renewed,
            version,
            failure: None,
        });
        let renewer = tokio::spawn(renew(lease.clone(), renewed, sender, events.clone()));
        Self {
            lease,
            state,
            renewer,
            events: events.clone(),
        }
    }

    /// Returns once a write may begin: at once, unless renewals have been failing.
    pub async fn writable(&self) -> Result<()> {
        let mut state = self.state.clone();
        let decided = state.wait_for(|state| match state {
            State::Held {
                renewed, failure, ..
            } => {
                renewed.elapsed() < FRESH
                    || failure
                        .as_ref()
                        .is_some_and(|failure| failure.code == cluster::FORBIDDEN)
            }
            State::Lost(_) => true,
        });
        drop(timeout(LONGEST_PAUSE, decided).await);
        match &*self.state.borrow() {
            State::Held { renewed, .. } if renewed.elapsed() < DURATION => Ok(()),
            State::Held { failure, .. } => {
                let message = format!("cannot renew the lock {}", self.lease);
                Err(Error::new(code::UNRENEWED, message)
                    .details(failure.iter().map(ToString::to_string)))
            }
            State::Lost(error) => Err(error.clone()),
        }
    }

    /// Resolves when another holder is seen.
    pub async fn lost(&self) -> Error {
        let mut state = self.state.clone();
        loop {
            if let State::Lost(error) = &*state.borrow_and_update() {
                return error.clone();
            }
            if state.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// Frees the lock, if it is still ours.
    pub async fn release(&self) {
        self.renewer.abort();
        let State::Held { version, .. } = self.state.borrow().clone() else {
            return;
        };
        let reason = match timeout(GRACE, self.lease.remove(version)).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the API server does not answer".to_owned(),
        };
        self.events.warn(Error::new(
            code::LEFT,
            format!("the lock {} is left to expire: {reason}", self.lease),
        ));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

async fn renew(
    lease: Arc<Lease>,
    mut renewed: Instant,
    state: watch::Sender<State>,
    events: Events,
) {
    let mut paused = false;
    loop {
        sleep_until((renewed + RENEW_EVERY).max(Instant::now() + RETRY_AFTER)).await;
        let sent = Instant::now();
        let silence = |_| {
            Err(Error::new(
                cluster::UNREACHABLE,
                "the API server does not answer",
            ))
        };
        match timeout(FRESH, lease.renew(renewed + DURATION))
            .await
            .unwrap_or_else(silence)
        {
            Ok(Renewal::Renewed(version)) => {
                renewed = sent;
                state.send_replace(State::Held {
                    renewed,
                    version,
                    failure: None,
                });
                if std::mem::take(&mut paused) {
                    events.info("the lock is renewed again");
                }
            }
            Ok(Renewal::Lost(holder)) => {
                let error = Error::new(code::LOST, format!("lost the lock {lease} to {holder}"));
                state.send_replace(State::Lost(error.hint("run again when that run has ended")));
                return;
            }
            Err(error) => {
                if renewed.elapsed() >= FRESH && !std::mem::replace(&mut paused, true) {
                    let message =
                        format!("no new write begins until the lock can be renewed: {error}");
                    events.warn(Error::new(code::PAUSED, message));
                }
                state.send_modify(|state| {
                    if let State::Held { failure, .. } = state {
                        *failure = Some(error);
                    }
                });
            }
        }
    }
}

/// Runs `work`, for at most `grace` after a cancellation. A request that may take the lease needs
/// that time, or the lease would be left behind with nobody to free it.
async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    grace: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        result = work => result,
        () = async { cancel.cancelled().await; sleep(grace).await } => {
            let message = "interrupted while waiting for the lock; nothing was changed";
            Err(Error::new(run::INTERRUPTED, message))
        }
    }
}

/// Says what is being waited for: when that changes, and now and then in between.
struct Notice<'a> {
    events: &'a Events,
    text: Mutex<String>,
}

impl<'a> Notice<'a> {
    fn new(events: &'a Events) -> Self {
        Self {
            events,
            text: Mutex::default(),
        }
    }

    fn set(&self, text: String) {
        let mut current = locked(&self.text);
        if *current != text {
            self.events.info(format!("waiting for {text}"));
            *current = text;
        }
    }

    async fn repeated<T>(&self, wait: impl Future<Output = T>) -> T {
        tokio::select! {
            result = wait => result,
            never = self.remind() => match never {},
        }
    }

    async fn remind(&self) -> Infallible {
        loop {
            sleep(REMIND_EVERY).await;
            self.events
                .info(format!("still waiting for {}", locked(&self.text)));
        }
    }
}
