//! The record of a workload: an owner of pods, or the object that a workload rule reads.

use super::{Metadata, Reference};
use crate::{Text, Uid};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub uid: Uid,
    pub is_deleting: bool,
    /// The Deployment that owns this workload, if it is a ReplicaSet.
    pub deployment: Option<Arc<Reference>>,
    pub info: Arc<WorkloadInfo>,
}

/// What a workload says about its pods. Similar workloads share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkloadInfo {
    pub metadata: Metadata,
    /// The `schedulerName` of its pod template.
    pub scheduler: Option<Text>,
    /// The workload is scaled to zero, suspended or finished.
    pub wants_no_pods: bool,
    /// The workload has a gang for each replica or revision, so a gang that has lost its pods will not return.
    pub has_several_gangs: bool,
    pub desired_pods: DesiredPods,
    /// A StatefulSet's `status.updateRevision`.
    pub newest_revision: Option<Text>,
}

/// The pods that a workload creates before any of them is scheduled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum DesiredPods {
    #[default]
    Unknown,
    /// The workload creates `spec.replicas` pods at once.
    Replicas { count: u32 },
    /// A DaemonSet creates one pod for each matching node.
    DaemonSet { nodes: u32 },
    /// A StatefulSet creates each pod only when the one before it is ready.
    OrderedReady { count: u32 },
    /// A Job runs `parallelism` pods at once. Near its end only `remaining` pods are left to run.
    Job { parallelism: u32, remaining: u32 },
    /// A workload rule gave these roles, and perhaps the workload's own minimum size.
    Roles { roles: Vec<Role>, size: Option<u32> },
    /// The object could not be decoded, or its rule failed. The text says why.
    Unreadable(Text),
}

/// The pods of a gang that have the same task, such as its workers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    /// The value of the rule's role label. It is compared without regard to case.
    pub name: Text,
    pub count: u32,
    /// How many of the role's pods the gang needs. It never exceeds `count`.
    pub min: u32,
}

impl Role {
    /// The name of the role that takes every pod that no other role takes.
    pub const REST: &str = "*";
    /// The `count` of a role that may have any number of pods. It is also the largest valid `minMember`.
    pub const UNBOUNDED: u32 = i32::MAX as u32;
}
