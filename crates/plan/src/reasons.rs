//! The reasons behind a plan's steps and values. The log and the commands print them.

use crate::QueueSource;
use std::fmt;

/// Where `minMember` came from, or what changed it.
/// A source prints as the end of "minMember 4, from ...". An adjustment prints as a clause that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeReason {
    Default,
    WorkloadAnnotation,
    /// The scheduler's own annotation, which has this key, gives the size.
    SchedulerAnnotation(&'static str),
    PodAnnotation,
    WorkloadMinimum,
    SumOfRoles,
    StoredGroup,
    RoleMinimums,
    CreatedForSmallerGang,
    Rollout,
    RolesLeftOut,
    RolesComeLater,
    PodsFinished,
    PodsInOtherGroups,
    NoMorePodsWillJoin,
    AvoidsEviction,
    FinishedPodsCount,
    NextPods,
}

impl fmt::Display for SizeReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Default => "the default",
            Self::WorkloadAnnotation => "the workload's group-min-member annotation",
            Self::SchedulerAnnotation(key) => return write!(f, "the workload's {key} annotation"),
            Self::PodAnnotation => "the largest group-min-member annotation on its pods",
            Self::WorkloadMinimum => "the minimum in the workload's spec",
            Self::SumOfRoles => "the number of pods that the workload starts with",
            Self::StoredGroup => {
                "the existing PodGroup, because its pods' workload has changed or is gone"
            }
            Self::RoleMinimums => "raised to include the minimum of each role",
            Self::CreatedForSmallerGang => "lowered to the size that these pods were created for",
            Self::Rollout => "lowered to the pods that the ReplicaSet has room for during the Deployment's rollout",
            Self::RolesLeftOut => "lowered because some roles cannot join the group",
            Self::RolesComeLater => "lowered to the roles that start now",
            Self::FinishedPodsCount => "raised to include the pods that have finished",
            Self::NextPods => "raised for the pods that come next",
            Self::PodsFinished => "lowered to the number of pods that have yet to finish",
            Self::PodsInOtherGroups => {
                "lowered because some of the workload's pods are in other groups"
            }
            Self::NoMorePodsWillJoin => {
                "lowered to the pods in the group, because new pods join another group"
            }
            Self::AvoidsEviction => "lowered so that the scheduler does not evict the running pods",
        })
    }
}

/// Where the queue came from. It prints as the end of "queue research, from ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueReason {
    Annotation(QueueSource),
    /// The scheduler's own label, which has this key, names the queue.
    Label(&'static str),
    /// The label that the `queueLabelKey` setting gives names the queue.
    RenamedLabel,
    DefaultQueueSetting,
    SchedulerDefault,
    NoQueues,
    StoredGroup,
}

impl fmt::Display for QueueReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Annotation(QueueSource::Pod) => "the pod's queue-name annotation",
            Self::Annotation(QueueSource::Owner) => "the workload's queue-name annotation",
            Self::Annotation(QueueSource::Operator) => "the queue that the workload names for its operator",
            Self::Annotation(QueueSource::Namespace) => "the namespace's queue-name annotation",
            Self::Label(key) => return write!(f, "the {key} label"),
            Self::RenamedLabel => "the label that queueLabelKey gives",
            Self::DefaultQueueSetting => "defaultQueue",
            Self::SchedulerDefault => "the scheduler's default",
            Self::NoQueues => "this scheduler has no queues",
            Self::StoredGroup => "the existing PodGroup, which keeps its queue if a move could harm its pods, or if someone else chose it",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateReason {
    NewGang,
    /// The group was deleted while its pods needed it.
    Repair,
}

impl fmt::Display for CreateReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NewGang => "its pods have no group",
            Self::Repair => "it was deleted while its pods needed it",
        })
    }
}

/// The most important difference that an update removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateReason {
    Size(SizeReason),
    Resources,
    Queue,
    Released,
    Structure,
    Hints,
    RanWhole,
}

impl fmt::Display for UpdateReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(reason) => reason.fmt(f),
            Self::Resources => f.write_str("its pods' resources differ from the stored ones"),
            Self::Queue => f.write_str("its workload now names another queue"),
            Self::Released => {
                f.write_str("it has no live pod and expects none, so it holds no quota")
            }
            Self::Structure => f.write_str("its roles or replicas differ from the stored ones"),
            Self::RanWhole => {
                f.write_str("partialGangTimeout has to know whether it has run whole")
            }
            Self::Hints => f.write_str("its pods' or workload's hints differ from the stored ones"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteReason {
    Unwanted,
    Expired,
    Superseded,
    NameNeededElsewhere,
    QueueChanged,
}

impl fmt::Display for DeleteReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unwanted => "it has no pods and its workload wants none",
            Self::Expired => "it was idle for idleGroupTTL",
            Self::NameNeededElsewhere => "its name belongs to a workload in another namespace",
            Self::QueueChanged => {
                "it still waits, and is created again in the queue that its workload now names"
            }
            Self::Superseded => "it belongs to an earlier workload of the same name",
        })
    }
}
