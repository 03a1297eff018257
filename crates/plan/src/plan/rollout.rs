//! Caps a ReplicaSet's gang while its Deployment rolls.

use super::declared_size::parse_min_member;
use super::gang::{Gang, Missing};
use super::size::Size;
use crate::record::DesiredPods;
use crate::{EventNote, EventReason, SizeReason};

impl Gang<'_> {
    /// A rolling update grows the new ReplicaSet only as its pods become ready.
    /// So the rollout would never start if the first few pods waited for a whole gang.
    pub fn cap_during_rollout(
        &self,
        size: &mut Size,
        notes: &mut Vec<EventNote>,
    ) -> Result<(), Missing> {
        if !self.policy.cap_gang_during_rollout || !self.snapshot.is_rolling_out() {
            return Ok(());
        }
        let replicas = match *self.desired_pods() {
            // The live pods are either about to be deleted, or newer than the cached ReplicaSet.
            // Neither is a reason to resize the group.
            DesiredPods::Replicas { count: 0 } => self.stored_size().unwrap_or(size.needed),
            DesiredPods::Replicas { count } => count,
            _ => return Ok(()),
        };
        if size.needed <= 1 || (replicas >= size.needed && !self.has_pending_pod()) {
            return Ok(());
        }
        let Some(deployment) = self.deployment()? else {
            return Ok(());
        };
        let final_size = match self.size_annotation(deployment) {
            Some(text) => parse_min_member(text, notes),
            None => size.needed,
        };
        let DesiredPods::Replicas {
            count: final_replicas,
        } = deployment.desired_pods
        else {
            return Ok(());
        };

        // On a full cluster, the only room for new pods is what the other ReplicaSets have given up.
        // They give up no more until some new pods are ready, so the gang must not wait for the surge pods too.
        let room_given_up = final_replicas.saturating_sub(self.snapshot.sibling_replicas);
        let cap = if self.has_pending_pod() && room_given_up > 0 {
            replicas.min(room_given_up)
        } else {
            replicas
        };
        let ends_with_whole_gang = final_replicas >= final_size;
        if ends_with_whole_gang && cap < size.needed {
            notes.push(EventReason::GangCapped.note(format!(
                "while the Deployment rolls, minMember is capped at the pods that this ReplicaSet has room for instead of {}; \
                 use the Recreate strategy to start whole gangs only, or set capGangDuringRollout: false",
                size.needed
            )));
            size.lower_to(cap, SizeReason::Rollout);
        }
        Ok(())
    }
}
