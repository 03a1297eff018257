//! Describes a gang's structure, has the format render it, and reports what the format loses.

use super::gang::Gang;
use super::roles::{RoleState, Roles, sum};
use super::size::Size;
use crate::record::{FieldPath, Fields, GroupSpec, GroupedBy, Phase, Role, Start};
use crate::{EventNote, EventReason, GangRole, Need, Structure, Text, keys, quoted};
use std::collections::{BTreeMap, BTreeSet};

impl<'a> Gang<'a> {
    /// Adds the field that holds the gang's structure to `spec`, if the gang needs one.
    /// Returns the needs that the group does not meet.
    pub fn add_structure(
        &self,
        size: &Size,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> BTreeSet<Need> {
        let Some(roles) = &self.roles else {
            return BTreeSet::new();
        };
        if self.snapshot.has_hand_set_structure() {
            return self.describe(roles, size, &mut Vec::new()).needs;
        }
        let structure = self.describe(roles, size, notes);
        let unsupported = self.unsupported_fields();
        let stored = self.snapshot.stored.map(|stored| &stored.spec.fields);
        let rendered = self
            .snapshot
            .format
            .render(&structure, stored, &unsupported);

        spec.fields.extend(rendered.field);
        let unmet = &structure.needs - &rendered.met;
        if unsupported.is_empty() {
            notes.extend(
                unmet
                    .iter()
                    .filter_map(|need| self.note_on_loss(*need, &structure)),
            );
            return unmet;
        }
        let names: Vec<_> = unsupported.iter().map(|path| path.name).collect();
        spec.metadata
            .annotations
            .insert(keys::UNSUPPORTED_FIELDS.into(), names.join(",").into());
        if !structure.needs.is_empty() {
            notes.push(EventReason::GangNotWhole.note(format!(
                "the PodGroup CRD cannot store spec.{}, so this gang may start in part or outside its topology, or fail to grow; \
                 upgrade the scheduler and its CRD, which takes effect for new groups",
                names.join(" or spec.")
            )));
        }
        unmet
    }

    /// Returns the fields that the CRD has failed to store for this group, now or under an earlier leader.
    pub fn unsupported_fields(&self) -> BTreeSet<FieldPath> {
        let is_unsupported = |path: &FieldPath| {
            let stored = self.snapshot.stored.map(|stored| &stored.spec.metadata);
            self.snapshot.history.unsupported_fields.contains(path)
                || stored.is_some_and(|stored| stored.lists(keys::UNSUPPORTED_FIELDS, path.name))
        };
        let paths = self.snapshot.format.info().structure_fields.iter();
        paths.copied().filter(is_unsupported).collect()
    }

    fn describe(
        &self,
        roles: &Roles<'a>,
        size: &Size,
        notes: &mut Vec<EventNote>,
    ) -> Structure<'a> {
        // Nobody knows which roles the pods in other groups have, so no role may then wait for more pods than it has.
        let has_all_pods = self.has_all_pods();
        let mut gang_roles = Vec::new();
        let mut named_role_values = BTreeSet::new();
        for (state, mut share) in roles.states.iter().zip(roles.shares(size.needed)) {
            if !has_all_pods {
                share = share.min(state.counts.live);
            }
            let role = GangRole {
                topology: self.topology_of_role(state.role, notes),
                replica_topology: self.topology_of_replicas(state.role, notes),
                ..describe_role(state, share, size)
            };
            if !role.is_rest() {
                named_role_values.extend(role.label_values.iter().cloned());
            }
            if !state.is_left_out() && state.remaining() > 0 {
                gang_roles.push(role);
            }
        }

        let mut scheduled_by_subgroup = BTreeMap::new();
        for (pod, count) in self.snapshot.live_members() {
            if pod.is_scheduled {
                *scheduled_by_subgroup
                    .entry(pod.subgroup.as_deref())
                    .or_default() += count;
            }
        }
        let pods_with_role = sum(roles.states.iter().map(|state| state.counts.live));

        let mut needs = needs_of(&gang_roles, roles);
        if !self.may_wait_for_roles(roles, size) {
            // The gang is only a number of pods now, but those still have to be kept close.
            needs.retain(|need| *need == Need::Topology);
            for role in &mut gang_roles {
                role.minimum = 0;
                role.needs_whole_replicas = false;
            }
        }
        Structure {
            labels: &roles.set.labels,
            roles: gang_roles,
            needs,
            named_role_values,
            has_pods_without_role: pods_with_role < self.counts.live,
            scheduled_by_subgroup,
        }
    }

    fn has_all_pods(&self) -> bool {
        self.stray_pods() == 0 && !self.all_members_belong_elsewhere()
    }

    /// Returns whether each role has a minimum of its own. Otherwise the gang is only a number of pods.
    pub fn may_wait_for_roles(&self, roles: &Roles<'_>, size: &Size) -> bool {
        let has_switched_gang_off = size.is_annotated() && !size.is_gang();
        self.has_all_pods() && !has_switched_gang_off && has_distinct_names(roles)
    }

    /// Returns a note if the loss can still lead to a partial start.
    fn note_on_loss(&self, need: Need, structure: &Structure<'_>) -> Option<EventNote> {
        let is_at_risk = |role: &&GangRole<'_>| match need {
            Need::RoleMinimums => role.is_current && role.scheduled < role.minimum,
            Need::WholeReplicas => {
                role.needs_whole_replicas && role.scheduled.max(role.minimum) < role.remaining
            }
            Need::Topology => has_topology(role) && role.scheduled < role.remaining,
            // A later stage needs no structure to be whole, because `minMember` rises for it.
            Need::LaterRoles => {
                let joins_running_gang = role.role.starts == Start::OnceOthersRun;
                is_later_gang(role) && joins_running_gang && role.scheduled < role.minimum
            }
        };
        let role = quoted(&structure.roles.iter().find(is_at_risk)?.role.name);
        let loss_and_fix = match need {
            Need::Topology => {
                return Some(EventReason::TopologyIgnored.note(format!(
                    "the topology of the role {role} is ignored, because its group cannot hold it now; \
                     create the workload again, or ask for one topology for the whole gang"
                )));
            }
            Need::RoleMinimums => format!(
                "counts only the gang's total here, so the gang may start without the role {role}; \
                 raise the minimum to all of the workload's pods"
            ),
            Need::WholeReplicas => format!(
                "cannot keep a spare replica whole, so the role {role} may get part of one; \
                 raise the minimum to all of its replicas"
            ),
            Need::LaterRoles => format!(
                "schedules the pods of the role {role} one by one, because they come once others run; \
                 have all roles start together"
            ),
        };
        Some(EventReason::GangNotWhole.note(format!(
            "the {} format {loss_and_fix}, or use Volcano v1.14 or later",
            self.snapshot.format.info().name
        )))
    }
}

/// Returns how many of a role's pods have to be scheduled together, given its share of the gang's size.
pub(super) fn minimum_of(state: &RoleState<'_>, share: u32, size: &Size) -> u32 {
    match (state.is_current(), size.is_stated) {
        (true, true) => state.role.min.map_or(0, |_| state.required().min(share)),
        (true, false) => share,
        (false, true) => state.required().min(size.declared),
        (false, false) => state.required(),
    }
}

fn describe_role<'a>(state: &RoleState<'a>, share: u32, size: &Size) -> GangRole<'a> {
    let may_have_spare_pods = state.role.min.is_some() || state.remaining() > share;
    let name = &state.role.name;
    let mut role = GangRole {
        role: state.role,
        // Operators put a role's name in a label either as it is or in lower case, and selectors are case-sensitive.
        label_values: BTreeSet::from([name.clone(), Text::from(name.to_ascii_lowercase())]),
        is_current: state.is_current(),
        minimum: minimum_of(state, share, size),
        share,
        remaining: state.remaining(),
        topology: Fields::new(),
        replica_topology: Fields::new(),
        needs_whole_replicas: state.role.replica_size > 1
            && !state.role.is_divisible
            && may_have_spare_pods,
        scheduled: state.counts.scheduled,
        succeeded: state.counts.succeeded,
        has_finished_pods: state.done > 0 || state.counts.succeeded > 0,
        replicas: BTreeMap::new(),
        subgroups: BTreeSet::new(),
        has_started_without_subgroup: false,
    };
    for &(pod, count) in &state.members {
        if let GroupedBy::Rule {
            role: Some(value), ..
        } = &pod.grouped_by
        {
            role.label_values.insert(value.clone());
        }
        if pod.phase == Phase::Live {
            *role.replicas.entry(pod.replica()).or_default() += count;
        }
        if matches!(pod.phase, Phase::Live | Phase::Succeeded) {
            role.subgroups.insert(pod.subgroup.as_deref());
            let has_started = pod.is_scheduled || pod.phase == Phase::Succeeded;
            role.has_started_without_subgroup |= has_started && pod.subgroup.is_none();
        }
    }
    role
}

fn needs_of(gang_roles: &[GangRole<'_>], roles: &Roles<'_>) -> BTreeSet<Need> {
    let labels = &roles.set.labels;
    // Without a role label, every pod has the role `*`.
    if labels.role.is_none() && gang_roles.iter().any(|role| *role.role.name != *Role::REST) {
        return BTreeSet::new();
    }
    let current = || gang_roles.iter().filter(|role| role.is_current);
    // The cached workload may be older than its pods, so those are counted too.
    let has_spare_pods =
        current().any(|role| role.remaining.max(sum(role.replicas.values().copied())) > role.share);
    let has_minimum = current().any(|role| role.minimum > 0);
    let has_replicas = gang_roles.iter().any(|role| role.needs_whole_replicas);

    let needs = [
        (
            Need::RoleMinimums,
            has_spare_pods && has_minimum && current().count() > 1,
        ),
        (
            Need::WholeReplicas,
            has_replicas && labels.replica.is_some(),
        ),
        (Need::Topology, gang_roles.iter().any(has_topology)),
        (Need::LaterRoles, gang_roles.iter().any(is_later_gang)),
    ];
    let present = needs.into_iter().filter(|(_, is_present)| *is_present);
    present.map(|(need, _)| need).collect()
}

fn has_topology(role: &GangRole<'_>) -> bool {
    !role.topology.is_empty() || !role.replica_topology.is_empty()
}

fn is_later_gang(role: &GangRole<'_>) -> bool {
    !role.is_current && role.minimum > 1
}

/// Of two roles with one name, the first gets all the pods. A minimum for the second could never be met.
fn has_distinct_names(roles: &Roles<'_>) -> bool {
    let names = roles.set.roles.iter();
    let distinct: BTreeSet<_> = names.map(|role| role.name.to_ascii_lowercase()).collect();
    distinct.len() == roles.set.roles.len()
}
