//! Caps a ReplicaSet's gang while its Deployment rolls.

use super::declared_size::{parse_min_member, size_annotation};
use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::SchedulerKeys;
use crate::gang::Gang;
use crate::reasons::SizeReason;
use crate::record::DesiredPods;

/// A rolling update grows the new ReplicaSet only as its pods become ready.
/// So the rollout would never start if the first few pods waited for a whole gang.
pub(super) fn cap_during_rollout(
    gang: &mut Gang<'_>,
    context: &Context<'_>,
    scheduler_keys: &SchedulerKeys,
    desired_pods: &DesiredPods,
    notes: &mut Vec<EventNote>,
) {
    let snapshot = context.snapshot;
    let has_pending_pod = gang.has_pending_pod();
    let size = &mut gang.size;
    if !context.policy.cap_gang_during_rollout || !snapshot.is_rolling_out() {
        return;
    }
    let replicas = match *desired_pods {
        // The live pods are either about to be deleted, or newer than the cached ReplicaSet.
        // Neither is a reason to resize the group.
        DesiredPods::Replicas { count: 0 } => snapshot
            .stored
            .map_or(size.needed, |stored| stored.spec.min_member),
        DesiredPods::Replicas { count } => count,
        _ => return,
    };
    let Some(deployment) = context.owners.get(1) else {
        return;
    };
    let final_size = match size_annotation(context, scheduler_keys, deployment) {
        Some((_, text)) => parse_min_member(text, notes),
        None => size.needed,
    };
    let DesiredPods::Replicas {
        count: final_replicas,
    } = deployment.desired_pods
    else {
        return;
    };

    // On a full cluster, the only room for new pods is what the other ReplicaSets have given up.
    // They give up no more until some new pods are ready, so the gang must not wait for the surge pods too.
    let room_given_up = final_replicas.saturating_sub(snapshot.sibling_replicas);
    let cap = if has_pending_pod && room_given_up > 0 {
        replicas.min(room_given_up)
    } else {
        replicas
    };
    let ends_with_whole_gang = final_replicas >= final_size;
    let uncapped = size.needed;
    if ends_with_whole_gang && size.lower_to(cap, SizeReason::Rollout) {
        notes.push(EventReason::GangCapped.note(format!(
            "while the Deployment rolls, minMember is capped at the pods that this ReplicaSet has room for instead of {uncapped}; \
             use the Recreate strategy to start whole gangs only, or set capGangDuringRollout: false"
        )));
    }
}
