//! When each namespace may next retry a write that the API server has refused.

use podgroup_plan::Text;
use std::collections::BTreeMap;
use std::time::Instant;

#[derive(Clone, Default)]
pub(crate) struct Refusals(pub BTreeMap<Text, Schedule>);

#[derive(Clone)]
pub(crate) struct Schedule {
    pub next_free_turn: Instant,
    pub next_release: Instant,
}

impl Refusals {
    pub fn prune(&mut self, now: Instant) {
        self.0
            .retain(|_, schedule| schedule.next_free_turn.max(schedule.next_release) > now);
    }
}
