//! Spaces out the retries of each namespace's refused writes.
//!
//! A refused write usually fails until a person acts, so a thousand such groups must not each retry at full speed.
//! A change to a group's own objects still gets it a retry at once.

use crate::engine::QueuedGroup;
use crate::state::Schedule;
use crate::{Engine, Lane};
use podgroup_watchers::GroupKey;
use std::time::{Duration, Instant};

const TIME_BETWEEN_RETRIES: Duration = Duration::from_millis(200);
/// A namespace's refused groups are all retried at most this often.
const TIME_BETWEEN_RELEASES: Duration = Duration::from_secs(15);

impl Engine {
    /// Gives the group a turn for its retry, unless it still has one.
    pub(crate) fn book_retry(&mut self, key: &GroupKey, not_before: Instant, now: Instant) {
        let state = self.key_states.entry(key.clone()).or_default();
        if state.retry_turn.is_some_and(|turn| turn > now) {
            return;
        }
        let schedule = self
            .refusals
            .0
            .entry(key.namespace.clone())
            .or_insert(Schedule {
                next_free_turn: now,
                next_release: now,
            });
        let turn = schedule.next_free_turn.max(not_before);
        schedule.next_free_turn = turn + TIME_BETWEEN_RETRIES;
        state.retry_turn = Some(turn);
    }

    /// Takes in that a write has succeeded.
    /// If it had been refused before, the cause may be gone for the whole namespace, so the others are retried too.
    pub(crate) fn release_refused_groups(&mut self, key: &GroupKey, now: Instant) {
        let state = self.key_states.get_mut(key);
        let was_refused = state.is_some_and(|state| state.retry_turn.take().is_some());
        let Some(schedule) = self.refusals.0.get_mut(&key.namespace) else {
            return;
        };
        if !was_refused || now < schedule.next_release {
            return;
        }
        *schedule = Schedule {
            next_free_turn: now,
            next_release: now + TIME_BETWEEN_RELEASES,
        };
        for (other, state) in &mut self.key_states {
            if other.namespace == key.namespace && state.retry_turn.take().is_some() {
                self.queue
                    .add(QueuedGroup(other.clone()), Lane::Resync, now);
            }
        }
    }
}
