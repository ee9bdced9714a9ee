//! What the calls of every kind of plugin share.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;

use crate::Plugins;
use crate::live::{ClusterAccess, Live, WriteGate};
use crate::plugin_set::SitePlugin;
use crate::sandbox::clock::Clock;
use crate::sandbox::{CallSubject, Scope};
use diagnostics::Events;
use manifest::ChartDocument;

/// A `with` as a plugin gets it.
pub(super) fn settings(with: &Value) -> String {
    if with.is_null() {
        "{}".into()
    } else {
        with.to_string()
    }
}

impl Plugins {
    /// The scope of a call about `chart`.
    pub(super) fn scope(
        &self,
        member: &SitePlugin,
        chart: &ChartDocument,
        time: Duration,
        write_gate: Option<WriteGate>,
        events: &Events,
    ) -> Scope {
        let connection = self.0.connection.get().cloned();
        let access = connection.map(|(cluster, engine)| ClusterAccess {
            cluster,
            engine,
            chart: chart.name.clone(),
            changes: member.changes.clone(),
            write_gate,
            events: events.clone(),
        });
        Scope {
            permissions: member.permissions.clone(),
            outside: Some(Arc::new(Live {
                web: self.0.web.clone(),
                access,
                reader: None,
            })),
            subject: Some(CallSubject::of(chart, None)),
            origin: None,
            is_dry: self.0.is_dry.load(Ordering::Relaxed),
            clock: Clock::real(time),
            events: events.clone(),
        }
    }
}
