//! Limits how often a group of many different pods is planned.
//!
//! A plan's cost grows with the number of different pods, and so does the number of the group's events.
//! The pause between two plans grows with it too, so the cost of one event stays the same at any size.

use crate::Action;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A group with fewer different pods than this is planned for every change.
const LARGE: usize = 100;
const PAUSE_PER_POD: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The time between two plans of a large group.
#[derive(Clone, PartialEq)]
pub(crate) struct PlanPause {
    pub until: Instant,
    /// The marks that the last plan allowed. They are sent during the pause, and dropped when it ends.
    pub marks: VecDeque<Action>,
}

impl PlanPause {
    /// Returns `None` for a group that is not large. Otherwise it keeps as many of `marks` as the pause has time for.
    pub fn after_plan(
        different_pods: usize,
        marks: impl Iterator<Item = Action>,
        now: Instant,
    ) -> Option<Self> {
        if different_pods < LARGE {
            return None;
        }
        let pause = PAUSE_PER_POD
            .saturating_mul(different_pods as u32)
            .min(LONGEST_PAUSE);
        // This allows 2,500 marks a second, which is more than an API server takes.
        let most_marks = pause.div_duration_f64(PAUSE_PER_POD) as usize / 4;
        Some(Self {
            until: now + pause,
            marks: marks.take(most_marks).collect(),
        })
    }

    pub fn take_marks(&mut self, limit: usize) -> Vec<Action> {
        self.marks.drain(..limit.min(self.marks.len())).collect()
    }
}
