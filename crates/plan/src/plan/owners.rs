//! Follows a workload's chain of owners, such as a Job's CronJob, for the values that users set on them.
//!
//! The group's name, owner and life stay with the workload itself.

use super::gang::{Gang, Missing, require_known};
use crate::record::{DesiredPods, GroupedBy, PodRequests, WorkloadInfo};
use crate::{EventNote, EventReason, Lookup, Snapshot};

/// The workload and the objects above it, the nearest first. It stops at one that is gone or not watched.
pub(super) struct Owners<'a> {
    pub all: Vec<&'a WorkloadInfo>,
    /// This many of them speak of this very gang. The rest say only where it belongs, by its queue and priority.
    describing_gang: usize,
    /// The workload is the helper Job of its owner, such as a RayJob's submitter.
    pub is_helper: bool,
}

impl<'a> Owners<'a> {
    pub fn new(snapshot: &Snapshot<'a>, grouped_by: &GroupedBy) -> Self {
        let above = snapshot.owners.iter().map(|(_, owner)| *owner);
        let lookups = std::iter::once(snapshot.workload).chain(above);
        let all: Vec<_> = lookups.map_while(Lookup::info).collect();
        let is_helper = matches!(all[..], [job, owner, ..] if matches!(job.desired_pods, DesiredPods::Job(_)) && owner.helper.is_some());

        // An owner that has roles describes the gang of its own pods. A clean-up Job below it is no part of that.
        let has_no_roles =
            |owner: &&&WorkloadInfo| !matches!(owner.desired_pods, DesiredPods::Roles(_));
        let describing_gang = match grouped_by {
            GroupedBy::Alone => 0,
            _ if is_helper => 1,
            _ => all
                .len()
                .min(1 + all.iter().skip(1).take_while(has_no_roles).count()),
        };
        Self {
            all,
            describing_gang,
            is_helper,
        }
    }

    /// Returns the owners whose size, reservation and topology apply to this gang.
    pub fn of_gang(&self) -> &[&'a WorkloadInfo] {
        &self.all[..self.describing_gang]
    }

    /// Returns the pod that an owner starts in another group once this gang runs.
    pub fn helper_to_reserve_for(&self) -> Option<&'a PodRequests> {
        let mut above = self.of_gang().iter().skip(1);
        above.find_map(|owner| owner.helper.as_deref())
    }
}

impl Gang<'_> {
    /// Fails until every owner is known, so that no value depends on which watch was faster.
    pub fn require_owners(&self, notes: &mut Vec<EventNote>) -> Result<(), Missing> {
        for (reference, lookup) in &self.snapshot.owners {
            require_known(*lookup, Some(reference))?;
            if let Some(DesiredPods::Unreadable(cause)) =
                lookup.info().map(|info| &info.desired_pods)
            {
                notes.push(EventReason::WorkloadUnreadable.note(format!(
                    "only the annotations of the {} above this workload are used: {cause}; \
                     fix the object, or its rule in workloadRules",
                    reference.kind
                )));
            }
        }
        Ok(())
    }
}
