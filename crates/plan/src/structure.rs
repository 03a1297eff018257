//! The shape of a gang with roles, in terms that are the same for every scheduler.
//!
//! Each format renders as much of it as its scheduler can express.

use crate::Text;
use crate::record::{FieldPath, FieldValue, Fields, Role, RoleLabels};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub struct Structure<'a> {
    pub labels: &'a RoleLabels,
    /// The roles that still have pods to run, in the rule's order.
    pub roles: Vec<GangRole<'a>>,
    /// What a plain `minMember` cannot promise for this gang. If this is empty, the group should be flat.
    pub needs: BTreeSet<Need>,
    /// The values of the role label that belong to a role other than `*`, whether or not that role is in `roles`.
    pub named_role_values: BTreeSet<Text>,
    /// Some live member has none of the roles.
    pub has_pods_without_role: bool,
    /// The number of scheduled members, by the sub-group that they name.
    pub scheduled_by_subgroup: BTreeMap<Option<&'a str>, u32>,
}

/// A promise that a scheduler can keep only if it knows the gang's structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Spare pods of one role must not stand in for the pods of another.
    RoleMinimums,
    /// A replica of several pods is scheduled whole or not at all.
    WholeReplicas,
    /// The pods of a role that comes later are scheduled together.
    LaterRoles,
    /// The pods of a role, or of each replica, are kept close together.
    Topology,
}

#[derive(Debug)]
pub struct GangRole<'a> {
    pub role: &'a Role,
    /// The values of the role label that the role's pods have, or are likely to have.
    pub label_values: BTreeSet<Text>,
    /// The gang waits for this role now. Otherwise the role comes later.
    pub is_current: bool,
    /// How many of the role's live pods have to be scheduled together.
    pub minimum: u32,
    /// The role's part of the gang's size. It is above `minimum` where the pods of any role would do.
    pub share: u32,
    /// How many pods the role has still to run at once.
    pub remaining: u32,
    /// The topology fields for all of the role's pods together.
    pub topology: Fields,
    /// The topology fields for each of its replicas.
    pub replica_topology: Fields,
    /// Nothing but the role's own structure keeps its replicas whole, because it may have more than it needs.
    pub needs_whole_replicas: bool,
    pub scheduled: u32,
    pub succeeded: u32,
    /// Some of the role's pods have finished for good, whether or not they still exist.
    pub has_finished_pods: bool,
    /// The number of live pods, by the value of their replica label.
    pub replicas: BTreeMap<Option<&'a str>, u32>,
    /// The sub-groups that the role's live and Succeeded pods name.
    pub subgroups: BTreeSet<Option<&'a str>>,
    /// Some of the role's scheduled or Succeeded pods name no sub-group.
    pub has_started_without_subgroup: bool,
}

impl GangRole<'_> {
    pub fn is_rest(&self) -> bool {
        *self.role.name == *Role::REST
    }

    /// Returns whether the scheduler has to tell the role's replicas apart.
    pub fn needs_replicas(&self) -> bool {
        self.needs_whole_replicas || !self.replica_topology.is_empty()
    }

    pub fn has_pod_without_replica(&self) -> bool {
        self.replicas.contains_key(&None)
    }

    /// Returns how many pods of one replica have to be scheduled together.
    pub fn pods_per_replica(&self) -> u32 {
        let size = self.role.replica_size;
        if self.has_finished_pods {
            // A replica that has lost pods for good could never be whole again.
            1
        } else if self.role.is_divisible && self.is_current {
            size.min(self.share).max(1)
        } else {
            size
        }
    }
}

/// A pod's place in its gang.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The name of the pod's role, as the rule spells it.
    pub role: Option<&'a str>,
    pub replica: Option<&'a str>,
}

/// What a format has made of a [`Structure`]. The default is a flat group.
#[derive(Debug, Default)]
pub struct Rendered {
    pub field: Option<(FieldPath, FieldValue)>,
    /// The needs that the scheduler will meet in full.
    pub met: BTreeSet<Need>,
}
