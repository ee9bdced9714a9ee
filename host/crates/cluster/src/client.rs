//! The HTTP client for the API server.

use std::time::Duration;

use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client that retries nothing. Building it runs the kubeconfig's credential program, if any.
///
/// kube's builder leaves Nagle's algorithm on, which holds back the first request of each new
/// connection for 40 ms. So we use it only behind a proxy, whose tunnel it knows how to open.
pub(super) fn build(mut config: Config) -> kube::Result<Client> {
    fetch::net::install_crypto();
    if config.proxy_url.is_some() {
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let credentials = config.auth_layer()?;
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let pool = Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(credentials)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, config.default_namespace))
}
