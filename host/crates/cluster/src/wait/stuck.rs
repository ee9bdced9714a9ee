//! How long each object has been stuck, and whether that has been shown.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Verdict;
use super::status::{ObjectStatus, ObjectStatuses};

/// How often one object is shown as stuck, each time for a new reason.
const MAX_REPORTS: usize = 3;

/// A timer for each object that is not ready, by name.
#[derive(Default)]
pub struct StuckTimers(HashMap<String, StuckTimer>);

/// Time adds up, since a crash loop looks like a normal start for a moment in each round.
#[derive(Default)]
struct StuckTimer {
    /// The pod that it is about now.
    pod: Option<Box<str>>,
    /// By pod, since a new one starts from nothing while those in a crash loop take turns.
    earlier: HashMap<Option<Box<str>>, Duration>,
    since: Option<Instant>,
    reported: Vec<String>,
}

impl StuckTimers {
    /// Updates the timers, and returns the statuses that are stuck for a new reason.
    pub fn update(&mut self, statuses: &ObjectStatuses, now: Instant) -> Vec<ObjectStatus> {
        self.pause(now);
        let mut before = std::mem::take(&mut self.0);
        let mut news = Vec::new();
        for status in statuses.all().filter(|status| !status.is_ready()) {
            let mut timer = before.remove(&status.name).unwrap_or_default();
            if let Verdict::Stuck(why) = &status.verdict {
                timer.pod = status.pod.as_ref().map(|pod| pod.uid.clone());
                timer.since = Some(now);
                // Counts and back-off times change while the trouble stays the same.
                let name = status.pod.as_ref().map_or("", |pod| &pod.name);
                let gist = why
                    .replace(name, "")
                    .replace(|c: char| c.is_ascii_digit(), "");
                if timer.reported.len() < MAX_REPORTS && !timer.reported.contains(&gist) {
                    timer.reported.push(gist);
                    news.push(status.clone());
                }
            }
            self.0.insert(status.name.clone(), timer);
        }
        news
    }

    /// Stops every clock until the next update.
    pub fn pause(&mut self, now: Instant) {
        for timer in self.0.values_mut() {
            if let Some(since) = timer.since.take() {
                *timer.earlier.entry(timer.pod.clone()).or_default() +=
                    now.saturating_duration_since(since);
            }
        }
    }

    /// When an object that is stuck now will have been so for `limit`.
    pub fn runs_out(&self, status: &ObjectStatus, limit: Duration) -> Option<Instant> {
        let timer = self.0.get(&status.name)?;
        let earlier = timer.earlier.get(&timer.pod).copied();
        timer
            .since?
            .checked_add(limit.saturating_sub(earlier.unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ApiType;
    use crate::store::Object;

    const SECOND: Duration = Duration::from_secs(1);

    fn evaluate(verdict: Verdict) -> ObjectStatuses {
        let mut statuses = ObjectStatuses::default();
        statuses.add(ObjectStatus::new("Pod/a".into(), verdict));
        statuses
    }

    #[test]
    fn only_the_time_spent_stuck_counts_and_readiness_clears_it() {
        let (mut timers, start) = (StuckTimers::default(), Instant::now());
        let stuck = || Verdict::Stuck("crash".into());
        let steps = [
            (0, stuck(), Some(10)),
            (4, Verdict::Waiting("starting".into()), None),
            (60, stuck(), Some(66)),
            (61, Verdict::Ready, None),
            (62, stuck(), Some(72)),
        ];
        for (at, verdict, runs_out) in steps {
            let statuses = evaluate(verdict);
            timers.update(&statuses, start + SECOND * at);
            let found = timers.runs_out(statuses.all().next().unwrap(), SECOND * 10);
            assert_eq!(found, runs_out.map(|at| start + SECOND * at), "at {at} s");
        }
    }

    #[test]
    fn pods_that_take_turns_in_a_crash_loop_each_keep_their_time() {
        let (mut timers, start) = (StuckTimers::default(), Instant::now());
        for (at, uid, runs_out) in [(0, "a", 10), (6, "b", 16), (7, "a", 11), (8, "b", 17)] {
            let json = format!(r#"{{"metadata": {{"uid": "{uid}"}}}}"#);
            let status = ObjectStatus {
                pod: Some(Object::read(&ApiType::pods(), &json).unwrap().into()),
                ..ObjectStatus::new("Deployment/web".into(), Verdict::Stuck("crash".into()))
            };
            let mut statuses = ObjectStatuses::default();
            statuses.add(status.clone());
            timers.update(&statuses, start + SECOND * at);
            let found = timers.runs_out(&status, SECOND * 10);
            assert_eq!(found, Some(start + SECOND * runs_out), "at {at} s");
        }
    }

    #[test]
    fn a_reason_is_news_once_and_a_restless_object_falls_silent() {
        let mut timers = StuckTimers::default();
        let reasons = [
            "back-off 10s",
            "back-off 20s",
            "pull",
            "back-off 40s",
            "mount",
            "other",
        ];
        let news = reasons.map(|why| {
            timers
                .update(&evaluate(Verdict::Stuck(why.into())), Instant::now())
                .len()
        });
        assert_eq!(news, [1, 0, 1, 0, 1, 0]);
    }
}
