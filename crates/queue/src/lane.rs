//! One lane of ready keys, in which tenants take turns.

use crate::QueueKey;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone)]
pub(crate) struct FairLane<K: QueueKey> {
    turns: VecDeque<K::Tenant>,
    /// The keys of each tenant in `turns`, by ticket. A tenant that `remove` has emptied stays until its turn.
    by_tenant: BTreeMap<K::Tenant, BTreeMap<u64, K>>,
    next_ticket: u64,
}

impl<K: QueueKey> FairLane<K> {
    pub fn new() -> Self {
        Self {
            turns: VecDeque::new(),
            by_tenant: BTreeMap::new(),
            next_ticket: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.by_tenant.values().map(BTreeMap::len).sum()
    }

    /// Returns the tenants that have a key in this lane.
    pub fn tenants(&self) -> impl Iterator<Item = &K::Tenant> {
        self.by_tenant
            .iter()
            .filter(|(_, keys)| !keys.is_empty())
            .map(|(tenant, _)| tenant)
    }

    /// Adds a key, and returns the ticket with which `remove` finds it.
    pub fn push(&mut self, key: K) -> u64 {
        self.next_ticket += 1;
        let keys = self
            .by_tenant
            .entry(key.tenant().clone())
            .or_insert_with(|| {
                self.turns.push_back(key.tenant().clone());
                BTreeMap::new()
            });
        keys.insert(self.next_ticket, key);
        self.next_ticket
    }

    pub fn remove(&mut self, key: &K, ticket: u64) {
        if let Some(keys) = self.by_tenant.get_mut(key.tenant()) {
            keys.remove(&ticket);
        }
    }

    /// Takes the oldest key of the next tenant that has room. A tenant without room keeps its place in the line.
    pub fn pop(&mut self, has_room: impl Fn(&K::Tenant) -> bool) -> Option<K> {
        loop {
            let position = self.turns.iter().position(&has_room)?;
            let tenant = self.turns.remove(position)?;
            let keys = self.by_tenant.get_mut(&tenant)?;
            let first = keys.pop_first();
            if keys.is_empty() {
                self.by_tenant.remove(&tenant);
            } else {
                self.turns.push_back(tenant);
            }
            if let Some((_, key)) = first {
                return Some(key);
            }
        }
    }
}
