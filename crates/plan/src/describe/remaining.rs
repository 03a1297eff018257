//! The one place that works out how many of a role's pods remain, whatever kind of gang it is in.

use crate::counts::{MemberCounts, sum};
use crate::record::{JobProgress, Phase, PodClass, Reference};
use crate::snapshot::Snapshot;
use std::collections::BTreeMap;

/// What a role's pods, their Jobs and the workload's status say about the role together.
#[derive(Default)]
pub(super) struct Tally {
    /// How many pods the role is known to have had at once.
    pub known: u32,
    /// How many of those will never have a pod again.
    pub done: u32,
    pub live: u32,
    pub has_successes: bool,
}

/// Counts the pods of a role's current run. `finished_by_status` is what the workload's status says.
///
/// A Succeeded pod is done unless its owner creates it again.
/// A Job does that while it has completions left, so for a Job's pods the Job is asked.
pub(super) fn tally<'a>(
    pods: impl Iterator<Item = (&'a PodClass, u32)>,
    finished_by_status: u32,
    snapshot: &Snapshot<'_>,
) -> Tally {
    let mut pods_by_job: BTreeMap<&Reference, (JobProgress, MemberCounts)> = BTreeMap::new();
    let mut without_job = MemberCounts::default();
    let mut live = 0;
    // A pod that was copied into the group says nothing about the gang's own.
    for (pod, count) in pods.filter(|(pod, _)| snapshot.is_home_of(pod) && !pod.is_replaced) {
        if pod.phase == Phase::Live {
            live = sum([live, count]);
        }
        match (pod.job(), snapshot.job_of(pod)) {
            (Some(job), Some(progress)) => {
                let (_, counts) = pods_by_job
                    .entry(job)
                    .or_insert((progress, MemberCounts::default()));
                counts.add(pod.phase, false, count);
            }
            // The finished pods of a Job that is gone belong to an earlier attempt.
            (Some(_), None) if pod.phase != Phase::Live => {}
            _ => without_job.add(pod.phase, false, count),
        }
    }

    let mut tally = Tally {
        known: sum([without_job.live, without_job.succeeded]),
        done: 0,
        live,
        has_successes: without_job.succeeded > 0,
    };
    let mut done_in_ended = without_job.succeeded;
    for (job, counts) in pods_by_job.into_values() {
        let done = job.parallelism - job.remaining_after(counts.succeeded);
        let total = if counts.live > 0 {
            &mut tally.done
        } else {
            &mut done_in_ended
        };
        *total = sum([*total, done]);
        tally.known = sum([tally.known, job.parallelism]);
        tally.has_successes |= job.has_successes || counts.succeeded > 0;
    }
    // The workload's status and the ended Jobs' pods describe the same pods, so only the larger number counts.
    tally.done = sum([tally.done, done_in_ended.max(finished_by_status)]);
    tally
}
