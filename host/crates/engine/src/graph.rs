//! Which charts may start, as others finish.

use std::collections::BTreeMap;

use manifest::Follows;

/// The state of a walk over a site's order.
pub struct Graph {
    done: Vec<bool>,
    /// How many charts at the front are all done.
    front: usize,
    /// The charts that wait for the front to reach a count.
    behind_front: BTreeMap<usize, Vec<usize>>,
    /// For each chart, those that name it, and how many that it names are not done.
    needed_by: Vec<Vec<usize>>,
    open_needs: Vec<usize>,
}

impl Graph {
    /// The graph, and the charts that start at once.
    pub fn new(order: &[Follows]) -> (Self, Vec<usize>) {
        let mut graph = Self {
            done: vec![false; order.len()],
            front: 0,
            behind_front: BTreeMap::new(),
            needed_by: vec![Vec::new(); order.len()],
            open_needs: vec![0; order.len()],
        };
        let mut free = Vec::new();
        for (chart, follows) in order.iter().enumerate() {
            match follows {
                Follows::First(0) => free.push(chart),
                Follows::First(count) => graph.behind_front.entry(*count).or_default().push(chart),
                Follows::Named(needs) if needs.is_empty() => free.push(chart),
                Follows::Named(needs) => {
                    graph.open_needs[chart] = needs.len();
                    needs
                        .iter()
                        .for_each(|&need| graph.needed_by[need].push(chart));
                }
            }
        }
        (graph, free)
    }

    /// Records that a chart is done, and returns those for which it was the last predecessor.
    pub fn finish(&mut self, chart: usize) -> Vec<usize> {
        self.done[chart] = true;
        let mut free = Vec::new();
        for follower in std::mem::take(&mut self.needed_by[chart]) {
            self.open_needs[follower] -= 1;
            if self.open_needs[follower] == 0 {
                free.push(follower);
            }
        }
        while self.done.get(self.front) == Some(&true) {
            self.front += 1;
            free.extend(self.behind_front.remove(&self.front).unwrap_or_default());
        }
        free.sort_unstable();
        free
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn any_order() -> impl Strategy<Value = Vec<Follows>> {
        prop::collection::vec((any::<bool>(), any::<[Index; 2]>()), 1..12).prop_map(|charts| {
            let follows = |(chart, (named, picks)): (usize, (bool, [Index; 2]))| match chart {
                1.. if named => Follows::Named(picks.map(|pick| pick.index(chart)).into()),
                _ => Follows::First(picks[0].index(chart + 1)),
            };
            charts.into_iter().enumerate().map(follows).collect()
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_chart_runs_exactly_when_its_predecessors_are_done(order in any_order(), picks in any::<[Index; 12]>()) {
            let (mut graph, mut running) = Graph::new(&order);
            let mut done = vec![false; order.len()];
            for pick in &picks[..order.len()] {
                let is_free = |chart: &usize| !done[*chart] && match &order[*chart] {
                    Follows::First(count) => done[..*count].iter().all(|done| *done),
                    Follows::Named(needs) => needs.iter().all(|need| done[*need]),
                };
                running.sort_unstable();
                prop_assert_eq!(&running, &(0..order.len()).filter(is_free).collect::<Vec<_>>());
                let chart = running.swap_remove(pick.index(running.len()));
                done[chart] = true;
                running.extend(graph.finish(chart));
            }
            prop_assert!(running.is_empty());
        }
    }
}
