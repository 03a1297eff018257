//! What the schedulers that can keep segments have in common. Both know a pod's segment by its sub-group label.

use crate::subgroup_name::{prefix_of_segments, segment_number};
use podgroup_plan::record::{LabelEdit, PodClass};
use podgroup_plan::{GangRole, Segments};

/// Returns whether the role's pods fill its segments from the first on, so that each can be whole.
/// They do not once some have finished, or if a scale-down has left gaps among the indexes.
pub(crate) fn can_be_whole(role: &GangRole<'_>, segments: &Segments) -> bool {
    let labels = role
        .live_members()
        .filter_map(|(pod, _)| pod.subgroup.as_deref());
    !role.has_finished_pods()
        && labels
            .filter_map(segment_number)
            .all(|number| number < segments.count())
}

/// Returns whether a pod names one of its role's segments. `replica` is given if that is a part of their names.
pub(crate) fn is_labelled(
    pod: &PodClass,
    role: &str,
    replica: Option<&str>,
    segments: &Segments,
) -> bool {
    let prefix = prefix_of_segments(role, replica, segments.size);
    pod.subgroup
        .as_ref()
        .is_some_and(|label| label.starts_with(&prefix))
}

/// Returns the edit that makes a pod name its segment, unless it does so already.
pub(crate) fn relabel(
    pod: &PodClass,
    role: &str,
    replica: Option<&str>,
    segments: &Segments,
) -> Option<LabelEdit> {
    (!is_labelled(pod, role, replica, segments)).then(|| LabelEdit::Segment {
        prefix: prefix_of_segments(role, replica, segments.size).into(),
        segments: segments.clone(),
    })
}
