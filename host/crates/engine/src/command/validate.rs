//! `validate` and `resolve`, which need neither a cluster nor a chart.

use std::sync::Arc;

use diagnostics::{Error, Events, code};
use fetch::net::Net;
use manifest::{Site, SiteInput};
use serde_json::Value;

use crate::connection::RunContext;
use crate::request::SiteRequest;
use crate::site;
use crate::values::{Secrets, ValuesReader};

/// Checks every Manifest in every environment, with its values files. Its plugins are checked too if any are
/// named, and the expressions of the embedded `cel` in any case.
pub async fn validate(request: SiteRequest, cx: &RunContext) -> Result<Value, Vec<Error>> {
    let (sites, mut errors) = (request.input.validate(&cx.events)?, Vec::new());
    for site in &sites {
        let charts = Vec::from_iter(site.charts().map(Arc::clone));
        let allow_unrendered = request.input.allow_unrendered;
        let reader = ValuesReader {
            site,
            allow_unrendered,
            secrets: Secrets::Optional,
            net: &cx.net,
            events: &cx.events,
        };
        let mut found = reader.read(&charts).await.err().unwrap_or_default();
        if !request.plugins.is_empty() {
            found.extend(
                site::plugins(&request, site, &charts, cx)
                    .await
                    .err()
                    .unwrap_or_default(),
            );
        } else if uses_cel(site) {
            // The other plugins may be in a folder that was not named.
            let quiet = RunContext {
                events: cx.events.muted(),
                ..cx.clone()
            };
            let checked = site::plugins(&request, site, &charts, &quiet).await;
            let refused = checked.err().into_iter().flatten();
            found.extend(refused.filter(|error| error.code == code::plugin::SETTINGS));
        }
        found.retain(|error| !errors.contains(error));
        errors.extend(found);
    }
    errors
        .is_empty()
        .then(|| crate::output::validation(&sites))
        .ok_or(errors)
}

fn uses_cel(site: &Site) -> bool {
    let gates = site
        .charts()
        .flat_map(|chart| &chart.gates)
        .chain(&site.gates);
    let waits = site.charts().flat_map(|chart| &chart.wait.resources);
    let mut names = gates
        .map(|it| &it.plugin)
        .chain(waits.flat_map(|it| &it.plugin));
    names.any(|name| name == "cel")
}

/// The site, with all values that are known without a cluster merged into its charts. Nothing in it is masked.
pub async fn resolve(input: &SiteInput, net: &Net, events: &Events) -> Result<Site, Vec<Error>> {
    let mut site = input.load(events)?;
    let charts = Vec::from_iter(site.charts().map(Arc::clone));
    let reader = ValuesReader {
        site: &site,
        allow_unrendered: input.allow_unrendered,
        secrets: Secrets::Required,
        net,
        events,
    };
    let values = reader.read(&charts).await?;
    for (chart, values) in site
        .groups
        .iter_mut()
        .flat_map(|group| &mut group.charts)
        .zip(values)
    {
        *chart = values.merged_into(chart, events.redactor());
    }
    Ok(site)
}
