//! Tells an observer of one event.

use std::sync::Arc;

use serde_json::Value;

use crate::Plugins;
use crate::calls::settings;
use crate::live::Live;
use crate::sandbox::Scope;
use crate::sandbox::bindings::observer;
use crate::sandbox::limits::OBSERVER_CALL;
use diagnostics::{Events, Result};
use manifest::{PluginCall, RunEvent};

impl Plugins {
    /// `data` must be masked already.
    pub async fn notify(
        &self,
        entry: &PluginCall,
        event: RunEvent,
        data: &Value,
        events: &Events,
    ) -> Result<()> {
        let member = self.0.member(&entry.plugin)?;
        let compiled = self.0.compiled(member, events).await?;
        let call = observer::Call {
            event: event.name().into(),
            data: data.to_string(),
            settings: settings(&entry.with),
        };
        let scope = Scope {
            permissions: member.permissions.clone(),
            outside: Some(Arc::new(Live {
                web: self.0.web.clone(),
                access: None,
                reader: None,
            })),
            ..Scope::empty(OBSERVER_CALL, events)
        };
        let told = compiled.notify(&call, scope).await;
        told.map_err(|error| error.at(&entry.at))
    }
}
