//! The check that every write of a KAI group passes, so that no write harms the pods that run in it.
//!
//! It guards against two of KAI's habits:
//! - KAI ignores a pod whose leaf does not exist. It does not schedule that pod, or charge its queue for it.
//! - KAI evicts the whole running gang when the group, or any one leaf, stays below its minimum.

use super::subgroups::{NO_ROLE, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{read_subgroups, write_subgroups};
use crate::subgroup_name::{UNLABELLED, role_part};
use podgroup_plan::record::{Fields, GroupSpec};
use podgroup_plan::{GroupInUse, MemberCounts, Text};
use std::collections::{BTreeMap, BTreeSet};

pub fn protect_pods(desired: &mut GroupSpec, group: &GroupInUse<'_>) {
    let running: u32 = group.pods.values().map(|pods| pods.scheduled).sum();
    if running > 0 {
        let stored_size = group.stored.map_or(0, |stored| stored.min_member);
        desired.min_member = desired.min_member.min(running.max(stored_size));
    }
    if group.has_hand_set_structure {
        return;
    }
    let stored = group.stored.map(|stored| read_subgroups(&stored.fields));
    let check = Check {
        group,
        stored: stored.unwrap_or_default(),
    };
    let planned = read_subgroups(&desired.fields);
    let mut leaves = planned.clone();
    check.keep_named_leaves(&mut leaves);
    check.add_leaves_for_unlabelled_pods(&mut leaves);
    if running > 0 {
        check.cap_minimums(&mut leaves);
    }
    if group.is_structure_refused {
        leaves = check.within_stored_leaves(&leaves);
    }
    if leaves.is_empty() {
        desired.fields.remove(&SUBGROUPS_FIELD);
    } else if leaves != planned {
        desired
            .fields
            .insert(SUBGROUPS_FIELD, write_subgroups(&leaves));
    }
}

struct Check<'a> {
    group: &'a GroupInUse<'a>,
    stored: SubGroups,
}

impl Check<'_> {
    /// Adds each missing leaf that is named by a pod whose label we will not change.
    fn keep_named_leaves(&self, leaves: &mut SubGroups) {
        for (name, pods) in &self.group.pods {
            let Some(name) = name.filter(|name| minimum_of(leaves, name).is_none()) else {
                continue;
            };
            let stored_minimum = minimum_of(&self.stored, name);
            // Without a rule, only the stored leaf still shows that a waiting pod's label is ours.
            let waits_in_it = stored_minimum.is_some() && !self.group.has_roles && name != NO_ROLE;
            if pods.scheduled == 0 && !waits_in_it {
                continue;
            }
            let leaf = SubGroup {
                minimum: Some(stored_minimum.unwrap_or(0).min(pods.live)),
                parent: None,
                topology: self.stored.get(name).and_then(|leaf| leaf.topology.clone()),
            };
            if leaves.insert(name.into(), leaf).is_some() {
                // The name was planned as a parent, and a parent cannot have pods.
                for child in leaves.values_mut().filter(|child| child.is_child_of(name)) {
                    child.parent = None;
                }
            }
        }
    }

    /// A group that has leaves needs one for every pod.
    fn add_leaves_for_unlabelled_pods(&self, leaves: &mut SubGroups) {
        if leaves.is_empty() {
            return;
        }
        let unlabelled = self.pods_naming(None);
        let some_wait_without_role = !self.group.has_roles
            && (unlabelled.live > unlabelled.scheduled || self.pods_naming(Some(NO_ROLE)).live > 0);
        for (name, is_needed) in [
            (UNLABELLED, unlabelled.scheduled > 0),
            (NO_ROLE, some_wait_without_role),
        ] {
            if is_needed {
                let optional_leaf = SubGroup::leaf(0, &Fields::new());
                leaves.entry(name.into()).or_insert(optional_leaf);
            }
        }
    }

    /// Makes sure that no role lacks more pods after the write than it lacks in the stored group.
    ///
    /// A role that has lost pods stays short of them, so that KAI still evicts a gang that is really broken.
    /// That shortfall may move to a leaf without running pods, because a replaced replica has a new name.
    fn cap_minimums(&self, leaves: &mut SubGroups) {
        let mut shortfall_by_role: BTreeMap<&str, u32> = BTreeMap::new();
        for (name, leaf) in &self.stored {
            let lost = leaf.minimum.unwrap_or(0).saturating_sub(self.running(name));
            let shortfall = shortfall_by_role.entry(role_part(name)).or_default();
            *shortfall = shortfall.saturating_add(lost);
        }
        let (in_use, unused): (Vec<_>, Vec<_>) =
            (leaves.iter_mut()).partition(|(name, _)| self.running(name) > 0);
        for (name, leaf) in in_use.into_iter().chain(unused) {
            let Some(minimum) = &mut leaf.minimum else {
                continue;
            };
            let running = self.running(name);
            let shortfall = shortfall_by_role.entry(role_part(name)).or_default();
            let largest = match running {
                0 => *shortfall,
                _ => running.max(minimum_of(&self.stored, name).unwrap_or(0)),
            };
            *minimum = largest.min(*minimum);
            *shortfall = shortfall.saturating_sub(minimum.saturating_sub(running));
        }
    }

    /// Returns the stored leaves that are still wanted, with no value that the CRD has not accepted before.
    fn within_stored_leaves(&self, wanted: &SubGroups) -> SubGroups {
        let lowered = |(name, stored): (&Text, &SubGroup)| {
            let minimum = minimum_of(wanted, name)?;
            let is_needed = minimum > 0 || self.running(name) > 0 || stored.minimum == Some(0);
            let leaf = SubGroup {
                // A CRD from before KAI v0.15 refuses a minimum of 0.
                minimum: Some(minimum.max(1).min(stored.minimum?)),
                ..stored.clone()
            };
            is_needed.then(|| (name.clone(), leaf))
        };
        let mut leaves: SubGroups = self.stored.iter().filter_map(lowered).collect();
        let children = leaves.iter().filter(|(_, leaf)| leaf.parent.is_some());
        let roles: BTreeSet<Text> = children.map(|(name, _)| role_part(name).into()).collect();
        for role in roles {
            let parent = self.stored.get(&role).cloned();
            leaves.extend(parent.map(|parent| (role, parent)));
        }
        leaves
    }

    fn pods_naming(&self, leaf: Option<&str>) -> MemberCounts {
        let pods: &BTreeMap<Option<&str>, MemberCounts> = &self.group.pods;
        pods.get(&leaf).copied().unwrap_or_default()
    }

    fn running(&self, leaf: &str) -> u32 {
        self.pods_naming(Some(leaf)).scheduled
    }
}

/// Returns `None` unless the sub-group exists and is a leaf.
fn minimum_of(subgroups: &SubGroups, name: &str) -> Option<u32> {
    subgroups.get(name)?.minimum
}
