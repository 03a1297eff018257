//! The little that we keep of each object. Records compare by value, so equal ones can be shared.

use crate::{GroupName, Resources, Text, TextMap, Uid, Usage, keys};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An object in the namespace of whatever refers to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    /// `None` when a pod names its workload in a label: then it means whichever object has the name now.
    pub uid: Option<Uid>,
}

/// The labels and annotations that a rule may read.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Metadata {
    pub labels: TextMap,
    pub annotations: TextMap,
}

/// All that a plan reads of a pod. The like pods of one workload share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodClass {
    /// The group that it would get if it were created now.
    pub home: GroupName,
    pub membership: Membership,
    pub phase: Phase,
    /// It has a node.
    pub placed: bool,
    pub origin: Origin,
    /// The object that speaks for the gang: the owner, a rule's object, or a bare pod itself.
    pub workload: Option<Reference>,
    /// A StatefulSet's or DaemonSet's `controller-revision-hash`.
    pub revision: Option<Text>,
    /// A DaemonSet's `pod-template-generation`, else 0.
    pub generation: u32,
    pub namespace: Text,
    pub shape: Arc<Shape>,
}

impl PodClass {
    /// The group of ours that it is a member of, marked or not yet.
    pub fn group(&self) -> Option<GroupName> {
        match self.membership {
            Membership::Unmarked => Some(self.home),
            Membership::Ours(name) => Some(name),
            Membership::Foreign => None,
        }
    }

    /// The other groups whose gang it counts towards.
    pub fn absent_from(&self) -> impl Iterator<Item = GroupName> {
        let owners = match (&self.origin, &self.workload) {
            (Origin::Named { .. }, Some(Reference { uid: Some(uid), .. })) => {
                Some(GroupName::of_owner(uid))
            }
            _ => None,
        };
        let names = [Some(self.home), owners].into_iter().flatten();
        names.filter(|name| self.phase == Phase::Live && Some(*name) != self.group())
    }
}

/// Which group a pod names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Membership {
    Unmarked,
    Ours(GroupName),
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Neither finished nor terminating.
    Live,
    Terminating,
    Succeeded,
    Failed,
}

/// What decided a pod's home.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// Its controller owner, or itself when it has none.
    Owner,
    /// A workload rule.
    Rule {
        role: Option<Text>,
        max_size: Option<u32>,
    },
    /// The gang annotation. Its pods are taken in the order of `created` and `pod`.
    Named {
        created: i64,
        pod: Text,
        gang: Text,
        size: Option<Text>,
    },
}

/// What a pod asks of its scheduler. Pods of many workloads share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    pub usage: Usage,
    pub scheduler: Text,
    pub priority_class: Option<Text>,
    pub metadata: Metadata,
}

/// An owner of pods, or the object that a rule reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub uid: Uid,
    pub deleting: bool,
    /// The Deployment of a ReplicaSet.
    pub deployment: Option<Arc<Reference>>,
    pub facts: Arc<Facts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    pub metadata: Metadata,
    /// The scheduler of its pod template.
    pub scheduler: Option<Text>,
    /// It wants no pods: scaled to zero, suspended or finished.
    pub idle: bool,
    /// It has a gang per replica or revision, so a gang without pods is over.
    pub several_gangs: bool,
    pub demand: Demand,
    pub newest_revision: Option<Text>,
}

/// How many pods a workload creates before any of them is placed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Demand {
    #[default]
    Unknown,
    /// All at once. `field` says where the count comes from.
    Replicas { count: u32, field: &'static str },
    /// Each only when the one before is ready.
    OneAtATime { count: u32 },
    /// A Job: `parallel` at once, but no more than `remaining`.
    Waves { parallel: u32, remaining: u32 },
    /// A rule's result. `size` is the workload's own stated minimum.
    Roles { roles: Vec<Role>, size: Option<u32> },
    /// The object or its rule could not be read, for this reason.
    Unreadable(Text),
}

/// Like pods within a gang.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    /// The value of the rule's role label, in any case. [`Role::REST`] takes the pods that no other role takes.
    pub name: Text,
    pub count: u32,
    /// How many of them the gang needs; at most `count`.
    pub min: u32,
}

impl Role {
    pub const REST: &str = "*";
    /// The `count` of a role that may have any number of pods. It is also the largest `minMember`.
    pub const UNBOUNDED: u32 = i32::MAX as u32;
}

/// A stored PodGroup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub uid: Uid,
    pub terminating: bool,
    pub owner: Option<Reference>,
    pub content: Arc<Content>,
}

impl Group {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.content
            .metadata
            .annotations
            .get(key)
            .map(|value| &**value)
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(keys::PAUSED) == Some("true")
    }
}

/// The parts of a PodGroup that we write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Content {
    pub min_member: u32,
    pub min_resources: Resources,
    pub queue: Option<Text>,
    pub fields: Fields,
    pub metadata: Metadata,
}

/// A format's other fields, by their dotted path under `spec`.
pub type Fields = BTreeMap<&'static str, Scalar>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(untagged)]
pub enum Scalar {
    Text(Text),
    Number(i64),
}
