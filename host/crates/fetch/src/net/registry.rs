//! Pulling from and pushing to an OCI registry.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK, LOCATION};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::response::{read, read_small};
use super::session::Session;
use super::{Blob, FetchFailure, Net, OciReference, retry, sha256_hex};
use crate::locked;
use diagnostics::{Error, Events, Result, code};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// One [`OciReference`], and a session with its registry.
pub struct Registry<'a> {
    events: &'a Events,
    address: &'a OciReference,
    shown: String,
    session: Arc<Session>,
}

impl Net {
    /// Prepares to talk to the registry of `address`. `proxy` overrides the proxy variables.
    pub async fn registry<'a>(
        &'a self,
        address: &'a OciReference,
        proxy: Option<&str>,
    ) -> Result<Registry<'a>> {
        self.allowlist().check_address(&address.unversioned())?;
        let key = (address.host.clone(), proxy.map(str::to_owned));
        let cell = Arc::clone(locked(&self.shared.registries).entry(key).or_default());
        let open = || async {
            let client = self.client(proxy)?;
            let session = Session::open(
                &address.host,
                client,
                self.settings(),
                self.allowlist(),
                self.env(),
                &self.events,
            );
            session.await.map(Arc::new)
        };
        Ok(Registry {
            events: &self.events,
            address,
            shown: address.to_string(),
            session: Arc::clone(cell.get_or_try_init(open).await?),
        })
    }
}

impl Registry<'_> {
    /// The manifest's bytes, checked against the digest if the address pins one.
    pub async fn manifest(&self) -> Result<Vec<u8>> {
        let url = self.url(&format!("manifests/{}", self.address.version()));
        let get = |url| self.session.client.get(url).header(ACCEPT, MANIFEST_TYPE);
        let pull = || async { read_small(self.send(&url, "pull", get).await?, &self.shown).await };
        let bytes = retry(self.events, &self.shown, pull).await?;
        match self.address.pinned() {
            Some(pinned) if pinned != sha256_hex(&bytes) => Err(self.wrong_digest()),
            _ => Ok(bytes),
        }
    }

    /// Every tag of the repository.
    pub async fn tags(&self) -> Result<Vec<String>> {
        const MAX_PAGES: usize = 1000;

        let (mut url, mut tags) = (self.url("tags/list"), Vec::new());
        for _ in 0..MAX_PAGES {
            let list = || async {
                let response = self
                    .send(&url, "pull", |url| self.session.client.get(url))
                    .await?;
                let link = response
                    .headers()
                    .get(LINK)
                    .and_then(|link| link.to_str().ok());
                // Only the query is taken, so that the next page cannot be on another host.
                let next = link
                    .and_then(|link| Some(link.split_once('?')?.1.split_once('>')?.0.to_owned()));
                Ok((read_small(response, &self.shown).await?, next))
            };
            let (page, next) = retry(self.events, &self.shown, list).await?;
            let page: serde_json::Value = serde_json::from_slice(&page).unwrap_or_default();
            tags.extend(
                page["tags"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|tag| Some(tag.as_str()?.to_owned())),
            );
            if next.is_none() {
                return Ok(tags);
            }
            url.set_query(next.as_deref());
        }
        Err(Error::new(
            code::net::REFUSED,
            format!("{} has over {MAX_PAGES} pages of tags", self.shown),
        )
        .hint("name one version"))
    }

    /// The blob with this hex digest, checked against it.
    pub async fn blob(&self, sha256: &str, limit: u64) -> Result<Blob> {
        let url = self.url(&format!("blobs/sha256:{sha256}"));
        let pull = || async {
            let response = self.send(&url, "pull", |url| self.session.client.get(url));
            read(response.await?, &self.shown, limit, self.events).await
        };
        let blob = retry(self.events, &self.shown, pull).await?;
        match blob.sha256() == sha256 {
            true => Ok(blob),
            false => Err(self.wrong_digest()),
        }
    }

    /// Uploads `blobs`, and then the manifest that names them.
    pub async fn push(&self, blobs: &[Bytes], manifest: &Bytes) -> Result<()> {
        for blob in blobs {
            retry(self.events, &self.shown, || self.push_blob(blob)).await?;
        }
        let url = self.url(&format!("manifests/{}", self.address.version()));
        retry(self.events, &self.shown, || {
            self.put(&url, MANIFEST_TYPE, manifest)
        })
        .await
    }

    async fn push_blob(&self, blob: &Bytes) -> Result<(), FetchFailure> {
        let post = |url| self.session.client.post(url).header("content-length", 0);
        let begun = self
            .send(&self.url("blobs/uploads/"), "pull,push", post)
            .await?;
        let location = begun.headers().get(LOCATION);
        let location = location.and_then(|it| begun.url().join(it.to_str().ok()?).ok());
        let mut url = location.ok_or_else(|| {
            Error::new(
                code::net::REFUSED,
                format!("{} began no upload", self.shown),
            )
            .hint("check that the host is an OCI registry")
        })?;
        let digest = format!("sha256:{}", sha256_hex(blob));
        url.query_pairs_mut().append_pair("digest", &digest);
        self.put(&url, "application/octet-stream", blob).await
    }

    async fn put(&self, url: &Url, kind: &str, body: &Bytes) -> Result<(), FetchFailure> {
        let put = |url| {
            self.session
                .client
                .put(url)
                .header(CONTENT_TYPE, kind)
                .body(body.clone())
        };
        self.send(url, "pull,push", put).await.map(drop)
    }

    async fn send(
        &self,
        url: &Url,
        actions: &str,
        request: impl Fn(Url) -> RequestBuilder,
    ) -> Result<Response, FetchFailure> {
        let scope = format!("repository:{}:{actions}", self.address.repository);
        self.session.send(url, request, &scope, &self.shown).await
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.session.root.clone();
        url.set_path(&format!("/v2/{}/{path}", self.address.repository));
        url
    }

    fn wrong_digest(&self) -> Error {
        let message = format!("{} served other bytes than the digest names", self.shown);
        Error::new(code::net::WRONG_DIGEST, message)
            .hint("the registry or a proxy is damaged or has been tampered with: push it again")
    }
}
