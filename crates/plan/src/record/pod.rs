//! The record of a pod.

use super::common::{Metadata, Reference, StatedResources};
use crate::name::GroupName;
use crate::segments::Segments;
use crate::text::Text;
use crate::usage::Usage;
use std::sync::Arc;

/// Everything that a plan reads of a pod.
///
/// It has no pod name or UID, so a workload's identical pods share one class and are only counted.
/// The pods of a named gang are the exception: see [`GroupedBy::GangName`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodClass {
    /// The group that the pod would join if it were created now.
    /// It differs from the mark after the pod was orphaned or adopted, or the workload rules changed.
    pub desired_group: GroupName,
    pub mark: Mark,
    /// The name of another writer's group that the pod names, while the pod is pending or has a sub-group label of ours.
    pub foreign_group: Option<Text>,
    /// The sub-group that the pod names in its scheduler's label.
    pub subgroup: Option<Text>,
    /// The UID of the repaired group that the pod has rejoined, from its label `podgroup-controller/rejoined`.
    pub rejoined: Option<Text>,
    pub phase: Phase,
    /// The pod has succeeded only because it was stopped, or its owner never lets a pod end. Another takes its place.
    pub is_replaced: bool,
    /// The pod is live and has a node.
    pub is_scheduled: bool,
    pub grouped_by: GroupedBy,
    /// The pod has its rule's `leaderLabels`, so the gang's other pods cannot do without it.
    pub is_leader: bool,
    /// The pod has an index. The number is left out, so that identical pods still share a class.
    pub is_indexed: bool,
    /// The pod's controller owner, or the object that its rule names, or the pod itself if it has neither.
    pub workload: Option<Reference>,
    /// The `controller-revision-hash` label that StatefulSets and DaemonSets set.
    pub revision: Option<Text>,
    /// The `pod-template-generation` label that DaemonSets set, or 0.
    pub template_generation: u32,
    pub namespace: Text,
    pub requests: Arc<PodRequests>,
    /// The pod is live, and its scheduler has tried it and has found no node for it.
    pub is_refused: bool,
    /// How long the pod may keep its node after it was deleted, in seconds. It is 0 unless the pod is terminating.
    pub grace_seconds: u32,
    /// How often the pod's index has failed before, in a Job that has a `backoffLimitPerIndex`.
    pub index_failures: u32,
}

impl PodClass {
    /// Returns the group of ours that the pod is a member of. An unmarked pod is a member of its desired group.
    pub fn group(&self) -> Option<GroupName> {
        match self.mark {
            Mark::Missing => Some(self.desired_group),
            Mark::Ours(name) => Some(name),
            Mark::Foreign => None,
        }
    }

    /// Returns the value of the replica label of the pod's rule.
    pub fn replica(&self) -> Option<&str> {
        match &self.grouped_by {
            GroupedBy::Rule { replica, .. } => replica.as_deref(),
            _ => None,
        }
    }

    pub fn role(&self) -> Option<&str> {
        self.grouped_by.role().map(|role| &**role)
    }

    /// Returns the gang size that the pod was created for, if its rule reads one.
    pub fn max_size(&self) -> Option<u32> {
        match self.grouped_by {
            GroupedBy::Rule { max_size, .. } => max_size,
            _ => None,
        }
    }

    /// Returns the `group-min-member` annotation of a pod in a named gang, as it was written.
    pub fn stated_size(&self) -> Option<&str> {
        match &self.grouped_by {
            GroupedBy::GangName { size, .. } => size.as_deref(),
            _ => None,
        }
    }

    /// Returns the pod's controller owner, if that is a Job.
    pub fn job(&self) -> Option<&Reference> {
        match &self.grouped_by {
            GroupedBy::Rule { job, .. } => job.as_deref(),
            _ => self.workload.as_ref().filter(|owner| owner.is_job()),
        }
    }

    pub fn is_live(&self) -> bool {
        self.phase == Phase::Live
    }

    pub fn has_succeeded(&self) -> bool {
        self.phase == Phase::Succeeded
    }

    /// Returns the groups whose size counts this pod, although it is a member of another group.
    pub fn groups_missing_it(&self) -> impl Iterator<Item = GroupName> {
        // An owner's replicas include those of its pods that have joined a named gang.
        let owner_group = match (&self.grouped_by, &self.workload) {
            (GroupedBy::GangName { .. }, Some(owner)) => {
                owner.uid.as_ref().map(GroupName::of_owner)
            }
            _ => None,
        };
        let candidates = [Some(self.desired_group), owner_group]
            .into_iter()
            .flatten();
        candidates.filter(|name| self.phase == Phase::Live && Some(*name) != self.group())
    }
}

/// A change to the labels by which a scheduler finds a pod in its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelEdit {
    /// The pod has to name this sub-group. `None` removes the label.
    Subgroup(Option<Text>),
    /// The pod has to name the sub-group that has this prefix, and then the number of its segment.
    Segment { prefix: Text, segments: Segments },
    /// The pod has to show that it has rejoined the repaired group with this UID.
    Rejoin(Text),
}

impl LabelEdit {
    /// Returns the sub-group that a pod of this index names after the edit, if the edit is about that.
    pub fn subgroup(&self, index: u32) -> Option<Option<Text>> {
        match self {
            Self::Subgroup(name) => Some(name.clone()),
            Self::Segment { prefix, segments } => Some(Some(
                format!("{prefix}{}", segments.number_of(index)).into(),
            )),
            Self::Rejoin(_) => None,
        }
    }
}

/// The group that a pod names in its scheduler's label or annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mark {
    Missing,
    Ours(GroupName),
    /// The pod names another writer's group.
    Foreign,
}

impl Mark {
    pub fn of(group_name: Option<&str>) -> Self {
        match group_name {
            None | Some("") => Self::Missing,
            Some(name) => GroupName::parse(name).map_or(Self::Foreign, Self::Ours),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// The pod has not finished and is not being deleted.
    Live,
    Terminating,
    /// The pod's spec cannot be decoded. Like a terminating pod, it keeps its group but does not shape it.
    Unreadable,
    Succeeded,
    Failed,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// What chose a pod's desired group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GroupedBy {
    /// The pod is grouped by its controller owner, or alone if it has none.
    Owner,
    /// A workload rule gives each of its workload's pods a group of its own.
    Alone,
    /// A workload rule covers the pod.
    Rule {
        role: Option<Text>,
        /// The gang size that the pod was created for, from the rule's `maxSizeAnnotation`.
        max_size: Option<u32>,
        /// The value of the rule's `replicaLabel`.
        replica: Option<Text>,
        /// The pod's controller owner, if that is a Job.
        job: Option<Arc<Reference>>,
    },
    /// The pod is in a named gang.
    /// Such a gang reserves for its oldest pods, so each pod has a class of its own that sorts by age.
    GangName {
        /// The pod's creation time, in Unix seconds.
        created: i64,
        /// The time at which the pod finished, in Unix seconds.
        finished: Option<i64>,
        pod: Text,
        gang: Text,
        /// The pod's `group-min-member` annotation, as it was written.
        size: Option<Text>,
        /// The pod's `gang-role` annotation.
        role: Option<Text>,
    },
}

impl GroupedBy {
    /// Returns the value of the role label of the pod's rule, or the pod's role in its named gang.
    pub fn role(&self) -> Option<&Text> {
        match self {
            Self::Rule { role, .. } | Self::GangName { role, .. } => role.as_ref(),
            Self::Owner | Self::Alone => None,
        }
    }
}

/// What a pod asks of its scheduler. Pods of different workloads often share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodRequests {
    pub usage: Usage,
    pub scheduler: Text,
    pub priority_class: Option<Text>,
    /// The value of that class. A template has none, because the API server fills it in.
    pub priority: Option<i32>,
    pub metadata: Metadata,
    /// The pod's `group-min-resources` annotation.
    pub min_resources: Option<StatedResources>,
}
