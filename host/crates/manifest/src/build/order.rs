//! Checks that `needs` names charts of the site, and leaves an order in which they can all start.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::reference::follow;
use crate::findings::Findings;
use crate::format::{ChartData, DocumentsOfKind};
use crate::{ChartDocument, Follows, Presence, Site};
use diagnostics::{Error, Location, code};

pub fn check_needs(
    site: &Site,
    documents: &DocumentsOfKind<ChartData>,
    listed: &HashMap<&str, Location>,
    findings: &mut Findings,
) {
    let charts: Vec<&ChartDocument> = site.charts().map(|chart| &**chart).collect();
    for chart in &charts {
        let needs = documents
            .get(&chart.name)
            .and_then(|document| document.data.as_ref()?.needs.as_ref());
        for need in needs
            .into_iter()
            .flatten()
            .filter(|need| !listed.contains_key(need.value.as_str()))
        {
            let who = format!("chart `{}` needs", chart.name);
            if follow(documents, "chart", &who, need, findings).is_some() {
                let message = format!(
                    "{who} `{}`, which no group of this Manifest lists",
                    need.value
                );
                let hint = "add it to a group, or remove it from `needs`";
                findings.fail(code::manifest::UNKNOWN_NAME, &need.at, message, hint);
            }
        }
    }
    let Some(cycle) = find_cycle(&site.order(false)) else {
        return;
    };
    let cycle: Vec<&ChartDocument> = cycle
        .iter()
        .filter_map(|position| charts.get(*position).copied())
        .collect();
    let steps = cycle
        .iter()
        .zip(cycle.iter().cycle().skip(1))
        .map(|(chart, next)| match chart.needs {
            Some(_) => format!("`{}` needs `{}`", chart.name, next.name),
            None => format!(
                "`{}` follows `{}` by the order of the groups",
                chart.name, next.name
            ),
        });
    let names: Vec<&str> = cycle
        .iter()
        .chain(cycle.first())
        .map(|chart| chart.name.as_str())
        .collect();
    let message = format!(
        "charts wait for each other in a cycle: {}",
        names.join(" -> ")
    );
    let mut error = Error::new(code::manifest::CYCLE, message)
        .details(steps)
        .hint("remove one of these from `needs`, or list the needed chart earlier");
    error.location = cycle
        .iter()
        .find(|chart| chart.needs.is_some())
        .map(|chart| chart.at.clone());
    findings.error(error);
}

/// The names in their own order, except that each comes after those that it needs.
pub fn needs_first<'a>(charts: &[(&'a str, Vec<&'a str>)]) -> Vec<&'a str> {
    let mut waiting: HashMap<_, _> = charts.iter().map(|(name, needs)| (*name, needs)).collect();
    let mut open = Vec::from_iter(charts.iter().rev().map(|chart| (chart.0, false)));
    let mut sorted = Vec::new();
    while let Some((name, is_free)) = open.pop() {
        if is_free {
            sorted.push(name);
        } else if let Some(needs) = waiting.remove(name) {
            open.push((name, true));
            open.extend(needs.iter().rev().map(|need| (*need, false)));
        }
    }
    sorted
}

/// Takes the charts that are not deployed out of their groups. Whatever needs one of them follows
/// what that would have followed.
pub fn set_aside_absent(site: &mut Site) {
    let is_absent = |chart: &ChartDocument| chart.presence != Presence::Installed;
    if !site.charts().any(|chart| is_absent(chart)) {
        return;
    }
    let (charts, order) = (Vec::from_iter(site.charts().cloned()), site.order(false));
    let predecessors = |chart: usize| match &order[chart] {
        Follows::First(count) => Vec::from_iter(0..*count),
        Follows::Named(charts) => charts.clone(),
    };
    let listed = site.groups.iter_mut().flat_map(|group| &mut group.charts);
    for (position, chart) in listed
        .enumerate()
        .filter(|(_, chart)| chart.needs.is_some() && !is_absent(chart))
    {
        let (mut open, mut seen) = (predecessors(position), BTreeSet::new());
        while let Some(next) = open.pop() {
            if seen.insert(next) && is_absent(&charts[next]) {
                open.extend(predecessors(next));
            }
        }
        let present = seen
            .into_iter()
            .map(|at| &charts[at])
            .filter(|chart| !is_absent(chart));
        Arc::make_mut(chart).needs = Some(present.map(|chart| chart.name.clone()).collect());
    }
    let release = |chart: &ChartDocument| (chart.namespace.clone(), chart.release.clone());
    let deployed: HashSet<_> = charts
        .iter()
        .filter(|chart| !is_absent(chart))
        .map(|chart| release(chart))
        .collect();
    for group in &mut site.groups {
        for mut chart in group.charts.extract_if(.., |chart| is_absent(chart)) {
            // Another chart now deploys the same release, so it must not be uninstalled.
            if deployed.contains(&release(&chart)) {
                Arc::make_mut(&mut chart).presence = Presence::Disabled;
            }
            site.absent.push((group.name.clone(), chart));
        }
    }
}

/// Charts each of which waits for the next, and the last for the first. Linear, with no recursion.
fn find_cycle(order: &[Follows]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        OnPath,
        Clear,
    }

    let mut states = vec![State::New; order.len()];
    // Every chart before this one is clear, so `Follows::First` need not look at it again.
    let mut first_unclear = 0;
    while first_unclear < order.len() {
        // Each chart on the path, and how many of its named predecessors have been tried.
        let mut path = vec![(first_unclear, 0)];
        while let Some((chart, tried)) = path.last_mut() {
            let chart = *chart;
            *states.get_mut(chart)? = State::OnPath;
            *tried += 1;
            let next = match order.get(chart)? {
                Follows::Named(needs) => needs.get(*tried - 1).copied(),
                Follows::First(count) => Some(first_unclear).filter(|first| first < count),
            };
            match next.and_then(|next| Some((next, *states.get(next)?))) {
                Some((_, State::Clear)) => {}
                Some((next, State::New)) => path.push((next, 0)),
                Some((next, State::OnPath)) => {
                    return Some(
                        path.iter()
                            .map(|step| step.0)
                            .skip_while(|step| *step != next)
                            .collect(),
                    );
                }
                None => {
                    *states.get_mut(chart)? = State::Clear;
                    path.pop();
                    while states.get(first_unclear) == Some(&State::Clear) {
                        first_unclear += 1;
                    }
                }
            }
        }
    }
    None
}
