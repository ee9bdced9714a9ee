//! Reads an answer's body, or says why there is none.

use std::time::Duration;

use futures_util::TryStreamExt;
use reqwest::Response;
use reqwest::header::RETRY_AFTER;

use super::tls::is_untrusted;
use super::{Blob, FetchFailure, Transfer};
use diagnostics::{Error, Events, Result, code};

/// The size of manifest that the OCI distribution specification has every client support.
const SMALL: u64 = 4 << 20;

/// A body of at most `limit` bytes.
pub(super) async fn read(
    response: Response,
    shown: &str,
    limit: u64,
    events: &Events,
) -> Result<Blob, FetchFailure> {
    let transfer = Transfer::new(events, shown, response.content_length());
    let body = response
        .bytes_stream()
        .map_err(|error| transport_failure(shown, &error));
    transfer.receive(body, limit).await
}

/// A manifest or a token, with no progress shown.
pub(super) async fn read_small(response: Response, shown: &str) -> Result<Vec<u8>, FetchFailure> {
    let blob = read(response, shown, SMALL, &Events::silent()).await?;
    Ok(blob.into_bytes()?)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// The failure for an answer other than success.
pub(super) fn status_failure(shown: &str, response: &Response, login_hint: &str) -> FetchFailure {
    let (status, pause) = (response.status(), retry_after(response));
    let error = |code, hint| Error::new(code, format!("{shown} answered {status}")).hint(hint);
    match status.as_u16() {
        401 | 403 => error(code::net::DENIED, login_hint).into(),
        407 => error(code::net::DENIED, "check the proxy's `user:password@`").into(),
        404 | 410 => error(code::net::NOT_FOUND, "check the address and the version").into(),
        408 | 429 | 500 | 502..=504 => {
            FetchFailure::Transient(error(code::net::UNREACHABLE, "try again later"), pause)
        }
        _ => error(code::net::REFUSED, "check the address").into(),
    }
}

/// The failure for a request that got no answer, or half of one.
pub(super) fn transport_failure(shown: &str, error: &reqwest::Error) -> FetchFailure {
    let source = std::error::Error::source(error);
    if let Some(refusal) = source.and_then(|source| source.downcast_ref::<Error>()) {
        return refusal
            .clone()
            .context(format_args!("{shown} redirects"))
            .into();
    }
    // Only the root cause: the outer ones repeat the URL, with its query.
    let outer: &dyn std::error::Error = error;
    let cause = std::iter::successors(outer.source(), |cause| cause.source())
        .last()
        .map_or_else(|| "the request failed".to_owned(), ToString::to_string);
    let failed = |code, hint| Error::new(code, format!("cannot fetch {shown}: {cause}")).hint(hint);
    if is_untrusted(error) {
        let hint = "give --ca-bundle the authority of a certificate that has the host as a subjectAltName, or skip the check with --insecure";
        failed(code::net::CERTIFICATE, hint).into()
    } else if error.is_redirect() || error.is_builder() {
        failed(code::net::REFUSED, "use the address that it ends at").into()
    } else {
        let hint = "check the address, and HTTPS_PROXY or `proxy_server` if a proxy is needed";
        FetchFailure::Transient(failed(code::net::UNREACHABLE, hint), None)
    }
}
