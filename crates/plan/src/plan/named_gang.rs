//! Tells the runs of a named gang apart.
//!
//! A gang's name can be used again, as a CronJob does. The finished pods of earlier runs then stay in the group.

use super::gang::Gang;
use crate::record::{GroupedBy, Phase, PodClass};
use std::collections::BTreeSet;

impl Gang<'_> {
    /// Counts the Succeeded pods that belong to the same run as the live ones.
    pub fn successes_of_current_run(&self) -> u32 {
        let live_owners: BTreeSet<_> = self
            .snapshot
            .live_members()
            .filter_map(|(pod, _)| pod.workload.as_ref())
            .collect();
        let has_live_owner = |pod: &PodClass| {
            pod.workload
                .as_ref()
                .is_some_and(|owner| live_owners.contains(owner))
        };

        // A live pod may replace a failed one. So the run began with the oldest pod of any owner that still has a live pod.
        let members = self.snapshot.members.keys();
        let certainly_in_run =
            members.filter(|pod| pod.phase == Phase::Live || has_live_owner(pod));
        let Some(run_start) = certainly_in_run.filter_map(|pod| created(pod)).min() else {
            return 0;
        };
        let is_in_run = |pod: &PodClass| {
            let GroupedBy::GangName {
                finished: Some(finished),
                ..
            } = pod.grouped_by
            else {
                return false;
            };
            // Times are whole seconds. A pod that finished in the run's first second belongs to it only if the run has started.
            has_live_owner(pod)
                || finished > run_start
                || (finished == run_start && self.counts.scheduled > 0)
        };
        self.count_members(|pod| pod.phase == Phase::Succeeded && is_in_run(pod))
    }
}

fn created(pod: &PodClass) -> Option<i64> {
    match pod.grouped_by {
        GroupedBy::GangName { created, .. } => Some(created),
        _ => None,
    }
}
