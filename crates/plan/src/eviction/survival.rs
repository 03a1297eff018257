//! The fourth evidence for an eviction: this very workload survives it, and creates its pods again.

use crate::record::{GroupedBy, PodClass, Reference};
use crate::snapshot::{Lookup, Snapshot};
use crate::verdict::{Evidence, SpareReason, require};
use std::collections::BTreeMap;

pub(super) fn workload_would_survive(snapshot: &Snapshot<'_>) -> Evidence {
    let mut evictions_by_job: BTreeMap<&Reference, u32> = BTreeMap::new();
    for (pod, count) in snapshot.live_members().filter(|(pod, _)| pod.is_scheduled) {
        is_recreated(pod, snapshot.owner(pod.workload.as_ref()))?;
        if let Some(job) = pod.job() {
            let budget = snapshot
                .job_of(pod)
                .ok_or(SpareReason::JobWouldFail)?
                .failure_budget;
            let evictions = evictions_by_job.entry(job).or_default();
            *evictions += count;
            require(
                *evictions <= budget.pods && pod.index_failures < budget.per_index,
                SpareReason::JobWouldFail,
            )?;
        }
    }
    require(
        !is_being_scaled_down(snapshot),
        SpareReason::PodsNotRecreated,
    )
}

/// An owner that has more live pods than it wants would not create all of them again.
fn is_being_scaled_down(snapshot: &Snapshot<'_>) -> bool {
    let mut live_by_owner = BTreeMap::new();
    for (pod, count) in snapshot.live_members() {
        *live_by_owner.entry(pod.workload.as_ref()).or_insert(0) += count;
    }
    live_by_owner.into_iter().any(|(owner, live)| {
        let info = snapshot.owner(owner).info();
        let wanted = info.and_then(|info| info.desired_pods.at_once());
        wanted.is_some_and(|wanted| wanted < live)
    })
}

fn is_recreated(pod: &PodClass, workload: Lookup<'_>) -> Evidence {
    let by_rule = workload.info().and_then(|info| info.recreates_pods);
    require(by_rule != Some(false), SpareReason::WorkloadWouldFail)?;

    let wants_pods = match workload {
        Lookup::Found { workload, .. } => !workload.wants_no_pods(),
        Lookup::NotWatched => true,
        Lookup::NotSynced | Lookup::NotCached | Lookup::Gone => false,
    };
    let replaces_pods = match &pod.grouped_by {
        _ if pod.job().is_some() => true,
        GroupedBy::Rule { .. } => by_rule == Some(true),
        _ => pod
            .workload
            .as_ref()
            .is_some_and(Reference::keeps_pods_running),
    };
    require(wants_pods && replaces_pods, SpareReason::PodsNotRecreated)
}
