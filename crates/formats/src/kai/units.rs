//! Lists the parts of a role that KAI has to schedule whole, with the leaves that their pods name.

use crate::subgroup_name;
use podgroup_plan::{GangRole, Text};

/// One replica of a role.
pub struct Unit {
    pub name: Text,
    pub live_pods: u32,
    pub leaves: Vec<Leaf>,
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
        Some(Unit {
            name: name.clone(),
            live_pods,
            leaves: vec![Leaf { name, size }],
        })
    };
    role.replicas().into_iter().filter_map(to_unit).collect()
}
