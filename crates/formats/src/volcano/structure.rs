//! Renders a gang's structure for Volcano: as `subGroupPolicy`, or as `minTaskMember` on a CRD from before v1.14.

use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{GangRole, Need, Place, Rendered, Structure, Text};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const POLICY_FIELD: FieldPath = FieldPath::top_level("subGroupPolicy");
pub const TASKS_FIELD: FieldPath = FieldPath::top_level("minTaskMember");
/// Names a pod's entry in `minTaskMember`. A policy needs no such label, because it selects the operator's own.
pub const TASK_LABEL: &str = "volcano.sh/task-spec";

pub fn render(
    structure: &Structure<'_>,
    stored: Option<&Fields>,
    unsupported: &BTreeSet<FieldPath>,
) -> Rendered {
    let rendered = if structure.needs.is_empty() {
        None
    } else if !unsupported.contains(&POLICY_FIELD) {
        render_policies(structure)
    } else if !unsupported.contains(&TASKS_FIELD) {
        render_tasks(structure, stored)
    } else {
        None
    };
    rendered.unwrap_or_default()
}

fn render_policies(structure: &Structure<'_>) -> Option<Rendered> {
    let has_policy = |role: &&GangRole<'_>| {
        role.minimum > 0 || is_split_into_replicas(role) || !role.topology.is_empty()
    };
    let roles = structure.roles.iter().filter(has_policy);
    let policies: Vec<Value> = roles
        .map(|role| policy(structure, role))
        .collect::<Option<_>>()?;
    if policies.is_empty() {
        return None;
    }
    let mut met = BTreeSet::from([Need::RoleMinimums, Need::LaterRoles]);
    let roles = || structure.roles.iter();
    if roles().all(|role| !role.needs_whole_replicas || is_split_into_replicas(role)) {
        met.insert(Need::WholeReplicas);
    }
    // A policy has only one level, so it holds either the role's topology or its replicas'.
    let keeps_topology = |role: &GangRole<'_>| {
        let lost = if is_split_into_replicas(role) {
            &role.topology
        } else {
            &role.replica_topology
        };
        lost.is_empty()
    };
    if roles().all(keeps_topology) {
        met.insert(Need::Topology);
    }
    Some(Rendered {
        field: Some((POLICY_FIELD, json::field_value(&policies.into())?)),
        met,
    })
}

/// Once replicas cannot be whole any more, only their topology is still a reason to tell them apart.
fn is_split_into_replicas(role: &GangRole<'_>) -> bool {
    let is_worth_it = !role.has_finished_pods || !role.replica_topology.is_empty();
    role.needs_replicas() && is_worth_it && !role.has_pod_without_replica()
}

/// Returns `None` if no selector can describe the role's pods.
fn policy(structure: &Structure<'_>, role: &GangRole<'_>) -> Option<Value> {
    let labels = structure.labels;
    // Volcano splits the selected pods by their value of the key. It ignores a policy that has no key.
    let (key, size, sub_groups, topology) = match &labels.replica {
        Some(replica_label) if is_split_into_replicas(role) => {
            let size = role.pods_per_replica();
            let sub_groups = if role.has_finished_pods {
                0
            } else {
                role.minimum.div_ceil(size)
            };
            (replica_label, size, sub_groups, &role.replica_topology)
        }
        _ => {
            let key = if role.is_rest() {
                &labels.shared
            } else {
                &labels.role
            };
            // Volcano counts Succeeded pods towards a sub-group's size too.
            let size = role.minimum.saturating_add(role.succeeded).max(1);
            (key.as_ref()?, size, role.minimum.min(1), &role.topology)
        }
    };
    // The API server would fill in defaults for the two numbers, so they are always written.
    Some(json!({
        "name": subgroup_name::of_role(&role.role.name),
        "labelSelector": {"matchExpressions": [requirement(structure, role, key)?]},
        "matchLabelKeys": [key],
        "subGroupSize": size,
        "minSubGroups": if role.is_current { sub_groups } else { 0 },
        "networkTopology": json::topology_object(topology),
    }))
}

fn requirement(structure: &Structure<'_>, role: &GangRole<'_>, key: &str) -> Option<Value> {
    let (operator, values) = if role.is_rest() {
        ("NotIn", &structure.named_role_values)
    } else {
        ("In", &role.label_values)
    };
    // One invalid value would spoil the whole selector, and no pod can have it anyway.
    let values: Vec<_> = values
        .iter()
        .filter(|value| is_label_value(value))
        .collect();
    match &structure.labels.role {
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

fn render_tasks(structure: &Structure<'_>, stored: Option<&Fields>) -> Option<Rendered> {
    if !structure.needs.contains(&Need::RoleMinimums) {
        return None;
    }
    // Up to v1.13.0 the scheduler remembers a key that was removed, so such a key stays with a count of 0.
    let mut tasks: BTreeMap<Text, FieldValue> = stored
        .and_then(stored_tasks)
        .into_iter()
        .flat_map(BTreeMap::keys)
        .map(|task| (task.clone(), FieldValue::Number(0)))
        .collect();
    for role in structure.roles.iter().filter(|role| role.is_current) {
        let task = subgroup_name::of_role(&role.role.name);
        let has_other_task = role.subgroups.iter().flatten().any(|named| *named != task);
        // The scheduler would not count these pods towards the task, and would wait for more.
        if has_other_task || role.has_started_without_subgroup {
            return None;
        }
        let count = match role.minimum {
            0 => 0,
            minimum => minimum.saturating_add(role.succeeded),
        };
        tasks.insert(task.into(), FieldValue::Number(count.into()));
    }
    Some(Rendered {
        field: Some((TASKS_FIELD, FieldValue::Map(tasks))),
        met: BTreeSet::from([Need::RoleMinimums]),
    })
}

fn stored_tasks(fields: &Fields) -> Option<&BTreeMap<Text, FieldValue>> {
    match fields.get(&TASKS_FIELD)? {
        FieldValue::Map(tasks) => Some(tasks),
        _ => None,
    }
}

/// A task label does no harm in a group without that task, so it is never removed or replaced.
pub fn task_of(place: Place<'_>, current: Option<&Text>, fields: &Fields) -> Option<Text> {
    current.cloned().or_else(|| {
        let task = subgroup_name::of_role(place.role?);
        let (task, _) = stored_tasks(fields)?.get_key_value(&*task)?;
        Some(task.clone())
    })
}
