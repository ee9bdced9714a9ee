//! Opens a connection to Tiller: at its address, or to its pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use tokio::net::TcpStream;

use super::options::TillerOptions;
use super::tls::{self, Handshake, TillerStream};
use crate::objects::has_condition;
use cluster::{ApiType, Cluster, KubeObject};
use diagnostics::{Error, Result, causes, code};

const PODS: &str = "app=helm,name=tiller";
const WHERE_HINT: &str =
    "name Tiller's namespace with --tiller-namespace, or its address with --tiller-host";
const PROBE: Duration = Duration::from_secs(3);

/// Connects to Tiller. Its pod is looked for at each connection, since a site may replace it.
pub(super) struct Dialer {
    cluster: Cluster,
    host: Option<String>,
    port: u16,
    namespace: String,
    tls: Option<Handshake>,
}

impl Dialer {
    pub(super) fn new(options: &TillerOptions, cluster: &Cluster) -> Result<Self> {
        let (host, port) = options.address(cluster.env())?.unzip();
        let name = host.as_deref().unwrap_or("127.0.0.1");
        let tls = (options.tls.enable || options.tls.verify)
            .then(|| Handshake::new(&options.tls, name, cluster.env()));
        Ok(Self {
            cluster: cluster.clone(),
            tls: tls.transpose()?,
            host,
            port: port.unwrap_or(options.pod_port()),
            namespace: options.namespace(cluster.env()).to_owned(),
        })
    }

    /// Completes "Tiller at …".
    pub(super) fn address(&self) -> String {
        match &self.host {
            Some(host) if host.contains(':') => format!("[{host}]:{}", self.port),
            Some(host) => format!("{host}:{}", self.port),
            None => format!("port {} of its pod in `{}`", self.port, self.namespace),
        }
    }

    pub(super) async fn dial(&self) -> Result<TillerStream> {
        let stream = self.plain().await?;
        let Some(handshake) = &self.tls else {
            return Ok(stream);
        };
        let explain = |error| {
            tls::refusal(&error, &self.address()).unwrap_or_else(|| self.unreachable(&error))
        };
        handshake.secure(stream).await.map_err(explain)
    }

    /// Whether Tiller speaks TLS and we do not. All that it does then is hang up.
    pub(super) async fn lacks_tls(&self) -> bool {
        let probe = async {
            let secured = Handshake::anonymous()
                .ok()?
                .secure(self.plain().await.ok()?)
                .await;
            let Err(error) = secured else {
                return Some(true);
            };
            Some(matches!(
                error.get_ref()?.downcast_ref::<rustls::Error>()?,
                rustls::Error::AlertReceived(_)
            ))
        };
        self.tls.is_none() && tokio::time::timeout(PROBE, probe).await == Ok(Some(true))
    }

    pub(super) fn unreachable(&self, cause: &dyn std::error::Error) -> Error {
        let root = std::iter::successors(Some(cause), |cause| cause.source()).last();
        let message = format!(
            "no connection to Tiller at {}: {}",
            self.address(),
            root.unwrap_or(cause)
        );
        Error::new(code::tiller::UNREACHABLE, message)
            .hint("see that Tiller is running there, and run again")
    }

    async fn plain(&self) -> Result<TillerStream> {
        match &self.host {
            Some(host) => self.tcp(host).await,
            None => self.through_pod().await,
        }
    }

    async fn tcp(&self, host: &str) -> Result<TillerStream> {
        let connected = TcpStream::connect((host, self.port)).await;
        let stream = connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        Ok(Box::new(stream.map_err(|error| self.unreachable(&error))?))
    }

    async fn through_pod(&self) -> Result<TillerStream> {
        let pod = self.ready_pod().await?;
        let name = pod.name();
        let pods = kube::Api::<Pod>::namespaced(self.cluster.client(), &self.namespace);
        match pods.portforward(name, &[self.port]).await {
            Ok(mut forwarder) => match forwarder.take_stream(self.port) {
                Some(stream) => Ok(Box::new(stream)),
                None => Err(Error::new(
                    code::run::INTERNAL,
                    "the port-forward has no stream",
                )),
            },
            Err(kube::Error::Api(status)) if status.code == 403 => {
                let in_cluster = self.cluster.env().text("KUBERNETES_SERVICE_HOST").is_some();
                if let Some(address) = pod["status"]["podIP"].as_str().filter(|_| in_cluster) {
                    return self.tcp(address).await;
                }
                let message = format!("not allowed to forward a port to Tiller's pod `{name}`");
                let right = format!(
                    "`get` and `create` on pods/portforward in `{}`",
                    self.namespace
                );
                let hint = format!("grant {right}, or give --tiller-host");
                Err(Error::new(code::cluster::FORBIDDEN, message).hint(hint))
            }
            Err(error) => Err(Error::new(
                code::tiller::UNREACHABLE,
                format!(
                    "cannot forward a port to Tiller's pod `{name}`: {}",
                    reason(&error)
                ),
            )
            .hint("see that the API server can reach its node, or give --tiller-host")),
        }
    }

    async fn ready_pod(&self) -> Result<Value> {
        let pods = self
            .cluster
            .objects(&ApiType::pods(), Some(&self.namespace))
            .list(PODS)
            .await?;
        let is_ready = |pod: &&Value| !pod.is_terminating() && has_condition(pod, "Ready");
        if let Some(pod) = pods.iter().find(is_ready) {
            return Ok(pod.clone());
        }
        let namespace = &self.namespace;
        let missing = |message: String| Error::new(code::tiller::NOT_FOUND, message);
        if pods.is_empty() {
            let message = format!("no pod in `{namespace}` has Tiller's labels, {PODS}");
            return Err(missing(message).hint(WHERE_HINT));
        }
        let hint = format!("`kubectl describe pods -n {namespace} -l {PODS}` says why");
        Err(missing(format!("Tiller's pod in `{namespace}` is not ready")).hint(hint))
    }
}

fn reason(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => causes(other),
    }
}
