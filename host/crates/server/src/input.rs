//! The documents that a request posts, or names by href.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::{StatusCode, redirect};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::answer::bad_request;
use crate::call::Call;
use crate::state::Server;
use diagnostics::{Error, Events, Result, causes, code};
use fetch::net::Net;
use manifest::{Input, MAX_INPUT_BYTES, Overrides, SiteInput};

const MAX_HREFS: usize = 64;
/// Deckhand may render a site for minutes before it answers.
const HREF_TIME: Duration = Duration::from_secs(600);

/// A JSON body. Armada's has only `hrefs` or `href`, and `overrides`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PostedSite {
    /// One, or a list.
    #[serde(alias = "href")]
    pub hrefs: Value,
    /// As for `--set`.
    pub overrides: Option<Vec<String>>,
    pub set_json: Vec<String>,
    pub files: Vec<PostedFile>,
    /// As for `--values`.
    pub values: Vec<PostedFile>,
    /// Values to mask in the log, the answer and notifications, whatever their keys.
    pub secrets: Vec<Value>,
}

/// A file that travels in the body, so that errors can name it.
#[derive(Serialize, Deserialize)]
pub struct PostedFile {
    pub name: String,
    pub text: String,
}

impl From<PostedFile> for Input {
    fn from(file: PostedFile) -> Self {
        Self {
            name: file.name,
            bytes: file.text.into_bytes(),
        }
    }
}

/// The request's documents: a JSON body is a [`PostedSite`], and any other is YAML.
pub async fn read(call: &mut Call) -> Result<SiteInput> {
    let mut input = SiteInput {
        target: call.query.text("target_manifest"),
        environment: call.query.text("environment"),
        allow_unrendered: call.query.flag("allow_unrendered")?,
        ..SiteInput::default()
    };
    let body = std::mem::take(&mut call.body);
    if call.content_type != "application/json" {
        input.files.push(Input {
            name: "request body".into(),
            bytes: body.into(),
        });
        return Ok(input);
    }
    let malformed = |why: &str| {
        bad_request(format!("the body {why}"))
            .hint(r#"send {"hrefs": [URL], "overrides": []}, or YAML as application/x-yaml"#)
    };
    // Only the line and column, since serde's own message quotes the value.
    let posted: PostedSite = serde_json::from_slice(&body).map_err(|error| {
        malformed(&format!(
            "is not the JSON that this route takes, at line {}, column {}",
            error.line(),
            error.column()
        ))
    })?;
    call.redactor.learn_all(&posted.secrets.into());
    let hrefs: Vec<String> = match posted.hrefs {
        Value::Null => Vec::new(),
        Value::String(href) => vec![href],
        list => {
            serde_json::from_value(list).map_err(|_| malformed("has `hrefs` that are not text"))?
        }
    };
    if hrefs.is_empty() && posted.files.is_empty() {
        return Err(malformed("has no `hrefs`"));
    }
    if hrefs.len() > MAX_HREFS {
        return Err(malformed(&format!("has over {MAX_HREFS} `hrefs`")));
    }
    input.files = posted.files.into_iter().map(Input::from).collect();
    input.overrides = Overrides {
        files: posted.values.into_iter().map(Input::from).collect(),
        set: posted.overrides.unwrap_or_default(),
        set_json: posted.set_json,
    };
    let (server, bytes_left) = (
        call.server.clone(),
        MAX_INPUT_BYTES.saturating_sub(body.len() as u64),
    );
    input.files.extend(
        call.with_events(|events| read_hrefs(server, hrefs, bytes_left, events))
            .await?,
    );
    Ok(input)
}

async fn read_hrefs(
    server: std::sync::Arc<Server>,
    hrefs: Vec<String>,
    mut bytes_left: u64,
    events: Events,
) -> Result<Vec<Input>> {
    let settings = &server.settings;
    let net = Net::new(
        settings.downloads.clone(),
        settings.env.clone(),
        events.clone(),
    );
    let net = net.with_allowlist(settings.allowlist.clone());
    let mut inputs = Vec::new();
    for href in hrefs {
        let name = net.conceal(&href);
        let read = tokio::time::timeout(
            HREF_TIME,
            read_href(&href, bytes_left, &server, &net, &events),
        );
        let bytes = match server.stop.run_until_cancelled(read).await {
            Some(Ok(read)) => read,
            Some(Err(_)) => Err(Error::new(
                code::net::UNREACHABLE,
                format!("it took over {} s", HREF_TIME.as_secs()),
            )),
            None => Err(release::interrupted()),
        };
        let bytes = bytes.map_err(|error| error.context(format_args!("href {name}")))?;
        bytes_left = bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| {
            let message = format!(
                "with {name}, the input is larger than {} MiB",
                MAX_INPUT_BYTES >> 20
            );
            Error::new(code::manifest::LIMIT, message)
                .hint("the limit covers the body and all hrefs together")
        })?;
        inputs.push(Input { name, bytes });
    }
    Ok(inputs)
}

/// It may return a little more than `limit` bytes, which shows that there are too many.
async fn read_href(
    href: &str,
    limit: u64,
    server: &Server,
    net: &Net,
    events: &Events,
) -> Result<Vec<u8>> {
    let service = ["deckhand+", "promenade+"]
        .iter()
        .find_map(|it| href.strip_prefix(it));
    let path = match (Url::parse(service.unwrap_or(href)), service) {
        (Ok(url), _) if matches!(url.scheme(), "http" | "https") => {
            let Some(keystone) = service.and(server.authenticator.keystone()) else {
                return net.get(url.as_str(), limit).await;
            };
            let (token, is_listed) = keystone.token_for(&url).await?;
            events.redactor().learn(&token);
            if !is_listed {
                let allowed = net.allowlist().check_url(&url);
                allowed.map_err(|error| {
                    error.context("Keystone's catalog has no Deckhand or Promenade there")
                })?;
            }
            return read_design(url, &token, limit, net).await;
        }
        (Ok(url), None) if url.scheme() == "file" => url.to_file_path().ok(),
        _ => (!href.contains("://")).then(|| PathBuf::from(href)),
    };
    let path = path.ok_or_else(|| bad_request("it is neither a path nor an HTTP(S) URL"))?;
    net.allowlist().check_path(&path)?;
    let read = fetch::source::blocking(move || fetch::source::read_file(&path, limit)).await;
    read.map_err(|error| {
        Error::new(code::manifest::UNREADABLE, error.to_string()).hint("name a file on the server")
    })
}

/// Asks Deckhand or Promenade. A redirect is not followed, since the token would go with it.
async fn read_design(url: Url, token: &str, limit: u64, net: &Net) -> Result<Vec<u8>> {
    let broken = |error: reqwest::Error| {
        Error::new(code::net::UNREACHABLE, causes(&error.without_url()))
            .hint("check that the service is up")
    };
    let client = net
        .client_builder(None)?
        .redirect(redirect::Policy::none())
        .build()
        .map_err(broken)?;
    let mut response = client
        .get(url)
        .header("x-auth-token", token)
        .send()
        .await
        .map_err(broken)?;
    if response.status() != StatusCode::OK {
        return Err(Error::new(
            code::net::REFUSED,
            format!("it answered {}", response.status()),
        )
        .hint("check the revision, and that the user in [keystone_authtoken] may read it"));
    }
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= limit
        && let Some(chunk) = response.chunk().await.map_err(broken)?
    {
        bytes.extend(chunk);
    }
    Ok(bytes)
}
