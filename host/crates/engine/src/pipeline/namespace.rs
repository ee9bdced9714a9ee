//! `namespace_labels` and `create_namespace`.

use std::collections::BTreeMap;

use cluster::{ApiType, KubeObject};
use diagnostics::{Error, Result, code};
use release::{Release, short_digest};
use serde_json::json;

use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;

/// The prefix of the annotation that lists the labels which one site has set. A stored format.
const RECORD: &str = "armada-run/labels-";

/// The changes to a release's namespace.
#[derive(Default)]
pub struct NamespacePlan {
    /// The labels to set, and with `None` to remove.
    labels: BTreeMap<String, Option<String>>,
    /// The annotation and its new value, if that changes.
    record: Option<(String, Option<String>)>,
    is_missing: bool,
}

impl NamespacePlan {
    pub async fn new(r: &ReleaseReconciler<'_>, latest: Option<&Release>) -> Result<Self> {
        let chart = &r.target.chart;
        let wanted = r
            .site
            .site
            .namespace_labels
            .get(&chart.namespace)
            .cloned()
            .unwrap_or_default();
        let must_exist = chart.requires_namespace && latest.is_none();
        if wanted.is_empty() && !must_exist && latest.is_none_or(|it| !it.labels.labels_namespace) {
            return Ok(Self::default());
        }
        let live = match r
            .connection
            .cluster
            .objects(&ApiType::namespaces(), None)
            .get(&chart.namespace)
            .await
        {
            Err(error) if error.code == code::cluster::FORBIDDEN && wanted.is_empty() => {
                return Ok(Self::default());
            }
            live => live?.unwrap_or_default(),
        };
        let key = format!("{RECORD}{}", short_digest(&r.site.owner().to_string()));
        let records = live["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten();
        let theirs = records.filter(|(name, _)| name.starts_with(RECORD) && **name != key);
        let theirs = Vec::from_iter(
            theirs.flat_map(|(_, list)| list.as_str().unwrap_or_default().split(',')),
        );
        let dropped = live
            .annotation(&key)
            .into_iter()
            .flat_map(|list| list.split(','));
        let dropped = dropped
            .filter(|label| !theirs.contains(label))
            .map(|label| (label.to_owned(), None));
        let mut labels = BTreeMap::from_iter(dropped);
        labels.extend(
            wanted
                .iter()
                .map(|(label, value)| (label.clone(), Some(value.clone()))),
        );
        labels.retain(|label, value| live.label(label) != value.as_deref());
        let list =
            Some(Vec::from_iter(wanted.into_keys()).join(",")).filter(|list| !list.is_empty());
        Ok(Self {
            labels,
            record: (live.annotation(&key) != list.as_deref()).then_some((key, list)),
            is_missing: must_exist && live.is_null(),
        })
    }

    /// A line for each label that changes.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        self.labels.iter().map(|(label, value)| match value {
            Some(value) => format!("namespace_labels: set {label}={value}"),
            None => format!("namespace_labels: remove {label}"),
        })
    }

    pub fn changes_labels(&self) -> bool {
        !self.labels.is_empty()
    }

    pub async fn apply(&self, name: &str, writer: &Writer) -> Result<()> {
        if self.is_missing {
            return Err(Error::new(
                code::run::NO_NAMESPACE,
                format!("namespace `{name}` does not exist"),
            )
            .hint("create it first, or let the chart create it"));
        }
        if !self.changes_labels() && self.record.is_none() {
            return Ok(());
        }
        let cluster = writer.cluster().await?;
        cluster.ensure_namespace(name).await?;
        let patch = json!({"metadata": {"labels": self.labels, "annotations": BTreeMap::from_iter(self.record.clone())}});
        cluster
            .objects(&ApiType::namespaces(), None)
            .merge_patch(name, &patch)
            .await
            .map(drop)
    }
}
