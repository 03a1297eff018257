//! The pods that one round of evictions has dealt with, and those that are left.

use podgroup_plan::{
    EventNote, EventReason, Eviction, GangState, Plan, Progress, SpareReason, Text, Uid,
};
use std::collections::VecDeque;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Round {
    /// The gang's size and its shortfall when the round began. Both may change as its pods go.
    pub size: u32,
    pub shortfall: String,
    /// The number of pods that the round began with.
    pub total: usize,
    pub remaining: VecDeque<Target>,
    pub evicted: usize,
    pub refused: usize,
    /// The runs that have sent requests since the API server last gave a clear answer.
    pub runs_without_answer: u32,
    /// The last error, or the reason why the round was called off.
    pub obstacle: String,
    pub is_called_off: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Target {
    pub name: Text,
    pub uid: Uid,
    /// An earlier request has failed, and may have taken effect all the same.
    pub has_failed: bool,
}

impl Round {
    pub fn new(pods: Vec<(Text, Uid)>, progress: &Progress) -> Self {
        let target = |(name, uid)| Target {
            name,
            uid,
            has_failed: false,
        };
        Self {
            size: progress.size,
            shortfall: progress.describe_shortfall(),
            total: pods.len(),
            remaining: pods.into_iter().map(target).collect(),
            ..Self::default()
        }
    }

    pub fn call_off(&mut self, reason: impl Into<String>) {
        self.is_called_off = true;
        self.obstacle = reason.into();
    }

    /// Returns why the round must stop. Our own evictions can cause none of these.
    pub fn reason_to_stop(&self, plan: &Plan, is_switched_on: bool) -> Option<String> {
        let is_veto =
            |reason: &&SpareReason| matches!(reason, SpareReason::Paused | SpareReason::OptedOut);
        match &plan.eviction {
            _ if !is_switched_on => Some("partialGangTimeout was switched off".into()),
            Eviction::Spared(reasons) => reasons.iter().find(is_veto).map(ToString::to_string),
            _ => {
                let is_whole =
                    plan.progress.state() == GangState::Running && plan.progress.size >= self.size;
                is_whole.then(|| "the gang is whole again".into())
            }
        }
    }

    /// Returns the event for a round that has left pods on their nodes.
    pub fn note_on_pods_left(&self) -> Option<EventNote> {
        let reason = match (self.refused, self.remaining.len()) {
            (0, 0) => return None,
            (_, 0) => EventReason::EvictionRefused,
            _ => EventReason::EvictionIncomplete,
        };
        Some(reason.note(format!(
            "evicted {} of this partly scheduled gang's {} pods, and left {}: {}; \
             the controller tries again later if the gang is still broken then",
            self.evicted,
            self.total,
            self.refused + self.remaining.len(),
            self.obstacle
        )))
    }
}
