//! Brings pods back to the notice of a scheduler that forgot them when their group was deleted.
//!
//! Koordinator learns of a pod again when the pod changes. It retries a gang only when the group's size comes within reach.
//! So a repaired group starts with a size that is out of reach, then each pod gets a label, and then the size is set.

use super::gang::Gang;
use crate::record::{GroupSpec, Phase, Role};
use crate::{GroupWrite, Snapshot, SubgroupEdits, Text, keys};

/// Labels each live member of a repaired group with the group's UID. The label means nothing, but the change does.
pub(super) fn edits(snapshot: &Snapshot<'_>) -> SubgroupEdits {
    let Some(repaired) = snapshot
        .stored
        .filter(|stored| stored.annotation(keys::REPAIRED).is_some())
    else {
        return SubgroupEdits::new();
    };
    let label = Some(Text::from(repaired.uid.to_string()));
    let members = snapshot.members.keys();
    let forgotten = members.filter(|pod| pod.phase == Phase::Live && pod.subgroup != label);
    forgotten.map(|pod| (pod.clone(), label.clone())).collect()
}

impl Gang<'_> {
    /// Keeps the size out of reach from a repair until all pods have their label.
    pub fn hold_until_pods_rejoin(&self, spec: &mut GroupSpec) {
        let snapshot = self.snapshot;
        if !snapshot.format.info().forgets_pods_of_deleted_group
            || !self.policy.allows(GroupWrite::Update)
            || self.all_members_belong_elsewhere()
        {
            return;
        }
        let is_held = match snapshot.stored {
            None => snapshot.was_lost || self.counts.scheduled > 0,
            Some(stored) => {
                stored.spec.min_member == Role::UNBOUNDED && !edits(snapshot).is_empty()
            }
        };
        if is_held {
            spec.min_member = Role::UNBOUNDED;
            spec.metadata
                .annotations
                .insert(keys::REPAIRED.into(), "true".into());
        }
    }
}
