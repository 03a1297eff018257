//! Says which pods need other labels in order to fit their group.

use crate::describe::role_position;
use crate::record::{DesiredPods, GroupSpec, GroupedBy, Role};
use crate::snapshot::Snapshot;
use crate::step::{DesiredGroup, LabelEdits};

/// Returns the edits that make the live members fit a group that has this spec.
pub(crate) fn label_edits(
    snapshot: &Snapshot<'_>,
    spec: &GroupSpec,
    desired: Option<&DesiredGroup>,
) -> LabelEdits {
    let mut edits = LabelEdits::new();
    let format = snapshot.format;
    if snapshot.has_hand_set_structure() {
        return edits;
    }
    let desired_pods = snapshot.desired_pods();
    // A write that is blocked leaves the group without the segments that it should have.
    let has_its_structure = |desired: &&DesiredGroup| {
        let mut paths = format.info().structure_fields.iter();
        paths.all(|path| desired.spec.fields.get(path) == spec.fields.get(path))
    };
    let desired = desired
        .filter(|desired| !desired.segments.is_empty())
        .filter(has_its_structure);
    let segments_of = |role: &str| desired?.segments.get(role);
    let members = snapshot.members.keys();
    for pod in members.filter(|pod| pod.is_live() && format.may_relabel(pod)) {
        let role = match (desired_pods, &pod.grouped_by) {
            (_, GroupedBy::GangName { role, .. }) => role.as_deref(),
            (Some(DesiredPods::Roles(set)), _) => {
                role_position(pod, &set.roles).map(|position| &*set.roles[position].name)
            }
            // The pod has a role, but its workload cannot be read now.
            (_, GroupedBy::Rule { .. }) if pod.subgroup.is_some() => continue,
            _ => segments_of(Role::REST).map(|_| Role::REST),
        };
        let edit = format.relabel(pod, role, role.and_then(segments_of), spec, snapshot.stored);
        edits.extend(edit.map(|edit| (pod.clone(), edit)));
    }
    edits
}
