//! The check that every write of a KAI group passes, so that no write harms the pods that run in it.
//!
//! It guards against two of KAI's habits:
//! - KAI ignores a pod whose leaf does not exist. It does not schedule that pod, or charge its queue for it.
//! - KAI evicts the whole running gang when the group, or any one leaf, stays below its minimum.

use super::spares::plain_form;
use super::subgroups::{NO_ROLE, PodsByLeaf, SUBGROUPS_FIELD, SubGroup, SubGroups};
use super::subgroups::{minimum_of, read_subgroups, write_subgroups};
use crate::subgroup_name::{UNLABELLED, role_part, segment_number};
use podgroup_plan::record::{Fields, GroupSpec, Mark};
use podgroup_plan::{Draft, GangKind, SizeReason, Text};
use std::collections::{BTreeMap, BTreeSet};

/// Changes the desired group wherever it would harm the gang's pods. Returns a reason if that has lowered its size.
/// `has_roles` says that each pod has a role, by which we choose its leaf.
pub fn protect_pods(
    draft: &Draft<'_>,
    has_roles: bool,
    desired: &mut GroupSpec,
) -> Option<SizeReason> {
    if !draft.has_hand_set_structure {
        protect_leaves(draft, has_roles, desired);
    }
    let gang = draft.gang;
    let running = gang.counts.scheduled;
    // A gang that has lost a pod is broken, and may be evicted. One whose pod has succeeded is not.
    let stored = draft.stored.filter(|_| !gang.has_successes());
    let stored_size = stored.map_or(0, |stored| stored.spec.min_member);
    let safe_size = running.max(stored_size).min(gang.staying_pods).max(1);
    (running > 0 && safe_size < desired.min_member).then(|| {
        desired.min_member = safe_size;
        SizeReason::AvoidsEviction
    })
}

fn protect_leaves(draft: &Draft<'_>, has_roles: bool, desired: &mut GroupSpec) {
    let pods = PodsByLeaf::of(draft);
    let stored = draft
        .stored
        .map(|stored| plain_form(&stored.spec.fields, &pods));
    let planned = read_subgroups(&desired.fields);
    // The desired group of an outdated gang is the stored one, which may have the whole form.
    let mut leaves = plain_form(&desired.fields, &pods);
    let check = Check {
        draft,
        has_roles,
        pods,
        stored: stored.unwrap_or_default(),
    };
    check.keep_named_leaves(&mut leaves);
    check.add_leaves_for_unlabelled_pods(&mut leaves);
    if draft.gang.counts.scheduled > 0 {
        check.cap_minimums(&mut leaves);
    }
    if draft.unusable_fields.contains(&SUBGROUPS_FIELD) {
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
    draft: &'a Draft<'a>,
    has_roles: bool,
    pods: PodsByLeaf<'a>,
    stored: SubGroups,
}

impl Check<'_> {
    /// Adds each missing leaf that is named by a pod whose label we will not change.
    fn keep_named_leaves(&self, leaves: &mut SubGroups) {
        for (name, pods) in &self.pods.0 {
            let Some(name) = name.filter(|name| minimum_of(leaves, name).is_none()) else {
                continue;
            };
            let stored_minimum = minimum_of(&self.stored, name);
            let is_certainly_ours = name == NO_ROLE || segment_number(name).is_some();
            let is_kept_for_waiting_pods = !is_certainly_ours && self.cannot_relabel_pods_in(name);
            if pods.scheduled == 0 && !is_kept_for_waiting_pods {
                continue;
            }
            let leaf = SubGroup {
                minimum: Some(stored_minimum.unwrap_or(0).min(pods.live)),
                topology: self.stored.get(name).and_then(|leaf| leaf.topology.clone()),
                ..SubGroup::default()
            };
            if leaves.insert(name.into(), leaf).is_some() {
                // The name was planned as a parent, and a parent cannot have pods.
                for child in leaves.values_mut().filter(|child| child.is_child_of(name)) {
                    child.parent = None;
                }
            }
        }
    }

    /// Without a rule we cannot tell our labels from a user's, so we change none. A leaf that is ours has to stay instead.
    fn cannot_relabel_pods_in(&self, leaf: &str) -> bool {
        let draft = self.draft;
        // The webhook labels a pod for the leaves that its group is about to get. A flat group's labels may be a user's.
        let was_labelled_at_birth = || {
            let mut marked = draft
                .live_members
                .iter()
                .filter(|(pod, _)| pod.mark != Mark::Missing);
            (draft.stored.is_none() || !self.stored.is_empty())
                && draft.may_have_lost_rule
                && marked.any(|(pod, _)| pod.subgroup.as_deref() == Some(leaf))
        };
        !self.has_roles && (minimum_of(&self.stored, leaf).is_some() || was_labelled_at_birth())
    }

    /// A group that has leaves needs one for every pod.
    fn add_leaves_for_unlabelled_pods(&self, leaves: &mut SubGroups) {
        if leaves.is_empty() {
            return;
        }
        let unlabelled = self.pods.naming(None);
        let some_wait_without_role = !self.has_roles
            && (unlabelled.live > unlabelled.scheduled || self.pods.naming(Some(NO_ROLE)).live > 0);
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
            let lost = leaf
                .minimum
                .unwrap_or(0)
                .saturating_sub(self.pods.running_in(name));
            let shortfall = shortfall_by_role.entry(role_part(name)).or_default();
            *shortfall = shortfall.saturating_add(lost);
        }
        let (in_use, unused): (Vec<_>, Vec<_>) =
            (leaves.iter_mut()).partition(|(name, _)| self.pods.running_in(name) > 0);
        for (name, leaf) in in_use.into_iter().chain(unused) {
            let Some(minimum) = &mut leaf.minimum else {
                continue;
            };
            let running = self.pods.running_in(name);
            let shortfall = shortfall_by_role.entry(role_part(name)).or_default();
            let largest = match running {
                0 => *shortfall,
                _ => running.max(minimum_of(&self.stored, name).unwrap_or(0)),
            };
            *minimum = largest.min(*minimum);
            // No workload replaces the pods that an outdated group has lost.
            if self.draft.gang.kind == GangKind::Outdated {
                *minimum = self.pods.naming(Some(name)).live.min(*minimum);
            }
            *shortfall = shortfall.saturating_sub(minimum.saturating_sub(running));
        }
    }

    /// Returns the stored leaves that are still wanted, with no value that the CRD has not accepted before.
    fn within_stored_leaves(&self, wanted: &SubGroups) -> SubGroups {
        let lowered = |(name, stored): (&Text, &SubGroup)| {
            let minimum = minimum_of(wanted, name)?;
            let is_needed =
                minimum > 0 || self.pods.running_in(name) > 0 || stored.minimum == Some(0);
            let leaf = SubGroup {
                // A CRD from before KAI v0.15 refuses a minimum of 0.
                minimum: Some(minimum.max(1).min(stored.minimum?)),
                ..stored.clone()
            };
            is_needed.then(|| (name.clone(), leaf))
        };
        let mut leaves: SubGroups = self.stored.iter().filter_map(lowered).collect();
        let mut parents: BTreeSet<_> = leaves
            .values()
            .filter_map(|leaf| leaf.parent.clone())
            .collect();
        while let Some(name) = parents.pop_first() {
            if let Some(parent) = self.stored.get(&name)
                && leaves.insert(name, parent.clone()).is_none()
            {
                parents.extend(parent.parent.clone());
            }
        }
        leaves
    }
}
