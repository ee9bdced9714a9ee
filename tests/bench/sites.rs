//! The sites that are measured. Every release has a chart folder of its own.

use crate::support::*;

pub const GROUP_SIZE: usize = 20;

pub fn name(number: usize) -> String {
    format!("app-{number}")
}

/// A Deployment of one pod, a Service and a ConfigMap.
pub fn small_chart(number: usize) -> Chart {
    let name = name(number);
    Chart::new(&name)
        .with(deployment(&name))
        .with(service(&name))
        .with(config_map(&name))
        .set("wait.timeout", 900)
}

/// Shaped like an OpenStack chart: 40 kB of defaults and 25 templates, which use `library`.
pub fn large_chart(number: usize, library: &Chart) -> Chart {
    let defaults: String = (0..800)
        .map(|key| format!("  option_{key}: the default of option number {key}\n"))
        .collect();
    let chart = small_chart(number).depends_on(library);
    let chart = chart.file(
        "values.yaml",
        &format!("version: \"1\"\noutcome: \"\"\ndelay: \"\"\nconf:\n{defaults}"),
    );
    (0..22).fold(chart, |chart, part| {
        let script = format!("{{{{ include `toolkit.part{part}` . | b64enc }}}}");
        chart.with(config_map(&format!("{}-{part}", name(number))).set("data.script", script))
    })
}

/// 300 kB of named templates, in 100 files.
pub fn library_chart() -> Chart {
    (0..100).fold(Chart::new("toolkit"), |chart, part| {
        let line = |key| format!("option_{key} = {{{{ .Values.conf.option_{key} | quote }}}}\n");
        let body: String = (part * 7..part * 7 + 59).map(line).collect();
        chart.file(
            &format!("templates/_part{part}.tpl"),
            &format!("{{{{- define \"toolkit.part{part}\" -}}}}\n{body}{{{{- end -}}}}\n"),
        )
    })
}

/// Parallel groups of [`GROUP_SIZE`], one after another.
pub fn write_in_groups(s: &Scenario, charts: &[Chart]) {
    s.write_site(&charts.chunks(GROUP_SIZE).map(parallel).collect::<Vec<_>>());
}

/// No figure counts unless the runner really left the site ready.
pub fn assert_ready(s: &Scenario, releases: usize) {
    assert_eq!(ready_deployments(&s.kube), releases);
}

pub fn ready_deployments(kube: &Kube) -> usize {
    let deployments = kube.list("deployments", "");
    let is_ready = |deployment: &&Value| {
        deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
            && deployment["status"]["readyReplicas"].as_u64() >= Some(1)
    };
    deployments.iter().filter(is_ready).count()
}
