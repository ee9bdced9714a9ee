//! A plugin's requests to the cluster, and the record of those that changed it.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;

use super::write_gate::WriteGate;
use crate::capability::kube::cursor;
use crate::outside::KubeOperation;
use crate::sandbox::bindings::{ErrorKind, Fault};
use crate::sandbox::limits::{MESSAGE_BYTES, mebibytes};
use cluster::wait::{Verdict, WaitEngine};
use cluster::{ApiType, Cluster, KubeObject, locked};
use diagnostics::{Error, Events, code};

/// One write that a plugin made to the cluster.
#[derive(Debug, Clone, Serialize)]
pub struct PluginWrite {
    pub chart: String,
    pub verb: &'static str,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// One call's connection to the cluster.
pub struct ClusterAccess {
    pub cluster: Cluster,
    pub engine: WaitEngine,
    pub chart: String,
    pub changes: Arc<Mutex<Vec<PluginWrite>>>,
    pub events: Events,
    /// Only an action has one, since only an action may write.
    pub write_gate: Option<WriteGate>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error.code {
            code::cluster::NOT_FOUND => ErrorKind::NotFound,
            code::cluster::CONFLICT => ErrorKind::Conflict,
            code::cluster::UNREACHABLE => ErrorKind::Unavailable,
            _ => ErrorKind::Failed,
        };
        Self {
            kind,
            message: error.message.clone(),
            hint: error.hint.clone(),
        }
    }
}

impl ClusterAccess {
    pub(super) async fn resolve(&self, resource: &str) -> Result<ApiType, Fault> {
        // The grant was checked for this spelling, so no alias may stand in for it.
        let kind = self
            .cluster
            .resolve(resource)
            .await?
            .filter(|kind| kind.name() == resource);
        kind.ok_or_else(|| {
            Fault::new(
                ErrorKind::NotFound,
                format!("the cluster has no type `{resource}`"),
            )
        })
    }

    pub(super) async fn perform(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault> {
        if let Some(gate) = self.write_gate.as_ref().filter(|_| operation.writes()) {
            gate.pass().await?;
        }
        let answer = self.send(kind, namespace, operation).await?;
        if operation.writes() && answer != false {
            let name = operation.name().unwrap_or(answer.name());
            locked(&self.changes).push(PluginWrite {
                chart: self.chart.clone(),
                verb: operation.verb(),
                resource: kind.name(),
                namespace: namespace.map(str::to_owned),
                name: name.to_owned(),
            });
        }
        Ok(answer)
    }

    async fn send(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault> {
        let objects = self.cluster.objects(kind, namespace);
        Ok(match operation {
            KubeOperation::Get { name } => objects.get(name).await?.into(),
            KubeOperation::List { selector }
            | KubeOperation::Watch {
                selector,
                cursor: None,
            } => objects.list(selector).await?.into(),
            KubeOperation::Watch {
                selector,
                cursor: Some(known),
            } => objects
                .until_listed(selector, |now| cursor(now) != *known)
                .await?
                .into(),
            KubeOperation::Log {
                name,
                container,
                tail_lines,
            } => {
                let (namespace, container) = (namespace.unwrap_or_default(), container.as_deref());
                let log = (self.cluster)
                    .pod_log_bytes(namespace, name, container, *tail_lines, MESSAGE_BYTES + 1)
                    .await?;
                if log.len() > MESSAGE_BYTES {
                    let limit = mebibytes(MESSAGE_BYTES);
                    return Err(Fault::failed(format!(
                        "the log of Pod/{name} is over the limit of {limit}"
                    )));
                }
                String::from_utf8_lossy(&log).into()
            }
            KubeOperation::Create { object } => objects.create(object).await?,
            KubeOperation::Patch { name, patch } => objects.merge_patch(name, patch).await?,
            KubeOperation::Delete {
                name,
                uid,
                propagation,
            } => objects
                .delete(name, uid.as_deref(), *propagation)
                .await?
                .into(),
            KubeOperation::WaitGone { name, uid } => {
                let is_another = |it: &Value| {
                    uid.as_ref()
                        .is_some_and(|uid| it["metadata"]["uid"] != *uid)
                };
                objects
                    .until_metadata(name, |object| object.is_none_or(is_another))
                    .await?
                    .into()
            }
            KubeOperation::WaitReady { name } => match self
                .engine
                .object_ready(kind, namespace, name, &self.events)
                .await?
            {
                Verdict::Ready => Value::Null,
                Verdict::Waiting(why) | Verdict::Stuck(why) | Verdict::Failed(why) => {
                    return Err(Fault::failed(format!("{}/{name}: {why}", kind.kind)));
                }
            },
        })
    }
}
