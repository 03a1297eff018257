//! What the index knows about one group, apart from the cached objects.

use crate::SourceId;
use podgroup_plan::record::{Mark, Reference};
use podgroup_plan::{MemberCounts, Members, Uid};
use podgroup_watchers::WorkloadKey;
use std::collections::BTreeMap;
use std::time::Instant;

/// Identifies a watched workload of any kind.
pub(crate) type WorkloadId = (SourceId, WorkloadKey);

/// An entry exists while the PodGroup does, or while any pod counts towards it.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub members: Members,
    pub counts: MemberCounts,
    /// The creation time of the first pod since the gang last had no pending one, in Unix seconds.
    pub waiting_since: Option<i64>,
    pub existence: Existence,
    /// The members that may need a patch, each with the watch whose cache has it.
    pub(crate) patchable: BTreeMap<Uid, SourceId>,
    /// See [`podgroup_plan::Snapshot::recent_losses`].
    pub(crate) recent_losses: Option<Box<Members>>,
    pub(crate) pods_in_other_groups: u32,
    pub(crate) had_members: bool,
    pub(crate) idle_since: Option<Instant>,
    /// The workloads that were read from the API server since the PodGroup was last created or deleted.
    pub(crate) confirmed_workloads: Vec<Reference>,
    /// The workloads that the last plan read. A change to one of them makes this group dirty.
    pub(crate) dependencies: Box<[WorkloadId]>,
}

/// Whether the PodGroup object exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existence {
    #[default]
    Absent,
    /// The group is absent, and a live pod that was created at this Unix time already names it.
    Awaited {
        since: i64,
    },
    Exists,
    /// The group was deleted while it had unfinished members, so creating it again is a repair.
    Lost,
}

impl Entry {
    pub fn has_group(&self) -> bool {
        self.existence == Existence::Exists
    }

    /// Counts the live pods that cannot be scheduled yet, because they are unmarked or the group is missing.
    pub fn waiting_pods(&self) -> usize {
        if self.has_group() {
            let unmarked = self
                .members
                .iter()
                .filter(|(pod, _)| pod.mark == Mark::Missing);
            unmarked.map(|(_, count)| *count as usize).sum()
        } else {
            self.counts.live as usize
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.counts.is_idle()
    }
}
