//! The fourth evidence for an eviction: this very workload survives it, and creates its pods again.

use super::eviction::{Evidence, require};
use super::gang::Gang;
use crate::record::{DesiredPods, GroupedBy, JobProgress, PodClass, Reference};
use crate::{Lookup, SpareReason};
use std::collections::BTreeMap;

/// These kinds replace a pod that is deleted. For any other kind, a rule has to say so.
const KINDS_THAT_RECREATE_PODS: [(&str, &str); 5] = [
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
];

impl<'a> Gang<'a> {
    pub fn workload_would_survive(&self) -> Evidence {
        let mut evictions_by_job: BTreeMap<&Reference, u32> = BTreeMap::new();
        let live = self.snapshot.live_members();
        for (pod, count) in live.filter(|(pod, _)| pod.is_scheduled) {
            self.is_recreated(pod)?;
            if let Some((job, progress)) = self.job_of(pod) {
                let budget = progress.ok_or(SpareReason::JobWouldFail)?.failure_budget;
                let evictions = evictions_by_job.entry(job).or_default();
                *evictions += count;
                require(
                    *evictions <= budget.pods && pod.index_failures < budget.per_index,
                    SpareReason::JobWouldFail,
                )?;
            }
        }
        Ok(())
    }

    fn is_recreated(&self, pod: &PodClass) -> Evidence {
        let workload = self.workload_of(pod);
        let by_rule = workload.info().and_then(|info| info.recreates_pods);
        require(by_rule != Some(false), SpareReason::WorkloadWouldFail)?;

        let wants_pods = match workload {
            Lookup::Found { workload, .. } => !workload.is_deleting && !workload.info.wants_no_pods,
            Lookup::NotWatched => true,
            Lookup::NotSynced | Lookup::NotCached | Lookup::Gone => false,
        };
        let replaces_pods = match &pod.grouped_by {
            GroupedBy::Rule { job, .. } => job.is_some() || by_rule == Some(true),
            _ => pod.workload.as_ref().is_some_and(|owner| {
                KINDS_THAT_RECREATE_PODS.contains(&(&owner.api_version, &owner.kind))
            }),
        };
        require(wants_pods && replaces_pods, SpareReason::PodsNotRecreated)
    }

    /// Returns the object that would have to replace this pod.
    pub fn workload_of(&self, pod: &PodClass) -> Lookup<'a> {
        if pod.workload == self.representative.workload {
            return self.snapshot.workload;
        }
        let owners = &self.snapshot.owners_of_members;
        let owner = pod.workload.as_ref().and_then(|owner| owners.get(owner));
        owner.copied().unwrap_or(Lookup::NotCached)
    }

    /// Returns the Job that owns the pod, with its progress if that is known.
    pub fn job_of<'p>(&self, pod: &'p PodClass) -> Option<(&'p Reference, Option<JobProgress>)> {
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
