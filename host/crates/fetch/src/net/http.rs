//! Plain downloads.

use std::time::Duration;

use futures::TryStreamExt;
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use url::Url;

use super::blob::Transfer;
use super::{Blob, FetchFailure, Net, retry};
use diagnostics::{Error, Result, code};

impl Net {
    /// The body at `url`, of at most `limit` bytes. `user:password@` is sent as basic auth.
    pub async fn get(&self, url: &str, limit: u64) -> Result<Vec<u8>> {
        self.download(url, None, limit).await?.into_bytes()
    }

    /// Like [`Self::get`], for large bodies. `proxy` overrides the proxy variables.
    pub async fn download(&self, url: &str, proxy: Option<&str>, limit: u64) -> Result<Blob> {
        let shown = self.conceal(url);
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                let message = format!("`{shown}` is not an HTTP or HTTPS URL");
                Error::new(code::net::BAD_ADDRESS, message)
                    .hint("write https://HOST/PATH, and percent-encode a password's punctuation")
            })?;
        let client = self.client(proxy)?;
        let failed = |error: reqwest::Error| transport_failure(&shown, &error);
        retry(&self.events, &shown, || async {
            let response = client.get(url.clone()).send().await.map_err(failed)?;
            if response.status() != StatusCode::OK {
                let hint = "put `user:password@` before the host, or check those that are there";
                let pause = retry_after(&response);
                return Err(status_failure(&shown, response.status(), pause, hint));
            }
            Transfer::new(&self.events, &shown, response.content_length())
                .receive(response.bytes_stream().map_err(failed), limit)
                .await
        })
        .await
    }
}

fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// The failure for an answer other than success.
pub(super) fn status_failure(
    shown: &str,
    status: StatusCode,
    pause: Option<Duration>,
    login_hint: &str,
) -> FetchFailure {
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
    // Only the root cause: the outer ones repeat the URL, with its query.
    let outer: &dyn std::error::Error = error;
    let cause = std::iter::successors(outer.source(), |cause| cause.source())
        .last()
        .map_or_else(|| "the request failed".to_owned(), ToString::to_string);
    let failed = |code, hint| Error::new(code, format!("cannot fetch {shown}: {cause}")).hint(hint);
    if cause.contains("certificate") {
        let hint =
            "give the server's authority with --ca-bundle, or skip the check with --insecure";
        failed(code::net::CERTIFICATE, hint).into()
    } else if error.is_redirect() || error.is_builder() {
        failed(code::net::REFUSED, "use the address that it ends at").into()
    } else {
        let hint = "check the address, and HTTPS_PROXY or `proxy_server` if a proxy is needed";
        FetchFailure::Transient(failed(code::net::UNREACHABLE, hint), None)
    }
}
