//! How far the eviction of one gang has come.

use super::round::Round;
use podgroup_plan::{LastEviction, Text, Uid};
use podgroup_watchers::OwnerCheck;
use std::time::Instant;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct EvictionState {
    pub evidence: Option<HeldEvidence>,
    pub stage: Stage,
    /// A round has evicted the whole gang, and the group still records the run that justified it.
    pub was_evicted: bool,
    /// When the last attempt ended, and how many there have been in a row.
    pub last_attempt: Option<(Instant, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct HeldEvidence {
    pub since: Instant,
    /// The scheduler needs time to answer a node that a member has taken or freed, so a change here restarts the time.
    pub pods_on_nodes: PodsOnNodes,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct PodsOnNodes {
    pub scheduled: u32,
    pub terminating: u32,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    NotDue,
    ReadingOwners(OwnerCheck),
    /// The gang waits for a list of its namespace's pods. A list that was sent before this time is too old.
    AwaitingList {
        since: Instant,
    },
    /// The list agrees with the cache, and has these scheduled pods.
    Listed(Vec<(Text, Uid)>),
    Evicting(Round),
}

impl EvictionState {
    pub fn awaits_list(&self) -> bool {
        matches!(self.stage, Stage::AwaitingList { .. })
    }

    /// Drops all that is known of the gang's pods, so that the evidence has to hold for a whole timeout again.
    pub fn start_over(&mut self) {
        self.evidence = None;
        match &mut self.stage {
            Stage::Evicting(round) => round.call_off("the API server could not be reached"),
            stage => *stage = Stage::NotDue,
        }
    }

    pub fn end_attempt(&mut self, now: Instant) {
        let earlier_times = self.last_attempt.map_or(0, |(_, times)| times);
        self.last_attempt = Some((now, earlier_times.saturating_add(1)));
        self.evidence = None;
        self.stage = Stage::NotDue;
    }

    pub fn last_eviction(&self, now: Instant) -> Option<LastEviction> {
        self.last_attempt
            .map(|(time, times_in_a_row)| LastEviction {
                age: now.saturating_duration_since(time),
                times_in_a_row,
            })
    }
}
