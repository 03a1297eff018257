//! Tells the runs of a named gang apart.
//!
//! A gang's name can be used again, as a CronJob does. The finished pods of earlier runs then stay in the group.

use crate::record::{GroupedBy, Phase, PodClass};
use crate::snapshot::Snapshot;
use std::collections::BTreeSet;

/// Returns a test for the pods that belong to the same run as the live ones.
pub(super) fn current_run<'a>(snapshot: &Snapshot<'a>) -> impl Fn(&PodClass) -> bool + use<'a> {
    let live = || snapshot.live_members().map(|(pod, _)| pod);
    let live_owners: BTreeSet<_> = live().filter_map(|pod| pod.workload.as_ref()).collect();
    let has_started = live().any(|pod| pod.is_scheduled);
    let is_certainly_in_run = move |pod: &PodClass| {
        pod.phase == Phase::Live
            || pod
                .workload
                .as_ref()
                .is_some_and(|owner| live_owners.contains(owner))
    };
    // A live pod may replace a failed one. So the run began with the oldest pod of any owner that still has a live pod.
    let members = snapshot
        .members
        .keys()
        .filter(|pod| is_certainly_in_run(pod));
    let run_start = members.filter_map(|pod| Some(times(pod)?.0)).min();

    move |pod| match (times(pod), run_start) {
        _ if is_certainly_in_run(pod) => true,
        // Times are whole seconds. A pod that finished in the run's first second belongs to it only if the run has started.
        (Some((_, Some(finished))), Some(start)) => {
            finished > start || (finished == start && has_started)
        }
        _ => false,
    }
}

/// Returns when a pod was created, and when it finished.
fn times(pod: &PodClass) -> Option<(i64, Option<i64>)> {
    match pod.grouped_by {
        GroupedBy::GangName {
            created, finished, ..
        } => Some((created, finished)),
        _ => None,
    }
}
