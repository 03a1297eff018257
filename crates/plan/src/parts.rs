//! Gives a gang the roles of its parts.
//!
//! A service holds only its newest spec. Its operator keeps one object for each role of each revision, such as a
//! LeaderWorkerSet. Those objects are the parts of that revision's gang, and only they know its sizes.

use crate::counts::{Members, sum};
use crate::name::GroupName;
use crate::record::{DesiredPods, Part, Role, RoleSet};
use std::collections::{BTreeMap, BTreeSet};

/// Returns the pods that one gang of a workload wants.
/// `stated` has the roles of the workload's own spec, and `all_parts` are those of all the workload's gangs.
pub fn pods_of_parts(
    stated: &RoleSet,
    all_parts: &[&Part],
    group: GroupName,
    members: &Members,
) -> DesiredPods {
    let parts = || all_parts.iter().filter(|part| part.group == group);
    if let Some(part) = parts().find(|part| matches!(part.desired_pods, DesiredPods::Unreadable(_)))
    {
        return part.desired_pods.clone();
    }
    let mut of_parts: BTreeMap<_, _> = parts().flat_map(|part| roles_of(part)).collect();
    let last_created = parts().map(|part| part.created).max().unwrap_or(i64::MAX);
    let later_parts = all_parts.iter().filter(|part| part.created > last_created);
    let of_later_parts: BTreeMap<_, _> = later_parts.flat_map(|part| roles_of(part)).collect();

    let live = || members.keys().filter(|pod| pod.is_live());
    let with_pods: BTreeSet<_> = live().filter_map(|pod| pod.role()).map(key).collect();
    let has_started = live().any(|pod| pod.is_scheduled);

    // A revision's parts begin with no replicas. If one of those has pods, the cache is behind.
    let is_behind =
        |(name, role): (&String, &&Role)| role.count == Some(0) && with_pods.contains(name);
    if !has_started && of_parts.iter().any(is_behind) {
        return DesiredPods::Roles(stated.clone());
    }

    let mut roles = Vec::new();
    for role in &stated.roles {
        let name = key(&role.name);
        match of_parts.remove(&name) {
            Some(part) => roles.push(with_minimum_of(role, part)),
            // A later revision has added this role.
            None if !with_pods.contains(&name)
                && (has_started || of_later_parts.contains_key(&name)) => {}
            // The role's part has yet to be created.
            None => roles.push(role.clone()),
        }
    }
    roles.extend(of_parts.into_values().cloned());
    for role in &mut roles {
        // These are positions in the stated list, and mean nothing in this one.
        (role.after, role.after_finished) = (Vec::new(), Vec::new());
    }
    let counts: Option<Vec<_>> = roles.iter().map(|role| role.count).collect();
    DesiredPods::Roles(RoleSet {
        roles,
        size: stated.size,
        max_size: counts.map(sum),
        labels: stated.labels.clone(),
    })
}

fn roles_of(part: &Part) -> impl Iterator<Item = (String, &Role)> {
    let roles = match &part.desired_pods {
        DesiredPods::Roles(set) => &set.roles[..],
        _ => &[],
    };
    roles.iter().map(|role| (key(&role.name), role))
}

fn key(role: &str) -> String {
    role.to_ascii_lowercase()
}

/// A user sets the minimum on the workload. It counts replicas, whose size may be another in this revision.
fn with_minimum_of(stated: &Role, part: &Role) -> Role {
    let replicas = stated.min.map(|pods| pods.div_ceil(stated.replica_size));
    let pods = replicas.map(|replicas| replicas.saturating_mul(part.replica_size));
    Role {
        min: pods.map(|pods| pods.min(part.count.unwrap_or(pods))),
        ..part.clone()
    }
}
