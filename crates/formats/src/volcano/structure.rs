//! Renders a gang's structure for Volcano: as `subGroupPolicy`, or as `minTaskMember` on a CRD from before v1.14.

use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldPath, FieldValue, Fields, Phase, RoleLabels};
use podgroup_plan::{Draft, Gang, GangKind, GangRole, Need, Text};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const POLICY_FIELD: FieldPath = FieldPath::top_level("subGroupPolicy");
pub const TASKS_FIELD: FieldPath = FieldPath::top_level("minTaskMember");
/// Names a pod's entry in `minTaskMember`. A policy needs no such label, because it selects the operator's own.
pub const TASK_LABEL: &str = "volcano.sh/task-spec";

/// Adds the field that holds the gang's structure, if it needs one. Returns the needs that the field meets.
pub fn render(draft: &Draft<'_>, fields: &mut Fields) -> BTreeSet<Need> {
    let gang = draft.gang;
    let needs = gang.needs();
    let is_supported = |path| !draft.unsupported_fields.contains(path);
    let GangKind::Roles(labels) = gang.kind else {
        return BTreeSet::new();
    };
    if needs.is_empty() || draft.has_hand_set_structure {
        return BTreeSet::new();
    }
    if is_supported(&POLICY_FIELD) {
        if let Some(policies) = policies(gang, labels) {
            fields.insert(POLICY_FIELD, policies);
            return needs_met_by_policies(gang);
        }
    } else if is_supported(&TASKS_FIELD)
        && needs.contains(&Need::RoleMinimums)
        && let Some(tasks) = tasks(gang, draft.stored.map(|stored| &stored.spec.fields))
    {
        fields.insert(TASKS_FIELD, tasks);
        return BTreeSet::from([Need::RoleMinimums]);
    }
    BTreeSet::new()
}

fn policies(gang: &Gang<'_>, labels: &RoleLabels) -> Option<FieldValue> {
    let has_policy = |role: &&GangRole<'_>| {
        role.minimum > 0 || is_split_into_replicas(gang, role) || !role.topology.is_empty()
    };
    let roles = gang.active_roles().filter(has_policy);
    let policies: Vec<Value> = roles
        .map(|role| policy(gang, role, labels))
        .collect::<Option<_>>()?;
    json::field_value(&policies.into())
}

fn needs_met_by_policies(gang: &Gang<'_>) -> BTreeSet<Need> {
    let mut met = BTreeSet::from([Need::RoleMinimums, Need::LaterRoles]);
    let is_split = |role| is_split_into_replicas(gang, role);
    if gang
        .active_roles()
        .all(|role| !gang.needs_whole_replicas(role) || is_split(role))
    {
        met.insert(Need::WholeReplicas);
    }
    // A policy has only one level, so it holds either the role's topology or its replicas'.
    let lost_topology = |role| {
        if is_split(role) {
            &role.topology
        } else {
            &role.replica_topology
        }
    };
    if gang
        .active_roles()
        .all(|role| lost_topology(role).is_empty())
    {
        met.insert(Need::Topology);
    }
    met
}

/// Once replicas cannot be whole any more, only their topology is still a reason to tell them apart.
fn is_split_into_replicas(gang: &Gang<'_>, role: &GangRole<'_>) -> bool {
    let is_worth_it = !role.has_finished_pods() || !role.replica_topology.is_empty();
    gang.needs_replicas(role) && is_worth_it && !role.has_pod_without_replica()
}

/// Returns `None` if no selector can describe the role's pods.
fn policy(gang: &Gang<'_>, role: &GangRole<'_>, labels: &RoleLabels) -> Option<Value> {
    // Volcano splits the selected pods by their value of the key. It ignores a policy that has no key.
    let (key, size, sub_groups, topology) = match &labels.replica {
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
                &labels.shared
            } else {
                &labels.role
            };
            // Volcano counts Succeeded pods towards a sub-group's size too.
            let size = role.minimum.saturating_add(role.counts.succeeded).max(1);
            (key.as_ref()?, size, role.minimum.min(1), &role.topology)
        }
    };
    // The API server would fill in defaults for the two numbers, so they are always written.
    Some(json!({
        "name": subgroup_name::of_role(&role.role.name),
        "labelSelector": {"matchExpressions": [requirement(gang, role, labels, key)?]},
        "matchLabelKeys": [key],
        "subGroupSize": size,
        "minSubGroups": if role.is_current() { sub_groups } else { 0 },
        "networkTopology": json::topology_object(topology),
    }))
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
    } else {
        ("In", label_values(role))
    };
    // One invalid value would spoil the whole selector, and no pod can have it anyway.
    let values: Vec<_> = values
        .iter()
        .filter(|value| is_label_value(value))
        .collect();
    match &labels.role {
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

fn tasks(gang: &Gang<'_>, stored: Option<&Fields>) -> Option<FieldValue> {
    // Up to v1.13.0 the scheduler remembers a key that was removed, so such a key stays with a count of 0.
    let mut tasks: BTreeMap<Text, FieldValue> = stored
        .and_then(stored_tasks)
        .into_iter()
        .flat_map(BTreeMap::keys)
        .map(|task| (task.clone(), FieldValue::Number(0)))
        .collect();
    for role in gang.active_roles().filter(|role| role.is_current()) {
        let task = subgroup_name::of_role(&role.role.name);
        // The scheduler would not count such a pod towards the task, and would wait for more.
        let has_pod_outside_task =
            role.members
                .iter()
                .any(|(pod, _)| match (pod.phase, &pod.subgroup) {
                    (Phase::Live | Phase::Succeeded, Some(named)) => **named != *task,
                    (Phase::Live | Phase::Succeeded, None) => {
                        pod.is_scheduled || pod.has_succeeded()
                    }
                    _ => false,
                });
        if has_pod_outside_task {
            return None;
        }
        let count = match role.minimum {
            0 => 0,
            minimum => minimum.saturating_add(role.counts.succeeded),
        };
        tasks.insert(task.into(), FieldValue::Number(count.into()));
    }
    Some(FieldValue::Map(tasks))
}

fn stored_tasks(fields: &Fields) -> Option<&BTreeMap<Text, FieldValue>> {
    match fields.get(&TASKS_FIELD)? {
        FieldValue::Map(tasks) => Some(tasks),
        _ => None,
    }
}

/// Returns the role's entry in `minTaskMember`, if the group has one.
pub fn task_of(role: &str, fields: &Fields) -> Option<Text> {
    let (task, _) = stored_tasks(fields)?.get_key_value(&*subgroup_name::of_role(role))?;
    Some(task.clone())
}
