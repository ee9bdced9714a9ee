//! The connection to a cluster.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::OnceCell;

use crate::endpoint::Endpoint;
use crate::kubeconfig::{Identity, KubeOptions};
use crate::transport::{ApiRequest, Backoff, Transport};
use crate::{ApiType, Objects, client, locked};
use diagnostics::code::cluster as code;
use diagnostics::{Error, Events, Result};
use fetch::Env;

/// How long the first contact may take. A wrong address should fail quickly.
const FIRST_CONTACT: Duration = Duration::from_secs(20);

/// A connection to one cluster under one identity.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub transport: Arc<Transport>,
    identity: Identity,
    env: Env,
    pub types: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<ApiType>>>>>,
    namespaces: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
}

impl Cluster {
    /// Connects, and proves that the server answers and accepts the credential.
    pub async fn connect(options: &KubeOptions, env: &Env, events: &Events) -> Result<Self> {
        let (source, identity) = options.load(env)?;
        let endpoint = Endpoint::new(&source, env, events)?;
        let server = endpoint.server.clone();
        let client = client::connect(endpoint, source, env, events).await?;
        let cluster = Self::new(client, server, identity, env, events);
        probe(&cluster.0.transport).await.map(|()| cluster)
    }

    /// A cluster behind a client that is already set up.
    pub fn new(
        client: kube::Client,
        server: String,
        identity: Identity,
        env: &Env,
        events: &Events,
    ) -> Self {
        Self(Arc::new(Shared {
            transport: Arc::new(Transport::new(client, server, events.clone())),
            identity,
            env: env.clone(),
            types: Mutex::default(),
            namespaces: Mutex::default(),
        }))
    }

    /// The environment variables of the run that connected.
    pub fn env(&self) -> &Env {
        &self.0.env
    }

    /// The bare client, which repeats a request only to renew its credentials.
    pub fn client(&self) -> kube::Client {
        self.0.transport.client.clone()
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.0.transport.server
    }

    /// How far away the API server is: the time of its quickest answer.
    pub fn round_trip(&self) -> Duration {
        locked(&self.0.transport.round_trip).unwrap_or_default()
    }

    /// The environment that gives a `helm` child this cluster and identity. It may name a file
    /// that lasts only as long as the connection.
    pub fn helm_env(&self) -> Result<Vec<(OsString, OsString)>> {
        self.0.identity.helm_env()
    }

    /// The same for any program. The file that it names lasts as long as the second value.
    pub fn pinned_env(&self) -> Result<(Vec<(OsString, OsString)>, tempfile::NamedTempFile)> {
        self.0.identity.pinned_env()
    }

    /// The objects of a type in one namespace, or in all. A cluster-wide type ignores `namespace`.
    pub fn objects(&self, kind: &ApiType, namespace: Option<&str>) -> Objects {
        Objects {
            transport: self.0.transport.clone(),
            kind: kind.clone(),
            namespace: namespace.filter(|_| kind.namespaced).map(str::to_owned),
        }
    }

    /// Creates a namespace as Helm would, unless it exists or we may not look.
    pub async fn ensure_namespace(&self, name: &str) -> Result<()> {
        let once = Arc::clone(locked(&self.0.namespaces).entry(name.into()).or_default());
        once.get_or_try_init(|| self.create_namespace(name)).await?;
        Ok(())
    }

    async fn create_namespace(&self, name: &str) -> Result<()> {
        let namespaces = self.objects(&ApiType::namespaces(), None);
        match namespaces.get(name).await {
            Ok(None) => {}
            Err(error) if error.code != code::FORBIDDEN => return Err(error),
            _ => return Ok(()),
        }
        let metadata = json!({"name": name, "labels": {"name": name}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        match namespaces.create(&namespace).await {
            Err(error) if error.code != code::CONFLICT => {
                Err(error.context(format!("namespace `{name}` does not exist")))
            }
            _ => Ok(()),
        }
    }
}

/// Asks for something that every known user may read, and an anonymous one may not.
async fn probe(transport: &Transport) -> Result<()> {
    let call = ApiRequest::get("/api".to_owned(), "reach the cluster".to_owned());
    let attempts = async {
        let mut backoff = Backoff::default();
        loop {
            match transport.fetch_once(&call).await {
                Ok(_) => return Ok(()),
                Err(failure) if failure.after.is_some() => backoff.pause(failure.after).await,
                Err(failure) if failure.error.code == code::FORBIDDEN => {
                    let message = "the cluster does not know this identity";
                    let hint = "give the kubeconfig's user a credential, or pass `--bearer-token`";
                    let error = Error::new(code::UNAUTHORIZED, message).hint(hint);
                    return Err(error.details(failure.error.details.clone()));
                }
                Err(failure) => return Err(failure.error),
            }
        }
    };
    tokio::time::timeout(FIRST_CONTACT, attempts)
        .await
        .unwrap_or_else(|elapsed| Err(transport.broken(&call, &elapsed).error))
}
