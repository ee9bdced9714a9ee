//! The HTTP client for the API server, which renews its credentials at expiry and after a 401.

use std::sync::Arc;

use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::Client;
use kube::client::Body;
use tokio::sync::Mutex;
use tower::BoxError;

use crate::credentials::{CredentialSource, Credentials, REREAD_AFTER};
use crate::endpoint::Endpoint;
use diagnostics::{Events, Result};
use fetch::Env;
use fetch::source::blocking;

/// A client that repeats a request only after a 401, and only with new credentials.
pub(super) async fn connect(
    endpoint: Endpoint,
    source: CredentialSource,
    env: &Env,
    events: &Events,
) -> Result<Client> {
    let (credentials, expires) = source.load(env, events).await?;
    let (endpoint, client, credentials) = blocking(move || {
        let client = endpoint.client(&credentials);
        (endpoint, client, credentials)
    })
    .await;
    let client = client?;
    if !source.can_change() {
        return Ok(client);
    }
    let renewer = Arc::new(Renewer {
        endpoint,
        source,
        env: env.clone(),
        events: events.clone(),
        current: Mutex::new(Arc::new(Login {
            client,
            credentials,
            expires,
        })),
    });
    let service = tower::service_fn(move |request| Arc::clone(&renewer).send(request));
    Ok(Client::new(service, "default"))
}

/// Credentials with their own connections, since a certificate is shown only when one is opened.
struct Login {
    client: Client,
    credentials: Credentials,
    expires: Option<Timestamp>,
}

struct Renewer {
    endpoint: Endpoint,
    source: CredentialSource,
    env: Env,
    events: Events,
    current: Mutex<Arc<Login>>,
}

impl Renewer {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let mut login = Arc::clone(&*self.current.lock().await);
        if login.expires.is_some_and(|at| at <= Timestamp::now()) {
            login = tokio::spawn(Arc::clone(&self).renew(login)).await??;
        }
        let (head, body) = request.into_parts();
        let again = body
            .try_clone()
            .map(|body| Request::from_parts(head.clone(), body));
        let response = login.client.send(Request::from_parts(head, body)).await?;
        if let (StatusCode::UNAUTHORIZED, Some(again)) = (response.status(), again) {
            let renewed = tokio::spawn(self.renew(Arc::clone(&login))).await??;
            if renewed.credentials != login.credentials {
                return Ok(renewed.client.send(again).await?);
            }
        }
        Ok(response)
    }

    /// Replaces `stale`, unless another request has. It runs as a task of its own, so that a
    /// request that gives up does not kill a slow plugin.
    async fn renew(self: Arc<Self>, stale: Arc<Login>) -> Result<Arc<Login>> {
        let mut current = self.current.lock().await;
        if Arc::ptr_eq(&current, &stale) {
            *current = Arc::new(match self.login_after(&stale).await {
                // Files may be half written, or removed once read. client-go keeps what it has too.
                Err(_) if self.source.has_files() => Login {
                    client: stale.client.clone(),
                    credentials: stale.credentials.clone(),
                    expires: Some(Timestamp::now() + REREAD_AFTER),
                },
                login => login?,
            });
        }
        Ok(Arc::clone(&current))
    }

    async fn login_after(&self, stale: &Login) -> Result<Login> {
        let (credentials, expires) = self.source.load(&self.env, &self.events).await?;
        let client = match credentials == stale.credentials {
            true => stale.client.clone(),
            false => self.endpoint.client(&credentials)?,
        };
        Ok(Login {
            client,
            credentials,
            expires,
        })
    }
}
