//! Counts a group's pods.

use crate::record::{Phase, PodClass};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The largest number of pods that a PodGroup can state.
pub const MAX_PODS: u32 = i32::MAX as u32;

/// The number of a group's pods in each class.
pub type Members = BTreeMap<Arc<PodClass>, u32>;

/// Adds up numbers of pods, and stops at [`MAX_PODS`].
pub fn sum(counts: impl IntoIterator<Item = u32>) -> u32 {
    let total = counts.into_iter().fold(0, u32::saturating_add);
    total.min(MAX_PODS)
}

/// The numbers of a group's members in each phase. `explain -o json` prints these fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct MemberCounts {
    pub live: u32,
    /// The live members that have a node.
    #[serde(rename = "placed")]
    pub scheduled: u32,
    pub terminating: u32,
    pub finished: u32,
    /// The finished members that succeeded.
    pub succeeded: u32,
}

impl MemberCounts {
    pub fn of(members: &Members) -> Self {
        let mut counts = Self::default();
        for (class, count) in members {
            counts.add(class.phase, class.is_scheduled, *count);
        }
        counts
    }

    pub fn add(&mut self, phase: Phase, is_scheduled: bool, count: u32) {
        match phase {
            Phase::Live => {
                self.live += count;
                if is_scheduled {
                    self.scheduled += count;
                }
            }
            Phase::Terminating | Phase::Unreadable => self.terminating += count,
            Phase::Succeeded => {
                self.finished += count;
                self.succeeded += count;
            }
            Phase::Failed => self.finished += count,
        }
    }

    /// Undoes [`MemberCounts::add`] for one pod.
    pub fn remove(&mut self, phase: Phase, is_scheduled: bool) {
        let mut pod = Self::default();
        pod.add(phase, is_scheduled, 1);
        self.live -= pod.live;
        self.scheduled -= pod.scheduled;
        self.terminating -= pod.terminating;
        self.finished -= pod.finished;
        self.succeeded -= pod.succeeded;
    }

    /// Returns whether every member has finished, or there is none.
    pub fn is_idle(&self) -> bool {
        self.live + self.terminating == 0
    }
}
