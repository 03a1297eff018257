//! The gauges about gangs, by queue. Tenants choose queue names, so the number of series is bounded.

use parking_lot::Mutex;
use podgroup_config::Name;
use podgroup_engine::GangSummary;
use podgroup_plan::{GangState, Text};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const MAX_NAMED_QUEUES: usize = 50;
/// The queues beyond the limit share this label, which is no valid name.
const OTHER_QUEUES: &str = "_other";

type ByQueue = Family<[(&'static str, String); 1], Gauge>;

pub struct GangMetrics {
    pub gangs: Family<[(&'static str, String); 2], Gauge>,
    pub oldest_wait: ByQueue,
    pub partial_accelerators: ByQueue,
    /// The queues that have a label of their own. Each keeps it while it has gangs, so that its alerts do not reset.
    pub named_queues: Mutex<BTreeSet<Text>>,
}

#[derive(Default)]
struct Totals {
    /// The number of gangs in each state, in the order of [`GangState::ALL`].
    gangs: [i64; 4],
    oldest_wait: i64,
    partial_accelerators: i64,
}

impl Totals {
    fn of(gang: &GangSummary<'_>, now: i64) -> Self {
        Self {
            gangs: GangState::ALL.map(|state| (state == gang.state).into()),
            oldest_wait: gang
                .waiting_since
                .map_or(0, |since| now.saturating_sub(since)),
            partial_accelerators: gang.wasted_accelerators.rounded_up(),
        }
    }

    fn add(&mut self, other: &Self) {
        for (ours, theirs) in self.gangs.iter_mut().zip(other.gangs) {
            *ours += theirs;
        }
        self.oldest_wait = self.oldest_wait.max(other.oldest_wait);
        self.partial_accelerators = self
            .partial_accelerators
            .saturating_add(other.partial_accelerators);
    }
}

impl GangMetrics {
    /// Replaces all series. `now` is in Unix seconds.
    pub fn update<'a>(&self, gangs: impl Iterator<Item = GangSummary<'a>>, now: i64) {
        let mut by_queue = BTreeMap::<&str, Totals>::new();
        for gang in gangs {
            let queue = gang.queue.map_or("", |name| name);
            by_queue
                .entry(queue)
                .or_default()
                .add(&Totals::of(&gang, now));
        }
        let named = self.choose_named_queues(&by_queue);
        let mut by_label = BTreeMap::<&str, Totals>::new();
        for (queue, totals) in &by_queue {
            let label = if named.contains(*queue) {
                queue
            } else {
                OTHER_QUEUES
            };
            by_label.entry(label).or_default().add(totals);
        }

        self.gangs.clear();
        self.oldest_wait.clear();
        self.partial_accelerators.clear();
        for (label, totals) in by_label {
            let queue = || ("queue", label.to_owned());
            for (state, count) in GangState::ALL.into_iter().zip(totals.gangs) {
                self.gangs
                    .get_or_create(&[queue(), ("state", state.to_string())])
                    .set(count);
            }
            self.oldest_wait
                .get_or_create(&[queue()])
                .set(totals.oldest_wait);
            self.partial_accelerators
                .get_or_create(&[queue()])
                .set(totals.partial_accelerators);
        }
    }

    /// Free labels go to the queues with the most gangs. Text that is no valid name never becomes a label.
    fn choose_named_queues(&self, by_queue: &BTreeMap<&str, Totals>) -> BTreeSet<Text> {
        let mut named = self.named_queues.lock();
        named.retain(|queue| by_queue.contains_key(&**queue));
        let mut candidates: Vec<_> = by_queue
            .iter()
            .filter(|(queue, _)| queue.is_empty() || queue.parse::<Name>().is_ok())
            .collect();
        candidates.sort_by_key(|(_, totals)| Reverse(totals.gangs.iter().sum::<i64>()));
        for (queue, _) in candidates {
            if named.len() < MAX_NAMED_QUEUES {
                named.insert((*queue).into());
            }
        }
        named.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Metrics;

    fn page_for(metrics: &Metrics, queues: &[Text]) -> String {
        let gangs = queues.iter().map(|queue| GangSummary {
            queue: Some(queue),
            state: GangState::Waiting,
            waiting_since: Some(40),
            wasted_accelerators: Default::default(),
        });
        metrics.gangs.update(gangs, 100);
        metrics.render()
    }

    #[test]
    fn a_flood_of_queue_names_takes_no_label_away_and_adds_few() {
        let metrics = Metrics::new();
        let mut queues: Vec<Text> = vec!["team".into(), "a\"b\n".into()];
        assert!(!page_for(&metrics, &queues).contains("a\"b"));
        queues.extend((0..1000).flat_map(|n| vec![Text::from(format!("q{n}")); 2]));
        let page = page_for(&metrics, &queues);
        assert_eq!(
            page.matches("state=\"Waiting\"").count(),
            MAX_NAMED_QUEUES + 1
        );
        assert!(page.contains("oldest_wait_seconds{queue=\"team\"} 60\n"));
        assert!(page.contains("gangs{queue=\"_other\",state=\"Waiting\"} 1903\n"));
        assert!(!page_for(&metrics, &[]).contains("queue=\""));
    }
}
