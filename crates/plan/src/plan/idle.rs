//! Keeps a group right while it has no live member: it gives up its quota, and is ready for the pods that come next.

use super::gang::Gang;
use crate::record::{GroupSpec, PodGroup, Role};
use crate::snapshot::representative;
use crate::{Change, DesiredGroup, Lookup, Policy, QueueReason, SizeReason, Snapshot};

/// Returns the update that a group without live members needs, and the group that results.
pub(super) fn plan_update(
    snapshot: &Snapshot<'_>,
    stored: &PodGroup,
    policy: &Policy,
) -> Option<(Change, DesiredGroup)> {
    let gang = representative(snapshot.name, snapshot.members)
        .map(|representative| Gang::new(snapshot, policy, representative));
    let mut spec = GroupSpec::clone(&stored.spec);
    let mut size_reasons = vec![SizeReason::StoredGroup];

    // A pod that is born marked can be scheduled before our next write lands, so the size has to rise in advance.
    if let Some(next_size) = gang.as_ref().and_then(Gang::min_member_for_next_pods)
        && next_size > spec.min_member
    {
        spec.min_member = next_size;
        size_reasons.push(SizeReason::NextPods);
    }
    if holds_quota_in_vain(snapshot, gang.as_ref(), &spec) {
        spec.min_resources.clear();
    }

    let change = Change::between(snapshot.format.info(), &stored.spec, &spec)?;
    let desired = DesiredGroup {
        spec,
        owner: stored.owner.clone(),
        size_reasons,
        queue_reason: QueueReason::StoredGroup,
        reserved_pods: 0,
        may_start_in_part: false,
    };
    Some((change, desired))
}

fn holds_quota_in_vain(snapshot: &Snapshot<'_>, gang: Option<&Gang<'_>>, spec: &GroupSpec) -> bool {
    if !snapshot.format.info().admits_by_reservation {
        return false;
    }
    // The scheduler itself stops charging for a group of one once a pod has finished. That saves a write for each plain Job.
    let counts = gang.map(|gang| gang.counts).unwrap_or_default();
    if spec.min_member <= 1 && counts.finished > 0 {
        return false;
    }
    // The workload has been stopped and has not ended. Its group goes with its last pod, unless it is resumed first.
    if counts.terminating > 0 && counts.finished == 0 {
        return false;
    }
    // A workload that will create more pods keeps its place in the queue.
    match snapshot.workload {
        _ if gang.is_some_and(Gang::is_named) => true,
        Lookup::Found { workload, .. } => workload.info.wants_no_pods,
        Lookup::NotWatched => true,
        // The garbage collector deletes the group of a deleted owner.
        Lookup::Gone | Lookup::NotCached | Lookup::NotSynced => false,
    }
}

impl Gang<'_> {
    /// Returns the `minMember` for the next wave, stage or run, if that is a gang.
    fn min_member_for_next_pods(&self) -> Option<u32> {
        let expects_pods = self.is_named()
            || (self.snapshot.workload.found().is_some()
                && !self.snapshot.workload.is_gone_or_deleting()
                && !self.wants_no_pods());
        if !expects_pods || self.all_members_belong_elsewhere() {
            return None;
        }
        // Such a scheduler tries a new pod within milliseconds, and nobody knows the size of a named gang's next run.
        // So the group lets no pod start until we have seen that run.
        if self.is_named() && self.snapshot.format.info().needs_webhook {
            return Some(Role::UNBOUNDED);
        }
        // The notes are left to the plan that has the next pods.
        let size = self.size(&mut Vec::new()).ok()?;
        (size.needed > 1).then(|| self.exact_min_member(&size))
    }
}
