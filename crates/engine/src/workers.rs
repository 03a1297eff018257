//! Shares the requests in flight out between namespaces, so that slow ones cannot take them all.
//!
//! - The last quarter of the workers is only for namespaces that have nothing in flight, and are not slow.
//! - The slow namespaces together get at most half.

use podgroup_plan::Text;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A namespace is slow while its last write took this long. A hung admission webhook is the usual cause.
const SLOW_WRITE: Duration = Duration::from_secs(2);
const FORGET_SLOW_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Workers {
    limit: usize,
    busy: usize,
    busy_by_namespace: BTreeMap<Text, usize>,
    /// When each slow namespace's last write ended.
    slow: BTreeMap<Text, Instant>,
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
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
