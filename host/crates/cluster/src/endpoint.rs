//! The way to the API server: its address, the proxy and TLS.
//! Not kube's builder, which has TLS and proxy rules of its own, and leaves Nagle's algorithm on.

use std::time::Duration;

use http::header::{AUTHORIZATION, UPGRADE};
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use tower::{BoxError, Service, ServiceBuilder};
use url::{Position, Url};

use crate::credentials::{CredentialSource, Credentials, invalid};
use diagnostics::{Events, Result};
use fetch::Env;
use fetch::net::{Proxies, basic_auth, client_identity, conceal, install_crypto};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// All requests share one connection, so a dead one must be noticed.
const PING_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Endpoint {
    /// The server's URL, without a login.
    pub server: String,
    proxy: Option<Url>,
    /// For kube's layers: the base URL, impersonation, and an `auth-provider`.
    config: Config,
}

impl Endpoint {
    pub fn new(source: &CredentialSource, env: &Env, events: &Events) -> Result<Self> {
        let (cluster, user) = (&source.cluster, &source.user);
        let server = conceal(cluster.server.as_deref().unwrap_or_default(), events);
        let malformed = || invalid("server", format!("`{server}` is not an HTTPS or HTTP URL"));
        let url = Url::parse(&server).map_err(|_| malformed())?;
        if !matches!(url.scheme(), "https" | "http") {
            return Err(malformed());
        }
        let mut config = Config::new(url.as_str().parse().map_err(|_| malformed())?);
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.auth_info = user.clone();
        let proxies = Proxies::new(cluster.proxy_url.as_deref(), env, events);
        Ok(Self {
            server: server.trim_end_matches('/').to_owned(),
            proxy: proxies
                .map_err(|why| invalid("proxy-url", why))?
                .for_url(&url),
            config,
        })
    }

    /// A client that retries nothing. With an `auth-provider`, building it may block.
    pub fn client(&self, credentials: &Credentials) -> Result<Client> {
        install_crypto();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let Some(proxy) = &self.proxy else {
            return self.client_over(tcp, credentials);
        };
        let address = format!(
            "{}://{}",
            proxy.scheme(),
            &proxy[Position::BeforeHost..Position::AfterPort]
        );
        let address: Uri = address.parse().map_err(|why| invalid("proxy-url", why))?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decode(proxy.username());
        let password = decode(proxy.password().unwrap_or_default());
        let has_login = !(user.is_empty() && password.is_empty());
        if proxy.scheme() == "socks5h" {
            let socks = SocksV5::new(address, tcp);
            return match has_login {
                true => self.client_over(socks.with_auth(user, password), credentials),
                false => self.client_over(socks, credentials),
            };
        }
        // As in Go, the server's authority must vouch for an HTTPS proxy too.
        let tls = credentials.trusted.clone().client_config(None);
        let tls = tls.map_err(|why| invalid("proxy-url", why))?;
        let to_proxy = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http();
        let mut tunnel = Tunnel::new(address, to_proxy.enable_http1().wrap_connector(tcp));
        if has_login && let Ok(login) = HeaderValue::try_from(basic_auth(&user, &password)) {
            tunnel = tunnel.with_auth(login);
        }
        self.client_over(tunnel, credentials)
    }

    fn client_over<C>(&self, connector: C, credentials: &Credentials) -> Result<Client>
    where
        C: Service<Uri> + Clone + Send + Sync + 'static,
        C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
        C::Future: Send + 'static,
        C::Error: Into<BoxError>,
    {
        let identity = credentials.certificate.as_ref();
        let identity = identity.map(|(certificate, key)| client_identity(certificate, key));
        let identity = identity
            .transpose()
            .map_err(|why| invalid("client-certificate", why))?;
        let tls = credentials.trusted.clone().client_config(identity);
        let tls = tls.map_err(|why| invalid("server", why))?;
        let name = self.config.tls_server_name.clone().map(TryInto::try_into);
        let name = name
            .transpose()
            .map_err(|why| invalid("tls-server-name", why))?;
        let [multiplexed, separate] = [true, false].map(|multiplexes| {
            let mut https = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http();
            if let Some(name) = name.clone() {
                https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
            }
            let mut connector = TimeoutConnector::new(match multiplexes {
                true => https
                    .enable_all_versions()
                    .wrap_connector(connector.clone()),
                false => https.enable_http1().wrap_connector(connector.clone()),
            });
            connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
            Builder::new(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .timer(TokioTimer::new())
                .http2_keep_alive_interval(PING_AFTER)
                .http2_keep_alive_timeout(PING_AFTER)
                .build(connector)
        });
        // HTTP/2 spares a new request the two round trips of a new connection. But a server limits the
        // streams of one connection, which watches would use up, and a port-forward needs HTTP/1.1.
        let pool = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let is_watch = request
                .uri()
                .query()
                .is_some_and(|query| query.starts_with("watch=true"));
            match is_watch || request.headers().contains_key(UPGRADE) {
                true => separate.request(request),
                false => multiplexed.request(request),
            }
        });

        let mut config = self.config.clone();
        let provider = match config.auth_info.auth_provider {
            Some(_) => config
                .auth_layer()
                .map_err(|why| invalid("auth-provider", why))?,
            None => None,
        };
        if let (None, Some(mut value)) = (&provider, credentials.authorization.clone()) {
            value.set_sensitive(true);
            config.headers.push((AUTHORIZATION, value));
        }
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(provider)
            .layer(
                config
                    .extra_headers_layer()
                    .map_err(|why| invalid("as", why))?,
            )
            .map_err(BoxError::from)
            .service(pool);
        Ok(Client::new(service, "default"))
    }
}
