//! Requests to the server, and the events in its answers.

use std::time::Duration;

use diagnostics::{Error, Event, Result, causes, code};
use fetch::net::Net;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Response, redirect};
use serde_json::Value;
use url::Url;

use crate::cli::context::Context;

/// How long Armada's own client waits for a silent apply.
const SILENCE: Duration = Duration::from_secs(3600);
const EVENT_STREAM: &str = "text/event-stream";

/// `--url` and `--token`.
pub struct Endpoint {
    root: Url,
    token: HeaderValue,
}

impl Endpoint {
    pub fn new(url: Option<&str>, token: Option<&str>) -> Result<Self> {
        let usage = |message: &str| {
            Error::new(code::run::USAGE, message)
                .hint("write --api --url https://HOST:PORT --token TOKEN")
        };
        // Like Armada's client, this keeps only the scheme, the host and the port.
        let root = url
            .and_then(|url| Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let root = root.and_then(|url| url.origin().ascii_serialization().parse().ok());
        let token = token
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .and_then(|it| it.try_into().ok());
        Ok(Self {
            root: root
                .ok_or_else(|| usage("--api needs the server's HTTP or HTTPS address in --url"))?,
            token: token
                .ok_or_else(|| usage("--api needs a token, in --token or ARMADA_RUN_TOKEN"))?,
        })
    }
}

#[derive(Default)]
pub struct ApiRequest {
    /// The segments after `/api/v1.0`.
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
    /// With its content type. A request that has one is a POST.
    pub body: Option<(&'static str, Vec<u8>)>,
}

pub struct ApiClient {
    endpoint: Endpoint,
    client: Client,
    /// Whether the server is `armada-run serve`.
    pub is_ours: bool,
}

impl ApiClient {
    /// Finds out which server it is.
    pub async fn connect(endpoint: Endpoint, net: &Net, cx: &Context) -> Result<Self> {
        cx.events
            .redactor()
            .learn(endpoint.token.to_str().unwrap_or_default());
        // A redirect would carry the token to wherever it leads.
        let builder = net.client_builder(None)?.redirect(redirect::Policy::none());
        let client = builder
            .read_timeout(SILENCE)
            .build()
            .map_err(|error| endpoint.broken(error))?;
        let versions = client
            .get(format!("{}versions", endpoint.root))
            .header("x-auth-token", &endpoint.token);
        let response = versions
            .timeout(Duration::from_secs(60))
            .send()
            .await
            .map_err(|error| endpoint.broken(error))?;
        let is_ours = response.headers().contains_key(server::VERSION_HEADER);
        Ok(Self {
            endpoint,
            client,
            is_ours,
        })
    }

    /// The status and the body of the answer. Events are shown as they come.
    pub async fn send(&self, request: ApiRequest, cx: &Context) -> Result<(u16, Value)> {
        let mut url = self.endpoint.root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().extend(["api", "v1.0"]).extend(&request.path);
        }
        if !request.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&request.query);
        }
        let builder = match request.body {
            Some((kind, bytes)) => self.client.post(url).header(CONTENT_TYPE, kind).body(bytes),
            None => self.client.get(url),
        };
        let accepted = if self.is_ours {
            EVENT_STREAM
        } else {
            "application/json"
        };
        let builder = builder
            .header(ACCEPT, accepted)
            .header("x-auth-token", &self.endpoint.token);
        let response = builder
            .send()
            .await
            .map_err(|error| self.endpoint.broken(error))?;
        if response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind == EVENT_STREAM)
        {
            return self.follow(response, cx).await;
        }
        let status = response.status().as_u16();
        let body = response
            .bytes()
            .await
            .map_err(|error| self.endpoint.broken(error))?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    /// Reads the server's stream, in which each event's data is one line.
    async fn follow(&self, mut response: Response, cx: &Context) -> Result<(u16, Value)> {
        let (mut line, mut is_result) = (Vec::new(), false);
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| self.endpoint.broken(error))?
        {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend(piece);
                if !line.ends_with(b"\n") {
                    continue;
                }
                let line = std::mem::take(&mut line);
                if let Some(name) = line.strip_prefix(b"event:") {
                    is_result = name.trim_ascii() == b"result";
                }
                let data = line.strip_prefix(b"data:").unwrap_or_default();
                if is_result && let Ok(LastEvent { status, body }) = serde_json::from_slice(data) {
                    return Ok((status, body));
                }
                // One of a kind that a later version added is passed over.
                match serde_json::from_slice(data) {
                    Ok(Event {
                        chart: Some(chart),
                        kind,
                        ..
                    }) => cx.events.for_chart(&chart).emit(kind),
                    Ok(Event { kind, .. }) => cx.events.emit(kind),
                    Err(_) => {}
                }
            }
        }
        Err(self
            .endpoint
            .unavailable("the stream ended before the result"))
    }
}

#[derive(serde::Deserialize)]
struct LastEvent {
    status: u16,
    body: Value,
}

impl Endpoint {
    fn broken(&self, error: reqwest::Error) -> Error {
        self.unavailable(&causes(&error.without_url()))
    }

    fn unavailable(&self, why: &str) -> Error {
        Error::new(code::server::UNAVAILABLE, format!("no answer from {}: {why}", self.root))
            .hint("check --url, and --ca-bundle for a private authority; a run that had begun goes on at the server")
    }
}
