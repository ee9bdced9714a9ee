//! Repeating what may work the next time.

use std::time::Duration;

use diagnostics::{Error, Events, Result, code};

/// How long a server may stay silent.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one attempt at a transfer may take.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(600),
    Duration::from_millis(1800),
];
/// The longest `Retry-After` that is honoured in full.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Why an attempt failed.
#[derive(Debug)]
pub enum FetchFailure {
    /// Another attempt would end the same way.
    Final(Error),
    /// Another attempt may work, after the pause that the server asked for, if any.
    Transient(Error, Option<Duration>),
}

impl From<Error> for FetchFailure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// Runs `attempt` at a transfer with `shown` up to four times, with growing pauses.
pub async fn retry<T, F>(events: &Events, shown: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T, FetchFailure>>,
{
    let mut pauses = PAUSES.into_iter();
    loop {
        let pause = match (
            within(TRANSFER_TIMEOUT, shown, attempt()).await,
            pauses.next(),
        ) {
            (Ok(value), _) => return Ok(value),
            (Err(FetchFailure::Transient(error, asked)), Some(pause)) => {
                events.debug(format!("{error}; trying again"));
                asked.unwrap_or_default().clamp(pause, LONGEST_PAUSE)
            }
            (Err(FetchFailure::Final(error) | FetchFailure::Transient(error, _)), _) => {
                return Err(error);
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Ends an attempt that lasts longer than `limit`, however steadily it trickles.
async fn within<T>(
    limit: Duration,
    shown: &str,
    attempt: impl Future<Output = Result<T, FetchFailure>>,
) -> Result<T, FetchFailure> {
    tokio::time::timeout(limit, attempt).await.map_err(|_| {
        let message = format!(
            "the transfer with {shown} did not finish in {} s",
            limit.as_secs()
        );
        Error::new(code::net::UNREACHABLE, message).hint("check the server, and any proxy")
    })?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_transfer_that_never_ends_is_given_up_for_good() {
        let endless = std::future::pending::<Result<(), FetchFailure>>();
        let ended = within(Duration::ZERO, "oci://r.test/a", endless).await;
        assert!(
            matches!(ended, Err(FetchFailure::Final(error)) if error.message.contains("oci://r.test/a"))
        );
    }
}
