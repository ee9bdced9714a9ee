//! `--only`, `--group` and `-l`: which charts of a site take part.

use diagnostics::{Error, closest, code};
use manifest::{ChartDocument, Follows, Labels, Presence, Site};

/// The charts asked for. With no chart and no group, all are.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub charts: Vec<String>,
    pub groups: Vec<String>,
    /// Narrows them to the charts that match one of these.
    pub selectors: Vec<LabelSelector>,
    /// Adds every chart that a selected one follows.
    pub with_predecessors: bool,
}

/// Terms such as `tier=infra,team!=shop`, all of which must hold.
#[derive(Debug, Clone)]
pub struct LabelSelector(Vec<Term>);

#[derive(Debug, Clone)]
struct Term {
    key: String,
    /// With none, the term asks whether the label is there.
    value: Option<String>,
    is_negated: bool,
}

impl std::str::FromStr for LabelSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let term = |text: &str| {
            let (key, value, is_negated) = match (
                text.split_once("!="),
                text.split_once("==").or(text.split_once('=')),
            ) {
                (Some((key, value)), _) => (key, Some(value.trim()), true),
                (_, Some((key, value))) => (key, Some(value.trim()), false),
                _ => (
                    text.strip_prefix('!').unwrap_or(text),
                    None,
                    text.starts_with('!'),
                ),
            };
            let is_word = |word: &str| !word.contains([' ', '=', '!', '(', ')']);
            let key = key.trim();
            (!key.is_empty() && is_word(key) && value.is_none_or(is_word)).then(|| Term {
                key: key.into(),
                value: value.map(Into::into),
                is_negated,
            })
        };
        let terms = text
            .split(',')
            .map(str::trim)
            .map(term)
            .collect::<Option<_>>();
        terms
            .map(Self)
            .ok_or("write KEY=VALUE, KEY!=VALUE, KEY or !KEY, with commas between them")
    }
}

impl LabelSelector {
    fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|term| {
            let has_value = |own: &String| term.value.as_ref().is_none_or(|value| value == own);
            labels.get(&term.key).is_some_and(has_value) != term.is_negated
        })
    }
}

impl Selection {
    /// Whether it leaves no chart out.
    pub fn is_whole(&self) -> bool {
        self.charts.is_empty() && self.groups.is_empty() && self.selectors.is_empty()
    }

    fn takes(&self, group: &str, chart: &ChartDocument) -> bool {
        let is_named = self.charts.is_empty() && self.groups.is_empty()
            || self.charts.contains(&chart.name)
            || self.groups.iter().any(|it| it == group);
        is_named
            && (self.selectors.is_empty()
                || self.selectors.iter().any(|it| it.matches(&chart.labels)))
    }

    /// The charts that it takes and whose releases are to be uninstalled.
    pub(crate) fn uninstalled<'a>(
        &self,
        site: &'a Site,
    ) -> impl Iterator<Item = &'a ChartDocument> {
        let absent = site.absent.iter().filter(|(group, chart)| {
            chart.presence == Presence::Uninstalled && self.takes(group, chart)
        });
        absent.map(|(_, chart)| &**chart)
    }

    /// For each of [`Site::charts`], whether it takes part.
    pub(crate) fn of(&self, site: &Site, order: &[Follows]) -> Result<Vec<bool>, Vec<Error>> {
        let charts = site
            .charts()
            .chain(site.absent.iter().map(|absent| &absent.1));
        let charts = Vec::from_iter(charts.map(|chart| chart.name.as_str()));
        let groups = Vec::from_iter(site.groups.iter().map(|group| group.name.as_str()));
        let errors: Vec<Error> = unknown("--only", "chart", &self.charts, &charts)
            .chain(unknown("--group", "group", &self.groups, &groups))
            .collect();
        if !errors.is_empty() {
            return Err(errors);
        }
        let mut chosen = Vec::from_iter(
            site.grouped_charts()
                .map(|(group, chart)| self.takes(group, chart)),
        );
        let may_be_empty = self.charts.is_empty() && self.selectors.is_empty();
        if !may_be_empty && !chosen.contains(&true) && self.uninstalled(site).next().is_none() {
            return Err(Error::new(code::run::USAGE, "the selection has no chart that is enabled")
                .hint("`-l` goes by a Chart's `metadata.labels`; `armada-run resolve` lists the enabled charts")
                .into());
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
                format!("{flag} names `{name}`, but the site has no such {what}"),
            )
            .hint(hint)
        })
}

fn add_predecessors(chosen: &mut [bool], order: &[Follows]) {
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

/// For each chart of the site, whether it must be done before the one at `at`.
pub(crate) fn predecessors(at: usize, order: &[Follows]) -> Vec<bool> {
    let mut before = Vec::from_iter((0..order.len()).map(|chart| chart == at));
    add_predecessors(&mut before, order);
    before[at] = false;
    before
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
