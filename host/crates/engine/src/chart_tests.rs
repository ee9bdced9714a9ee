//! Runs a release's test hooks, and looks after their pods.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Connection;
use super::ledger::Ledger;
use super::revision::Revision;
use cluster::{ApiType, selector};
use diagnostics::{Error, Phase, Result, code};
use manifest::{ChartDocument, yaml};
use release::{CallContext, place, remove_and_wait};

const LOG_LINES: u32 = 30;

/// The namespace and name of a pod or a Job.
type Place = (String, String);

pub(super) async fn run(
    connection: &Connection,
    chart: &ChartDocument,
    revision: &Revision,
    ledger: &mut Ledger,
) -> Result<()> {
    ledger.enter(Phase::Testing);
    let call = connection.call(chart.test.timeout, &ledger.events);
    let (own, jobs) = (tests_of(revision, "Pod")?, tests_of(revision, "Job")?);
    // An old pod would block the new one, or under server-side apply lend it its result.
    let old = &own | &labelled_test_pods(connection, chart).await?;
    remove(connection, &old, &jobs, &call).await?;
    let failed = connection.backend.test(&revision.release, &call).await?;
    let verdict = if failed.is_empty() {
        Ok(())
    } else {
        Err(failure(connection, &failed, &own, &jobs).await)
    };
    let cleaned = if chart.test.cleanup {
        remove(connection, &own, &jobs, &call).await
    } else {
        Ok(())
    };
    verdict.and(cleaned)
}

fn tests_of(revision: &Revision, kind: &str) -> Result<BTreeSet<Place>> {
    let mut pods = BTreeSet::new();
    for hook in revision
        .content
        .hooks
        .iter()
        .filter(|hook| hook.is_test() && hook.kind == kind)
    {
        for pod in yaml::parse_stream(&hook.manifest)? {
            let (namespace, name) = place(&pod, &revision.release.id);
            pods.insert((namespace.to_owned(), name.to_owned()));
        }
    }
    Ok(pods)
}

/// Finished test pods under the chart's labels: a test with a random name leaves one each time.
/// One that still runs may belong to a chart that shares the labels.
async fn labelled_test_pods(
    connection: &Connection,
    chart: &ChartDocument,
) -> Result<BTreeSet<Place>> {
    if chart.wait.labels.is_empty() {
        return Ok(BTreeSet::new());
    }
    let pods = connection
        .cluster
        .objects(&ApiType::pods(), Some(&chart.namespace))
        .list(&selector(&chart.wait.labels))
        .await?;
    let is_old_test = |pod: &&Value| {
        let hooks = pod["metadata"]["annotations"]["helm.sh/hook"]
            .as_str()
            .unwrap_or_default();
        hooks.split(',').any(|hook| hook.trim().starts_with("test"))
            && matches!(
                pod["status"]["phase"].as_str(),
                Some("Succeeded" | "Failed")
            )
    };
    let name = |pod: &Value| {
        Some((
            chart.namespace.clone(),
            pod["metadata"]["name"].as_str()?.to_owned(),
        ))
    };
    Ok(pods.iter().filter(is_old_test).filter_map(name).collect())
}

async fn remove(
    connection: &Connection,
    pods: &BTreeSet<Place>,
    jobs: &BTreeSet<Place>,
    call: &CallContext,
) -> Result<()> {
    for (kind, places) in [(ApiType::pods(), pods), (ApiType::jobs(), jobs)] {
        for (namespace, name) in places {
            remove_and_wait(&connection.cluster, &kind, namespace, name, call).await?;
        }
    }
    Ok(())
}

/// The latest pod of a Job, if it can be found.
async fn pod_of(connection: &Connection, (namespace, job): &Place) -> Option<Place> {
    let pods = connection
        .cluster
        .objects(&ApiType::pods(), Some(namespace));
    let pods = pods.list_metadata(&format!("job-name={job}")).await.ok()?;
    let latest = pods
        .iter()
        .max_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str())?;
    Some((
        namespace.clone(),
        latest["metadata"]["name"].as_str()?.to_owned(),
    ))
}

async fn failure(
    connection: &Connection,
    failed: &[String],
    pods: &BTreeSet<Place>,
    jobs: &BTreeSet<Place>,
) -> Error {
    let mut error = Error::new(
        code::release::TEST,
        format!("the test {} failed or timed out", failed.join(", ")),
    )
    .hint("the release stays deployed, and the next run tests it again");
    let shown = |place: &&Place| connection.pod_logs && failed.contains(&place.1);
    let mut pods: Vec<Place> = pods.iter().filter(shown).cloned().collect();
    let jobs: Vec<&Place> = jobs.iter().filter(shown).collect();
    for job in jobs {
        pods.extend(pod_of(connection, job).await);
    }
    for (namespace, name) in &pods {
        error = match connection
            .cluster
            .pod_log(namespace, name, None, LOG_LINES)
            .await
        {
            Ok(log) => error
                .details([format!("log of Pod/{name}:")])
                .details(log.iter().map(|line| format!("  {line}"))),
            Err(why) => error.details([format!("no log of Pod/{name}: {why}")]),
        };
    }
    error
}
