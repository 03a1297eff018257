//! The result of planning one group.

use crate::record::{GroupSpec, LabelEdit, PodClass, Reference};
use crate::{
    Change, CreateReason, DeleteReason, EventNote, Eviction, GroupWrite, Progress, QueueReason,
    Segments, SizeReason, Text, UpdateReason, keys,
};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub step: Step,
    /// Unmarked members may be marked now, while the step is carried out.
    pub may_mark_pods: bool,
    /// The gang lacks pods that its owners will create. Only its recent losses may still name those owners.
    pub awaits_pods: bool,
    /// The members that need other labels. They may be changed when pods may be marked.
    pub label_edits: LabelEdits,
    /// The group is idle, and is deleted if it stays so for this much longer.
    pub expires_in: Option<Duration>,
    /// What the group should be. It is known if the group has live members whose workload could be read, or is updated.
    pub desired: Option<DesiredGroup>,
    pub notes: Vec<EventNote>,
    pub progress: Progress,
    pub eviction: Eviction,
}

impl Plan {
    /// See [`DesiredGroup::broken_gang_may_wait`].
    pub fn broken_gang_may_wait(&self) -> Option<Duration> {
        self.desired.as_ref()?.broken_gang_may_wait
    }

    /// Returns the plan that has only this step, and touches no pod.
    pub fn of(step: Step) -> Self {
        Self {
            may_mark_pods: false,
            awaits_pods: false,
            label_edits: LabelEdits::new(),
            expires_in: match step {
                Step::DeleteAfter(delay) => Some(delay),
                _ => None,
            },
            step,
            desired: None,
            notes: Vec::new(),
            progress: Progress::default(),
            eviction: Eviction::NotNeeded,
        }
    }
}

/// The change that each class of pods needs.
pub type LabelEdits = BTreeMap<Arc<PodClass>, LabelEdit>;

/// The next thing to do about a group.
#[derive(Debug, PartialEq)]
pub enum Step {
    UpToDate,
    /// The group is idle. It is deleted if it stays idle for this much longer.
    DeleteAfter(Duration),
    Blocked(Blocker),
    /// Get this workload from the API server, because the cache may be behind.
    GetWorkload(Reference),
    /// Get the group from the API server, because the result of our last write is unknown.
    GetGroup,
    /// List the namespace's pods of all schedulers, to learn whether any of them names the group.
    ListPods,
    /// Create [`Plan::desired`].
    Create(CreateReason),
    Update(Change),
    Delete(DeleteReason),
}

/// What has to change before a group can be made right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The group has the `podgroup-controller/paused` annotation.
    Paused,
    /// The `groupWrites` setting lacks this write.
    Forbidden(GroupWrite),
    /// The cache of the workload's kind has not synced yet.
    CacheNotSynced,
    /// The queue may come from the namespace, which is not in the cache yet.
    NamespaceNotCached,
    WorkloadGone,
    WorkloadUnreadable,
    /// The group is being deleted, so it cannot be created again yet.
    Terminating,
    /// Another namespace has a group of this name, and the scheduler would confuse the two.
    NameTaken,
    /// A pod of a scheduler that we do not serve names the group.
    UsedByOtherScheduler,
    /// Another writer keeps undoing this write, so it is repeated only after this long.
    Contested(Duration),
    /// The API server accepted this update before, but did not store it.
    NotPersisted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DesiredGroup {
    pub spec: GroupSpec,
    pub owner: Option<Reference>,
    /// The source of `minMember`, and then each adjustment that changed it.
    pub size_reasons: Vec<SizeReason>,
    pub queue_reason: QueueReason,
    /// How many pods `minResources` covers.
    pub reserved_pods: u32,
    /// The group cannot express all of the gang's minimums, so the scheduler may start the gang in part.
    pub may_start_in_part: bool,
    /// The segments that the group has, by the name of their role.
    pub segments: BTreeMap<Text, Segments>,
    /// The gang is broken. If it stays so for this much longer, the group changes so that the scheduler evicts it.
    pub broken_gang_may_wait: Option<Duration>,
}

impl DesiredGroup {
    /// Returns the most important reason for the change that leads to this group.
    pub fn reason_for(&self, change: &Change) -> UpdateReason {
        match self.size_reasons.last() {
            _ if change.queue.is_some() => UpdateReason::Queue,
            Some(reason) if change.min_member.is_some() => UpdateReason::Size(*reason),
            _ if !change.min_resources.is_empty() && self.reserved_pods == 0 => {
                UpdateReason::Released
            }
            _ if change.alters_structure => UpdateReason::Structure,
            _ if !change.min_resources.is_empty() => UpdateReason::Resources,
            _ if change.annotations.contains_key(keys::RAN_WHOLE) => UpdateReason::RanWhole,
            _ => UpdateReason::Hints,
        }
    }

    /// Returns the end of the sentence "minMember 4, from ...".
    pub fn describe_size(&self) -> String {
        let clauses: Vec<_> = self.size_reasons.iter().map(ToString::to_string).collect();
        clauses.join("; ")
    }
}
