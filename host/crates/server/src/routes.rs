//! The routes, and the checks that a request passes before any of its body is read.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::{Instrument, Span, field};
use uuid::Uuid;

use crate::actions::{self, Action};
use crate::answer::Answer;
use crate::call::Call;
use crate::identity::Identity;
use crate::query::Query;
use crate::state::Server;
use diagnostics::Redactor;
use manifest::MAX_INPUT_BYTES;

/// In every answer, so that a client can tell this server from Armada's.
pub const VERSION_HEADER: &str = "x-armada-run";
const VERSIONS: &str = "/versions";
const HEALTH: &str = "/api/v1.0/health";
const METRICS: &str = "/api/v1.0/metrics";
const BODY_TIME: Duration = Duration::from_secs(60);
/// A stream says something at least this often, so that proxies keep it open.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A client that is this many events behind misses some. It still gets the result.
const EVENT_BACKLOG: usize = 16_384;

pub fn router(server: Arc<Server>) -> Router {
    let versions = async || Answer::ok(json!({"v1.0": {"path": "/api/v1.0", "status": "stable"}}));
    let metrics = async |State(server): State<Arc<Server>>| {
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            server.metrics.text(),
        )
    };
    let mut router = Router::new()
        .route(VERSIONS, get(versions))
        .route(HEALTH, get(async || StatusCode::NO_CONTENT))
        .route(METRICS, get(metrics));
    for (method, path, action) in [
        (MethodFilter::GET, "status", Action::Status),
        (MethodFilter::GET, "releases", Action::Releases),
        (MethodFilter::POST, "validatedesign", Action::Validate),
        (MethodFilter::POST, "apply", Action::Apply),
        (MethodFilter::GET, "test/{first}", Action::TestRelease),
        (
            MethodFilter::GET,
            "test/{first}/{second}",
            Action::TestRelease,
        ),
        (MethodFilter::POST, "tests", Action::TestManifest),
        (MethodFilter::POST, "rollback/{release}", Action::Rollback),
    ] {
        let handler = move |State(server), request| admit(server, action, request);
        router = router.route(&format!("/api/v1.0/{path}"), on(method, handler));
    }
    let wrong_method = async |method: Method| match method {
        Method::OPTIONS => StatusCode::OK.into_response(),
        _ => no_such_method().into_response(),
    };
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || {
            Answer::refused(
                StatusCode::NOT_FOUND,
                "HTTPNotFound",
                "There is no such route",
            )
        })
        .layer(middleware::from_fn_with_state(server.clone(), identify))
        .with_state(server)
}

fn no_such_method() -> Answer {
    Answer::refused(
        StatusCode::METHOD_NOT_ALLOWED,
        "HTTPMethodNotAllowed",
        "The route has no such method",
    )
}

/// Finds out who is calling, and logs the request.
async fn identify(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let (id, began, redactor) = (Uuid::new_v4(), Instant::now(), Arc::<Redactor>::default());
    let (method, path) = (parts.method.clone(), parts.uri.path().to_owned());
    let header = |name| Some(parts.headers.get(name)?.to_str().ok()?.to_owned());
    // Armada logs a marker only if it is a UUID in its usual form.
    let marker = header("x-context-marker")
        .filter(|it| Uuid::parse_str(it).is_ok_and(|uuid| uuid.to_string() == *it));
    let end_user = header("x-end-user");
    let span =
        tracing::error_span!("request", %id, marker, user = field::Empty, end_user = field::Empty);
    let is_probe = [HEALTH, METRICS].contains(&path.as_str());
    let is_open = (is_probe || path == VERSIONS) && !server.authenticator.guards_every_route();
    let answer = async {
        let caller = match is_open {
            true => Ok(Identity::default()),
            false => {
                server
                    .authenticator
                    .identify(&parts.headers, &redactor)
                    .await
            }
        };
        let response = match caller {
            Ok(caller) => {
                let masked = |name: &Option<String>| name.as_ref().map(|name| redactor.line(name));
                Span::current()
                    .record("user", masked(&caller.user_name))
                    .record("end_user", masked(&end_user));
                parts.extensions.insert((caller, redactor.clone()));
                next.run(Request::from_parts(parts, body)).await
            }
            Err(refusal) => refusal.into_response(),
        };
        if !(is_probe && response.status().is_success()) {
            let (status, time) = (response.status().as_u16(), began.elapsed().as_millis());
            tracing::info!(
                "{}",
                redactor.line(&format!("{method} {path} {status} in {time} ms"))
            );
        }
        response
    };
    let mut response = answer.instrument(span).await;
    let headers = response.headers_mut();
    headers.insert(
        VERSION_HEADER,
        HeaderValue::from_static(env!("CARGO_PKG_VERSION")),
    );
    if !is_probe && let Ok(id) = HeaderValue::try_from(id.to_string()) {
        headers.insert("x-armada-req", id);
    }
    response
}

/// Checks the policy and the limits, and then carries out the action.
async fn admit(server: Arc<Server>, action: Action, request: Request) -> Result<Response, Answer> {
    let (mut parts, body) = request.into_parts();
    // The router passes HEAD to a GET route, and Armada's GET of `test` runs the tests.
    if parts.method == Method::HEAD && action.writes() {
        return Err(no_such_method());
    }
    let known = parts.extensions.remove::<(Identity, Arc<Redactor>)>();
    let Some((_, redactor)) =
        known.filter(|(caller, _)| server.policy.allows(action.rule(), caller))
    else {
        return Err(Answer::refused(
            StatusCode::FORBIDDEN,
            "ActionForbidden",
            "Action Forbidden",
        ));
    };
    let slots = if action.writes() {
        &server.writers
    } else {
        &server.readers
    };
    let slot = slots.clone().try_acquire_owned().map_err(|_| {
        let limit = server.settings.max_requests;
        let message = format!("the server is at its --max-requests of {limit}; try again later");
        Answer::error(StatusCode::SERVICE_UNAVAILABLE, &message).header("retry-after", "5".into())
    })?;
    let stopping = || Answer::error(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping");
    let body = server
        .stop
        .run_until_cancelled(read_body(body))
        .await
        .ok_or_else(stopping)??;
    let names = RawPathParams::from_request_parts(&mut parts, &()).await;
    let names =
        names.map_err(|_| Answer::error(StatusCode::BAD_REQUEST, "the path is not UTF-8"))?;
    let header = |name| {
        parts
            .headers
            .get(name)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
    };
    let stream = header(ACCEPT)
        .contains("text/event-stream")
        .then(|| mpsc::channel(EVENT_BACKLOG));
    let (sender, events) = stream.unzip();
    let call = Call {
        names: names.iter().map(|(_, name)| name.to_owned()).collect(),
        query: Query::parse(parts.uri.query().unwrap_or_default()),
        content_type: header(CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase(),
        body,
        server,
        redactor,
        stream: sender,
        record: Default::default(),
    };
    // In a task of its own, so that a client that hangs up does not stop it.
    let work = async move {
        let _slot = slot;
        actions::answer(action, call).await
    };
    let work = tokio::spawn(work.in_current_span());
    Ok(match events {
        Some(events) => event_stream(events, work),
        None => finished(work).await.into_response(),
    })
}

async fn read_body(body: Body) -> Result<Bytes, Answer> {
    let too_large = || {
        let message = format!("the body is larger than {} MiB", MAX_INPUT_BYTES >> 20);
        Answer::error(StatusCode::PAYLOAD_TOO_LARGE, &message)
    };
    if body.size_hint().lower() > MAX_INPUT_BYTES {
        return Err(too_large());
    }
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend(
                chunk.map_err(|_| Answer::error(StatusCode::BAD_REQUEST, "the body broke off"))?,
            );
            if bytes.len() as u64 > MAX_INPUT_BYTES {
                return Err(too_large());
            }
        }
        Ok(bytes.into())
    };
    timeout(BODY_TIME, read).await.unwrap_or_else(|_| {
        let message = format!("the body did not arrive within {} s", BODY_TIME.as_secs());
        Err(Answer::error(StatusCode::REQUEST_TIMEOUT, &message))
    })
}

async fn finished(work: JoinHandle<Answer>) -> Answer {
    let crashed = |_| Answer::error(StatusCode::INTERNAL_SERVER_ERROR, "the request ended early");
    work.await.unwrap_or_else(crashed)
}

/// Each event as `progress`, and then one `result` with the status and body of a plain answer.
fn event_stream(events: mpsc::Receiver<diagnostics::Event>, work: JoinHandle<Answer>) -> Response {
    let progress = stream::unfold(events, async |mut events| {
        let next = match timeout(KEEP_ALIVE, events.recv()).await {
            Ok(event) => Event::default()
                .event("progress")
                .data(json!(event?).to_string()),
            Err(_) => Event::default().comment(""),
        };
        Some((next, events))
    });
    let result = stream::once(async {
        let Answer { status, body, .. } = finished(work).await;
        let result = json!({"status": status.as_u16(), "body": body});
        Event::default().event("result").data(result.to_string())
    });
    let stream = Sse::new(progress.chain(result).map(Ok::<_, Infallible>));
    // Without this header nginx, the usual ingress, buffers the events.
    ([("x-accel-buffering", "no")], stream).into_response()
}
