//! Which rule judges which kind. Each operator has a file.

mod argo_rollouts;
mod cert_manager;
mod cloudnative_pg;
mod cluster_api;
mod crossplane;
mod eck;
mod external_secrets;
mod gateway_api;
mod generic;
mod keda;
mod knative;
mod mariadb;
mod prometheus;
mod rabbitmq;
mod rook;
mod strimzi;

use armada_run_sdk::Verdict;

use crate::Settings;
use crate::resource::{Check, Resource, require};

/// Judges a resource by the rule for its kind.
pub fn judge(resource: Resource, settings: &Settings) -> Check {
    require(!resource.has("/metadata/deletionTimestamp"), || {
        "it is being deleted".into()
    })?;
    let checked = by_kind(resource, settings);
    // Whatever a rule looks at, a status that says it is of an older generation ends no wait.
    if matches!(checked, Ok(()) | Err(Verdict::Failed(_))) {
        resource.require_fresh()?;
    }
    checked
}

fn by_kind(resource: Resource, settings: &Settings) -> Check {
    match (resource.api().0, resource.text("/kind")) {
        ("argoproj.io", "Rollout") => argo_rollouts::rollout(resource),
        ("ceph.rook.io", "CephCluster") => rook::cluster(resource, settings),
        ("ceph.rook.io", "CephObjectStore") => rook::object_store(resource),
        ("cert-manager.io", "Certificate") => cert_manager::certificate(resource),
        ("cert-manager.io", "Issuer" | "ClusterIssuer") => cert_manager::issuer(resource),
        ("cluster.x-k8s.io", "Cluster") => cluster_api::cluster(resource),
        ("cluster.x-k8s.io", "Machine") => cluster_api::machine(resource),
        ("cluster.x-k8s.io", "MachineDeployment") => cluster_api::machine_deployment(resource),
        ("elasticsearch.k8s.elastic.co", "Elasticsearch") => eck::elasticsearch(resource, settings),
        ("external-secrets.io", "ExternalSecret") => external_secrets::secret(resource),
        ("external-secrets.io", "ClusterExternalSecret") => {
            external_secrets::cluster_secret(resource)
        }
        ("external-secrets.io", "SecretStore" | "ClusterSecretStore" | "PushSecret") => {
            external_secrets::store(resource)
        }
        ("gateway.networking.k8s.io", "Gateway") => gateway_api::gateway(resource),
        ("gateway.networking.k8s.io", "GatewayClass") => gateway_api::class(resource),
        ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute") => gateway_api::route(resource),
        ("k8s.mariadb.com", "MariaDB") => mariadb::server(resource),
        ("kafka.strimzi.io", _) => strimzi::any(resource, settings),
        ("keda.sh", "ScaledObject" | "ScaledJob") => keda::scaled(resource),
        ("monitoring.coreos.com", "Prometheus") => prometheus::server(resource),
        ("postgresql.cnpg.io", "Cluster") => cloudnative_pg::cluster(resource),
        ("rabbitmq.com", "RabbitmqCluster") => rabbitmq::cluster(resource),
        ("serving.knative.dev", "Service") => knative::service(resource),
        ("operator.knative.dev", _) => knative::installation(resource),
        _ if crossplane::owns(resource) => crossplane::any(resource),
        _ => generic::any(resource),
    }
}
