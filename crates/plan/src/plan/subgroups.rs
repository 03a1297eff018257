//! Says which pods have to name another sub-group than they do, for the schedulers that need such a label.

use super::roles::role_position;
use crate::record::{DesiredPods, Fields, GroupedBy, Phase};
use crate::{Place, Snapshot, SubgroupEdits};

/// Returns the edits that make the waiting members fit a group that has these fields.
pub(super) fn edits_for(snapshot: &Snapshot<'_>, fields: &Fields) -> SubgroupEdits {
    let mut edits = SubgroupEdits::new();
    let format = snapshot.format;
    if format.info().forgets_pods_of_deleted_group {
        return super::rejoin::edits(snapshot);
    }
    if format.info().subgroup_label.is_none() || snapshot.has_hand_set_structure() {
        return edits;
    }
    let roles = match snapshot.workload.info().map(|info| &info.desired_pods) {
        Some(DesiredPods::Roles(set)) => Some(&set.roles),
        _ => None,
    };
    let members = snapshot.members.keys();
    for pod in members.filter(|pod| pod.phase == Phase::Live && !pod.is_scheduled) {
        let role = match (roles, &pod.grouped_by) {
            (Some(roles), _) => role_position(pod, roles).map(|position| &*roles[position].name),
            // The pod has a role, but its workload cannot be read now.
            (None, GroupedBy::Rule { .. }) => continue,
            (None, _) => None,
        };
        let place = Place {
            role,
            replica: pod.replica(),
        };
        let subgroup = format.subgroup_of(place, pod.subgroup.as_ref(), fields);
        if subgroup != pod.subgroup {
            edits.insert(pod.clone(), subgroup);
        }
    }
    edits
}
