//! Repeating what may work the next time.

use std::time::Duration;

use tokio::time::{sleep, timeout};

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
        // The limit ends an attempt however steadily it trickles.
        let (error, asked) = match timeout(TRANSFER_TIMEOUT, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(FetchFailure::Transient(error, asked))) => (error, asked),
            Ok(Err(FetchFailure::Final(error))) => return Err(error),
            Err(_) => {
                let limit = TRANSFER_TIMEOUT.as_secs();
                let message = format!("the transfer with {shown} did not finish in {limit} s");
                let hint = "check the server, and any proxy";
                return Err(Error::new(code::net::UNREACHABLE, message).hint(hint));
            }
        };
        let Some(pause) = pauses.next() else {
            return Err(error);
        };
        events.debug(format!("{error}; trying again"));
        sleep(asked.unwrap_or_default().clamp(pause, LONGEST_PAUSE)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_transfer_that_never_ends_is_given_up_for_good() {
        let endless = std::future::pending::<Result<(), FetchFailure>>;
        let ended = retry(&Events::silent(), "oci://r.test/a", endless).await;
        assert!(
            ended
                .unwrap_err()
                .message
                .contains("oci://r.test/a did not finish")
        );
    }
}
