//! Sends requests, retries those that can be retried, and words the failures.

use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::locked;
use diagnostics::code::cluster as code;
use diagnostics::{Error, Events, Result, causes};

/// How long a request rides out throttling or a server that is away.
const PATIENCE: Duration = Duration::from_secs(60);
/// The server gives up on a request after a minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(65);
/// A server that has just started denies everyone until it has loaded its RBAC rules.
const WARM_UP: Duration = Duration::from_secs(10);
/// Below the 100 streams that an HTTP/2 server allows at least, so the lock always has one.
const IN_FLIGHT: usize = 90;

pub(super) const JSON: &str = "application/json";

/// One request, and how to speak of it.
pub(super) struct ApiRequest {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, Bytes)>,
    /// Completes "cannot …": `list pods in namespace x`.
    pub action: String,
    /// Goes ahead of queued requests, as a lock's renewal must.
    pub urgent: bool,
}

impl ApiRequest {
    pub fn get(path: String, action: String) -> Self {
        Self {
            method: Method::GET,
            path,
            accept: JSON,
            body: None,
            action,
            urgent: false,
        }
    }
}

/// A failed attempt.
pub(super) struct ApiFailure {
    pub error: Error,
    pub retry: Retry,
    /// The server's `Retry-After`.
    pub after: Option<Duration>,
}

impl ApiFailure {
    fn new(error: Error, retry: Retry) -> Self {
        Self {
            error,
            retry,
            after: None,
        }
    }
}

impl From<Error> for ApiFailure {
    fn from(error: Error) -> Self {
        match error.code {
            code::UNREACHABLE => Self::new(error, Retry::Always),
            _ => Self::new(error, Retry::Never),
        }
    }
}

/// Whether another attempt makes sense.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    /// The server may have acted on the request.
    IfHarmless,
    Always,
}

/// Pauses that double from 50 ms to 2 s.
#[derive(Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    pub async fn pause(&mut self, asked: Option<Duration>) {
        self.0 = (self.0 * 2).clamp(Duration::from_millis(50), Duration::from_secs(2));
        sleep(self.0.max(asked.unwrap_or_default())).await;
    }
}

pub(super) struct Transport {
    pub client: kube::Client,
    pub server: String,
    pub events: Events,
    slots: Semaphore,
    last_outage: Mutex<Option<Instant>>,
    /// The time of the quickest answer so far.
    pub round_trip: Mutex<Option<Duration>>,
}

impl Transport {
    pub fn new(client: kube::Client, server: String, events: Events) -> Self {
        Self {
            client,
            server,
            events,
            slots: Semaphore::new(IN_FLIGHT),
            last_outage: Mutex::default(),
            round_trip: Mutex::default(),
        }
    }

    /// The body of a successful answer.
    pub async fn fetch(&self, call: &ApiRequest) -> Result<Bytes> {
        let harmless = matches!(call.method, Method::GET | Method::DELETE | Method::PATCH);
        let mut first_failure = None;
        let mut backoff = Backoff::default();
        loop {
            let failure = match self.fetch_once(call).await {
                Ok(body) => return Ok(body),
                Err(failure) => failure,
            };
            let again =
                failure.retry == Retry::Always || failure.retry == Retry::IfHarmless && harmless;
            if !again || first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err(failure.error);
            }
            self.events
                .debug(format!("trying again: {}", failure.error));
            backoff.pause(failure.after).await;
        }
    }

    pub async fn fetch_once(&self, call: &ApiRequest) -> Result<Bytes, ApiFailure> {
        let _slot = match call.urgent {
            true => None,
            false => self.slots.acquire().await.ok(),
        };
        let body = self.open(call).await?;
        self.answer(call, body.collect_bytes()).await
    }

    /// One attempt, as far as the headers of a successful answer.
    pub async fn open(&self, call: &ApiRequest) -> Result<Body, ApiFailure> {
        self.events.debug(format!("{} {}", call.method, call.path));
        let request = Request::builder()
            .method(&call.method)
            .uri(&call.path)
            .header(header::USER_AGENT, fetch::net::USER_AGENT)
            .header(header::ACCEPT, call.accept);
        let request = match &call.body {
            Some((kind, bytes)) => request
                .header(header::CONTENT_TYPE, *kind)
                .body(bytes.clone().into()),
            None => request.body(Body::empty()),
        };
        let bad = |error| Error::new(code::BAD_NAME, format!("cannot {}: {error}", call.action));
        let sent = Instant::now();
        let response = self
            .answer(call, self.client.send(request.map_err(bad)?))
            .await?;
        self.note_round_trip(sent.elapsed());
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let status = response.status().as_u16();
        let after = response.headers().get(header::RETRY_AFTER);
        let after = after.and_then(|seconds| seconds.to_str().ok()?.parse::<u64>().ok());
        let body = self
            .answer(call, response.into_body().collect_bytes())
            .await?;
        Err(ApiFailure {
            after: after.map(|seconds| Duration::from_secs(seconds.min(10))),
            ..self.refused(call, status, &message_in(&body))
        })
    }

    fn note_round_trip(&self, took: Duration) {
        let mut quickest = crate::locked(&self.round_trip);
        *quickest = Some(quickest.map_or(took, |quickest| quickest.min(took)));
    }

    /// Waits for the headers or the body, unless the connection falls silent.
    async fn answer<T>(
        &self,
        call: &ApiRequest,
        part: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiFailure> {
        match timeout(SILENCE, part).await {
            Ok(part) => part.map_err(|error| self.broken(call, &error)),
            Err(elapsed) => Err(self.broken(call, &elapsed)),
        }
    }

    /// The failure for a request that got no whole answer.
    pub fn broken(
        &self,
        call: &ApiRequest,
        error: &(dyn std::error::Error + 'static),
    ) -> ApiFailure {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        if let Some(renewal) = chain().find_map(|error| error.downcast_ref::<Error>()) {
            let mut error = renewal.clone().context(format!("cannot {}", call.action));
            error.code = code::UNAUTHORIZED;
            return error.into();
        }
        if chain().any(|error| error.is::<kube::client::AuthError>()) {
            return self.refused(call, 401, &causes(error));
        }
        *locked(&self.last_outage) = Some(Instant::now());
        let never_sent = chain()
            .filter_map(|error| error.downcast_ref::<std::io::Error>())
            .any(|error| error.kind() == std::io::ErrorKind::ConnectionRefused);
        let cause = chain().last().map(ToString::to_string).unwrap_or_default();
        let (action, server) = (&call.action, &self.server);
        let message = format!("cannot {action}: no answer from {server}: {cause}");
        let hint = "check that the cluster is up, and the server and CA in the kubeconfig";
        let error = Error::new(code::UNREACHABLE, message).hint(hint);
        match never_sent {
            true => ApiFailure::new(error, Retry::Always),
            false => ApiFailure::new(error, Retry::IfHarmless),
        }
    }

    /// The failure for an answer with an error status.
    pub fn refused(&self, call: &ApiRequest, status: u16, reason: &str) -> ApiFailure {
        let warming_up = locked(&self.last_outage).is_some_and(|at| at.elapsed() < WARM_UP);
        let retry = match status {
            429 => Retry::Always,
            401 | 403 if warming_up => Retry::Always,
            // A webhook that fails a write answers 500 too, and will do so again.
            500 if call.method != Method::GET => Retry::Never,
            500 | 502..=504 => Retry::IfHarmless,
            _ => Retry::Never,
        };
        ApiFailure::new(refusal(&call.action, status, reason), retry)
    }
}

fn refusal(action: &str, status: u16, reason: &str) -> Error {
    let error = |code| Error::new(code, format!("cannot {action}: {reason}"));
    match status {
        401 => {
            error(code::UNAUTHORIZED).hint("renew the kubeconfig's credential, or `--bearer-token`")
        }
        // Quotas, admission rules and terminating namespaces answer 403 as well.
        403 if reason.contains(" cannot ") => {
            Error::new(code::FORBIDDEN, format!("not allowed to {action}"))
                .details([reason])
                .hint(format!("grant this identity the right to {action}"))
        }
        403 => error(code::FORBIDDEN),
        404 => error(code::NOT_FOUND),
        409 => error(code::CONFLICT),
        410 => error(code::EXPIRED),
        // After a restore from backup, the server is behind the version that we ask for.
        504 if reason.contains("Too large resource version") => error(code::EXPIRED),
        429 | 502..=504 => error(code::UNREACHABLE).context(format!("HTTP {status}")),
        _ => error(code::REFUSED),
    }
}

/// A Status object's message, or the start of whatever a proxy sent instead.
fn message_in(body: &[u8]) -> String {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = status["message"].as_str().map(str::to_owned);
    let text = String::from_utf8_lossy(body);
    message.unwrap_or_else(|| text.trim().chars().take(200).collect())
}

/// Reads an answer's JSON.
pub(super) fn decode<'a, T: Deserialize<'a>>(action: &str, body: &'a [u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let message = format!("cannot {action}: the answer is not what Kubernetes sends: {error}");
        Error::new(code::REFUSED, message)
    })
}

/// Turns "not found" into `None`.
pub(super) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == code::NOT_FOUND => Ok(None),
        other => other.map(Some),
    }
}
