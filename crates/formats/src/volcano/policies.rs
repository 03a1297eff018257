//! Renders `subGroupPolicy`, which selects each role's pods by the labels that their operator has set.

use super::segments;
use super::tasks::TASK_KEY;
use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldPath, RoleLabels};
use podgroup_plan::{Gang, GangRole, Need};
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub const POLICY_FIELD: FieldPath = FieldPath::top_level("subGroupPolicy");

/// Returns `None` if no selector can describe the pods of a role that needs a policy.
/// `is_kept_by_task` says whether `minTaskMember` keeps a role's minimum, so that its policy need not.
pub fn render(
    gang: &Gang<'_>,
    labels: &RoleLabels,
    is_kept_by_task: impl Fn(&GangRole<'_>) -> bool,
) -> Option<Vec<Value>> {
    let has_policy = |role: &GangRole<'_>| {
        role.minimum > 0 || is_split_into_replicas(gang, role) || !role.topology.is_empty()
    };
    let mut policies = Vec::new();
    for role in gang.active_roles().filter(|role| !role.role.is_leader) {
        if let Some(segments) = segments::of_role(role) {
            let of_role = requirement(gang, role, labels, TASK_KEY)?;
            policies.extend(segments::policies(role, segments, labels, &of_role));
        } else if has_policy(role) {
            let is_required = role.is_current() && !is_kept_by_task(role);
            policies.push(policy(gang, role, labels, is_required)?);
        }
    }
    Some(policies)
}

pub fn needs_met(gang: &Gang<'_>) -> BTreeSet<Need> {
    let mut met = BTreeSet::from([Need::RoleMinimums, Need::LaterRoles]);
    let keeps_replicas_whole = |role: &GangRole<'_>| match segments::of_role(role) {
        // Volcano takes any segments towards a minimum, whichever replicas they are of.
        Some(segments) => !segments.are_per_replica || segments.count() == 1,
        None => is_split_into_replicas(gang, role),
    };
    if gang
        .active_roles()
        .all(|role| !gang.needs_whole_replicas(role) || keeps_replicas_whole(role))
    {
        met.insert(Need::WholeReplicas);
    }
    let has_its_segments =
        |role: &GangRole<'_>| segments::of_role(role).is_some() && !role.role.is_leader;
    if gang
        .active_roles()
        .all(|role| role.segments.is_none() || has_its_segments(role))
    {
        met.insert(Need::Segments);
    }
    // A policy has only one level, so it holds the topology of the role, or of its replicas, or of its segments.
    let loses_topology = |role: &GangRole<'_>| {
        if role.role.is_leader || has_its_segments(role) {
            role.has_topology()
        } else if !role.group_topology.is_empty() {
            true
        } else if is_split_into_replicas(gang, role) {
            !role.topology.is_empty()
        } else {
            !role.replica_topology.is_empty()
        }
    };
    if !gang.active_roles().any(loses_topology) {
        met.insert(Need::Topology);
    }
    met
}

/// Once replicas cannot be whole any more, only their topology is still a reason to tell them apart.
pub fn is_split_into_replicas(gang: &Gang<'_>, role: &GangRole<'_>) -> bool {
    let is_worth_it = !role.has_finished_pods() || !role.replica_topology.is_empty();
    gang.needs_replicas(role) && is_worth_it && !role.has_pod_without_replica()
}

fn policy(
    gang: &Gang<'_>,
    role: &GangRole<'_>,
    labels: &RoleLabels,
    is_required: bool,
) -> Option<Value> {
    // Volcano splits the selected pods by their value of the key. It ignores a policy that has no key.
    let (key, size, sub_groups, topology) = match labels.replica.as_deref() {
        // A replica that has lost pods for good could never be whole again.
        Some(key) if is_split_into_replicas(gang, role) && role.has_finished_pods() => {
            (key, 1, 0, &role.replica_topology)
        }
        Some(key) if is_split_into_replicas(gang, role) => {
            let mut size = role.role.replica_size;
            if role.role.is_divisible && role.is_current() {
                size = size.min(role.share).max(1);
            }
            (
                key,
                size,
                role.minimum.div_ceil(size),
                &role.replica_topology,
            )
        }
        _ => {
            let key = if role.is_rest() {
                labels.shared.as_deref()
            } else {
                role_key(labels)
            };
            // Volcano counts Succeeded pods towards a sub-group's size too.
            let size = role.minimum.saturating_add(role.counts.succeeded).max(1);
            (key?, size, role.minimum.min(1), &role.topology)
        }
    };
    // The API server would fill in defaults for the two numbers, so they are always written.
    Some(json!({
        "name": subgroup_name::of_role(&role.role.name),
        "labelSelector": {"matchExpressions": [requirement(gang, role, labels, key)?]},
        "matchLabelKeys": [key],
        "subGroupSize": size,
        "minSubGroups": if is_required { sub_groups } else { 0 },
        "networkTopology": json::topology_object(topology),
    }))
}

/// Pods whose roles are annotations are selected by the task that we give them.
fn role_key(labels: &RoleLabels) -> Option<&str> {
    let task_key = labels.are_roles_annotated.then_some(TASK_KEY);
    labels.role.as_deref().or(task_key)
}

/// Returns the values of the role label that the role's pods have, or are likely to have.
fn label_values(role: &GangRole<'_>) -> BTreeSet<String> {
    // Operators put a role's name in a label either as it is or in lower case, and selectors are case-sensitive.
    let name = &role.role.name;
    let on_pods = role.members.iter().filter_map(|(pod, _)| pod.role());
    on_pods
        .map(String::from)
        .chain([name.to_string(), name.to_ascii_lowercase()])
        .collect()
}

fn requirement(
    gang: &Gang<'_>,
    role: &GangRole<'_>,
    labels: &RoleLabels,
    key: &str,
) -> Option<Value> {
    let (operator, values) = if role.is_rest() {
        let others = gang.roles.iter().filter(|other| !other.is_rest());
        ("NotIn", others.flat_map(label_values).collect())
    } else if labels.are_roles_annotated {
        (
            "In",
            BTreeSet::from([subgroup_name::of_role(&role.role.name)]),
        )
    } else {
        ("In", label_values(role))
    };
    // One invalid value would spoil the whole selector, and no pod can have it anyway.
    let values: Vec<_> = values
        .iter()
        .filter(|value| is_label_value(value))
        .collect();
    match role_key(labels) {
        Some(role_label) if !values.is_empty() => {
            Some(json!({"key": role_label, "operator": operator, "values": values}))
        }
        _ if role.is_rest() => Some(json!({"key": key, "operator": "Exists"})),
        _ => None,
    }
}

fn is_label_value(text: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text
            .chars()
            .all(|character| is_alphanumeric(character) || "-_.".contains(character))
}
