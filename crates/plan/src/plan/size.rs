//! A gang's size while it is being worked out.

use crate::SizeReason;

pub(super) struct Size {
    /// How many live pods have to be scheduled together.
    pub needed: u32,
    /// The size that the user asked for, before any adjustment.
    pub declared: u32,
    /// The workload states the size of the whole gang. Otherwise the size is the sum of the roles' minimums.
    pub is_stated: bool,
    /// The number of pods that can exist, if that is too few for the gang to form.
    pub possible_pods: Option<u32>,
    pub reasons: Vec<SizeReason>,
}

impl Size {
    pub fn new(needed: u32, reason: SizeReason) -> Self {
        Self {
            needed,
            is_stated: reason != SizeReason::SumOfRoles,
            declared: needed,
            possible_pods: None,
            reasons: vec![reason],
        }
    }

    /// Lowers the size to `limit`, but never below 1.
    pub fn lower_to(&mut self, limit: u32, reason: SizeReason) {
        let limit = limit.max(1);
        if limit < self.needed {
            self.needed = limit;
            self.reasons.push(reason);
        }
    }

    /// A gang that can never form reserves only for the pods that can exist, so it holds no more quota than it has to.
    pub fn pods_to_reserve(&self) -> u32 {
        self.possible_pods.unwrap_or(self.needed)
    }

    /// Returns whether the workload asks for several pods at once, even if only one is left to run.
    pub fn is_gang(&self) -> bool {
        self.declared > 1
    }

    pub fn is_annotated(&self) -> bool {
        matches!(
            self.reasons[0],
            SizeReason::WorkloadAnnotation | SizeReason::SchedulerAnnotation(_)
        )
    }

    pub fn has_reason(&self, reason: SizeReason) -> bool {
        self.reasons.contains(&reason)
    }
}
