//! Keeps spare replicas whole, which KAI can do from v0.17.
//!
//! In the plain form of a group, a spare replica's leaf has a minimum of 0, so KAI schedules its pods one by one.
//! In the whole form it has its real minimum, and its role is a parent that needs only some of its children.
//!
//! KAI evicts a gang that has any leaf below its minimum, even a spare one. So the whole form switches that off,
//! and a gang that stays broken is given the plain form again.
//!
//! All other code works on the plain form. This file converts to the whole form and back.

use super::hints::{GRACE_PERIOD_FIELD, grace_period};
use super::subgroups::{PodsByLeaf, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{minimum_of, read_subgroups, write_subgroups};
use super::units::{Unit, UnitsOfRole};
use crate::subgroup_name;
use podgroup_plan::record::{FieldValue, Fields};
use podgroup_plan::{Draft, Need, Rendered, Text, sum};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

/// KAI gives a broken gang this long to recover, unless it is told otherwise.
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_secs(60);
const NEVER_EVICT: &str = "-1s";

/// Returns the plain form of a group's sub-groups. The children with the most running pods are the required ones.
pub fn plain_form(fields: &Fields, pods: &PodsByLeaf<'_>) -> SubGroups {
    let mut subgroups = read_subgroups(fields);
    let mut children: BTreeMap<Text, Vec<Text>> = BTreeMap::new();
    for (name, subgroup) in &subgroups {
        if let Some(parent) = &subgroup.parent {
            children
                .entry(parent.clone())
                .or_default()
                .push(name.clone());
        }
    }
    // A child is a leaf, or a replica whose children are its segments.
    let leaves_of = |child: &Text| {
        children
            .get(child)
            .cloned()
            .unwrap_or_else(|| vec![child.clone()])
    };

    for (name, names_of_children) in &children {
        let Some(needed) = subgroups
            .get_mut(name)
            .and_then(|role| role.min_children.take())
        else {
            continue;
        };
        let mut units: Vec<_> = names_of_children.iter().map(leaves_of).collect();
        units.sort_by_cached_key(|leaves| {
            let counts = || leaves.iter().map(|leaf| pods.naming(Some(leaf)));
            Reverse((
                sum(counts().map(|pods| pods.scheduled)),
                sum(counts().map(|pods| pods.live)),
            ))
        });
        for leaf in units.iter().skip(needed as usize).flatten() {
            subgroups
                .entry(leaf.clone())
                .and_modify(|leaf| leaf.minimum = Some(0));
        }
    }
    subgroups
}

/// Gives the whole form to each of these roles that has spare replicas. `fields` has the plain form.
pub fn keep_whole(
    draft: &Draft<'_>,
    roles: &[UnitsOfRole],
    fields: &mut Fields,
    rendered: &mut Rendered,
) {
    if roles.is_empty() || !may_set_grace_period(draft) {
        return;
    }
    let stored = draft
        .stored
        .map(|stored| read_subgroups(&stored.spec.fields));
    let mut group = Group {
        subgroups: read_subgroups(fields),
        stored: stored.unwrap_or_default(),
        pods: PodsByLeaf::of(draft),
        has_started: draft.gang.counts.scheduled > 0,
    };
    let is_broken = group.is_broken();
    let was_whole = roles.iter().any(|role| group.was_whole(role));
    if is_broken && !hold_eviction_off(draft, was_whole, fields, rendered) {
        return;
    }

    // A gang that runs in the plain form keeps it until it gets a new spare replica.
    let may_change_form =
        !group.has_started || was_whole || roles.iter().any(|role| group.has_new_spare(role));
    let needs_whole_form =
        |role: &&UnitsOfRole| group.has_spares(role) || (is_broken && group.was_whole(role));
    let chosen: Vec<_> = roles.iter().filter(needs_whole_form).collect();
    if chosen.is_empty() || !may_change_form {
        return;
    }
    for role in &chosen {
        group.make_whole(role);
    }
    fields.insert(SUBGROUPS_FIELD, write_subgroups(&group.subgroups));
    fields.insert(GRACE_PERIOD_FIELD, FieldValue::Text(NEVER_EVICT.into()));

    let gang = draft.gang;
    let mut with_replicas = gang
        .active_roles()
        .filter(|role| gang.needs_whole_replicas(role));
    if with_replicas.all(|role| {
        roles
            .iter()
            .any(|whole| *whole.name == subgroup_name::of_role(&role.role.name))
    }) {
        rendered.met.insert(Need::WholeReplicas);
    }
}

/// An older KAI would evict a gang in the whole form, and its CRD shows that by dropping the field.
fn may_set_grace_period(draft: &Draft<'_>) -> bool {
    let is_hand_set = draft.stored.is_some_and(|stored| {
        stored.spec.fields.contains_key(&GRACE_PERIOD_FIELD)
            && !stored.spec.records_as_ours(GRACE_PERIOD_FIELD)
    });
    draft
        .unusable_fields
        .is_disjoint(&[GRACE_PERIOD_FIELD, SUBGROUPS_FIELD].into())
        && !is_hand_set
}

/// Returns whether a broken gang still keeps the whole form.
///
/// KAI counts its grace period from when a spare replica first lacked a pod, so it may evict as soon as it is allowed to.
/// That is why the gang's time to recover has to pass here.
fn hold_eviction_off(
    draft: &Draft<'_>,
    was_whole: bool,
    fields: &mut Fields,
    rendered: &mut Rendered,
) -> bool {
    let timeout = draft.partial_gang_timeout;
    if was_whole {
        let grace_period = grace_period(fields)
            .or(timeout)
            .unwrap_or(DEFAULT_GRACE_PERIOD);
        let time_left = grace_period.saturating_sub(draft.broken_for);
        rendered.broken_gang_may_wait = Some(time_left);
        if !time_left.is_zero() {
            return true;
        }
    }
    // KAI's own default could be longer than the timeout, which has passed.
    let is_field_ours = draft
        .stored
        .is_some_and(|stored| stored.spec.fields.contains_key(&GRACE_PERIOD_FIELD));
    if let Some(timeout) = timeout.filter(|_| is_field_ours) {
        let seconds = format!("{}s", timeout.as_secs());
        fields
            .entry(GRACE_PERIOD_FIELD)
            .or_insert(FieldValue::Text(seconds.into()));
    }
    false
}

struct Group<'a> {
    subgroups: SubGroups,
    stored: SubGroups,
    pods: PodsByLeaf<'a>,
    has_started: bool,
}

impl Group<'_> {
    fn is_broken(&self) -> bool {
        let is_short = |(name, leaf): (&Text, &SubGroup)| {
            self.pods.running_in(name) < leaf.minimum.unwrap_or(0)
        };
        self.has_started && self.subgroups.iter().any(is_short)
    }

    fn was_whole(&self, role: &UnitsOfRole) -> bool {
        self.stored
            .get(&role.name)
            .is_some_and(|parent| parent.min_children.is_some())
    }

    fn minimum(&self, leaf: &str) -> u32 {
        minimum_of(&self.subgroups, leaf).unwrap_or(0)
    }

    fn is_required(&self, unit: &Unit) -> bool {
        unit.leaves.iter().any(|leaf| self.minimum(&leaf.name) > 0)
    }

    /// The workload's count is used, so that the form stays while a spare replica's pods are being replaced.
    fn has_spares(&self, role: &UnitsOfRole) -> bool {
        let required = role.units.iter().filter(|unit| self.is_required(unit));
        let required_pods = sum(required.flat_map(|unit| &unit.leaves).map(|leaf| leaf.size));
        let awaited_pods = self.minimum(&subgroup_name::of_awaited_replicas(&role.name));
        role.wanted_pods > sum([required_pods, awaited_pods])
    }

    fn has_new_spare(&self, role: &UnitsOfRole) -> bool {
        let mut units = role.units.iter();
        units.any(|unit| !self.is_required(unit) && !self.stored.contains_key(&unit.name))
    }

    fn make_whole(&mut self, role: &UnitsOfRole) {
        let (required, spare): (Vec<_>, Vec<_>) =
            role.units.iter().partition(|unit| self.is_required(unit));
        let awaited = Text::from(subgroup_name::of_awaited_replicas(&role.name));
        let awaits_replicas = self.minimum(&awaited) > 0;
        let has_required_pods = !awaits_replicas
            && (required.iter().flat_map(|unit| &unit.leaves))
                .all(|leaf| self.pods.naming(Some(&leaf.name)).live >= self.minimum(&leaf.name));
        let (shown, hidden) = self.choose_spares_to_show(role, &spare, has_required_pods);

        let grandparent = match self.subgroups.get(&role.name) {
            Some(parent) => parent.parent.clone(),
            None => self.parent_of_any(role, &awaited),
        };
        for unit in hidden {
            self.subgroups.remove(&unit.name);
            for leaf in &unit.leaves {
                self.subgroups.remove(&leaf.name);
            }
        }
        for leaf in shown.iter().flat_map(|unit| &unit.leaves) {
            self.subgroups
                .entry(leaf.name.clone())
                .and_modify(|subgroup| subgroup.minimum = Some(leaf.size));
        }
        let mut children: Vec<_> = required
            .iter()
            .chain(&shown)
            .map(|unit| unit.name.clone())
            .collect();
        // A parent has to have a child.
        if awaits_replicas || children.is_empty() {
            self.subgroups
                .entry(awaited.clone())
                .or_default()
                .minimum
                .get_or_insert(0);
            children.push(awaited);
        } else {
            self.subgroups.remove(&awaited);
        }
        for child in children {
            self.subgroups
                .entry(child)
                .and_modify(|child| child.parent = Some(role.name.clone()));
        }
        let parent = self.subgroups.entry(role.name.clone()).or_default();
        parent.min_children = Some(required.len() as u32 + u32::from(awaits_replicas));
        parent.parent = grandparent;
    }

    fn parent_of_any(&self, role: &UnitsOfRole, awaited: &Text) -> Option<Text> {
        let child = role.units.first().map_or(awaited, |unit| &unit.name);
        self.subgroups.get(child)?.parent.clone()
    }

    /// KAI schedules as many pods of a leaf as it can see, even if those are too few. It ignores a pod without a leaf.
    /// So a spare replica gets its leaf only once all its pods name it. Returns those that have one, and the others.
    fn choose_spares_to_show<'u>(
        &self,
        role: &UnitsOfRole,
        spare: &[&'u Unit],
        has_required_pods: bool,
    ) -> (Vec<&'u Unit>, Vec<&'u Unit>) {
        let counts = |leaf: &str| self.pods.naming(Some(leaf));
        let runs = |unit: &Unit| {
            unit.leaves
                .iter()
                .any(|leaf| counts(&leaf.name).scheduled > 0)
        };
        let is_complete = |unit: &Unit| {
            has_required_pods
                && unit
                    .leaves
                    .iter()
                    .all(|leaf| counts(&leaf.name).live >= leaf.size)
        };
        let is_stored = |unit: &Unit| self.stored.contains_key(&unit.name);

        // Each write has all the leaves. So while pods are being labelled, new leaves wait until they would double those.
        let labelled = sum(role
            .units
            .iter()
            .flat_map(|unit| &unit.leaves)
            .map(|leaf| counts(&leaf.name).live));
        let stored = spare.iter().filter(|unit| is_stored(unit)).count();
        let new = spare
            .iter()
            .filter(|unit| !is_stored(unit) && is_complete(unit))
            .count();
        let shows_new = labelled >= role.live_pods || new >= stored;

        (spare.iter())
            .partition(|unit| runs(unit) || (is_complete(unit) && (shows_new || is_stored(unit))))
    }
}
