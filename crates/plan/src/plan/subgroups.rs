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
    let Some(DesiredPods::Roles(set)) = snapshot.workload.info().map(|info| &info.desired_pods)
    else {
        return edits;
    };
    for pod in snapshot.members.keys() {
        let is_waiting = pod.phase == Phase::Live && !pod.is_scheduled;
        if !is_waiting || !matches!(pod.grouped_by, GroupedBy::Rule { .. }) {
            continue;
        }
        let place = Place {
            role: role_position(pod, &set.roles).map(|position| &*set.roles[position].name),
            replica: pod.replica(),
        };
        let subgroup = format.subgroup_of(place, pod.subgroup.as_ref(), fields);
        if subgroup != pod.subgroup {
            edits.insert(pod.clone(), subgroup);
        }
    }
    edits
}
