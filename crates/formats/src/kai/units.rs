//! Lists the parts of a role that KAI has to schedule whole, with the leaves that their pods name.

use super::subgroups::PodsByLeaf;
use crate::segments::can_be_whole;
use crate::subgroup_name;
use podgroup_plan::record::PodClass;
use podgroup_plan::{GangRole, Segments, Text};

/// One replica or one segment of a role. A replica that has segments is their parent, and any other unit is a leaf.
pub struct Unit {
    pub name: Text,
    pub live_pods: u32,
    pub leaves: Vec<Leaf>,
}

impl Unit {
    fn of_leaf(leaf: Leaf, live_pods: u32) -> Self {
        Self {
            name: leaf.name.clone(),
            live_pods,
            leaves: vec![leaf],
        }
    }
}

pub struct Leaf {
    pub name: Text,
    /// How many pods the leaf has when it is whole.
    pub size: u32,
}

/// A role whose spare units are of use only whole.
pub struct UnitsOfRole {
    /// The name of the role's own sub-group.
    pub name: Text,
    pub units: Vec<Unit>,
    pub live_pods: u32,
    /// The pods that the role has or is known to get.
    pub wanted_pods: u32,
}

/// Returns the replicas that have pods.
pub fn of_replicas(role: &GangRole<'_>) -> Vec<Unit> {
    let to_unit = |(replica, live_pods): (Option<&str>, u32)| {
        let name = Text::from(subgroup_name::of_replica(&role.role.name, replica?));
        // A replica that has lost pods for good may never be whole again.
        let size = if role.has_finished_pods() {
            live_pods
        } else {
            role.role.replica_size
        };
        Some(Unit::of_leaf(Leaf { name, size }, live_pods))
    };
    role.replicas().into_iter().filter_map(to_unit).collect()
}

/// Returns the role's segments in the order of their indexes, or the replicas that have pods if each has its own.
pub fn of_segments(role: &GangRole<'_>, segments: &Segments, pods: &PodsByLeaf<'_>) -> Vec<Unit> {
    let can_be_whole = can_be_whole(role, segments);
    let leaves_of = |replica: Option<&str>| -> Vec<Leaf> {
        let prefix = subgroup_name::prefix_of_segments(&role.role.name, replica, segments.size);
        let whole = |number| Leaf {
            name: format!("{prefix}{number}").into(),
            size: segments.size_of(number),
        };
        let as_it_is = |(name, size): (&str, u32)| Leaf {
            name: name.into(),
            size,
        };
        if can_be_whole {
            (0..segments.count()).map(whole).collect()
        } else {
            pods.starting_with(&prefix).map(as_it_is).collect()
        }
    };
    if !segments.are_per_replica {
        // Labelling goes on while the gang waits, so the choice among segments must not depend on their pods.
        let to_unit = |leaf| Unit::of_leaf(leaf, 0);
        return leaves_of(None).into_iter().map(to_unit).collect();
    }
    let to_unit = |(replica, live_pods): (Option<&str>, u32)| {
        let name = subgroup_name::of_replica(&role.role.name, replica?).into();
        let leaves = leaves_of(replica);
        (!leaves.is_empty()).then_some(Unit {
            name,
            live_pods,
            leaves,
        })
    };
    role.replicas().into_iter().filter_map(to_unit).collect()
}

/// A leaf's name has to be unique in its group, so it has the pod's replica if each replica has its own segments.
pub fn replica_in_name<'a>(pod: &'a PodClass, segments: &Segments) -> Option<&'a str> {
    pod.replica().filter(|_| segments.are_per_replica)
}
