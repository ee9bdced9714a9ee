//! A stored revision with its objects.

use std::sync::Arc;

use cluster::{KubeObject, wait::WaitTarget};
use diagnostics::{Events, Result};
use release::{Content, Release};
use serde_json::Value;

use crate::connection::Connection;

/// A revision and what it holds.
#[derive(Clone)]
pub struct Revision {
    pub release: Release,
    pub content: Arc<Content>,
    /// Its objects, and what its labels say of its Jobs.
    pub target: WaitTarget,
}

impl Revision {
    pub async fn read(connection: &Connection, release: Release, events: &Events) -> Result<Self> {
        let content = connection.releases().content(&release).await?;
        Ok(Self::new(release, content.objects(events)?, content))
    }

    /// Skips, with a warning, the documents that cannot be parsed, so that the revision can still be replaced.
    pub async fn read_leniently(
        connection: &Connection,
        release: Release,
        events: &Events,
    ) -> Result<Self> {
        let content = connection.releases().content(&release).await?;
        let objects = content.objects(events).or_else(|error| {
            events.warn(error.context(format_args!("revision {}", release.revision)));
            content.readable_part().objects(events)
        })?;
        Ok(Self::new(release, objects, content))
    }

    /// Whether its own pods may change its objects: it has Jobs or hooks, or gives out rights.
    pub fn may_write_to_cluster(&self) -> bool {
        let kinds = ["Job", "RoleBinding", "ClusterRoleBinding"];
        !self.content.hooks.is_empty()
            || self
                .objects()
                .iter()
                .any(|object| kinds.contains(&object.kind()))
    }

    fn new(release: Release, objects: Vec<Value>, content: Arc<Content>) -> Self {
        let (labels, revision) = (&release.labels, release.revision);
        let completed = objects
            .iter()
            .filter(|job| job.kind() == "Job" && labels.saw_job(job.name(), revision));
        let target = WaitTarget {
            jobs_seen_complete: completed.map(|job| job.name().to_owned()).collect(),
            adopted: labels.adopted == Some(revision),
            written: false,
            objects,
        };
        Self {
            release,
            content,
            target,
        }
    }

    /// Reads a revision that this run has just written.
    pub async fn written(
        connection: &Connection,
        release: Release,
        events: &Events,
    ) -> Result<Self> {
        let mut revision = Self::read(connection, release, events).await?;
        revision.target.written = true;
        Ok(revision)
    }

    pub fn objects(&self) -> &[Value] {
        &self.target.objects
    }

    /// What the revisions from `first` up to this one held, newest first, as far as history goes back.
    pub async fn earlier(&self, connection: &Connection, first: u32) -> Vec<(u32, Arc<Content>)> {
        let mut contents = Vec::new();
        for revision in (first..self.release.revision).rev() {
            match connection
                .releases()
                .content(&self.release.at(revision))
                .await
            {
                Ok(content) => contents.push((revision, content)),
                Err(_) => break,
            }
        }
        // Helm prunes its history, but never the deployed revision.
        let deployed = self
            .release
            .last_deployed
            .filter(|deployed| (first..self.release.revision).contains(deployed));
        if let Some(deployed) =
            deployed.filter(|deployed| contents.iter().all(|read| read.0 != *deployed))
        {
            let content = connection
                .releases()
                .content(&self.release.at(deployed))
                .await;
            contents.extend(content.map(|content| (deployed, content)));
        }
        contents
    }
}
