//! What a case gives the plugin, for each kind of call.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{ActionPhase, GateStep, ReleaseContext, RevisionInfo};
use manifest::Values;

/// Declares a call that is about a chart. Serde cannot flatten a struct and refuse unknown keys.
macro_rules! about_a_chart {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[derive(Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            pub chart: String,
            pub release: String,
            pub namespace: String,
            $(pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    chart: "app".into(),
                    release: "demo-app".into(),
                    namespace: "default".into(),
                    $($field: Default::default(),)*
                }
            }
        }
    };
}

about_a_chart!(CaseChart {});
about_a_chart!(CaseAction { phase: ActionPhase });
about_a_chart!(CaseGate { step: GateStep, before: Vec<Value>, after: Vec<Value> });

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseWaiter {
    pub object: Value,
    pub resource: Option<String>,
    #[serde(default)]
    pub observed_for: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseSource {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub location: String,
    pub reference: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseObserver {
    pub event: String,
    #[serde(default)]
    pub data: Values,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaseRelease {
    pub values: Values,
    objects: Vec<Value>,
    previous_objects: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaseContext {
    current: RevisionInfo,
    previous: Option<RevisionInfo>,
    last_good: Option<RevisionInfo>,
    last_good_values: Values,
    retry: bool,
    hooks: Vec<Value>,
    crds: Vec<Value>,
}

impl CaseContext {
    pub fn with(&self, release: &CaseRelease) -> Arc<ReleaseContext> {
        Arc::new(ReleaseContext {
            current: self.current.clone(),
            values: Arc::new(release.values.clone()),
            objects: release.objects.clone(),
            hooks: self.hooks.clone(),
            crds: self.crds.clone(),
            previous: self.previous.clone(),
            previous_objects: release.previous_objects.clone(),
            last_good: (self.last_good.clone()).map(|it| Ok((it, self.last_good_values.clone()))),
            retry: self.retry,
        })
    }
}
