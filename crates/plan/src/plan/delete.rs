//! Decides when an idle group is deleted. A group is idle if all its members have finished, or it has none.

use crate::record::PodGroup;
use crate::{Blocker, DeleteReason, PodScan, Policy, Snapshot, Step, keys};

pub(super) fn plan_idle_group(snapshot: &Snapshot<'_>, stored: &PodGroup, policy: &Policy) -> Step {
    let is_served = is_known_to_be_served(snapshot, stored, policy);
    let reason = if is_unwanted(snapshot, stored, is_served) {
        DeleteReason::Unwanted
    } else if snapshot.idle_for >= policy.idle_group_ttl {
        DeleteReason::Expired
    } else {
        return Step::DeleteAfter(policy.idle_group_ttl - snapshot.idle_for);
    };
    if is_served {
        return Step::Delete(reason);
    }
    // Volcano's controller may have made the group for a scheduler whose pods we do not watch.
    match snapshot.history.pod_scan {
        None => Step::ListPods,
        Some(PodScan::Referenced) => Step::Blocked(Blocker::UsedByOtherScheduler),
        Some(PodScan::Unreferenced) => Step::Delete(reason),
    }
}

/// Returns whether the group's pods are certain to be ones that we watch.
pub(super) fn is_known_to_be_served(
    snapshot: &Snapshot<'_>,
    stored: &PodGroup,
    policy: &Policy,
) -> bool {
    let is_served = |scheduler: Option<&str>| scheduler.is_some_and(|name| policy.serves(name));
    // A webhook may change a pod's scheduler. So the template's is trusted only when the workload wants no pods.
    let has_served_template = snapshot.workload.found().is_some_and(|workload| {
        workload.wants_no_pods() && is_served(workload.info.scheduler.as_deref())
    });
    snapshot.had_members || is_served(stored.annotation(keys::SCHEDULER)) || has_served_template
}

/// Returns whether no pod is expected to join the group again, so that it need not be kept for `idleGroupTTL`.
fn is_unwanted(snapshot: &Snapshot<'_>, stored: &PodGroup, is_served: bool) -> bool {
    if !snapshot.members.is_empty() {
        return false;
    }
    if stored.owner.is_none() {
        // More pods may join a named gang at any time.
        return is_served && stored.annotation(keys::GANG).is_none();
    }
    // The garbage collector deletes the group of a deleted owner. The TTL still applies if it does not.
    let Some(workload) = snapshot.workload.found() else {
        return false;
    };
    workload.wants_no_pods() || workload.info.has_several_gangs
}
