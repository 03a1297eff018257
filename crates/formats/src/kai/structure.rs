//! Renders a gang's structure for KAI, as a list of `subGroups` with one leaf for each role, replica or segment.

use super::spares::plain_form;
use super::subgroups::{NO_ROLE, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{PodsByLeaf, minimum_of, write_subgroups};
use super::units::{self, Unit, UnitsOfRole};
use crate::segments::{can_be_whole, is_labelled};
use crate::subgroup_name;
use podgroup_plan::record::Fields;
use podgroup_plan::{Draft, Gang, GangKind, GangRole, Need, Rendered, Segments, Text, sum};
use std::cmp::Reverse;

/// Adds `subGroups` to the fields if the gang needs them. Returns the roles whose spare units should be kept whole.
pub fn render(draft: &Draft<'_>, fields: &mut Fields, rendered: &mut Rendered) -> Vec<UnitsOfRole> {
    let gang = draft.gang;
    let has_segments = gang.roles.iter().any(|role| segments_of(role).is_some());
    if !(matches!(gang.kind, GangKind::Roles(_)) || has_segments) || draft.has_hand_set_structure {
        return Vec::new();
    }
    let pods = PodsByLeaf::of(draft);
    let should_have_leaves = if gang.counts.scheduled > 0 {
        // A group with scheduled pods keeps its shape, because KAI would lose sight of those pods in the other one.
        pods.running().next().is_some()
    } else {
        !draft.unusable_fields.contains(&SUBGROUPS_FIELD)
            && gang.needs().iter().any(|need| *need != Need::LaterRoles)
    };
    if !should_have_leaves {
        return Vec::new();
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
        .map(|stored| plain_form(&stored.spec.fields, &pods));
    let renderer = Renderer {
        gang,
        pods,
        stored: stored.unwrap_or_default(),
    };
    let mut roles_to_keep_whole = Vec::new();
    for role in gang.active_roles() {
        let units = renderer.units_of(role);
        let mut of_role = renderer.leaves_of(role, units.as_deref());
        add_topology_group(role, &mut of_role);
        leaves.extend(of_role);
        if let Some(segments) = segments_of(role) {
            rendered
                .segments
                .insert(role.role.name.clone(), segments.clone());
        }
        roles_to_keep_whole.extend(units.and_then(|units| renderer.to_keep_whole(role, units)));
    }
    fields.insert(SUBGROUPS_FIELD, write_subgroups(&leaves));
    rendered.met.extend([Need::RoleMinimums, Need::Topology]);
    if gang
        .active_roles()
        .all(|role| role.segments.is_none() || segments_of(role).is_some())
    {
        rendered.met.insert(Need::Segments);
    }
    if gang.active_roles().any(loses_replica_topology) {
        rendered.met.remove(&Need::Topology);
    }
    roles_to_keep_whole
}

/// Returns the segments that the role can have. A running pod cannot move to another leaf, so it has to be in one of them.
fn segments_of<'r>(role: &'r GangRole<'_>) -> Option<&'r Segments> {
    let segments = role.segments.as_ref()?;
    let mut running = role
        .live_members()
        .map(|(pod, _)| pod)
        .filter(|pod| pod.is_scheduled);
    let is_in_segment = |pod| {
        is_labelled(
            pod,
            &role.role.name,
            units::replica_in_name(pod, segments),
            segments,
        )
    };
    let lacks_replica = segments.are_per_replica && role.has_pod_without_replica();
    (running.all(is_in_segment) && !lacks_replica).then_some(segments)
}

/// Puts a role's sub-groups below the parent that it shares with the other roles of its topology group.
fn add_topology_group(role: &GangRole<'_>, subgroups: &mut SubGroups) {
    let group = role.role.topology_group.as_ref();
    let Some(group) = group.filter(|_| !role.group_topology.is_empty() && !subgroups.is_empty())
    else {
        return;
    };
    let name = Text::from(subgroup_name::of_topology_group(&group.name));
    for subgroup in subgroups.values_mut() {
        subgroup.parent.get_or_insert_with(|| name.clone());
    }
    subgroups.insert(name, SubGroup::parent(&role.group_topology));
}

/// A segment that has several replicas is one leaf, so nothing in the group stands for each of those.
fn loses_replica_topology(role: &GangRole<'_>) -> bool {
    !role.replica_topology.is_empty()
        && segments_of(role).is_some_and(|segments| !segments.are_per_replica)
}

struct Renderer<'a> {
    gang: &'a Gang<'a>,
    pods: PodsByLeaf<'a>,
    stored: SubGroups,
}

impl Renderer<'_> {
    /// Returns the role's units, or `None` if one leaf takes all its pods.
    ///
    /// The gang waits for the units that are closest to running, so those come first. Those chosen before win a tie.
    fn units_of(&self, role: &GangRole<'_>) -> Option<Vec<Unit>> {
        let role_leaf = subgroup_name::of_role(&role.role.name);
        let mut units = match segments_of(role) {
            Some(segments) => units::of_segments(role, segments, &self.pods),
            None if self.gang.needs_replicas(role) || self.has_replica_leaves(&role_leaf) => {
                units::of_replicas(role)
            }
            None => return None,
        };
        units.sort_by_cached_key(|unit| {
            let stored_minimums = unit
                .leaves
                .iter()
                .filter_map(|leaf| minimum_of(&self.stored, &leaf.name));
            Reverse((self.running_in(unit), sum(stored_minimums), unit.live_pods))
        });
        Some(units)
    }

    fn running_in(&self, unit: &Unit) -> u32 {
        sum(unit
            .leaves
            .iter()
            .map(|leaf| self.pods.running_in(&leaf.name)))
    }

    /// A unit can become whole only if all its pods are still to come, and none of them runs in another leaf.
    fn to_keep_whole(&self, role: &GangRole<'_>, units: Vec<Unit>) -> Option<UnitsOfRole> {
        let runs_in_units =
            sum(units.iter().map(|unit| self.running_in(unit))) == role.counts.scheduled;
        let should_be_whole = match segments_of(role) {
            Some(segments) => can_be_whole(role, segments),
            None => {
                self.gang.needs_whole_replicas(role)
                    && !role.has_finished_pods()
                    && !role.has_pod_without_replica()
            }
        };
        let known_pods = if role.is_open_ended {
            0
        } else {
            role.remaining()
        };
        (should_be_whole && runs_in_units).then(|| UnitsOfRole {
            name: subgroup_name::of_role(&role.role.name).into(),
            units,
            live_pods: role.counts.live,
            wanted_pods: known_pods.max(role.counts.live),
        })
    }

    fn leaves_of(&self, role: &GangRole<'_>, units: Option<&[Unit]>) -> SubGroups {
        let role_leaf = Text::from(subgroup_name::of_role(&role.role.name));
        let mut left = self.safe_minimum(role, &role_leaf);
        let Some(units) = units else {
            return SubGroups::from([(role_leaf, SubGroup::leaf(left, &role.topology))]);
        };

        let runs_whole = left <= role.counts.scheduled;
        let segments = segments_of(role);
        let (is_divisible, leaf_topology) = match segments {
            Some(segments) => (!can_be_whole(role, segments), &role.segment_topology),
            None => (
                role.role.is_divisible || role.has_finished_pods(),
                &role.replica_topology,
            ),
        };
        let mut leaves = SubGroups::new();
        let adds_leaves = !self.awaits_more_replicas(&role_leaf, units, left);
        for unit in units
            .iter()
            .filter(|unit| adds_leaves || self.stored.contains_key(&unit.name))
        {
            for leaf in &unit.leaves {
                let minimum = match left {
                    0 => 0,
                    _ if runs_whole => self.pods.running_in(&leaf.name).min(left),
                    _ if is_divisible => leaf.size.min(left),
                    _ => leaf.size,
                };
                left = left.saturating_sub(minimum);
                let subgroup = SubGroup {
                    parent: Some(unit.name.clone()).filter(|unit| *unit != leaf.name),
                    ..SubGroup::leaf(minimum, leaf_topology)
                };
                leaves.insert(leaf.name.clone(), subgroup);
            }
            leaves
                .entry(unit.name.clone())
                .or_insert_with(|| SubGroup::parent(&role.replica_topology));
        }
        // Pods that run in the role's own leaf cannot move to their replicas', so they still meet the minimum there.
        if segments.is_none()
            && (role.has_pod_without_replica() || self.pods.running_in(&role_leaf) > 0)
        {
            leaves.insert(role_leaf, SubGroup::leaf(left, &role.topology));
            return leaves;
        }
        if left > 0 {
            // One leaf stands for all the replicas that have no pod yet. It keeps the gang waiting for them.
            leaves.insert(
                subgroup_name::of_awaited_replicas(&role_leaf).into(),
                SubGroup::leaf(left, &Fields::new()),
            );
        }
        if !role.topology.is_empty() && !leaves.is_empty() {
            for leaf in leaves.values_mut() {
                leaf.parent.get_or_insert_with(|| role_leaf.clone());
            }
            leaves.insert(role_leaf, SubGroup::parent(&role.topology));
        }
        leaves
    }

    /// Returns whether the stored group holds the gang back for replicas that have no pod yet, and has to go on doing so.
    /// Each write has all the leaves, and pods wait for it. So the new leaves are then added in one write, with the last.
    fn awaits_more_replicas(&self, role_leaf: &str, units: &[Unit], needed_pods: u32) -> bool {
        let is_held_back =
            minimum_of(&self.stored, &subgroup_name::of_awaited_replicas(role_leaf)) > Some(0);
        let room = sum(units
            .iter()
            .flat_map(|unit| &unit.leaves)
            .map(|leaf| leaf.size));
        self.gang.counts.scheduled == 0 && is_held_back && room < needed_pods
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
