//! Renders a gang's structure for KAI, as a list of `subGroups` with one leaf for each role or replica.

use super::subgroups::{NO_ROLE, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{PodsByLeaf, minimum_of, read_subgroups, write_subgroups};
use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldValue, Fields};
use podgroup_plan::{Draft, Gang, GangKind, GangRole, Need, sum};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Adds `subGroups` to the fields if the gang needs them. Returns the needs that they meet.
pub fn render(draft: &Draft<'_>, fields: &mut Fields) -> BTreeSet<Need> {
    let gang = draft.gang;
    if !matches!(gang.kind, GangKind::Roles(_)) || draft.has_hand_set_structure {
        return BTreeSet::new();
    }
    let pods = PodsByLeaf::of(draft);
    let should_have_leaves = if gang.counts.scheduled > 0 {
        // A group with scheduled pods keeps its shape, because KAI would lose sight of those pods in the other one.
        pods.running().next().is_some()
    } else {
        draft.unusable_fields.is_empty()
            && gang.needs().iter().any(|need| *need != Need::LaterRoles)
    };
    if !should_have_leaves {
        return BTreeSet::new();
    }
    let optional_leaf = SubGroup::leaf(0, &Fields::new());
    // A scheduled pod whose role has gone is no longer needed.
    let mut leaves: SubGroups = pods
        .running()
        .map(|(name, _)| (name.into(), optional_leaf.clone()))
        .collect();
    if gang.has_pods_without_role() {
        leaves.insert(NO_ROLE.into(), optional_leaf);
    }
    let stored = draft
        .stored
        .map(|stored| read_subgroups(&stored.spec.fields));
    let renderer = Renderer {
        gang,
        pods,
        stored: stored.unwrap_or_default(),
    };
    for role in gang.active_roles() {
        leaves.extend(renderer.leaves_of(role));
    }
    fields.insert(SUBGROUPS_FIELD, write_subgroups(&leaves));
    // A spare replica's leaf has to have a minimum of 0, so KAI schedules its pods one by one.
    BTreeSet::from([Need::RoleMinimums, Need::Topology])
}

struct Renderer<'a> {
    gang: &'a Gang<'a>,
    pods: PodsByLeaf<'a>,
    stored: SubGroups,
}

impl Renderer<'_> {
    fn leaves_of(&self, role: &GangRole<'_>) -> SubGroups {
        let role_name = &*role.role.name;
        let role_leaf = subgroup_name::of_role(role_name);
        let mut left = self.safe_minimum(role, &role_leaf);
        if !self.gang.needs_replicas(role) && !self.has_replica_leaves(&role_leaf) {
            return SubGroups::from([(role_leaf.into(), SubGroup::leaf(left, &role.topology))]);
        }

        // The gang waits for the replicas that are closest to running. Those chosen before win a tie.
        let replica_leaf = |(replica, pods): (&Option<&str>, &u32)| {
            Some((subgroup_name::of_replica(role_name, (*replica)?), *pods))
        };
        let mut replicas: Vec<_> = role.replicas().iter().filter_map(replica_leaf).collect();
        replicas.sort_by_key(|(leaf, pods)| {
            Reverse((
                self.pods.running_in(leaf),
                minimum_of(&self.stored, leaf).unwrap_or(0),
                *pods,
            ))
        });

        let runs_whole = left <= role.counts.scheduled;
        let mut leaves = SubGroups::new();
        for (leaf, pods) in replicas {
            let minimum = match left {
                0 => 0,
                _ if runs_whole => self.pods.running_in(&leaf).min(left),
                // The replica may never be whole again.
                _ if role.has_finished_pods() => pods.min(left),
                _ if role.role.is_divisible => role.role.replica_size.min(left),
                _ => role.role.replica_size,
            };
            left = left.saturating_sub(minimum);
            leaves.insert(leaf.into(), SubGroup::leaf(minimum, &role.replica_topology));
        }
        // Pods that run in the role's own leaf cannot move to their replicas', so they still meet the minimum there.
        if role.has_pod_without_replica() || self.pods.running_in(&role_leaf) > 0 {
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
        let mut leaves = self.pods.running();
        leaves.any(|(leaf, _)| leaf != role_leaf && subgroup_name::role_part(leaf) == role_leaf)
    }

    /// While pods run, a role's minimum never rises above the role's scheduled pods, and it follows their successes.
    fn safe_minimum(&self, role: &GangRole<'_>, role_leaf: &str) -> u32 {
        if self.gang.counts.scheduled == 0 {
            return role.share;
        }
        let is_of_role = |leaf: &str| subgroup_name::role_part(leaf) == role_leaf;
        let running = self.pods.running().filter(|(leaf, _)| is_of_role(leaf));
        let running = sum(running.map(|(_, pods)| pods));
        let stored = self.stored.iter().filter(|(leaf, _)| is_of_role(leaf));
        let stored = sum(stored.filter_map(|(_, leaf)| leaf.minimum));
        role.share.min(if role.has_successes {
            running
        } else if role.is_scaled_down {
            running.max(stored).min(role.counts.live)
        } else {
            running.max(stored)
        })
    }
}
