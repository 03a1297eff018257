//! What every stage of a live gang's plan reads: the snapshot, the settings, and the workload's chain of owners.

use crate::policy::{GroupWrite, Policy};
use crate::record::{DesiredPods, GroupedBy, PodClass, PodRequests, Reference, WorkloadInfo};
use crate::snapshot::{Lookup, Snapshot};

pub(crate) struct Context<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub policy: &'a Policy,
    /// The member whose workload stands for the whole group.
    pub representative: &'a PodClass,
    /// The workload and the objects above it, the nearest first. It stops at one that is gone or not watched.
    pub owners: Vec<&'a WorkloadInfo>,
}

/// Something that has to be known before the group can be planned. Nothing is guessed in its place.
pub(crate) enum Missing {
    CacheSync,
    Workload(Reference),
}

/// Fails unless it is certain whether the referenced workload exists.
pub(crate) fn require_known(
    lookup: Lookup<'_>,
    reference: Option<&Reference>,
) -> Result<(), Missing> {
    match (lookup, reference) {
        (Lookup::NotSynced, _) => Err(Missing::CacheSync),
        (Lookup::NotCached, Some(reference)) => Err(Missing::Workload(reference.clone())),
        _ => Ok(()),
    }
}

impl<'a> Context<'a> {
    pub fn new(
        snapshot: &'a Snapshot<'a>,
        policy: &'a Policy,
        representative: &'a PodClass,
    ) -> Self {
        let above = snapshot.owners.iter().map(|(_, owner)| *owner);
        let lookups = std::iter::once(snapshot.workload).chain(above);
        Self {
            snapshot,
            policy,
            representative,
            owners: lookups.map_while(Lookup::info).collect(),
        }
    }

    /// Returns the owners whose size, reservation and topology apply to this gang.
    /// The others give it only its queue and its priority.
    pub fn owners_of_gang(&self) -> &[&'a WorkloadInfo] {
        // An owner that has roles describes the gang of its own pods. A clean-up Job below it is no part of that.
        let has_no_roles =
            |owner: &&&WorkloadInfo| !matches!(owner.desired_pods, DesiredPods::Roles(_));
        let count = match self.representative.grouped_by {
            GroupedBy::Alone => 0,
            _ if self.is_helper() => 1,
            _ => 1 + self.owners.iter().skip(1).take_while(has_no_roles).count(),
        };
        &self.owners[..count.min(self.owners.len())]
    }

    /// Returns whether the workload is the helper Job of its owner, such as a RayJob's submitter.
    pub fn is_helper(&self) -> bool {
        matches!(self.owners[..], [job, owner, ..] if matches!(job.desired_pods, DesiredPods::Job(_)) && owner.helper.is_some())
    }

    /// Returns the pod that an owner starts in another group once this gang runs.
    pub fn helper_to_reserve_for(&self) -> Option<&'a PodRequests> {
        let mut above = self.owners_of_gang().iter().skip(1);
        above.find_map(|owner| owner.helper.as_deref())
    }

    /// Returns whether every live member would join another group if it were created now.
    /// That happens when pods are orphaned or adopted, or the workload rules change.
    pub fn all_members_belong_elsewhere(&self) -> bool {
        !self.snapshot.is_home_of(self.representative)
    }

    /// Returns whether the stored group changes its queue by being deleted and created again, and not by a patch.
    pub fn moves_queue_by_new_group(&self) -> bool {
        let format = self.snapshot.format;
        // A new group would lack the fields that someone has set by hand.
        let has_hand_set_field = self.snapshot.stored.is_some_and(|stored| {
            let mut paths = stored.spec.fields.keys();
            paths.any(|path| {
                format.info().may_be_hand_set(path) && !stored.spec.records_as_ours(*path)
            })
        });
        !format.notices_patched_queue()
            && !has_hand_set_field
            && [GroupWrite::Create, GroupWrite::Update, GroupWrite::Delete]
                .into_iter()
                .all(|write| self.policy.allows(write))
    }

    pub fn is_named(&self) -> bool {
        matches!(self.representative.grouped_by, GroupedBy::GangName { .. })
    }

    /// Returns the owner for a new group.
    /// There is none if some member could outlive the workload, because the garbage collector would take its group.
    pub fn owner_of_group(&self) -> Option<Reference> {
        let snapshot = self.snapshot;
        let some_belong_elsewhere = snapshot
            .live_members()
            .any(|(pod, _)| !snapshot.is_home_of(pod));
        if some_belong_elsewhere || self.is_named() || snapshot.workload.is_gone_or_deleting() {
            return None;
        }
        let mut reference = self.representative.workload.clone()?;
        if reference.uid.is_none() {
            reference.uid = Some(snapshot.workload.found()?.uid.clone());
        }
        Some(reference)
    }
}
