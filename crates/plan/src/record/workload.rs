//! The record of a workload: an owner of pods, or the object that a workload rule reads.

use super::common::{Metadata, Reference, StatedResources};
use super::pod::PodRequests;
use super::role::RoleSet;
use crate::name::{GroupName, Uid};
use crate::text::{Text, TextMap};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub uid: Uid,
    pub is_deleting: bool,
    /// The workload's controller owner, if its kind is watched.
    pub owner: Option<Arc<Reference>>,
    /// The workload is a ReplicaSet whose owner rolls it, as a Deployment does.
    pub is_rolled: bool,
    pub info: Arc<WorkloadInfo>,
    pub rule_input: Option<Arc<RuleInput>>,
}

/// A digest of all that a workload's rule has read. No plan uses it. It lets the watcher reuse the rule's result.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct RuleInput(pub [u8; 16]);

impl Workload {
    /// A finalizer can keep a deleted workload for long, but nothing creates pods for it any more.
    pub fn wants_no_pods(&self) -> bool {
        self.is_deleting || self.info.wants_no_pods
    }

    /// Returns the Deployment that rolls this ReplicaSet, or the object that acts as one.
    pub fn deployment(&self) -> Option<&Reference> {
        self.owner.as_deref().filter(|_| self.is_rolled)
    }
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
    /// The workload's `group-min-resources` annotation.
    pub min_resources: Option<StatedResources>,
    /// A StatefulSet's `status.updateRevision`.
    pub newest_revision: Option<Text>,
    /// A StatefulSet's `spec.ordinals.start`.
    pub first_index: u32,

    // The rest comes from the workload's rule.
    /// The gang's size, for one of Kubernetes' own kinds. The size of a gang with roles is in `desired_pods`.
    pub size: Option<u32>,
    /// The field that the rule has read the size from, such as `spec.runPolicy.schedulingPolicy.minAvailable`.
    pub size_field: Option<Text>,
    /// Whether the workload survives the eviction of its pods and replaces them, if its rule says.
    pub recreates_pods: Option<bool>,
    pub min_resources_in_spec: Option<StatedResources>,
    pub queue: Option<Text>,
    pub priority_class: Option<Text>,
    /// Topology annotations, which count as if the workload had them.
    pub topology: TextMap,
    /// The pod of a Job that the workload starts once the gang below it runs, such as a RayJob's submitter.
    pub helper: Option<Box<PodRequests>>,
    /// The workload is a part of another workload's gang.
    pub part: Option<Box<Part>>,
}

/// What an object adds to the gang that its labels name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// The name of the workload that the gang belongs to.
    pub workload: Text,
    pub group: GroupName,
    /// The object's creation time, in Unix seconds.
    pub created: i64,
    pub desired_pods: DesiredPods,
    pub rule_input: Arc<RuleInput>,
}

/// The pods that a workload creates before any of them is scheduled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum DesiredPods {
    #[default]
    Unknown,
    /// The workload creates `spec.replicas` pods at once.
    Replicas {
        count: u32,
    },
    /// A DaemonSet creates one pod for each matching node.
    DaemonSet {
        nodes: u32,
    },
    /// A StatefulSet creates each pod only when the one before it is ready.
    OrderedReady {
        count: u32,
    },
    Job(JobProgress),
    /// A workload rule gave these roles.
    Roles(RoleSet),
    /// The object could not be decoded, or its rule failed. The text says why.
    Unreadable(Text),
}

impl DesiredPods {
    /// Returns how many pods one of Kubernetes' own kinds keeps at once.
    pub fn at_once(&self) -> Option<u32> {
        match self {
            Self::Replicas { count } | Self::OrderedReady { count } => Some(*count),
            Self::DaemonSet { nodes } => Some(*nodes),
            Self::Job(progress) => Some(progress.parallelism),
            Self::Unknown | Self::Roles(_) | Self::Unreadable(_) => None,
        }
    }
}

/// How far a Job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobProgress {
    /// The Job runs this many pods at once. It never exceeds `completions`.
    pub parallelism: u32,
    pub completions: u32,
    /// The completions that get no more pods, according to the Job's status.
    /// Before the last wave, this is already the number at which that wave starts.
    pub settled: u32,
    /// Some pod of the Job has succeeded, whether or not it still exists.
    pub has_successes: bool,
    pub failure_budget: FailureBudget,
}

/// How many evictions a Job is certain to survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FailureBudget {
    /// The Job may fail if more of its pods than this are evicted.
    pub pods: u32,
    /// An index fails for good if it fails more often than this in all.
    pub per_index: u32,
}

impl JobProgress {
    /// Returns how many pods the Job has still to run at once.
    /// Its status lags behind its pods, so the caller says how many Succeeded pods it has seen.
    pub fn remaining_after(self, succeeded_pods: u32) -> u32 {
        let settled = self.settled.max(succeeded_pods);
        self.completions
            .saturating_sub(settled)
            .min(self.parallelism)
    }
}
