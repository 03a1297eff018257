//! Shares the requests in flight out between namespaces, so that slow ones cannot take them all.
//!
//! - The last quarter of the workers is only for namespaces that have nothing in flight, and are not slow.
//! - The slow namespaces together get at most half.
//!
//! It also finds how many requests the API server takes, as TCP does: it halves them after a 429, and raises them slowly.

use podgroup_plan::Text;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A namespace is slow while its last write took this long. A hung admission webhook is the usual cause.
const SLOW_WRITE: Duration = Duration::from_secs(2);
const FORGET_SLOW_AFTER: Duration = Duration::from_secs(300);
/// After a 429, one more worker is allowed in this time, if a request succeeds.
const TIME_BETWEEN_RAISES: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Workers {
    /// The number that the user has allowed.
    highest_limit: usize,
    limit: usize,
    /// When `limit` was last lowered or raised.
    last_change: Option<Instant>,
    busy: usize,
    busy_by_namespace: BTreeMap<Text, usize>,
    /// When each slow namespace's last write ended.
    slow: BTreeMap<Text, Instant>,
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self {
            highest_limit: limit,
            limit,
            last_change: None,
            busy: 0,
            busy_by_namespace: BTreeMap::new(),
            slow: BTreeMap::new(),
        }
    }

    pub fn free(&self) -> usize {
        self.limit.saturating_sub(self.busy)
    }

    /// Returns how many more requests a namespace may start now.
    pub fn free_for(&self, namespace: &Text) -> usize {
        let unreserved = self.free().saturating_sub(self.limit / 4);
        if self.slow.contains_key(namespace) {
            let share = self.limit.div_ceil(2);
            return unreserved.min(share.saturating_sub(self.busy_with_slow_namespaces()));
        }
        if self.busy_by_namespace.contains_key(namespace) {
            return unreserved;
        }
        unreserved.max(1).min(self.free())
    }

    fn busy_with_slow_namespaces(&self) -> usize {
        let slow = self
            .busy_by_namespace
            .iter()
            .filter(|(namespace, _)| self.slow.contains_key(*namespace));
        slow.map(|(_, requests)| requests).sum()
    }

    pub fn start(&mut self, namespace: &Text, requests: usize) {
        self.busy += requests;
        *self.busy_by_namespace.entry(namespace.clone()).or_default() += requests;
    }

    pub fn finish_one(&mut self, namespace: &Text) {
        self.busy = self.busy.saturating_sub(1);
        match self.busy_by_namespace.get_mut(namespace) {
            Some(busy) if *busy > 1 => *busy -= 1,
            _ => {
                self.busy_by_namespace.remove(namespace);
            }
        }
    }

    /// Takes in the API server's 429 for a request that has just finished.
    pub fn record_overload(&mut self, now: Instant) {
        self.limit = self.limit.min((self.busy / 2).max(1));
        self.last_change = Some(now);
    }

    pub fn record_success(&mut self, now: Instant) {
        let may_raise = self
            .last_change
            .is_some_and(|time| now >= time + TIME_BETWEEN_RAISES);
        if may_raise && self.limit < self.highest_limit {
            self.limit += 1;
            self.last_change = Some(now);
        }
    }

    pub fn record_write(&mut self, namespace: &Text, sent: Instant, now: Instant) {
        if now.saturating_duration_since(sent) >= SLOW_WRITE {
            self.slow.insert(namespace.clone(), now);
        } else {
            self.slow.remove(namespace);
        }
    }

    pub fn prune(&mut self, now: Instant) {
        self.slow
            .retain(|_, ended| now < *ended + FORGET_SLOW_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(workers: &mut Workers, namespace: &Text) -> usize {
        let requests = workers.free_for(namespace);
        workers.start(namespace, requests);
        requests
    }

    #[test]
    fn busy_namespaces_leave_workers_for_the_others() {
        let mut workers = Workers::new(16);
        let taken = ["a", "b", "a", "b", "c"].map(|name| take_all(&mut workers, &name.into()));
        assert_eq!(
            (taken, workers.free_for(&"d".into())),
            ([12, 1, 0, 0, 1], 1)
        );
    }

    #[test]
    fn after_a_429_the_limit_falls_below_what_was_accepted_and_then_recovers() {
        let (start, namespace) = (Instant::now(), Text::from("a"));
        let mut workers = Workers::new(32);
        workers.start(&namespace, 32);
        for _ in 0..26 {
            workers.finish_one(&namespace);
            workers.record_overload(start);
        }
        (0..6).for_each(|_| workers.finish_one(&namespace));
        let mut free_after = |seconds| {
            workers.record_success(start + Duration::from_secs(seconds));
            workers.free()
        };
        assert_eq!([0, 1, 1, 2].map(&mut free_after), [3, 4, 4, 5]);
        assert_eq!((3..99).map(free_after).last(), Some(32));
    }

    #[test]
    fn any_number_of_slow_namespaces_share_half_until_they_are_quick_again() {
        let start = Instant::now();
        let mut workers = Workers::new(16);
        let slow: Vec<Text> = (0..50)
            .map(|number| format!("slow-{number}").into())
            .collect();
        for namespace in &slow {
            workers.record_write(namespace, start, start + SLOW_WRITE);
        }
        let taken: usize = slow
            .iter()
            .map(|namespace| take_all(&mut workers, namespace))
            .sum();
        assert_eq!(taken, 8);
        workers.record_write(&slow[1], start, start);
        assert_eq!(workers.free_for(&slow[1]), 4);
    }
}
