//! Which cluster and which back end a site's releases are in.

use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::Cluster;
use diagnostics::{Error, Result, code};
use manifest::{ChartDocument, Site};
use release::ReleaseQuery;

use crate::connection::{Connection, RunContext};

/// Reaches the back end that holds the releases of these charts, in the cluster of the site's environment.
pub async fn open<'a>(
    site: &'a Site,
    charts: impl IntoIterator<Item = &'a Arc<ChartDocument>>,
    cx: &RunContext,
) -> Result<Arc<Connection>> {
    let cx = bind(site, cx)?;
    choose_backend(site, charts, cx.cluster().await?, &cx).await
}

pub async fn choose_backend<'a>(
    site: &'a Site,
    charts: impl IntoIterator<Item = &'a Arc<ChartDocument>>,
    cluster: Cluster,
    cx: &RunContext,
) -> Result<Arc<Connection>> {
    let absent = site
        .absent
        .iter()
        .map(|absent| &absent.1)
        .filter(|chart| !chart.release.is_empty());
    let names = Vec::from_iter(
        site.charts()
            .chain(absent.clone())
            .map(|chart| chart.release.clone()),
    );
    let query = ReleaseQuery::Site {
        release_prefix: &site.release_prefix,
        names: &names,
        namespaces: &namespaces(charts.into_iter().chain(absent)),
    };
    cx.choose_backend(cluster, query).await
}

/// The run's context, with the kubeconfig context that the site's environment is bound to.
pub fn bind(site: &Site, cx: &RunContext) -> Result<RunContext> {
    let mut cx = cx.clone();
    if let Some(environment) = &site.environment
        && let Some(bound) = &environment.kube_context
    {
        let refuse = |why: String, hint| {
            let message = format!(
                "environment `{}` is bound to the context `{bound}`, but {why}",
                environment.name
            );
            Err(Error::new(code::manifest::ENVIRONMENT, message)
                .at(&environment.at)
                .hint(hint))
        };
        match &cx.connect.kube.context {
            Some(given) if given != bound => {
                return refuse(
                    format!("--kube-context is `{given}`"),
                    "check `-e`, or leave out --kube-context",
                );
            }
            None if cx.net.allowlist().restricts_urls() => {
                return refuse(
                    "a posted site cannot choose the server's cluster".into(),
                    "start the server with that --kube-context, or remove `kube_context`",
                );
            }
            _ => cx.connect.kube.context = Some(bound.clone()),
        }
    }
    Ok(cx)
}

/// The namespaces that these charts deploy to, each once.
pub fn namespaces<'a>(charts: impl IntoIterator<Item = &'a Arc<ChartDocument>>) -> Vec<String> {
    let namespaces = charts.into_iter().map(|chart| chart.namespace.clone());
    Vec::from_iter(BTreeSet::from_iter(namespaces))
}
