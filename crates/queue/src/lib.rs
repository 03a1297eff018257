//! A keyed work queue, as a state machine that is told the time.
//!
//! Guarantees:
//! - A key is handed out to one worker at a time. Adds while it waits or runs coalesce into one more run.
//! - An added key is ready at once, unless it is backing off after a failure.
//! - The live lane goes before the resync lane, which still gets one turn in [`RESYNC_SHARE`].
//! - Within a lane, tenants take turns, and a tenant's keys go first in, first out.

mod key;
mod lane;
mod throttle;

pub use key::QueueKey;
pub use throttle::Throttle;

use lane::FairLane;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// While both lanes have work, one run in this many is the resync lane's.
pub const RESYNC_SHARE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// This lane has start-up work, retries and timers.
    Resync,
    /// This lane has the changes that someone is waiting for.
    Live,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing is left to do.
    Done,
    /// Nothing is left to do before this time.
    DoneUntil(Instant),
    /// There is more to do now. Earlier failures still count, so a step that always fails keeps backing off.
    Again,
    /// The run worked from an outdated cache. It is repeated after a backoff, or as soon as the key is added.
    Stale,
    /// The run failed. It is repeated after a backoff that adds do not shorten.
    Failed,
}

/// A delay that doubles with each attempt.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// Returns the delay after `failures` failures in a row, counting from 1.
    pub fn delay(&self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.first.saturating_mul(factor).min(self.longest)
    }
}

#[derive(Clone, Copy, Debug)]
enum State {
    Ready {
        lane: Lane,
        ticket: u64,
        since: Instant,
    },
    /// `added` is set when the key is added during its run, and so has to run again.
    Running { lane: Lane, added: Option<Lane> },
    /// The key has a timer, which an add moves forward to `earliest`.
    Waiting { until: Instant, earliest: Instant },
}

#[derive(Clone, Debug)]
struct Slot {
    state: State,
    failures: u32,
}

/// A key that is not ready, running or waiting takes no memory.
#[derive(Clone)]
pub struct Queue<K: QueueKey> {
    slots: BTreeMap<K, Slot>,
    lanes: [FairLane<K>; 2],
    timers: BTreeSet<(Instant, K)>,
    backoff: Backoff,
    /// The number of runs in a row that came from the live lane.
    live_streak: u32,
}

impl<K: QueueKey> Queue<K> {
    pub fn new(backoff: Backoff) -> Self {
        let lanes = [FairLane::new(), FairLane::new()];
        Self {
            slots: BTreeMap::new(),
            lanes,
            timers: BTreeSet::new(),
            backoff,
            live_streak: 0,
        }
    }

    /// Asks for a run of `key` that starts after this call.
    pub fn add(&mut self, key: K, lane: Lane, now: Instant) {
        match self.slots.get_mut(&key).map(|slot| &mut slot.state) {
            None => self.make_ready(key, lane, now),
            Some(State::Running { added, .. }) => *added = (*added).max(Some(lane)),
            Some(&mut State::Ready {
                lane: current,
                ticket,
                since,
            }) if current < lane => {
                self.lanes[current as usize].remove(&key, ticket);
                self.make_ready(key, lane, since);
            }
            Some(&mut State::Waiting { until, earliest }) => {
                self.timers.remove(&(until, key.clone()));
                if earliest <= now {
                    self.make_ready(key, lane, now);
                } else {
                    self.wait(key, earliest, earliest);
                }
            }
            Some(State::Ready { .. }) => {}
        }
    }

    /// Starts the next key whose tenant `has_room`, and says how long it was ready.
    /// The caller must call [`Queue::finish`] once for it.
    pub fn pop(
        &mut self,
        now: Instant,
        has_room: impl Fn(&K::Tenant) -> bool,
    ) -> Option<(K, Duration)> {
        self.advance(now);
        let order = if self.live_streak + 1 >= RESYNC_SHARE {
            [Lane::Resync, Lane::Live]
        } else {
            [Lane::Live, Lane::Resync]
        };
        let (lane, key) = order.into_iter().find_map(|lane| {
            let key = self.lanes[lane as usize].pop(&has_room)?;
            Some((lane, key))
        })?;
        self.live_streak = if lane == Lane::Live {
            self.live_streak.saturating_add(1)
        } else {
            0
        };
        let slot = self.slots.get_mut(&key)?;
        let State::Ready { since, .. } = slot.state else {
            return None;
        };
        slot.state = State::Running { lane, added: None };
        Some((key, now.saturating_duration_since(since)))
    }

    /// Ends the run of a key that [`Queue::pop`] returned.
    pub fn finish(&mut self, key: K, outcome: Outcome, now: Instant) {
        self.finish_with_late_retry(key, outcome, now, now);
    }

    /// Ends a run as [`Queue::finish`] does, but a retry also waits for `turn`, unless the key is added.
    pub fn finish_with_late_retry(
        &mut self,
        key: K,
        outcome: Outcome,
        turn: Instant,
        now: Instant,
    ) {
        let Some(slot) = self.slots.get_mut(&key) else {
            return;
        };
        let State::Running { lane, added } = slot.state else {
            return;
        };
        match outcome {
            Outcome::Done | Outcome::DoneUntil(_) => slot.failures = 0,
            Outcome::Stale | Outcome::Failed => slot.failures = slot.failures.saturating_add(1),
            Outcome::Again => {}
        }
        let retry_at = now + self.backoff.delay(slot.failures);
        match (outcome, added) {
            (Outcome::Failed, None) => self.wait(key, retry_at.max(turn), retry_at),
            (Outcome::Failed, Some(_)) => self.wait(key, retry_at, retry_at),
            (Outcome::Again, _) => {
                self.make_ready(key, added.map_or(lane, |added| added.max(lane)), now)
            }
            (_, Some(lane)) => self.make_ready(key, lane, now),
            (Outcome::Stale, None) => self.wait(key, retry_at.max(turn), now),
            (Outcome::DoneUntil(until), None) => self.wait(key, until, now),
            (Outcome::Done, None) => {
                self.slots.remove(&key);
            }
        }
    }

    /// Makes the keys whose wait is over ready.
    fn advance(&mut self, now: Instant) {
        while self.next_timer().is_some_and(|until| until <= now) {
            if let Some((until, key)) = self.timers.pop_first() {
                self.make_ready(key, Lane::Resync, until);
            }
        }
    }

    /// Returns when the next waiting key becomes ready.
    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(until, _)| *until)
    }

    /// Returns whether a key is ready whose tenant `has_room`.
    pub fn has_ready(&self, has_room: impl Fn(&K::Tenant) -> bool) -> bool {
        self.lanes.iter().any(|lane| lane.tenants().any(&has_room))
    }

    /// Returns how many keys are ready in a lane.
    pub fn depth(&self, lane: Lane) -> usize {
        self.lanes[lane as usize].len()
    }

    /// Returns whether no key is ready, running or waiting.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    fn make_ready(&mut self, key: K, lane: Lane, since: Instant) {
        let ticket = self.lanes[lane as usize].push(key.clone());
        self.set(
            key,
            State::Ready {
                lane,
                ticket,
                since,
            },
        );
    }

    fn wait(&mut self, key: K, until: Instant, earliest: Instant) {
        self.timers.insert((until, key.clone()));
        self.set(key, State::Waiting { until, earliest });
    }

    fn set(&mut self, key: K, state: State) {
        self.slots
            .entry(key)
            .or_insert(Slot { state, failures: 0 })
            .state = state;
    }
}
