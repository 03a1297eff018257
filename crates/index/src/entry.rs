//! One group's place in the index.

use podgroup_rules::record::Reference;
use podgroup_rules::{Format, GroupName, Members, Text, Uid};
use std::collections::BTreeMap;
use std::time::Duration;

/// Identifies a PodGroup, whether or not it exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: GroupName,
    pub format: &'static dyn Format,
    pub namespace: Text,
}

/// A watched workload: its source's position, namespace and name.
pub(crate) type WorkloadKey = (usize, Text, Text);

/// It exists while the group does, or has pods.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub members: Members,
    pub has_group: bool,
    /// The group went while it had members, so making it is a repair.
    pub lost_group: bool,
    /// When the first pod that was born marked began to wait for the group, in Unix seconds.
    pub waiting_since: Option<i64>,
    /// With each pod's source.
    pub(crate) unmarked: BTreeMap<Uid, usize>,
    pub(crate) elsewhere: u32,
    pub(crate) had_members: bool,
    pub(crate) idle_since: Option<Duration>,
    /// The workloads read from the server since the group last came or went.
    pub(crate) read: Vec<Reference>,
    /// The workloads that its last snapshot had: a change to one touches this entry.
    pub(crate) depends_on: Vec<WorkloadKey>,
}

impl Entry {
    /// Live pods that do not name the group yet, or whose group does not exist.
    pub fn waiting_pods(&self) -> usize {
        if self.has_group {
            self.unmarked.len()
        } else {
            podgroup_rules::Tally::of(&self.members).live as usize
        }
    }
}
