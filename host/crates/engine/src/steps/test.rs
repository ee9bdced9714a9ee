//! Runs a release's test hooks, and looks after their pods.

use std::collections::BTreeSet;

use cluster::{ApiType, Cluster, KubeObject, selector};
use diagnostics::{Error, Phase, Result, code};
use manifest::{ChartDocument, yaml};
use release::{CallContext, remove_and_wait};
use serde_json::Value;

use crate::connection::Writer;
use crate::progress::ChartProgress;
use crate::revision::Revision;

const LOG_LINES: u32 = 30;

/// The namespace and name of each of some pods, or of some Jobs.
type Names = BTreeSet<(String, String)>;

pub async fn test(
    writer: &Writer,
    chart: &ChartDocument,
    revision: &Revision,
    progress: &mut ChartProgress,
) -> Result<()> {
    let cluster = writer.cluster().await?;
    progress.enter(Phase::Testing);
    let call = writer.call(chart.test.timeout, &progress.events);
    let (mut pods, mut jobs) = (tests_of(revision, "Pod")?, tests_of(revision, "Job")?);
    // An old pod would block the new one, or under server-side apply lend it its result.
    let old = &pods | &labelled_test_pods(cluster, chart).await?;
    remove(cluster, &old, &jobs, &call).await?;
    let failed = writer
        .backend()
        .await?
        .test(&revision.release, &call)
        .await?;
    let mut verdict = Ok(());
    if !failed.is_empty() {
        let mut shown = [pods.clone(), jobs.clone()];
        for names in &mut shown {
            names.retain(|(_, name)| writer.connect.wait.pod_logs && failed.contains(name));
        }
        verdict = Err(failure(cluster, &failed, shown).await);
    }
    if !chart.test.cleanup {
        (pods, jobs) = Default::default();
    }
    verdict.and(remove(cluster, &pods, &jobs, &call).await)
}

fn tests_of(revision: &Revision, kind: &str) -> Result<Names> {
    let (mut names, hooks) = (Names::new(), revision.content.hooks.iter());
    for hook in hooks.filter(|hook| hook.is_test() && hook.kind == kind) {
        for test in yaml::parse_stream(&hook.manifest)? {
            let namespace = test.namespace_or(&revision.release.id.namespace);
            names.insert((namespace.to_owned(), test.name().to_owned()));
        }
    }
    // One with only `generateName` is in nobody's way.
    names.retain(|(_, name)| !name.is_empty());
    Ok(names)
}

/// Finished test pods under the chart's labels: a test with a random name leaves one each time.
/// One that still runs may belong to a chart that shares the labels.
async fn labelled_test_pods(cluster: &Cluster, chart: &ChartDocument) -> Result<Names> {
    if chart.wait.labels.is_empty() {
        return Ok(Names::new());
    }
    let pods = cluster.objects(&ApiType::pods(), Some(&chart.namespace));
    let mut pods = pods.list(&selector(&chart.wait.labels)).await?;
    pods.retain(|pod| {
        pod.is_test()
            && matches!(
                pod["status"]["phase"].as_str(),
                Some("Succeeded" | "Failed")
            )
    });
    let name = |pod: &Value| (chart.namespace.clone(), pod.name().to_owned());
    Ok(pods.iter().map(name).collect())
}

async fn remove(cluster: &Cluster, pods: &Names, jobs: &Names, call: &CallContext) -> Result<()> {
    for (kind, names) in [(ApiType::pods(), pods), (ApiType::jobs(), jobs)] {
        for (namespace, name) in names {
            remove_and_wait(cluster, &kind, namespace, name, call).await?;
        }
    }
    Ok(())
}

/// The error for failed tests, with the logs of these pods and of each Job's latest pod.
async fn failure(cluster: &Cluster, failed: &[String], [pods, jobs]: [Names; 2]) -> Error {
    let message = format!("the test {} failed or timed out", failed.join(", "));
    let mut error = Error::new(code::release::TEST, message)
        .hint("the release stays deployed, and the next run tests it again");
    let mut pods = Vec::from_iter(pods);
    for (namespace, job) in jobs {
        let own = cluster.objects(&ApiType::pods(), Some(&namespace));
        let own = own
            .list_metadata(&format!("job-name={job}"))
            .await
            .unwrap_or_default();
        let latest = own.iter().max_by_key(|pod| pod.created());
        pods.extend(latest.map(|pod| (namespace, pod.name().to_owned())));
    }
    for (namespace, name) in &pods {
        error = match cluster.pod_log(namespace, name, None, LOG_LINES).await {
            Ok(log) => error
                .details([format!("log of Pod/{name}:")])
                .details(log.iter().map(|line| format!("  {line}"))),
            Err(why) => error.details([format!("no log of Pod/{name}: {why}")]),
        };
    }
    error
}
