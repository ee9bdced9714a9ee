//! Asks a value source for an item of `values_from`.

use serde_json::Value;

use crate::Plugins;
use crate::calls::settings;
use crate::sandbox::bindings::value_source;
use crate::sandbox::limits::VALUE_SOURCE_CALL;
use diagnostics::{Error, Events, Result, code};
use manifest::{ChartDocument, PluginCall};

/// A value source's answer.
pub struct SuppliedValue {
    pub value: Value,
    /// Whether the plugin says that it is no secret.
    pub is_public: bool,
}

impl SuppliedValue {
    pub(super) fn read(plugin: &str, answer: &value_source::Answer) -> Result<Self> {
        // The parser's message could quote the secret.
        let value = serde_json::from_str(&answer.value).map_err(|_| {
            Error::new(
                code::plugin::CRASHED,
                format!("plugin `{plugin}` gave a value that is not JSON"),
            )
            .hint("this is a fault of the plugin: tell its author")
        })?;
        Ok(Self {
            value,
            is_public: answer.public,
        })
    }
}

impl Plugins {
    /// Whether this value source may read the cluster, so that its answer may depend on earlier charts.
    pub fn reads_the_cluster(&self, entry: &PluginCall) -> bool {
        let member = self.0.member(&entry.plugin);
        member.is_ok_and(|member| member.permissions.has_kube())
    }

    /// The caller must teach the redactor a value that is not public.
    pub async fn value(
        &self,
        entry: &PluginCall,
        chart: &ChartDocument,
        events: &Events,
    ) -> Result<SuppliedValue> {
        let member = self.0.member(&entry.plugin)?;
        let compiled = self.0.compiled(member, events).await?;
        let call = value_source::Call {
            chart: chart.name.clone(),
            release: chart.release.clone(),
            namespace: chart.namespace.clone(),
            settings: settings(&entry.with),
        };
        let mut scope = self.scope(member, chart, VALUE_SOURCE_CALL, None, events);
        if let Some(subject) = &mut scope.subject {
            subject.values = None;
        }
        let answer = compiled.value(&call, scope).await;
        answer
            .and_then(|answer| SuppliedValue::read(&entry.plugin, &answer))
            .map_err(|error| error.at(&entry.at))
    }
}
