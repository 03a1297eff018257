//! Keeps a group right while it has no live member: it gives up its quota, and is ready for the pods that come next.

use crate::compare::Change;
use crate::context::Context;
use crate::counts::MemberCounts;
use crate::describe::describe;
use crate::format::IdleGang;
use crate::gang::Gang;
use crate::keys;
use crate::policy::Policy;
use crate::reasons::{QueueReason, SizeReason};
use crate::record::{DesiredPods, GroupSpec, GroupedBy, Mark, Phase, PodClass, PodGroup};
use crate::snapshot::{Lookup, Snapshot, representative};
use crate::step::DesiredGroup;
use crate::text::Text;
use std::sync::Arc;

/// Returns the update that a group without live members needs, and the group that results.
pub(super) fn plan_update(
    snapshot: &Snapshot<'_>,
    stored: &PodGroup,
    policy: &Policy,
) -> Option<(Change, DesiredGroup)> {
    let stand_in = stand_in(snapshot, stored);
    let context = representative(snapshot.name, snapshot.members)
        .or(stand_in.as_ref())
        .map(|member| Context::new(snapshot, policy, member));
    let next = context.as_ref().and_then(next_gang);
    let is_named = context
        .as_ref()
        .map_or(stored.annotation(keys::GANG).is_some(), Context::is_named);
    let idle = IdleGang {
        is_named,
        counts: MemberCounts::of(snapshot.members),
        next: next.as_ref(),
        has_no_pods_to_come: match snapshot.workload {
            _ if is_named => true,
            Lookup::Found { workload, .. } => workload.wants_no_pods(),
            Lookup::NotWatched => true,
            Lookup::Gone | Lookup::NotCached | Lookup::NotSynced => false,
        },
    };
    let mut spec = GroupSpec::clone(&stored.spec);
    snapshot.format.render_idle(&idle, &mut spec);

    let change = Change::between(snapshot.format.info(), &stored.spec, &spec)?;
    let mut size_reasons = vec![SizeReason::StoredGroup];
    size_reasons.extend(change.min_member.map(|_| SizeReason::NextPods));
    let desired = DesiredGroup {
        spec,
        owner: stored.owner.clone(),
        size_reasons,
        queue_reason: QueueReason::StoredGroup,
        reserved_pods: 0,
        may_start_in_part: false,
        segments: Default::default(),
        broken_gang_may_wait: None,
    };
    Some((change, desired))
}

/// Returns a pod as the group's owner would create it, which stands for the gang while that has no member at all.
fn stand_in(snapshot: &Snapshot<'_>, stored: &PodGroup) -> Option<PodClass> {
    let grouped_by = match snapshot.workload.info()?.desired_pods {
        DesiredPods::Roles(_) => GroupedBy::Rule {
            role: None,
            max_size: None,
            replica: None,
            job: None,
        },
        _ => GroupedBy::Owner,
    };
    Some(PodClass {
        desired_group: snapshot.name,
        mark: Mark::Ours(snapshot.name),
        foreign_group: None,
        subgroup: None,
        rejoined: None,
        phase: Phase::Live,
        is_replaced: false,
        is_scheduled: false,
        grouped_by,
        is_leader: false,
        is_indexed: false,
        workload: Some(stored.owner.clone()?),
        revision: None,
        template_generation: 0,
        namespace: Text::new(),
        requests: Arc::default(),
        is_refused: false,
        grace_seconds: 0,
        index_failures: 0,
    })
}

/// Describes the next wave, stage or run, if one is expected.
fn next_gang<'a>(context: &Context<'a>) -> Option<Gang<'a>> {
    let snapshot = context.snapshot;
    let wants_pods = snapshot
        .workload
        .found()
        .is_some_and(|workload| !workload.wants_no_pods());
    if !(context.is_named() || wants_pods) || context.all_members_belong_elsewhere() {
        return None;
    }
    // The notes are left to the plan that has the next pods.
    describe(context, &snapshot.format.info().keys, &mut Vec::new()).ok()
}
