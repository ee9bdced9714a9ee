//! Describes a release to the actions and gates that are called for it.

use std::sync::Arc;

use diagnostics::{Events, Result};
use plugin::{ReleaseContext, RevisionInfo};
use release::{Content, Desired, Status};
use serde_json::Value;

use crate::connection::Connection;
use crate::revision::Revision;

/// A revision that is stored, with no history yet.
pub fn stored(revision: &Revision) -> ReleaseContext {
    let content = &revision.content;
    ReleaseContext {
        current: info(revision.release.revision, content),
        values: Arc::new(content.values.clone()),
        objects: revision.objects().to_vec(),
        hooks: content.hook_objects().collect(),
        ..ReleaseContext::default()
    }
}

/// The revision that `desired` asks for, with no history yet. `objects` are those of `content`.
pub fn desired(
    desired: &Desired,
    number: u32,
    content: &Content,
    objects: Vec<Value>,
) -> ReleaseContext {
    let about = |key: &str| match &desired.chart.metadata()[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        number => Some(number.to_string()),
    };
    ReleaseContext {
        current: RevisionInfo {
            number,
            chart_name: desired.chart.name().to_owned(),
            chart_version: about("version").unwrap_or_default(),
            app_version: about("appVersion").filter(|it| !it.is_empty()),
        },
        values: Arc::clone(&desired.values),
        objects,
        hooks: content.hook_objects().collect(),
        // The plan has warned of any that cannot be read.
        crds: release::crds::shipped(desired, &Events::silent()),
        ..ReleaseContext::default()
    }
}

/// Adds the previous and the last good revision. `found` was the latest when the run came to the release.
/// `replaces` says that the run writes another.
pub async fn with_history(
    mut context: ReleaseContext,
    found: Option<&Revision>,
    replaces: bool,
    connection: &Connection,
) -> Arc<ReleaseContext> {
    let Some(found @ Revision { release, .. }) = found else {
        return Arc::new(context);
    };
    if replaces {
        context.previous = Some(info(release.revision, &found.content));
        context.previous_objects = found.objects().to_vec();
    }
    if let Some(good) = release.last_good() {
        let content: Result<_> = match good == release.revision {
            true => Ok(found.content.clone()),
            false => connection.releases().content(&release.at(good)).await,
        };
        context.last_good = Some(content.map(|content| {
            connection.events.redactor().learn_values(&content.values);
            (info(good, &content), content.values.clone())
        }));
    }
    context.retry = release.status != Status::Uninstalled
        && (release.is_never_ready()
            || release.labels.disturbed == Some(release.revision)
            || !replaces && !release.labels.pending.is_empty());
    Arc::new(context)
}

fn info(number: u32, content: &Content) -> RevisionInfo {
    RevisionInfo {
        number,
        chart_name: content.chart.clone(),
        chart_version: content.chart_version.clone(),
        app_version: Some(content.app_version.clone()).filter(|it| !it.is_empty()),
    }
}
