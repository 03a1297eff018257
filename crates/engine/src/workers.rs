//! Limits the requests in flight, in total and for each namespace.

use podgroup_plan::Text;
use std::collections::BTreeMap;

#[derive(Clone)]
pub(crate) struct Workers {
    limit: usize,
    busy_by_namespace: BTreeMap<Text, usize>,
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            busy_by_namespace: BTreeMap::new(),
        }
    }

    pub fn free(&self) -> usize {
        self.limit
            .saturating_sub(self.busy_by_namespace.values().sum())
    }

    /// Returns how many more requests a namespace may start now.
    /// A quarter of the workers is kept for the other namespaces, however slow this one's requests are.
    pub fn free_for(&self, namespace: &Text) -> usize {
        let share = (self.limit * 3 / 4).max(1);
        let busy = self.busy_by_namespace.get(namespace).copied().unwrap_or(0);
        share.saturating_sub(busy).min(self.free())
    }

    pub fn start(&mut self, namespace: &Text, requests: usize) {
        *self.busy_by_namespace.entry(namespace.clone()).or_default() += requests;
    }

    pub fn finish_one(&mut self, namespace: &Text) {
        match self.busy_by_namespace.get_mut(namespace) {
            Some(busy) if *busy > 1 => *busy -= 1,
            _ => {
                self.busy_by_namespace.remove(namespace);
            }
        }
    }
}
