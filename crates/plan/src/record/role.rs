//! The roles that a workload rule reads from a workload.

use super::pod::PodRequests;
use crate::text::{Text, TextMap};

/// What a workload rule says about one workload's gang.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RoleSet {
    pub roles: Vec<Role>,
    /// The workload's own minimum size.
    pub size: Option<u32>,
    /// The gang is only one revision of its workload, and has this many pods. A larger size is then no mistake.
    pub max_size: Option<u32>,
    pub labels: RoleLabels,
}

/// The keys of the pod labels that a scheduler can tell a gang's pods apart by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RoleLabels {
    pub role: Option<Text>,
    pub replica: Option<Text>,
    /// What the pods' index counts, if the rule names a label for it.
    pub index_of: Option<IndexOf>,
    /// This label has the same value on all of the gang's pods.
    pub shared: Option<Text>,
    /// The pods name their roles in an annotation, which no scheduler can select them by.
    pub are_roles_annotated: bool,
}

impl RoleLabels {
    /// The pods have no label that tells them apart.
    pub const NONE: Self = Self {
        role: None,
        replica: None,
        index_of: None,
        shared: None,
        are_roles_annotated: false,
    };

    pub fn tell_roles_apart(&self) -> bool {
        self.role.is_some() || self.are_roles_annotated
    }
}

/// What the number in a pod's index label counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexOf {
    /// It counts the pods of a replica, or of the role if no label tells replicas apart.
    Pod,
    /// It counts the role's replicas, so all pods of one replica have the same.
    Replica,
}

/// The pods of a gang that have the same task, such as its workers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    /// The value of the rule's role label. It is compared without regard to case.
    pub name: Text,
    /// The role takes the pods that have the rule's `leaderLabels`, whatever their role label says.
    pub is_leader: bool,
    /// How many pods the role has at once, before any of them finishes. It is `None` if there may be any number.
    pub count: Option<u32>,
    /// How many of the role's pods the gang needs, if the rule says so. It never exceeds `count`.
    pub min: Option<u32>,
    /// How many of `count` have finished for good, according to the workload's status.
    pub finished: u32,
    /// How many pods to reserve for, if that is more than the gang needs.
    pub reserve: u32,
    pub starts: Start,
    /// The positions of the roles that this one waits for. All of them come earlier in the list.
    pub after: Vec<usize>,
    /// Those of `after` that have finished by the time that this role starts.
    pub after_finished: Vec<usize>,
    /// The number of pods in one replica.
    pub replica_size: u32,
    /// How many more pods each replica gets once its first ones have nodes. `count` does not include them.
    pub followers: u32,
    /// A part of a replica is of use too, so its replicas matter only for their topology.
    pub is_divisible: bool,
    /// The workload's own annotations for segments mean this role.
    pub is_worker: bool,
    /// The role's pods have the rule's index label.
    pub is_indexed: bool,
    pub first_index: u32,
    /// The size of a segment, if the workload has a field for that.
    pub segment_size: Option<u32>,
    /// The topology annotations for all of the role's pods together.
    pub topology: TextMap,
    /// The annotations of each of its replicas: their topology, and a scheduler's own key for their size.
    pub replica_topology: TextMap,
    /// The role is one of several whose pods are kept close together.
    pub topology_group: Option<TopologyGroup>,
    /// The annotations that a scheduler may take to mean this role alone, although they are on its pods too.
    pub annotations: TextMap,
    /// What the role's pods will ask for. Its `scheduler` is empty if the template names none.
    pub template: Option<PodRequests>,
    /// What the leader of each replica will ask for, if replicas have leaders. `template` then describes the other pods.
    pub leader_template: Option<PodRequests>,
    /// An amount that the template lacks because it cannot be read, as in `spec.driver.memory is "lots"`.
    pub unreadable_amount: Option<Text>,
}

impl Role {
    /// A gang has at most this many roles.
    pub const MAX_PER_GANG: usize = 256;
    /// The name of the role that takes every pod that no other role takes.
    pub const REST: &str = "*";
    /// The name of the role that takes the pods with the rule's `leaderLabels`.
    pub const LEADER: &str = "leader";

    /// Returns a role that starts at once and needs all its pods.
    pub fn new(name: &str, count: u32) -> Self {
        Self {
            name: name.into(),
            ..Self::rest(Some(count))
        }
    }

    /// Returns the only role of a gang that has no others.
    pub fn rest(count: Option<u32>) -> Self {
        Self {
            name: arcstr::literal!(Role::REST),
            is_leader: false,
            count,
            min: None,
            finished: 0,
            reserve: 0,
            starts: Start::Now,
            after: Vec::new(),
            after_finished: Vec::new(),
            replica_size: 1,
            followers: 0,
            is_divisible: false,
            is_worker: true,
            is_indexed: true,
            first_index: 0,
            segment_size: None,
            topology: TextMap::new(),
            replica_topology: TextMap::new(),
            topology_group: None,
            annotations: TextMap::new(),
            template: None,
            leader_template: None,
            unreadable_amount: None,
        }
    }
}

/// The roles that have a group of the same name share its topology.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopologyGroup {
    pub name: Text,
    pub topology: TextMap,
}

/// When a role's pods are created. The names are those of a rule's `starts` key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Start {
    #[default]
    Now,
    /// The role is reserved for, but the gang does not wait for it.
    OnceOthersRun,
    /// The role is a later stage, which is a gang of its own when it comes.
    AfterOthersFinish,
}
