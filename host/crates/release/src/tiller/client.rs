//! The connection to Tiller, which gives each call its version header and a deadline.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::time::{sleep, timeout};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use super::dial::Dialer;
use super::failure;
use super::hapi::rpc;
use super::hapi::rpc::release_service_client::ReleaseServiceClient;
use crate::{CallContext, interrupted};
use diagnostics::{Error, Events, Result, code};

type Stub = ReleaseServiceClient<Channel>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A read may queue behind many others for Tiller's five storage calls a second.
const READ: Duration = Duration::from_secs(180);
/// What a write is allowed beyond the time that Tiller was given.
const GRACE: Duration = Duration::from_secs(60);
/// Tiller ignores cancellation, so an answer that is about to come is worth having.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
/// The pauses before a read is tried on a new connection.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
/// Tiller drops a client that pings more often than every 20 s (cmd/tiller/tiller.go).
const PING: Duration = Duration::from_secs(30);
/// Tiller's 20 MiB (`maxMsgSize` in pkg/tiller/server.go), and what its list adds to a full message.
const MESSAGE: usize = 32 << 20;
/// An error travels in a header, and may quote a whole render.
const HEADERS: u32 = 16 << 20;
const OLDEST_MINOR: u32 = 10;

/// How a call that changes something ended.
pub(super) enum Ending<T> {
    /// Tiller has finished, well or not.
    Answered(Result<T>),
    /// Tiller may still be at work.
    Unanswered(Error),
}

impl<T> Ending<T> {
    pub(super) fn into_result(self) -> Result<T> {
        match self {
            Self::Answered(result) => result,
            Self::Unanswered(error) => Err(error),
        }
    }
}

/// A connection to Tiller, which is made again if it breaks.
pub(super) struct Client {
    stub: Stub,
    pub dialer: Arc<Dialer>,
    /// Tiller's own version, which always passes `checkClientVersion` in pkg/tiller/server.go.
    version: AsciiMetadataValue,
    events: Events,
}

impl Client {
    pub(super) async fn connect(dialer: Dialer, events: &Events) -> Result<Self> {
        let dialer = Arc::new(dialer);
        let shared = Arc::clone(&dialer);
        let connector = tower::service_fn(move |_: http::Uri| {
            let dialer = Arc::clone(&shared);
            async move { dialer.dial().await.map(TokioIo::new) }
        });
        let channel = Endpoint::from_static("http://tiller")
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(PING)
            .http2_max_header_list_size(HEADERS)
            .connect_with_connector_lazy(connector);
        let stub = Stub::new(channel).max_decoding_message_size(MESSAGE);
        let version = AsciiMetadataValue::from_static("");
        let mut client = Self {
            stub,
            dialer,
            version,
            events: events.clone(),
        };
        client.version = client.ask_version().await?;
        Ok(client)
    }

    async fn ask_version(&self) -> Result<AsciiMetadataValue> {
        let address = self.dialer.address();
        let answer = timeout(
            CONNECT_TIMEOUT,
            self.stub().get_version(rpc::VersionRequest {}),
        )
        .await;
        let version = match answer.map_err(|_| self.timed_out(CONNECT_TIMEOUT))? {
            Ok(reply) => reply.into_inner().version.unwrap_or_default().sem_ver,
            Err(_) if self.dialer.lacks_tls().await => {
                return Err(Error::new(
                    code::tiller::TLS,
                    format!("Tiller at {address} speaks only TLS"),
                )
                .hint("give --tls or --tls-verify, with --tls-cert and --tls-key"));
            }
            Err(status) => {
                return Err(self
                    .transport_error(&status)
                    .unwrap_or_else(|| self.dialer.unreachable(&status)));
            }
        };
        let header = version.parse().ok().filter(|_| is_supported(&version));
        header.ok_or_else(|| {
            let needed = format!("2.{OLDEST_MINOR} or a later 2.x is needed");
            let message = format!("Tiller at {address} is version {version:?}, and {needed}");
            Error::new(code::tiller::VERSION, message).hint("upgrade it with `helm init --upgrade`")
        })
    }

    pub(super) fn version(&self) -> &str {
        self.version.to_str().unwrap_or_default()
    }

    pub(super) fn stub(&self) -> Stub {
        self.stub.clone()
    }

    pub(super) fn request<T>(&self, call: &str, message: T) -> Request<T> {
        self.events.debug(format!("Tiller: {call}"));
        let mut request = Request::new(message);
        request
            .metadata_mut()
            .insert("x-helm-api-client", self.version.clone());
        request
    }

    /// Tried again if the connection breaks. `explain` turns Tiller's own refusal into an error.
    pub(super) async fn read<T, F>(
        &self,
        ask: impl Fn() -> F,
        explain: impl Fn(&str) -> Error,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let mut pauses = PAUSES.into_iter();
        loop {
            let status = match timeout(READ, ask())
                .await
                .map_err(|_| self.timed_out(READ))?
            {
                Ok(answer) => return Ok(answer),
                Err(status) => status,
            };
            match (self.transport_error(&status), pauses.next()) {
                (None, _) => return Err(explain(status.message())),
                (Some(error), None) => return Err(error),
                (Some(_), Some(pause)) => sleep(pause).await,
            }
        }
    }

    /// Never tried again, since Tiller may have begun.
    pub(super) async fn write<T>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T, Status>>,
        steps: u32,
        call: &CallContext,
    ) -> Ending<T> {
        let limit = call
            .timeout
            .saturating_mul(steps.max(1))
            .saturating_add(GRACE);
        let stopped = async {
            call.cancel.cancelled().await;
            sleep(CANCEL_GRACE).await;
        };
        tokio::select! {
            () = stopped => Ending::Unanswered(interrupted()),
            answer = timeout(limit, work) => match answer {
                Ok(Ok(answer)) => Ending::Answered(Ok(answer)),
                Ok(Err(status)) => match self.transport_error(&status) {
                    Some(error) => Ending::Unanswered(error),
                    None => Ending::Answered(Err(failure::of_write(status.message(), name))),
                },
                Err(_) => Ending::Unanswered(self.timed_out(limit)),
            },
        }
    }

    /// The error of a call that failed on the way, and not in Tiller.
    fn transport_error(&self, status: &Status) -> Option<Error> {
        let first = std::error::Error::source(status);
        let mut causes = std::iter::successors(first, |cause| cause.source());
        let from_tiller = matches!(
            status.code(),
            tonic::Code::Unknown | tonic::Code::ResourceExhausted
        ) && first.is_none();
        let of_dial = causes.find_map(|cause| cause.downcast_ref::<Error>().cloned());
        of_dial.or_else(|| (!from_tiller).then(|| self.dialer.unreachable(status)))
    }

    fn timed_out(&self, waited: Duration) -> Error {
        let message = format!(
            "Tiller at {} did not answer within {} s",
            self.dialer.address(),
            waited.as_secs()
        );
        Error::new(code::tiller::NO_ANSWER, message)
            .hint("read Tiller's log, restart it if it hangs, and run again")
    }
}

fn is_supported(version: &str) -> bool {
    let mut numbers = version
        .trim_start_matches('v')
        .split(['.', '+', '-'])
        .map(|part| part.parse::<u32>().ok());
    numbers.next() == Some(Some(2)) && numbers.next().flatten() >= Some(OLDEST_MINOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_late_versions_of_helm_2_are_supported() {
        for version in ["v2.17.0", "2.10.0", "v2.16+unreleased", "v2.14.0-rc.1"] {
            assert!(is_supported(version), "{version}");
        }
        for version in ["", "v2", "v2.9.1", "v3.10.0", "canary"] {
            assert!(!is_supported(version), "{version}");
        }
    }
}
