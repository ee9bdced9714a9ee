//! Validates tokens as keystonemiddleware's `auth_token` does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use crate::conf::{AUTHTOKEN, ArmadaConf};
use crate::identity::Identity;
use diagnostics::{Error, Events, Result, causes, code};
use fetch::net::{Proxies, TrustedServers, USER_AGENT, certificates, client_identity, sha256_hex};
use fetch::{Env, is_under, locked};

const MAX_CACHED: usize = 10_000;
/// A login is repeated at least this often, which keeps the catalog and the credentials fresh.
const LOGIN_LIFE: Duration = Duration::from_secs(300);
/// The catalog's types for Deckhand and Promenade.
const DESIGN_SERVICES: [&str; 3] = ["deckhand", "promenade", "kubernetesprovisioner"];

pub struct Keystone {
    conf: ArmadaConf,
    env: Env,
    /// Where a caller with no token is sent.
    pub public_url: String,
    retries: u32,
    cache_time: Duration,
    session: Mutex<Option<Arc<Session>>>,
    /// Valid tokens by their digest, each with the time at which its entry expires.
    cache: Mutex<HashMap<String, (Identity, Instant)>>,
}

/// The service user's login.
struct Session {
    client: Client,
    token: String,
    renew_at: Instant,
    tokens_url: String,
    design_services: Vec<Url>,
}

impl Keystone {
    /// `None` if none is configured. It is not contacted yet, so it may start after the server.
    pub fn new(conf: &ArmadaConf, env: &Env) -> Result<Option<Self>> {
        let Some(auth_url) = conf.text(AUTHTOKEN, "auth_url") else {
            return Ok(None);
        };
        // Built and not sent, so that a mistake in the settings stops the server from starting.
        let _ = login_request(&client(conf, env)?, conf)?;
        let public_url = conf
            .text(AUTHTOKEN, "www_authenticate_uri")
            .or(conf.text(AUTHTOKEN, "auth_uri"));
        let cache_time = conf
            .number::<i32>(AUTHTOKEN, "token_cache_time")?
            .unwrap_or(300);
        Ok(Some(Self {
            conf: conf.clone(),
            env: env.clone(),
            public_url: public_url.unwrap_or(auth_url),
            retries: conf
                .number(AUTHTOKEN, "http_request_max_retries")?
                .unwrap_or(3),
            cache_time: Duration::from_secs(cache_time.try_into().unwrap_or(0)),
            session: Mutex::default(),
            cache: Mutex::default(),
        }))
    }

    /// The token's owner, or `None` if it is malformed, expired or revoked.
    pub async fn validate(&self, token: &str) -> Result<Option<Identity>> {
        let digest = sha256_hex(token.as_bytes());
        if let Some((identity, until)) = locked(&self.cache).get(&digest)
            && Instant::now() < *until
        {
            return Ok(Some(identity.clone()));
        }
        let mut response = self.look_up(&*self.session().await?, token).await;
        // The service's own token has been revoked.
        if response
            .as_ref()
            .is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED)
        {
            response = self.look_up(&*self.log_in().await?, token).await;
        }
        let response = response?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let (token, life) = read_token(response, "to validate a token").await?;
        if life.is_zero() {
            return Ok(None);
        }
        let (identity, now) = (identity_of(&token), Instant::now());
        let mut cache = locked(&self.cache);
        cache.retain(|_, (_, until)| now < *until);
        if cache.len() < MAX_CACHED {
            cache.insert(digest, (identity.clone(), now + life.min(self.cache_time)));
        }
        Ok(Some(identity))
    }

    /// The service's token, and whether the catalog has a Deckhand or a Promenade at `url`.
    pub async fn token_for(&self, url: &Url) -> Result<(String, bool)> {
        // A new login, since a token or a catalog that is a minute old may no longer hold.
        let session = self.log_in().await?;
        let is_listed = session.design_services.iter().any(|it| is_under(url, it));
        Ok((session.token.clone(), is_listed))
    }

    async fn look_up(&self, session: &Session, token: &str) -> Result<Response> {
        let request = || {
            let request = session
                .client
                .get(format!("{}?nocatalog", session.tokens_url));
            request
                .header("x-auth-token", &session.token)
                .header("x-subject-token", token)
        };
        self.send(|| Ok(request())).await
    }

    async fn session(&self) -> Result<Arc<Session>> {
        let known = locked(&self.session).clone();
        match known.filter(|session| Instant::now() < session.renew_at) {
            Some(session) => Ok(session),
            None => self.log_in().await,
        }
    }

    async fn log_in(&self) -> Result<Arc<Session>> {
        // Read again, since the password and the certificates may have been rotated.
        let fresh = ArmadaConf::read(&self.conf.folder).and_then(ArmadaConf::with_paste);
        let conf = fresh.as_ref().unwrap_or(&self.conf);
        let client = client(conf, &self.env)?;
        let response = self.send(|| login_request(&client, conf)).await?;
        let login_url = response.url().to_string();
        let secret = response
            .headers()
            .get("x-subject-token")
            .and_then(|it| it.to_str().ok());
        let secret = secret.unwrap_or_default().to_owned();
        let (token, life) = read_token(response, "the service user's login").await?;

        let interface = conf
            .text(AUTHTOKEN, "interface")
            .unwrap_or("internal".into());
        let region = conf.text(AUTHTOKEN, "region_name");
        let is_ours = |endpoint: &&Value| {
            endpoint["interface"] == interface.trim_end_matches("URL")
                && region
                    .as_ref()
                    .is_none_or(|region| endpoint["region_id"] == **region)
        };
        let identity = endpoints(&token, &["identity"])
            .find(is_ours)
            .and_then(|it| it["url"].as_str());
        let session = Arc::new(Session {
            client,
            token: secret,
            renew_at: Instant::now() + (life / 2).min(LOGIN_LIFE),
            tokens_url: identity.map_or(login_url, tokens_url),
            design_services: endpoints(&token, &DESIGN_SERVICES)
                .filter_map(|endpoint| endpoint["url"].as_str()?.parse().ok())
                .collect(),
        });
        *locked(&self.session) = Some(session.clone());
        Ok(session)
    }

    async fn send(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<Response> {
        let mut attempt = 0;
        loop {
            match request()?.send().await {
                Ok(response) => return Ok(response),
                Err(error) if attempt >= self.retries || error.is_timeout() => {
                    return Err(unanswered(error));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
            attempt += 1;
        }
    }
}

fn unanswered(error: reqwest::Error) -> Error {
    let message = format!("Keystone does not answer: {}", causes(&error.without_url()));
    Error::new(code::server::UNAVAILABLE, message)
}

/// The `token` of an answer, and how long it has to live.
async fn read_token(response: Response, what: &str) -> Result<(Value, Duration)> {
    let status = response.status();
    let body = response.bytes().await.map_err(unanswered)?;
    let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = body.get_mut("token").map(Value::take).unwrap_or_default();
    let expires = token["expires_at"]
        .as_str()
        .and_then(|it| it.parse::<Timestamp>().ok());
    let Some(expires) = expires.filter(|_| status.is_success()) else {
        return Err(Error::new(
            code::server::UNAVAILABLE,
            format!("Keystone refused {what}: {status}"),
        )
        .hint(
            "check the user in [keystone_authtoken], which needs the role `service` or `admin`",
        ));
    };
    let life = expires.duration_since(Timestamp::now());
    Ok((token, life.try_into().unwrap_or_default()))
}

fn identity_of(token: &Value) -> Identity {
    let text = |pointer| token.pointer(pointer)?.as_str().map(str::to_owned);
    let roles = token["roles"].as_array().into_iter().flatten();
    Identity {
        user_name: text("/user/name"),
        user_id: text("/user/id"),
        user_domain_id: text("/user/domain/id"),
        project_id: text("/project/id"),
        project_domain_id: text("/project/domain/name"),
        is_admin_project: token["is_admin_project"].as_bool().unwrap_or(true),
        roles: roles
            .filter_map(|role| role["name"].as_str().map(str::to_owned))
            .collect(),
    }
}

fn endpoints<'a>(token: &'a Value, types: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let services = token["catalog"].as_array().into_iter().flatten();
    let wanted = services.filter(|service| types.iter().any(|it| service["type"] == *it));
    wanted
        .filter_map(|service| service["endpoints"].as_array())
        .flatten()
}

fn tokens_url(root: &str) -> String {
    format!(
        "{}/v3/auth/tokens",
        root.trim_end_matches('/').trim_end_matches("/v3")
    )
}

fn login_request(client: &Client, conf: &ArmadaConf) -> Result<RequestBuilder> {
    let text = |key: &str| conf.text(AUTHTOKEN, key);
    let need =
        |key: &str| text(key).ok_or_else(|| conf.invalid(key, "set under [keystone_authtoken]"));
    if text("auth_type").is_some_and(|it| !matches!(it.as_str(), "password" | "v3password")) {
        return Err(conf.invalid("auth_type", "`password`"));
    }
    let named = |kind: &str, name_key: &str| -> Result<Value> {
        if let Some(id) = text(&format!("{kind}_id")) {
            return Ok(json!({"id": id}));
        }
        let domain = match text(&format!("{kind}_domain_id")) {
            Some(id) => json!({"id": id}),
            None => json!({"name": need(&format!("{kind}_domain_name"))?}),
        };
        Ok(json!({"name": need(name_key)?, "domain": domain}))
    };
    let mut user = named("user", "username")?;
    user["password"] = need("password")?.into();
    let body = json!({"auth": {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": named("project", "project_name")?},
    }});
    let url = Url::parse(&tokens_url(&need("auth_url")?)).ok();
    let url = url.filter(|it| matches!(it.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| conf.invalid("auth_url", "an HTTP or HTTPS URL"))?;
    Ok(client
        .post(url)
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string()))
}

fn client(conf: &ArmadaConf, env: &Env) -> Result<Client> {
    let unusable =
        |key: &str, why: String| conf.invalid(key, &format!("a usable PEM file, but {why}"));
    let read = |key: &str| {
        let bytes = conf.text(AUTHTOKEN, key).map(std::fs::read).transpose();
        bytes.map_err(|error| unusable(key, error.to_string()))
    };
    let trusted = match read("cafile")? {
        _ if conf.flag(AUTHTOKEN, "insecure")? == Some(true) => TrustedServers::Any,
        Some(pem) => {
            TrustedServers::Only(certificates(&pem).map_err(|why| unusable("cafile", why))?)
        }
        None => TrustedServers::SystemAnd(Vec::new()),
    };
    let key = read("keyfile")?;
    let identity = read("certfile")?.map(|pem| client_identity(&pem, key.as_ref().unwrap_or(&pem)));
    let identity = identity
        .transpose()
        .map_err(|why| unusable("certfile", why))?;
    let tls = trusted
        .client_config(identity)
        .map_err(|error| unusable("cafile", error.to_string()))?;
    let timeout = conf
        .number::<u32>(AUTHTOKEN, "http_connect_timeout")?
        .unwrap_or(10);
    let proxies = Proxies::new(None, env, &Events::silent())?;
    Client::builder()
        .user_agent(USER_AGENT)
        .timeout(Duration::from_secs(timeout.into()))
        // A redirect would carry both tokens to wherever it leads.
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(tls)
        .proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url)))
        .build()
        .map_err(|error| unusable("cafile", causes(&error)))
}
