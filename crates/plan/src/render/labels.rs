//! Says which pods need other labels in order to fit their group.

use crate::describe::role_position;
use crate::record::{DesiredPods, GroupSpec, GroupedBy};
use crate::snapshot::Snapshot;
use crate::step::LabelEdits;

/// Returns the edits that make the live members fit a group that has this spec.
pub(crate) fn label_edits(snapshot: &Snapshot<'_>, spec: &GroupSpec) -> LabelEdits {
    let mut edits = LabelEdits::new();
    let format = snapshot.format;
    if snapshot.has_hand_set_structure() {
        return edits;
    }
    let desired_pods = snapshot.desired_pods();
    let members = snapshot.members.keys();
    for pod in members.filter(|pod| pod.is_live() && format.may_relabel(pod)) {
        let role = match (desired_pods, &pod.grouped_by) {
            (_, GroupedBy::GangName { role, .. }) => role.as_deref(),
            (Some(DesiredPods::Roles(set)), _) => {
                role_position(pod, &set.roles).map(|position| &*set.roles[position].name)
            }
            // The pod has a role, but its workload cannot be read now.
            (_, GroupedBy::Rule { .. }) if pod.subgroup.is_some() => continue,
            _ => None,
        };
        let edit = format.relabel(pod, role, spec, snapshot.stored);
        edits.extend(edit.map(|edit| (pod.clone(), edit)));
    }
    edits
}
