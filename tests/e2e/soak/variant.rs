//! The chart of the random histories: its good variants, and the stages at which it can fail.

use std::collections::BTreeMap;

use crate::drift::widget;
use crate::support::*;

pub const VARIANTS: usize = 3;

/// Each variant differs from the others in every object, in the ways that Helm's patches get wrong.
pub fn chart(s: &Scenario, variant: usize) -> Chart {
    let handler = ["httpGet", "tcpSocket", "grpc"][variant];
    let web = deployment("web")
        .replicas(1 + variant as u32 % 2)
        .set(
            "spec.template.spec.volumes",
            json!([{"name": "tmp", "emptyDir": {}}]),
        )
        .set(
            "spec.template.spec.containers.0.readinessProbe",
            json!({handler: {"port": 80}}),
        )
        .set(
            "spec.template.spec.containers.0.volumeMounts",
            json!([{"name": "tmp", "mountPath": format!("/{variant}")}]),
        );
    let account =
        Object::new("v1", "ServiceAccount", "hook").annotation("helm.sh/hook-weight", "-1");
    Chart::new("web")
        .with(web)
        .with(service("web").set(
            "spec.ports",
            json!([{"name": "http", "port": 80 + variant}]),
        ))
        .with(secret("key"))
        .with(config_map(&format!("settings-{variant}")))
        .with(claim(&claim_name(variant)))
        .with(widget(
            s,
            json!({"size": variant, format!("only-{variant}"): true}),
        ))
        .with(hook(account, "pre"))
        .with(hook(job("pre"), "pre").outcome(Outcome::Succeeded))
        .with(hook(job("post"), "post").outcome(Outcome::Succeeded))
        .value("version", variant.to_string())
        .value("password", format!("password-number-{variant}"))
}

fn claim_name(variant: usize) -> String {
    format!("data-{}", variant.min(1))
}

fn hook(object: Object, when: &str) -> Object {
    object
        .hook(&format!("{when}-install,{when}-upgrade"))
        .annotation("helm.sh/hook-delete-policy", "hook-succeeded")
}

/// The custom resource, as kubectl names it.
pub fn widgets(s: &Scenario) -> String {
    format!("widgets.{}.example.org", s.namespace)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Render,
    PreHook,
    RejectedObject,
    PostHook,
    Wait,
    Action,
}

impl Stage {
    pub const ALL: [Self; 6] = [
        Self::Render,
        Self::PreHook,
        Self::RejectedObject,
        Self::PostHook,
        Self::Wait,
        Self::Action,
    ];

    pub fn failing(self, chart: Chart) -> Chart {
        match self {
            Self::Render => chart.file("templates/bad.yaml", "{{ fail \"no\" }}"),
            Self::PreHook => chart.with(hook(job("pre"), "pre").outcome(Outcome::Failed)),
            Self::RejectedObject => {
                chart.with(service("zz-refused").set("spec.ports", json!([{"port": 70000}])))
            }
            Self::PostHook => chart.with(hook(job("post"), "post").outcome(Outcome::Failed)),
            // As on a real node, an image that is invalid stays so: no good variant has this one.
            Self::Wait => chart.outcome(Outcome::InvalidImage).value("version", "bad"),
            Self::Action => {
                let create = json!([{"type": "job", "name": "check"}]);
                chart
                    .with(cron_job("check").outcome(Outcome::Failed))
                    .set("upgrade.post.create", create)
            }
        }
    }

    /// The chart with a pod, labelled `hangs`, that holds the run at this stage.
    pub fn hanging(self, chart: Chart) -> Chart {
        let object = match self {
            Self::PreHook => hook(job("pre"), "pre"),
            Self::PostHook => hook(job("post"), "post"),
            _ => deployment("slow"),
        };
        chart.with(object.label("hangs", "true").outcome(Outcome::NeverReady))
    }
}

/// What the chart's objects are like, without what differs between two installs. Of the claims, only
/// the variant's own: those that it dropped are kept on purpose.
pub fn snapshot(s: &Scenario, variant: usize) -> BTreeMap<String, Value> {
    let widgets = format!("{}.example.org/v1/widgets", s.namespace);
    let resources = [
        "deployments",
        "services",
        "secrets",
        "configmaps",
        "cronjobs",
        "persistentvolumeclaims",
        &widgets,
    ];
    let mut objects = BTreeMap::new();
    for object in resources.iter().flat_map(|resource| {
        s.kube
            .list(resource, "release_group")
            .into_iter()
            .map(move |object| (resource, object))
    }) {
        let (resource, mut object) = object;
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        let is_dropped_claim = *resource == "persistentvolumeclaims" && name != claim_name(variant);
        if is_dropped_claim || !object["metadata"]["deletionTimestamp"].is_null() {
            continue;
        }
        if let Some(spec) = object["spec"].as_object_mut() {
            spec.retain(|field, _| {
                !["clusterIP", "clusterIPs", "volumeName"].contains(&field.as_str())
            });
        }
        let view = json!({
            "spec": object["spec"],
            "data": object["data"],
            "policy": object["metadata"]["annotations"]["helm.sh/resource-policy"],
            "ready": object["status"]["readyReplicas"].as_u64() >= object["spec"]["replicas"].as_u64(),
        });
        let neutral = |text: String| text.replace(&s.namespace, "NAMESPACE");
        objects.insert(
            neutral(format!("{resource}/{name}")),
            serde_json::from_str(&neutral(view.to_string())).unwrap(),
        );
    }
    objects
}
