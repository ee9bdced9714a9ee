//! A case's scripted replies, in place of the cluster, the network and the environment.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::outside::{HttpRequest, KubeOperation, Outside};
use crate::sandbox::bindings::http::Response;
use crate::sandbox::bindings::{ErrorKind, Fault};
use cluster::{ApiType, locked};

const CALLS: [&str; 10] = [
    "kube.get",
    "kube.list",
    "kube.create",
    "kube.patch",
    "kube.delete",
    "kube.wait-gone",
    "kube.wait-ready",
    "kube.watch",
    "http.send",
    "pod-log.read",
];

/// One call that the plugin is expected to make, and its answer.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptStep {
    call: String,
    #[serde(default)]
    args: Map<String, Value>,
    #[serde(default)]
    reply: Value,
    error: Option<Failure>,
    #[serde(skip)]
    response: Option<Response>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Failure {
    #[serde(with = "Kind")]
    kind: ErrorKind,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
#[serde(remote = "ErrorKind", rename_all = "kebab-case")]
enum Kind {
    Invalid,
    Denied,
    NotFound,
    Conflict,
    TimedOut,
    Unavailable,
    Failed,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HttpReply {
    status: Option<u16>,
    headers: BTreeMap<String, Value>,
    body: Value,
    body_file: Option<String>,
}

impl ScriptStep {
    /// Checks that the reply suits the call, and reads a `body_file` from `folder`.
    pub fn prepare(&mut self, folder: &Path) -> Result<(), String> {
        let call = self.call.as_str();
        let wanted = match (call, &self.reply) {
            _ if !CALLS.contains(&call) => {
                return Err(format!("`{call}` is not one of {}", CALLS.join(", ")));
            }
            ("http.send", reply) => {
                self.response = Some(
                    response(reply, folder)
                        .map_err(|why| format!("in the reply to {call}: {why}"))?,
                );
                return Ok(());
            }
            (_, Value::Null)
            | ("kube.list" | "kube.watch", Value::Array(_))
            | ("kube.delete", Value::Bool(_))
            | ("pod-log.read", Value::String(_))
            | ("kube.get" | "kube.create" | "kube.patch", Value::Object(_)) => return Ok(()),
            ("kube.list" | "kube.watch", _) => "a list of objects",
            ("pod-log.read", _) => "text",
            ("kube.delete", _) => "true or false",
            ("kube.wait-gone" | "kube.wait-ready", _) => "left out",
            _ => "an object",
        };
        Err(format!("the reply to {call} must be {wanted}"))
    }
}

fn response(reply: &Value, folder: &Path) -> Result<Response, String> {
    let reply = Option::<HttpReply>::deserialize(reply)
        .map_err(|cause| cause.to_string())?
        .unwrap_or_default();
    let text = |value: Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok(Response {
        status: reply.status.unwrap_or(200),
        headers: reply
            .headers
            .into_iter()
            .map(|(name, value)| (name.to_lowercase(), text(value)))
            .collect(),
        body: match reply.body_file {
            Some(file) => std::fs::read(folder.join(&file))
                .map_err(|cause| format!("cannot read {file}: {cause}"))?,
            None => text(reply.body).into(),
        },
    })
}

/// The calls that are still to come.
pub struct Script {
    steps: Mutex<VecDeque<ScriptStep>>,
    env: BTreeMap<String, String>,
    /// The first call that was not the expected one. All later calls fail too.
    deviation: Mutex<Option<String>>,
}

impl Script {
    pub fn new(steps: &[ScriptStep], env: &BTreeMap<String, String>) -> Self {
        Self {
            steps: Mutex::new(steps.iter().cloned().collect()),
            env: env.clone(),
            deviation: Mutex::default(),
        }
    }

    /// How the plugin departed from the script, if it did.
    pub fn deviation(&self) -> Option<String> {
        let unmade = || {
            locked(&self.steps)
                .front()
                .map(|step| format!("it never called {}", describe(step)))
        };
        let deviation = locked(&self.deviation).clone();
        deviation.or_else(unmade)
    }

    fn next(&self, call: &str, args: &Value) -> Result<ScriptStep, Fault> {
        let mut deviation = locked(&self.deviation);
        let why = match locked(&self.steps)
            .pop_front()
            .filter(|_| deviation.is_none())
        {
            Some(step)
                if step.call == call
                    && step.args.iter().all(|(key, it)| contains(&args[key], it)) =>
            {
                return match &step.error {
                    Some(failure) => Err(Fault::new(failure.kind, &failure.message)),
                    None => Ok(step),
                };
            }
            Some(step) => format!("expected {}, but it called {call} {args}", describe(&step)),
            None => format!("expected no more calls, but it called {call} {args}"),
        };
        deviation.get_or_insert(why);
        Err(Fault::failed("the case does not expect this call"))
    }
}

fn describe(step: &ScriptStep) -> String {
    format!("{} {}", step.call, Value::Object(step.args.clone()))
}

/// Whether `actual` has all that `expected` names. Text that holds JSON is compared as JSON.
fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, it)| contains(&actual[key], it))
        }
        (Value::Array(actual), Value::Array(items)) => {
            actual.len() == items.len()
                && actual
                    .iter()
                    .zip(items)
                    .all(|(actual, it)| contains(actual, it))
        }
        (Value::String(text), Value::Object(_) | Value::Array(_)) => serde_json::from_str(text)
            .is_ok_and(|json: Value| !json.is_string() && contains(&json, expected)),
        _ => actual == expected,
    }
}

#[async_trait]
impl Outside for Script {
    async fn resolve(&self, resource: &str) -> Result<ApiType, Fault> {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        Ok(ApiType {
            group: group.into(),
            version: "v1".into(),
            kind: plural.into(),
            plural: plural.into(),
            namespaced: true,
        })
    }

    async fn kube(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault> {
        let (call, mut args, otherwise) = match operation {
            KubeOperation::Get { name } => ("get", json!({"name": name}), Value::Null),
            KubeOperation::List { selector } => ("list", json!({"selector": selector}), json!([])),
            KubeOperation::Watch { selector, .. } => {
                ("watch", json!({"selector": selector}), json!([]))
            }
            KubeOperation::Create { object } => (
                "create",
                json!({"name": object["metadata"]["name"], "object": object}),
                object.clone(),
            ),
            KubeOperation::Patch { name, patch } => (
                "patch",
                json!({"name": name, "patch": patch}),
                patch.clone(),
            ),
            KubeOperation::Delete {
                name,
                uid,
                propagation,
            } => {
                let propagation = format!("{propagation:?}").to_lowercase();
                let args = json!({"name": name, "uid": uid, "propagation": propagation});
                ("delete", args, json!(true))
            }
            KubeOperation::WaitGone { name, uid } => {
                ("wait-gone", json!({"name": name, "uid": uid}), Value::Null)
            }
            KubeOperation::WaitReady { name } => ("wait-ready", json!({"name": name}), Value::Null),
            KubeOperation::Log {
                name,
                container,
                tail_lines,
            } => {
                let args = json!({"namespace": namespace, "pod": name, "container": container, "tail_lines": tail_lines});
                return Ok(self.next("pod-log.read", &args)?.reply);
            }
        };
        args["resource"] = kind.name().into();
        args["namespace"] = namespace.into();
        let step = self.next(&format!("kube.{call}"), &args)?;
        Ok(if step.reply.is_null() {
            otherwise
        } else {
            step.reply
        })
    }

    async fn http(&self, request: &HttpRequest) -> Result<Response, Fault> {
        let headers: BTreeMap<_, _> = request
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
            .collect();
        let args = json!({
            "method": request.method.as_str(),
            "url": request.url.as_str(),
            "headers": headers,
            "body": String::from_utf8_lossy(&request.body),
        });
        let response = self.next("http.send", &args)?.response;
        response.ok_or_else(|| Fault::failed("the case has no reply"))
    }

    fn env(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }
}
