//! Requests to one OCI registry, which answer its challenges with the user's login.
//! Not `oci-client`: it goes by the challenge of `/v2/` alone, and hides statuses and headers.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_auth::ChallengeRef;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::login::{self, Login};
use super::proxy::is_loopback;
use super::response::{read_small, status_failure, transport_failure};
use super::{FetchFailure, tls};
use crate::{Allowlist, Env, locked};
use diagnostics::{Error, Events, Result, code};

/// What the requests of one run to one registry share.
pub(super) struct Session {
    pub client: Client,
    /// The URL of `/v2/`.
    pub root: Url,
    host: String,
    allowlist: Allowlist,
    logins: super::RegistryLogins,
    env: Env,
    events: Events,
    login: Mutex<Option<Login>>,
    /// The last `Authorization` header for each scope.
    authorizations: Mutex<HashMap<String, String>>,
}

impl Session {
    pub async fn open(
        host: &str,
        client: Client,
        settings: &super::NetSettings,
        allowlist: &Allowlist,
        env: &Env,
        events: &Events,
    ) -> Result<Self> {
        let server = if host == "docker.io" {
            "registry-1.docker.io"
        } else {
            host
        };
        let root = |scheme| {
            Url::parse(&format!("{scheme}://{server}/v2/"))
                .map_err(|error| Error::new(code::net::BAD_ADDRESS, format!("`{host}`: {error}")))
        };
        let secure = root("https")?;
        // A certificate that is not trusted still counts as TLS.
        let is_plain = (settings.insecure || is_loopback(&secure))
            && (client.head(secure.clone()).send().await).is_err_and(|it| !tls::is_untrusted(&it));
        Ok(Self {
            client,
            root: if is_plain { root("http")? } else { secure },
            host: host.to_owned(),
            allowlist: allowlist.clone(),
            logins: settings.registry_logins.clone(),
            env: env.clone(),
            events: events.clone(),
            login: Mutex::new(login::find(host, &settings.registry_logins, env, events).await),
            authorizations: Mutex::default(),
        })
    }

    /// The successful answer to a request for `url`, which needs the rights in `scope`.
    pub async fn send(
        &self,
        url: &Url,
        request: impl Fn(Url) -> RequestBuilder,
        scope: &str,
        shown: &str,
    ) -> Result<Response, FetchFailure> {
        // Uploads and redirects may lead to other hosts, which get no login, even if they ask.
        let is_registry = |url: &Url| url.origin() == self.root.origin();
        let attempt = async |authorization: Option<&String>| {
            let request = match authorization.filter(|_| is_registry(url)) {
                Some(value) => request(url.clone()).header(AUTHORIZATION, value),
                None => request(url.clone()),
            };
            request
                .send()
                .await
                .map_err(|error| transport_failure(shown, &error))
        };
        let known = locked(&self.authorizations).get(scope).cloned();
        let mut response = attempt(known.as_ref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED && is_registry(response.url()) {
            if known.is_some() {
                // It has expired, and the login behind it may have too.
                let login = login::find(&self.host, &self.logins, &self.env, &self.events).await;
                *locked(&self.login) = login;
            }
            let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
            let challenges: Vec<_> = headers.filter_map(|it| it.to_str().ok()).collect();
            if let Some(fresh) = self.authorize(&challenges.join(", "), scope, shown).await? {
                response = attempt(Some(&fresh)).await?;
                locked(&self.authorizations).insert(scope.to_owned(), fresh);
            }
        }
        self.successful(response, shown)
    }

    /// The `Authorization` header that meets one of the challenges.
    async fn authorize(
        &self,
        challenges: &str,
        scope: &str,
        shown: &str,
    ) -> Result<Option<String>, FetchFailure> {
        let challenges = http_auth::parse_challenges(challenges).unwrap_or_default();
        let bearer = challenges
            .iter()
            .find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let login = locked(&self.login).clone();
        Ok(match (bearer, login) {
            (_, Some(Login::RegistryToken(token))) => Some(format!("Bearer {token}")),
            (Some(challenge), login) => {
                let shown = format!("the token server of {shown}");
                let request = self.token_request(challenge, login, scope, &shown)?;
                Some(format!("Bearer {}", self.token(request, &shown).await?))
            }
            (None, Some(Login::Password(user, password))) => Some(basic_auth(&user, &password)),
            (None, _) => None,
        })
    }

    /// As in "Token Authentication" and "OAuth2 Token Authentication" of Distribution's `docs/`.
    fn token_request(
        &self,
        challenge: &ChallengeRef<'_>,
        login: Option<Login>,
        scope: &str,
        shown: &str,
    ) -> Result<RequestBuilder> {
        let parameter = |name: &str| {
            let found = challenge
                .params
                .iter()
                .find(|it| it.0.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let Some(mut realm) =
            realm.filter(|it| ["https", self.root.scheme()].contains(&it.scheme()))
        else {
            let message = format!("{shown} has no HTTPS address");
            let hint = "have the registry's administrator correct its `realm`";
            return Err(Error::new(code::net::REFUSED, message).hint(hint));
        };
        if realm.origin() != self.root.origin() {
            self.allowlist
                .check_url(&realm)
                .map_err(|error| error.context(shown))?;
        }
        let scope = parameter("scope")
            .filter(|it| it != scope)
            .map_or(scope.to_owned(), |asked| format!("{asked} {scope}"));
        let service = parameter("service").map(|service| ("service", service));
        if let Some(Login::IdentityToken(token)) = &login {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token)])
                .extend_pairs([("client_id", "armada-run"), ("scope", &scope)])
                .extend_pairs(service)
                .finish();
            let request = self.client.post(realm).body(form);
            return Ok(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded"));
        }
        let scopes = scope.split_whitespace().map(|one| ("scope", one));
        realm
            .query_pairs_mut()
            .extend_pairs(service)
            .extend_pairs(scopes);
        Ok(match login {
            Some(Login::Password(user, password)) => {
                self.client.get(realm).basic_auth(user, Some(password))
            }
            _ => self.client.get(realm),
        })
    }

    async fn token(&self, request: RequestBuilder, shown: &str) -> Result<String, FetchFailure> {
        let response = request
            .send()
            .await
            .map_err(|error| transport_failure(shown, &error))?;
        let body = read_small(self.successful(response, shown)?, shown).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let field = |key| answer.get(key)?.as_str().filter(|token| !token.is_empty());
        let token = field("token").or(field("access_token")).ok_or_else(|| {
            Error::new(code::net::REFUSED, format!("{shown} sent no token"))
                .hint("check that the host is an OCI registry")
        })?;
        self.events.redactor().learn(token);
        Ok(token.to_owned())
    }

    fn successful(&self, response: Response, shown: &str) -> Result<Response, FetchFailure> {
        if response.status().is_success() {
            return Ok(response);
        }
        let why = match *locked(&self.login) {
            None => "this user has no login for it",
            Some(_) => {
                "the login has the wrong password, has expired, or has no right to this repository"
            }
        };
        let host = &self.host;
        let hint = format!("{why}: run `helm registry login {host}` or `docker login {host}`");
        Err(status_failure(shown, &response, &hint))
    }
}

/// The value of an `Authorization` header.
pub fn basic_auth(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}
