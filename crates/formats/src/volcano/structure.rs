//! Chooses between Volcano's two fields for a gang's structure. Each does what the other cannot:
//! - Under `subGroupPolicy` a gang starts whole, because the scheduler meets each minimum before it places a spare pod.
//!   But a preemption sees nothing spare in a sub-group that the gang requires, and evicts the whole gang.
//! - Under `minTaskMember` a preemption takes just the pods above each minimum.
//!   But the spare pods of one task can take the nodes that another needs to start.
//!
//! So a role with spare pods starts under its policy. Once its minimum runs, its task takes over.
//! A leader always has a task, because no selector could leave it out of the policy of the role that its label names.

use super::policies::{self, POLICY_FIELD};
use super::segments;
use super::tasks::{TASKS_FIELD, Task, Tasks};
use crate::json;
use podgroup_plan::record::{Fields, Role, RoleLabels};
use podgroup_plan::{Draft, Gang, GangKind, GangRole, Need, Rendered};
use std::collections::BTreeSet;

/// Adds the fields that hold the gang's structure, if it needs any, and says in `rendered` what they do.
pub fn render(draft: &Draft<'_>, fields: &mut Fields, rendered: &mut Rendered) {
    if draft.has_hand_set_structure {
        return;
    }
    let gang = draft.gang;
    let needs = gang.needs();
    let is_supported = |path| !draft.unusable_fields.contains(path);
    let mut tasks = is_supported(&TASKS_FIELD).then(|| Tasks::after(draft.stored));
    let needs_policies = needs.iter().any(|need| *need != Need::SparePodsFirst);
    let needs_tasks = needs.contains(&Need::RoleMinimums) || needs.contains(&Need::SparePodsFirst);

    let met = match (gang.kind, &mut tasks) {
        (_, tasks) if needs_policies && is_supported(&POLICY_FIELD) => {
            add_policies(gang, gang.labels(), tasks.as_mut(), fields)
        }
        (GangKind::Roles(_), Some(tasks)) if needs_tasks => add_task_of_each_role(gang, tasks),
        (GangKind::Owner | GangKind::Named, Some(tasks)) => {
            add_task_of_leaders(draft, tasks);
            None
        }
        _ => None,
    };
    fields.extend(tasks.and_then(Tasks::into_field));
    rendered.met = met.unwrap_or_default();
    if fields.contains_key(&POLICY_FIELD) {
        let roles = gang.active_roles().filter(|role| !role.role.is_leader);
        let segments = roles
            .filter_map(|role| Some((role.role.name.clone(), segments::of_role(role)?.clone())));
        rendered.segments = segments.collect();
    }
}

fn add_policies(
    gang: &Gang<'_>,
    labels: &RoleLabels,
    mut tasks: Option<&mut Tasks>,
    fields: &mut Fields,
) -> Option<BTreeSet<Need>> {
    let may_get_task = |role| tasks.is_some() && task_of_role(role).is_some();
    if labels.are_roles_annotated && !gang.active_roles().all(may_get_task) {
        return None;
    }
    let is_kept_by_task = |role: &GangRole<'_>| {
        tasks.is_some() && task_to_take_over(gang, role).is_some_and(|task| task.is_met())
    };
    let policies = policies::render(gang, labels, is_kept_by_task)?;
    fields.extend(json::field_value(&policies.into()).map(|list| (POLICY_FIELD, list)));
    let mut met = policies::needs_met(gang);
    for role in gang.active_roles() {
        let is_leader = role.role.is_leader && role.is_current();
        match (
            &mut tasks,
            task_to_take_over(gang, role),
            task_of_role(role),
        ) {
            (Some(tasks), _, Some(task)) if is_leader => tasks.add(&task, !task.awaits_labels()),
            (Some(tasks), Some(task), _) => tasks.add(&task, task.is_met()),
            (Some(tasks), _, Some(task)) if labels.are_roles_annotated => tasks.add(&task, false),
            _ if is_leader => met.retain(|need| *need != Need::RoleMinimums),
            _ => {}
        }
    }
    Some(met)
}

/// A role that is split into replicas or segments needs no task, because a preemption sees its spare sub-groups.
fn task_to_take_over<'r>(gang: &Gang<'_>, role: &'r GangRole<'_>) -> Option<Task<'r>> {
    let hides_spare_pods = role.is_current()
        && role.minimum > 0
        && role.has_more_pods_than(role.minimum)
        && !policies::is_split_into_replicas(gang, role)
        && segments::of_role(role).is_none();
    task_of_role(role).filter(|_| hides_spare_pods)
}

fn add_task_of_each_role(gang: &Gang<'_>, tasks: &mut Tasks) -> Option<BTreeSet<Need>> {
    let current = gang.active_roles().filter(|role| role.is_current());
    for task in current.map(task_of_role).collect::<Option<Vec<_>>>()? {
        tasks.add(&task, !task.awaits_labels());
    }
    Some(BTreeSet::from([Need::RoleMinimums]))
}

/// A gang without roles needs one of its leaders, such as Spark's driver. All its other pods are spare.
fn add_task_of_leaders(draft: &Draft<'_>, tasks: &mut Tasks) {
    let members = draft.gang.roles.iter().flat_map(|role| &role.members);
    let leaders: Vec<_> = members.filter(|(pod, _)| pod.is_leader).copied().collect();
    if leaders.iter().any(|(pod, _)| pod.is_live())
        && let Some(task) = Task::new(Role::LEADER, &leaders, 1)
    {
        tasks.add(&task, !task.awaits_labels());
    }
}

fn task_of_role<'r>(role: &'r GangRole<'_>) -> Option<Task<'r>> {
    Task::new(&role.role.name, &role.members, role.minimum)
}
