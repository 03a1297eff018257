//! Reads what a named gang's pods and their owners say about it, since it has no workload of its own.

use super::declared_size::parse_min_member;
use crate::counts::{Members, sum};
use crate::event::{EventNote, EventReason};
use crate::keys;
use crate::record::{PodClass, Role, RoleLabels};
use crate::snapshot::Snapshot;
use std::collections::{BTreeMap, BTreeSet};

pub(super) static ROLE_LABELS: RoleLabels = RoleLabels {
    are_roles_annotated: true,
    ..RoleLabels::NONE
};

/// Returns the roles that the pods have or list, in alphabetical order. A gang may have none.
pub(super) fn roles(snapshot: &Snapshot<'_>, notes: &mut Vec<EventNote>) -> Vec<Role> {
    // Finished pods may be from an earlier run with other roles. They count only between runs.
    let has_live_pods = snapshot.live_members().next().is_some();
    let members = snapshot.members.keys();
    let mut pods_by_role: BTreeMap<String, Vec<&PodClass>> = BTreeMap::new();
    for pod in members.filter(|pod| pod.is_live() || !has_live_pods) {
        for listed in pod.requests.metadata.items_of(keys::GANG_ROLES) {
            pods_by_role
                .entry(listed.trim().to_ascii_lowercase())
                .or_default();
        }
        if let Some(role) = pod.role() {
            pods_by_role
                .entry(role.to_ascii_lowercase())
                .or_default()
                .push(pod);
        }
    }
    pods_by_role.remove("");
    if pods_by_role.len() > Role::MAX_PER_GANG {
        notes.push(EventReason::InvalidHint.note(format!(
            "the gang's roles are ignored, because its pods name more than {}; give {} and {} fewer values",
            Role::MAX_PER_GANG,
            keys::GANG_ROLE,
            keys::GANG_ROLES
        )));
        return Vec::new();
    }
    let to_role = |(name, pods): (String, Vec<&PodClass>)| {
        let sizes = pods.iter().filter_map(|pod| pod.stated_size());
        let min = sizes
            .map(|text| parse_min_member(text, notes))
            .max()
            .unwrap_or(1);
        Role {
            min: Some(min),
            count: wanted_by_owners(snapshot, &pods).map(|wanted| wanted.max(min)),
            ..Role::new(&name, 0)
        }
    };
    pods_by_role.into_iter().map(to_role).collect()
}

/// Returns how many pods the owners of these pods keep at once, if each of them says.
fn wanted_by_owners(snapshot: &Snapshot<'_>, pods: &[&PodClass]) -> Option<u32> {
    let owners: BTreeSet<_> = pods.iter().map(|pod| pod.workload.as_ref()).collect();
    let wanted_by = |owner| snapshot.owner(owner).info()?.desired_pods.at_once();
    let wanted: Vec<_> = owners.into_iter().map(wanted_by).collect::<Option<_>>()?;
    (!wanted.is_empty()).then(|| sum(wanted))
}

/// Returns whether each owner of the selected pods is known to have all the pods that it wants.
/// Only then has the gang given up the pods that it lacks.
pub(super) fn owners_have_all_pods(
    snapshot: &Snapshot<'_>,
    is_selected: impl Fn(&PodClass) -> bool,
) -> bool {
    let mut live_by_owner = BTreeMap::new();
    let members = snapshot.members.iter();
    for (pod, count) in members.filter(|(pod, _)| !pod.has_succeeded() && is_selected(pod)) {
        *live_by_owner.entry(pod.workload.as_ref()).or_default() +=
            if pod.is_live() { *count } else { 0 };
    }
    // An owner that has lost its only pod has no member.
    let lost = snapshot.recent_losses.into_iter().flat_map(Members::keys);
    for pod in lost.filter(|pod| snapshot.is_home_of(pod) && is_selected(pod)) {
        live_by_owner.entry(pod.workload.as_ref()).or_default();
    }
    live_by_owner.into_iter().all(|(owner, live): (_, u32)| {
        let workload = snapshot.owner(owner);
        let wants_no_pods = workload.is_gone_or_deleting()
            || workload.info().is_some_and(|info| info.wants_no_pods);
        let at_once = workload.info().and_then(|info| info.desired_pods.at_once());
        // A failed pod of an earlier run says nothing about this one.
        (owner.is_none() && live == 0)
            || (owner.is_some() && (wants_no_pods || at_once.is_some_and(|pods| pods <= live)))
    })
}
