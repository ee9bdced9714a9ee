//! `render`: each release's objects, with no cluster.

use diagnostics::{Error, Result, code};
use futures::{StreamExt, stream};
use manifest::ValuesOrigin;
use plugin::Plugins;
use release::Renderer;

use super::plan::AT_ONCE;
use crate::connection::RunContext;
use crate::output::{Rendered, RenderedRelease};
use crate::request::{RenderOptions, SiteRequest};
use crate::site::{self, Target};

/// Stands for a value that only the cluster has.
const UNKNOWN: &str = "UNKNOWN";

pub async fn render(
    request: SiteRequest,
    options: RenderOptions,
    cx: &RunContext,
) -> Result<Rendered, Vec<Error>> {
    let (site, ()) = site::fetch(request, cx, async |_| Ok(())).await?;
    let renderer = Renderer::new(
        cx.connect.backend.helm.clone(),
        cx.net.env(),
        options.kube_version,
        options.api_versions,
    );
    let renders = stream::iter(site.targets.iter().flatten())
        .map(|target| render_chart(target, &site.plugins, &renderer, cx));
    let (mut releases, mut errors) = (Vec::new(), Vec::new());
    for rendered in renders.buffered(AT_ONCE).collect::<Vec<_>>().await {
        match rendered {
            Ok(release) => releases.push(release),
            Err(error) => errors.push(error),
        }
    }
    errors.dedup();
    errors
        .is_empty()
        .then_some(Rendered { releases })
        .ok_or(errors)
}

async fn render_chart(
    target: &Target,
    plugins: &Plugins,
    renderer: &Renderer,
    cx: &RunContext,
) -> Result<RenderedRelease> {
    let events = cx.events.for_chart(&target.chart.name);
    for item in target.values.later() {
        let what = match &item.origin {
            ValuesOrigin::Cluster(key) => key.to_string(),
            ValuesOrigin::Plugin(call) => format!("value of plugin `{}`", call.plugin),
            _ => continue,
        };
        let instead = if item.path.is_some() {
            format!("`{UNKNOWN}` stands for it")
        } else {
            "it is left out".into()
        };
        events.warn(
            Error::new(
                code::run::VALUE_UNKNOWN,
                format!("the {what} is in the cluster, so {instead}"),
            )
            .at(&item.at),
        );
    }
    let target = target.with_values(target.values.with_placeholder(UNKNOWN), events.redactor());
    release::learn_defaults(&target.desired.chart, events.redactor());
    let _slot = cx.helm_slots.acquire(Default::default()).await;
    let objects = renderer
        .render(&target.desired, &cx.call(target.timeout, &events))
        .await
        .map_err(|error| match error.code {
            code::release::NO_BACKEND => error,
            _ => error
                .context(format_args!("chart `{}`", target.chart.name))
                .at(&target.chart.at),
        })?;
    crate::gates::review_render(plugins, &target, &objects, &events)
        .await
        .map_err(|error| error.context(format_args!("chart `{}`", target.chart.name)))?;
    Ok(RenderedRelease {
        chart: target.chart.name.clone(),
        release: target.desired.id,
        objects,
    })
}
