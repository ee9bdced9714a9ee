//! Changing manifests are applied while the runner, Helm, Tiller and the API server are killed.
//!
//! After each fault one plain rerun must converge, with every volume claim intact, and no run may
//! exit 0 on a site that is not ready. `ARMADA_RUN_SOAK_FAULTS` makes it longer, and
//! `ARMADA_RUN_SOAK_SEED` different.

mod argo_rollouts;
mod fault;
mod history;
mod site;
mod variant;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::support::*;
use fault::{Dice, Fault, Moment};
use site::Site;

/// A killed run's lock takes a while to expire, so many sites suffer side by side.
const MOST_SITES: usize = 9;
const BACKENDS: [Backend; 3] = [Backend::Helm3, Backend::Helm4, Backend::Tiller];

/// A fault that hit a run, and the rerun that fixed it.
struct Recovery {
    fault: Fault,
    moment: Option<Moment>,
    rerun: Duration,
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn one_rerun_recovers_from_any_fault() {
    let (wanted, seed) = (
        setting("ARMADA_RUN_SOAK_FAULTS", 9),
        setting("ARMADA_RUN_SOAK_SEED", 1),
    );
    let cluster = Arc::new(must(Cluster::start()));
    let mut dice = Dice::new(seed as u64);
    let backends = BACKENDS
        .into_iter()
        .cycle()
        .take((wanted / 20).clamp(BACKENDS.len(), MOST_SITES));
    let mut sites: Vec<_> = backends
        .map(|backend| Site::new(Scenario::on(cluster.clone(), backend), dice.split()))
        .collect();

    let start = Instant::now();
    let mut recoveries = Vec::new();
    for round in 0.. {
        assert!(
            round < 3 * wanted.div_ceil(sites.len()),
            "too few faults hit a run"
        );
        eprintln!(
            "seed {seed}, round {round}: {} of {wanted} faults so far",
            recoveries.len()
        );
        let active = sites.len().min(wanted - recoveries.len());
        let sites = &mut sites[..active];
        recoveries.extend(if round % 6 == 2 {
            outage_round(sites, &cluster, dice.up_to(Duration::from_secs(2)))
        } else {
            killing_round(sites, round)
        });
        if recoveries.len() >= wanted {
            break;
        }
    }
    let claims: usize = sites.iter().map(Site::claims).sum();
    eprintln!(
        "{wanted} faults on {} sites in {:.0?}; all {claims} volume claims kept their UIDs",
        sites.len(),
        start.elapsed()
    );
    print_figures(&recoveries);
}

/// Each site's run has a process killed, at a moment of its own.
fn killing_round(sites: &mut [Site], round: usize) -> Vec<Recovery> {
    side_by_side(sites, |index, site| {
        let fault = Fault::KILLS[(round + index + index / BACKENDS.len()) % Fault::KILLS.len()];
        let moment = site.dice.pick(fault.moments(site.is_installed()));
        site.change(moment);
        let mut requests = site.scenario.record_requests();
        let mut run = site.scenario.command("apply").spawn();
        moment.wait(&mut run, &mut requests, &mut site.dice);
        let has_hit = fault.strike(&mut run, &site.scenario);
        site.check_after(&run.finish());
        let rerun = site.converge();
        has_hit.then_some(Recovery {
            fault,
            moment: Some(moment),
            rerun,
        })
    })
}

/// The API server restarts under all the runs at once.
fn outage_round(sites: &mut [Site], cluster: &Cluster, delay: Duration) -> Vec<Recovery> {
    let outage = OnceLock::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(delay);
            let began = Instant::now();
            outage.set(cluster.restart_api_server().map(|()| began))
        });
        side_by_side(sites, |_, site| {
            site.change(Moment::Writing);
            let output = site.scenario.apply();
            let ended = Instant::now();
            let has_hit = *outage.wait().as_ref().unwrap() < ended;
            site.check_after(&output);
            let rerun = site.converge();
            has_hit.then_some(Recovery {
                fault: Fault::ApiServerRestart,
                moment: None,
                rerun,
            })
        })
    })
}

fn side_by_side(
    sites: &mut [Site],
    suffer: impl Fn(usize, &mut Site) -> Option<Recovery> + Sync,
) -> Vec<Recovery> {
    thread::scope(|scope| {
        let suffer = &suffer;
        let threads: Vec<_> = sites
            .iter_mut()
            .enumerate()
            .map(|(index, site)| scope.spawn(move || suffer(index, site)))
            .collect();
        threads
            .into_iter()
            .filter_map(|thread| thread.join().expect("a site did not recover"))
            .collect()
    })
}

fn print_figures(recoveries: &[Recovery]) {
    let mut by_fault = BTreeMap::<Fault, Vec<&Recovery>>::new();
    for recovery in recoveries {
        by_fault.entry(recovery.fault).or_default().push(recovery);
    }
    eprintln!(
        "| Fault | Runs hit | In a plugin's action | Median rerun | Longest rerun |\n|---|---|---|---|---|"
    );
    for (fault, mut hits) in by_fault {
        hits.sort_by_key(|hit| hit.rerun);
        let in_action = hits
            .iter()
            .filter(|hit| hit.moment == Some(Moment::InAction))
            .count();
        let (median, longest) = (hits[hits.len() / 2].rerun, hits[hits.len() - 1].rerun);
        eprintln!(
            "| {} | {} | {in_action} | {median:.1?} | {longest:.1?} |",
            fault.describe(),
            hits.len()
        );
    }
}
