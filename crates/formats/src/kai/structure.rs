//! Renders a gang's structure for KAI, as a list of `subGroups` with one leaf for each role or replica.

use super::subgroups::{NO_ROLE, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{read_subgroups, write_subgroups};
use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{GangRole, Need, Place, Rendered, Structure, Text};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub fn render(
    structure: &Structure<'_>,
    stored: Option<&Fields>,
    unsupported: &BTreeSet<FieldPath>,
) -> Rendered {
    // A running gang keeps the leaves that the CRD did store, so their minimums are still needed.
    let can_be_stored =
        !unsupported.contains(&SUBGROUPS_FIELD) || !structure.scheduled_by_subgroup.is_empty();
    if !can_be_stored || !should_have_leaves(structure) {
        return Rendered::default();
    }
    let renderer = Renderer {
        structure,
        stored: stored.map(read_subgroups).unwrap_or_default(),
    };
    let mut leaves = SubGroups::new();
    let optional_leaf = SubGroup::leaf(0, &Fields::new());
    // A scheduled pod whose role has gone is no longer needed.
    for name in structure.scheduled_by_subgroup.keys().flatten() {
        leaves.insert((*name).into(), optional_leaf.clone());
    }
    if structure.has_pods_without_role {
        leaves.insert(NO_ROLE.into(), optional_leaf);
    }
    for role in &structure.roles {
        leaves.extend(renderer.leaves_of(role));
    }
    Rendered {
        field: Some((SUBGROUPS_FIELD, write_subgroups(&leaves))),
        // A spare replica's leaf has to have a minimum of 0, so KAI schedules its pods one by one.
        met: BTreeSet::from([Need::RoleMinimums, Need::Topology]),
    }
}

/// A group with scheduled pods keeps its shape, because KAI would lose sight of those pods in the other one.
fn should_have_leaves(structure: &Structure<'_>) -> bool {
    let scheduled = &structure.scheduled_by_subgroup;
    if !scheduled.is_empty() {
        return scheduled.keys().any(Option::is_some);
    }
    structure.needs.iter().any(|need| *need != Need::LaterRoles)
}

struct Renderer<'a> {
    structure: &'a Structure<'a>,
    stored: SubGroups,
}

impl Renderer<'_> {
    fn leaves_of(&self, role: &GangRole<'_>) -> SubGroups {
        let role_name = &*role.role.name;
        let role_leaf = subgroup_name::of_role(role_name);
        let mut left = self.safe_minimum(role, &role_leaf);
        if !role.needs_replicas() && !self.has_replica_leaves(&role_leaf) {
            return SubGroups::from([(role_leaf.into(), SubGroup::leaf(left, &role.topology))]);
        }

        // The gang waits for the replicas that are closest to running. Those chosen before win a tie.
        let replica_leaf = |(replica, pods): (&Option<&str>, &u32)| {
            Some((subgroup_name::of_replica(role_name, (*replica)?), *pods))
        };
        let mut replicas: Vec<_> = role.replicas.iter().filter_map(replica_leaf).collect();
        replicas
            .sort_by_key(|(leaf, pods)| Reverse((self.scheduled(leaf), self.stored(leaf), *pods)));

        let runs_whole = left <= role.scheduled;
        let mut leaves = SubGroups::new();
        for (leaf, pods) in replicas {
            let minimum = match left {
                0 => 0,
                _ if runs_whole => self.scheduled(&leaf).min(left),
                // The replica may never be whole again.
                _ if role.has_finished_pods => pods.min(left),
                _ if role.role.is_divisible => role.role.replica_size.min(left),
                _ => role.role.replica_size,
            };
            left = left.saturating_sub(minimum);
            leaves.insert(leaf.into(), SubGroup::leaf(minimum, &role.replica_topology));
        }
        // Pods that run in the role's own leaf cannot move to their replicas', so they still meet the minimum there.
        if role.has_pod_without_replica() || self.scheduled(&role_leaf) > 0 {
            leaves.insert(role_leaf.into(), SubGroup::leaf(left, &role.topology));
            return leaves;
        }
        if left > 0 {
            // One leaf stands for all the replicas that have no pod yet. It keeps the gang waiting for them.
            leaves.insert(
                subgroup_name::of_awaited_replicas(role_name).into(),
                SubGroup::leaf(left, &Fields::new()),
            );
        }
        if !role.topology.is_empty() && !leaves.is_empty() {
            for leaf in leaves.values_mut() {
                leaf.parent = Some(FieldValue::Text(role_leaf.as_str().into()));
            }
            let parent = SubGroup {
                topology: json::topology_object(&role.topology),
                ..SubGroup::default()
            };
            leaves.insert(role_leaf.into(), parent);
        }
        leaves
    }

    /// Returns whether pods of the role run in the leaves of its replicas, where they have to stay.
    fn has_replica_leaves(&self, role_leaf: &str) -> bool {
        let mut leaves = self.structure.scheduled_by_subgroup.keys().flatten();
        leaves.any(|leaf| *leaf != role_leaf && subgroup_name::role_part(leaf) == role_leaf)
    }

    /// While pods run, a role's minimum never rises above the role's scheduled pods, and it follows their successes.
    fn safe_minimum(&self, role: &GangRole<'_>, role_leaf: &str) -> u32 {
        let scheduled_by_leaf = &self.structure.scheduled_by_subgroup;
        if scheduled_by_leaf.is_empty() {
            return role.share;
        }
        let is_of_role = |leaf: &str| subgroup_name::role_part(leaf) == role_leaf;
        let scheduled = scheduled_by_leaf
            .iter()
            .filter(|(leaf, _)| leaf.is_some_and(is_of_role));
        let scheduled = scheduled
            .map(|(_, pods)| *pods)
            .fold(0, u32::saturating_add);
        let stored = self.stored.iter().filter(|(leaf, _)| is_of_role(leaf));
        let stored = stored
            .filter_map(|(_, leaf)| leaf.minimum)
            .fold(0, u32::saturating_add);
        if role.succeeded > 0 {
            role.share.min(scheduled)
        } else {
            role.share.min(scheduled.max(stored))
        }
    }

    fn scheduled(&self, leaf: &str) -> u32 {
        let scheduled_by_leaf: &BTreeMap<Option<&str>, u32> = &self.structure.scheduled_by_subgroup;
        scheduled_by_leaf.get(&Some(leaf)).copied().unwrap_or(0)
    }

    fn stored(&self, leaf: &str) -> u32 {
        self.stored
            .get(leaf)
            .and_then(|leaf| leaf.minimum)
            .unwrap_or(0)
    }
}

pub fn leaf_of(place: Place<'_>, current: Option<&Text>, fields: &Fields) -> Option<Text> {
    let mut candidates = Vec::new();
    if let Some(role) = place.role {
        candidates.extend(
            place
                .replica
                .map(|replica| subgroup_name::of_replica(role, replica)),
        );
        candidates.push(subgroup_name::of_role(role));
    } else {
        candidates.push(NO_ROLE.into());
    }
    if let Some(leaf) = candidates.iter().find_map(|name| find_leaf(fields, name)) {
        return Some(leaf.clone());
    }
    // A label of ours would hide the pod from a flat group. Any other label is the user's, and stays.
    let is_ours = |label: &&Text| candidates.iter().any(|name| **name == ***label);
    current.filter(|label| !is_ours(label)).cloned()
}

/// This runs for each replica, so it must not read them all. We write the sub-groups in the order of their names.
fn find_leaf<'a>(fields: &'a Fields, name: &str) -> Option<&'a Text> {
    let Some(FieldValue::List(items)) = fields.get(&SUBGROUPS_FIELD) else {
        return None;
    };
    let name_of = |item: &'a FieldValue| match item.get("name") {
        Some(FieldValue::Text(name)) => Some(name),
        _ => None,
    };
    let position =
        items.binary_search_by(|item| name_of(item).map(|name| &**name).cmp(&Some(name)));
    let item = &items[position.ok()?];
    item.get("minMember").and(name_of(item))
}

/// Lowers each leaf's minimum to the live pods that name it.
pub fn lower_leaves(fields: &mut Fields, live_by_leaf: &BTreeMap<&str, u32>) {
    let mut subgroups = read_subgroups(fields);
    for (name, subgroup) in &mut subgroups {
        let live = live_by_leaf.get(&**name).copied().unwrap_or(0);
        subgroup.minimum = subgroup.minimum.map(|minimum| minimum.min(live));
    }
    if !subgroups.is_empty() {
        fields.insert(SUBGROUPS_FIELD, write_subgroups(&subgroups));
    }
}
