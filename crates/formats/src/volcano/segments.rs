//! Renders the policies of a role's segments, which its pods name in their task label.

use super::tasks::TASK_KEY;
use crate::segments::can_be_whole;
use crate::{json, subgroup_name};
use podgroup_plan::record::RoleLabels;
use podgroup_plan::{GangRole, Segments};
use serde_json::{Value, json};
use std::ops::Range;

/// Returns the segments that the role can have, which is none if a user has put one of its pods in a task.
pub fn of_role<'r>(role: &'r GangRole<'_>) -> Option<&'r Segments> {
    let segments = role.segments.as_ref()?;
    let role_task = subgroup_name::of_role(&role.role.name);
    let mut tasks = role
        .live_members()
        .filter_map(|(pod, _)| pod.subgroup.as_deref());
    tasks
        .all(|task| task == role_task || subgroup_name::segment_number(task).is_some())
        .then_some(segments)
}

/// `of_role` selects the role's pods.
///
/// A policy has one size, so a last segment of another size has its own. So has the first, which a gang always needs.
pub fn policies(
    role: &GangRole<'_>,
    segments: &Segments,
    labels: &RoleLabels,
    of_role: &Value,
) -> Vec<Value> {
    let name = subgroup_name::of_role(&role.role.name);
    let prefix = subgroup_name::prefix_of_segments(&role.role.name, None, segments.size);
    let replica_key = labels
        .replica
        .as_deref()
        .filter(|_| segments.are_per_replica);
    let policy = |name: String, operator: &str, numbers: &[u32], size: u32, required: u32| {
        let tasks: Vec<_> = numbers
            .iter()
            .map(|number| format!("{prefix}{number}"))
            .collect();
        let of_segments = (!tasks.is_empty())
            .then(|| json!({"key": TASK_KEY, "operator": operator, "values": tasks}));
        json!({
            "name": name,
            "labelSelector": {"matchExpressions": Vec::from_iter([of_role].into_iter().chain(&of_segments))},
            "matchLabelKeys": Vec::from_iter(replica_key.into_iter().chain([TASK_KEY])),
            "subGroupSize": size.max(1),
            "minSubGroups": required,
            "networkTopology": json::topology_object(&role.segment_topology),
        })
    };
    if !can_be_whole(role, segments) || segments.count() == 0 {
        return vec![policy(name, "", &[], 1, 0)];
    }

    // The gang needs all segments of some replicas, and perhaps the first ones of another.
    let whole_replicas = role.share / segments.pods();
    let of_last_replica = segments.count_for(role.share % segments.pods());
    let required = |numbers: Range<u32>| {
        let in_last_replica = of_last_replica
            .min(numbers.end)
            .saturating_sub(numbers.start);
        whole_replicas * (numbers.end - numbers.start) + in_last_replica
    };
    let last = segments.count() - 1;
    let mut singles = vec![0];
    singles.extend((last > 0 && segments.size_of(last) != segments.size).then_some(last));
    let others = 1..segments.count() + 1 - singles.len() as u32;

    let of_single = |&number: &u32| {
        let name = format!("{prefix}{number}");
        policy(
            name,
            "In",
            &[number],
            segments.size_of(number),
            required(number..number + 1),
        )
    };
    let mut policies: Vec<_> = singles.iter().map(of_single).collect();
    // This one is there even if it has no segment yet, because pods may be newer than the cached workload.
    policies.push(policy(
        name,
        "NotIn",
        &singles,
        segments.size,
        required(others),
    ));
    policies
}
