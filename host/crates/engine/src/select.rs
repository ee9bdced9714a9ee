//! `--only` and `--group`: which charts of a site take part.

use diagnostics::{Error, closest, code};
use manifest::{Follows, Site};

/// The charts asked for. With no chart and no group, all are.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub charts: Vec<String>,
    pub groups: Vec<String>,
    /// Adds every chart that a selected one follows.
    pub with_predecessors: bool,
}

impl Selection {
    /// For each of [`Site::charts`], whether it takes part.
    pub(crate) fn of(&self, site: &Site, order: &[Follows]) -> Result<Vec<bool>, Vec<Error>> {
        let charts: Vec<&str> = site.charts().map(|chart| chart.name.as_str()).collect();
        let groups: Vec<&str> = site
            .groups
            .iter()
            .map(|group| group.name.as_str())
            .collect();
        let errors: Vec<Error> = unknown("--only", "chart", &self.charts, &charts)
            .chain(unknown("--group", "group", &self.groups, &groups))
            .collect();
        if !errors.is_empty() {
            return Err(errors);
        }
        let all = self.charts.is_empty() && self.groups.is_empty();
        let mut chosen = Vec::with_capacity(charts.len());
        for group in &site.groups {
            let whole = all || self.groups.contains(&group.name);
            chosen.extend(
                group
                    .charts
                    .iter()
                    .map(|chart| whole || self.charts.contains(&chart.name)),
            );
        }
        if self.with_predecessors {
            add_predecessors(&mut chosen, order);
        }
        Ok(chosen)
    }
}

fn unknown<'a>(
    flag: &'a str,
    what: &'a str,
    asked: &'a [String],
    known: &'a [&str],
) -> impl Iterator<Item = Error> + 'a {
    asked
        .iter()
        .filter(|name| !known.contains(&name.as_str()))
        .map(move |name| {
            let hint = match closest(name, known.iter().copied()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("use a {what} document's name; `armada-run resolve` lists them"),
            };
            Error::new(
                code::run::USAGE,
                format!("{flag} names `{name}`, but the manifest has no such {what}"),
            )
            .hint(hint)
        })
}

pub(crate) fn add_predecessors(chosen: &mut [bool], order: &[Follows]) {
    let mut open: Vec<usize> = (0..chosen.len()).filter(|&chart| chosen[chart]).collect();
    let mut covered = 0;
    while let Some(chart) = open.pop() {
        let predecessors = match &order[chart] {
            Follows::First(count) => {
                let new = covered..*count;
                covered = covered.max(*count);
                new.collect()
            }
            Follows::Named(charts) => charts.clone(),
        };
        open.extend(
            predecessors
                .into_iter()
                .filter(|&chart| !std::mem::replace(&mut chosen[chart], true)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn predecessors_are_followed_through_needs_and_groups() {
        let order = [
            Follows::First(0),
            Follows::First(0),
            Follows::First(1),
            Follows::Named(vec![]),
            Follows::Named(vec![2]),
        ];
        let mut chosen = [false, false, false, false, true];
        add_predecessors(&mut chosen, &order);
        assert_eq!(chosen, [true, false, true, false, true]);
    }
}
