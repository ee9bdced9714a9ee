//! Plain downloads.

use reqwest::StatusCode;
use url::Url;

use super::response::{read, status_failure, transport_failure};
use super::{Blob, Net, retry};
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
        self.allowlist().check_url(&url)?;
        let client = self.client(proxy)?;
        let failed = |error: reqwest::Error| transport_failure(&shown, &error);
        retry(&self.events, &shown, || async {
            let response = client.get(url.clone()).send().await.map_err(failed)?;
            if response.status() != StatusCode::OK {
                let hint = "put `user:password@` before the host, or check those that are there";
                return Err(status_failure(&shown, &response, hint));
            }
            read(response, &shown, limit, &self.events).await
        })
        .await
    }
}
