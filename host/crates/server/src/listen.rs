//! Accepts connections, within limits, until the server is stopped.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::answer::Answer;
use crate::conf::ArmadaConf;
use crate::routes::router;
use crate::state::{Server, ServerSettings};
use crate::tls::TlsFiles;
use diagnostics::{Error, Result, code};
use engine::Runner;

/// For a TLS handshake, and for a request's headers.
const HEADER_TIME: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Half of the usual limit on descriptors, which leaves the rest to runs.
const MAX_CONNECTIONS: usize = 512;
/// How long a connection stays open after its last response, so that the client can read it.
const LINGER: Duration = Duration::from_secs(2);

/// Serves until `stop` is cancelled, and returns once every run has wound down.
pub async fn serve(
    settings: ServerSettings,
    conf: ArmadaConf,
    runner: Runner,
    stop: CancellationToken,
) -> Result<()> {
    let server = Arc::new(Server::new(settings, conf, runner, stop.clone())?);
    let tls = server
        .settings
        .tls
        .as_ref()
        .map(TlsFiles::acceptor)
        .transpose()?;
    let address = server.settings.listen;
    let unbound = |error| {
        Error::new(
            code::server::CONFIG,
            format!("cannot listen on {address}: {error}"),
        )
        .hint("choose another address with --listen")
    };
    let listener = TcpListener::bind(address).await.map_err(unbound)?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!(
        "listening on {scheme}://{}",
        listener.local_addr().map_err(unbound)?
    );

    let (router, mut connections) = (router(server.clone()), JoinSet::new());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::error!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        if connections.len() >= MAX_CONNECTIONS {
            tracing::warn!("refused a connection, since {MAX_CONNECTIONS} are open");
            if let (None, Ok(mut stream)) = (&tls, stream.into_std()) {
                let busy = raw_error(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "too many connections are open",
                );
                let _ = std::io::Write::write(&mut stream, busy.as_bytes());
            }
            continue;
        }
        let (router, stop, tls) = (router.clone(), stop.clone(), tls.clone());
        connections.spawn(async move {
            let Some(tls) = tls else {
                return serve_connection(stream, router, stop).await;
            };
            if let Ok(Ok(stream)) = timeout(HEADER_TIME, tls.accept(stream)).await {
                serve_connection(stream, router, stop).await;
            }
        });
    }
    drop(listener);
    server.idle().await;
    drop(timeout(LINGER, connections.join_all()).await);
    Ok(())
}

/// Answers the requests of one connection.
async fn serve_connection(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    stop: CancellationToken,
) {
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        router.clone().oneshot(request.map(Body::new))
    });
    let ended = {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(&mut stream), service);
        let mut connection = std::pin::pin!(connection);
        match stop.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
                return;
            }
        }
    };
    let close = async {
        if ended.is_err_and(|error| error.is_timeout()) {
            let message = format!(
                "no request's headers arrived within {} s",
                HEADER_TIME.as_secs()
            );
            stream
                .write_all(raw_error(StatusCode::REQUEST_TIMEOUT, &message).as_bytes())
                .await?;
            stream.shutdown().await?;
        }
        // Closing on a body that was refused unread would reset the connection, and lose the refusal.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    drop(timeout(LINGER, close).await);
}

/// A whole HTTP error response, for a connection on which no request has been read.
fn raw_error(status: StatusCode, message: &str) -> String {
    let body = Answer::error(status, message).body.to_string();
    let length = body.len();
    format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
    )
}
