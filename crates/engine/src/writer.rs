//! The writer: builds the request for a plan's step, with the preconditions that make it safe.

use crate::Action;
use podgroup_formats::json::{merge_patch, new_group};
use podgroup_index::{Existence, Index, PodToMark};
use podgroup_plan::record::{LabelEdit, Mark};
use podgroup_plan::{Plan, Step, Uid, keys};
use podgroup_watchers::GroupKey;
use podgroup_wire::ResourceVersion;
use serde_json::{Value, json};

/// Returns the request for the plan's step, or `None` for a step that only waits.
pub(crate) fn action_for_step(index: &Index, key: &GroupKey, plan: &Plan) -> Option<Action> {
    match &plan.step {
        Step::UpToDate | Step::DeleteAfter(_) | Step::Blocked(_) => None,
        Step::ListPods => Some(Action::ListPods),
        Step::GetGroup => Some(Action::GetGroup {
            cached_uid: index.group(key).map(|(group, _)| group.uid.clone()),
        }),
        Step::GetWorkload(reference) => Some(Action::GetWorkload {
            kind: index.settings().kind_of(reference)?.clone(),
            reference: reference.clone(),
            cached_uid: index
                .cached_workload(&key.namespace, reference)
                .map(|workload| workload.uid.clone()),
        }),
        Step::Create(reason) => {
            let body = new_group(key.format, &key.namespace, key.name, plan.desired.as_ref()?);
            Some(Action::CreateGroup {
                body,
                awaited_since: match index.entry(key)?.existence {
                    Existence::Awaited { since } => Some(since),
                    _ => None,
                },
                reason: *reason,
            })
        }
        Step::Update(change) => {
            let (stored, version) = index.group(key)?;
            let desired = plan.desired.as_ref()?;
            let mut body = merge_patch(change, &change.fields_after(&stored.spec.fields));
            add_preconditions(&mut body, &stored.uid, version);
            Some(Action::UpdateGroup {
                body,
                change: Box::new(change.clone()),
                before: merge_patch(&change.reverse(&stored.spec), &stored.spec.fields),
                reason: desired.reason_for(change),
            })
        }
        Step::Delete(reason) => {
            let (stored, version) = index.group(key)?;
            let preconditions =
                json!({"uid": stored.uid.to_string(), "resourceVersion": version.to_string()});
            Some(Action::DeleteGroup {
                body: json!({"preconditions": preconditions}),
                uid: stored.uid.clone(),
                reason: *reason,
            })
        }
    }
}

/// Returns the patch that makes a pod name its group if it names none, and that edits its labels.
pub(crate) fn patch_pod(key: &GroupKey, pod: &PodToMark<'_>, edit: Option<&LabelEdit>) -> Action {
    let format = key.format.info();
    let is_unmarked = pod.class.mark == Mark::Missing;
    let mut body = json!({});
    if is_unmarked {
        let mark = format.keys.mark;
        body["metadata"][mark.metadata_field()][mark.key()] = key.name.to_string().into();
    }
    if let Some(subgroup) = edit.and_then(|edit| edit.subgroup(pod.index)) {
        for key in format.subgroup_keys {
            body["metadata"][key.metadata_field()][key.key()] = json!(subgroup);
        }
    }
    if let Some(LabelEdit::Rejoin(group)) = edit {
        body["metadata"]["labels"][keys::REJOINED] = json!(group);
    }
    add_preconditions(&mut body, pod.uid, pod.version);
    Action::MarkPod {
        body,
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        edit: edit.cloned(),
        unmarked_since: is_unmarked.then_some(pod.created),
    }
}

/// Makes a merge patch fail if the object has been changed or replaced since we saw it.
fn add_preconditions(patch: &mut Value, uid: &Uid, version: ResourceVersion) {
    patch["metadata"]["uid"] = uid.to_string().into();
    patch["metadata"]["resourceVersion"] = version.to_string().into();
}
