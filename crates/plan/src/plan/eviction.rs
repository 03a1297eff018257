//! Decides whether a `Partial` gang's scheduled pods are evicted, so that it waits again as a whole.
//!
//! An eviction ends running processes. So every doubt spares the gang.

use super::gang::Gang;
use super::size::Size;
use crate::record::{DesiredPods, GroupedBy, JobProgress, Metadata, PodClass, Reference};
use crate::{
    Eviction, GangState, GroupWrite, Lookup, Progress, SizeReason, SpareReason, Step, keys,
};
use std::collections::BTreeMap;
use std::time::Duration;

/// These kinds replace a pod that is deleted. For any other kind, a rule has to say so.
const KINDS_THAT_RECREATE_PODS: [(&str, &str); 5] = [
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
];

impl Gang<'_> {
    /// `size` is `None` if no workload describes the gang.
    pub fn eviction(&self, progress: &Progress, size: Option<&Size>, step: &Step) -> Eviction {
        let Some(timeout) = self.policy.partial_gang_timeout else {
            return Eviction::NotNeeded;
        };
        if progress.state() != GangState::Partial {
            return Eviction::NotNeeded;
        }
        if let Some(reason) = self.reason_to_spare(size, step) {
            return Eviction::Spared(reason);
        }
        let history = &self.snapshot.history;
        let backoff = history.last_eviction.map_or(Duration::ZERO, |last| {
            last.delay(timeout).saturating_sub(last.age)
        });
        match timeout.saturating_sub(history.partial_for).max(backoff) {
            Duration::ZERO => Eviction::Due,
            delay => Eviction::After(delay),
        }
    }

    fn reason_to_spare(&self, size: Option<&Size>, step: &Step) -> Option<SpareReason> {
        let snapshot = self.snapshot;
        let is_paused = snapshot.stored.is_some_and(|stored| stored.is_paused());
        if snapshot.format.info().evicts_small_gangs {
            return Some(SpareReason::SchedulerEvicts);
        }
        if is_paused || !self.policy.allows(GroupWrite::Delete) {
            return Some(SpareReason::Paused);
        }
        if self.has_opted_out_of_eviction() {
            return Some(SpareReason::OptedOut);
        }
        let Some(size) = size.filter(|_| *step == Step::UpToDate) else {
            return Some(SpareReason::GroupNotSettled);
        };
        if self.has_successes() || size.has_reason(SizeReason::PodsFinished) {
            Some(SpareReason::Finishing)
        } else if self.is_rolling() {
            Some(SpareReason::Rolling)
        } else if self.could_not_start_again(size) {
            Some(SpareReason::CannotStartAgain)
        } else if !self
            .scheduled_members()
            .all(|(pod, _)| self.is_recreated(pod))
        {
            Some(SpareReason::PodsNotRecreated)
        } else if self.would_fail_a_job() {
            Some(SpareReason::JobWouldFail)
        } else {
            None
        }
    }

    fn scheduled_members(&self) -> impl Iterator<Item = (&PodClass, u32)> {
        let live = self.snapshot.live_members();
        live.filter(|(pod, _)| pod.is_scheduled)
    }

    /// Returns the object that would have to replace this pod.
    fn workload_of(&self, pod: &PodClass) -> Lookup<'_> {
        if pod.workload == self.representative.workload {
            return self.snapshot.workload;
        }
        let owners = &self.snapshot.owners_of_members;
        let owner = pod.workload.as_ref().and_then(|owner| owners.get(owner));
        owner.copied().unwrap_or(Lookup::NotCached)
    }

    fn has_opted_out_of_eviction(&self) -> bool {
        let of_members = self.snapshot.owners_of_members.values();
        let owners = of_members
            .filter_map(|owner| owner.info())
            .chain(self.owners.all.iter().copied())
            .chain(self.snapshot.deployment.info());
        let pods = self.snapshot.live_members();
        owners
            .map(|owner| &owner.metadata)
            .chain(pods.map(|(pod, _)| &pod.requests.metadata))
            .any(forbids_eviction)
    }

    fn is_rolling(&self) -> bool {
        let runs_older_template = |(pod, _): (&PodClass, u32)| {
            let workload = self.workload_of(pod).info();
            let newest = workload.and_then(|info| info.newest_revision.as_ref());
            let is_of_same_workload = pod.workload == self.representative.workload;
            newest.is_some_and(|newest| pod.revision.as_ref() != Some(newest))
                || (is_of_same_workload
                    && pod.template_generation != self.representative.template_generation)
        };
        self.snapshot.is_rolling_out() || self.snapshot.live_members().any(runs_older_template)
    }

    fn could_not_start_again(&self, size: &Size) -> bool {
        let mut live = self.snapshot.live_members();
        size.possible_pods.is_some()
            || matches!(self.desired_pods(), DesiredPods::OrderedReady { .. })
            || self.snapshot.pods_in_other_groups > 0
            || live.any(|(pod, _)| pod.desired_group != self.snapshot.name)
    }

    fn is_recreated(&self, pod: &PodClass) -> bool {
        let workload = self.workload_of(pod);
        let info = workload.info();
        if workload.is_gone_or_deleting() || info.is_some_and(|info| info.wants_no_pods) {
            return false;
        }
        let by_rule = info.and_then(|info| info.recreates_pods);
        if by_rule == Some(false) {
            return false;
        }
        if let GroupedBy::Rule { job, .. } = &pod.grouped_by {
            return job.is_some() || by_rule == Some(true);
        }
        let is_known = matches!(workload, Lookup::Found { .. } | Lookup::NotWatched);
        is_known
            && pod.workload.as_ref().is_some_and(|owner| {
                KINDS_THAT_RECREATE_PODS.contains(&(&owner.api_version, &owner.kind))
            })
    }

    fn would_fail_a_job(&self) -> bool {
        let mut evictions_by_job: BTreeMap<&Reference, u32> = BTreeMap::new();
        self.scheduled_members().any(|(pod, count)| {
            let Some((job, progress)) = self.job_of(pod) else {
                return false;
            };
            let evictions = evictions_by_job.entry(job).or_default();
            *evictions += count;
            progress
                .map(|progress| progress.failure_budget)
                .is_none_or(|budget| {
                    *evictions > budget.pods || pod.index_failures >= budget.per_index
                })
        })
    }

    /// Returns the Job that owns the pod, with its progress if that is known.
    fn job_of<'p>(&self, pod: &'p PodClass) -> Option<(&'p Reference, Option<JobProgress>)> {
        let (job, desired_pods) = match (pod.job(), &pod.workload) {
            (Some(job), _) => (job, self.snapshot.jobs.get(job).copied()),
            (None, Some(owner)) if owner.is_job() => {
                let info = self.workload_of(pod).info();
                (owner, info.map(|info| &info.desired_pods))
            }
            _ => return None,
        };
        match desired_pods {
            Some(DesiredPods::Job(progress)) => Some((job, Some(*progress))),
            _ => Some((job, None)),
        }
    }
}

/// Any value but `false` opts out, so that a misspelt one does no harm.
fn forbids_eviction(metadata: &Metadata) -> bool {
    let value = metadata.annotation(keys::KEEP_PARTIAL);
    value.is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
}
