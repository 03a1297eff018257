//! One lane of ready keys, in which tenants take turns.

use crate::Key;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone)]
pub(crate) struct FairLane<K: Key> {
    turns: VecDeque<K::Tenant>,
    /// Has exactly the tenants of `turns`. One emptied by `remove` stays until its turn.
    by_tenant: BTreeMap<K::Tenant, BTreeMap<u64, K>>,
    next_ticket: u64,
}

impl<K: Key> FairLane<K> {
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

    /// Those that have a key.
    pub fn tenants(&self) -> impl Iterator<Item = &K::Tenant> {
        self.by_tenant
            .iter()
            .filter(|(_, keys)| !keys.is_empty())
            .map(|(tenant, _)| tenant)
    }

    /// Returns the ticket that `remove` takes.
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

    /// A tenant without room keeps its place in the line.
    pub fn pop(&mut self, has_room: impl Fn(&K::Tenant) -> bool) -> Option<K> {
        loop {
            let tenant = self.turns.remove(self.turns.iter().position(&has_room)?)?;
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
