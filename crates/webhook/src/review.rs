//! Answers one AdmissionReview. The pod is always allowed, and it is patched if its group is already certain.

use base64::Engine;
use podgroup_config::Settings;
use podgroup_plan::{GroupWrite, MarkKey, Text};
use podgroup_watchers::{membership, scheduler_to_set};
use podgroup_wire::{Object, ObjectMeta};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Takes a scheduler's name and a new pod, and returns the sub-group that the pod has to name, if that is known.
pub type SubgroupFinder = Box<dyn Fn(&str, &Object) -> Option<Text> + Send + Sync>;

#[derive(Deserialize)]
struct AdmissionReview<'a> {
    #[serde(borrow)]
    request: AdmissionRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest<'a> {
    uid: String,
    operation: Option<String>,
    namespace: Option<String>,
    sub_resource: Option<String>,
    /// The object is decoded separately, so that a review of an unreadable pod can still be answered.
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Pod {
    kind: Option<String>,
    metadata: ObjectMeta,
    spec: PodSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    scheduler_name: String,
    node_name: Option<String>,
}

pub(crate) struct ReviewResponse {
    pub body: String,
    pub marks_pod: bool,
}

/// Returns `None` if the body is not an AdmissionReview.
pub(crate) fn respond(
    body: &[u8],
    settings: &Settings,
    find_subgroup: &SubgroupFinder,
    dry_run: bool,
) -> Option<ReviewResponse> {
    let AdmissionReview { request } = serde_json::from_slice(body).ok()?;
    let patch = if dry_run {
        None
    } else {
        patch_for(&request, settings, find_subgroup)
    };
    let mut response = json!({"uid": request.uid, "allowed": true});
    if let Some(patch) = &patch {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = base64::engine::general_purpose::STANDARD
            .encode(patch.to_string())
            .into();
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Some(ReviewResponse {
        body: review.to_string(),
        marks_pod: patch.is_some(),
    })
}

/// Returns the pod if the request creates one. So a webhook configuration that matches too much does no harm.
fn new_pod(request: &AdmissionRequest<'_>) -> Option<Pod> {
    let mut pod: Pod = serde_json::from_str(request.object?.get()).ok()?;
    let is_absent_or = |field: &Option<String>, expected: &str| {
        field.as_deref().is_none_or(|value| value == expected)
    };
    if !(is_absent_or(&request.operation, "CREATE")
        && is_absent_or(&request.sub_resource, "")
        && is_absent_or(&pod.kind, "Pod"))
    {
        return None;
    }
    // A pod that is being created may not have its namespace yet.
    if let Some(namespace) = &request.namespace {
        pod.metadata.namespace.clone_from(namespace);
    }
    Some(pod)
}

fn patch_for(
    request: &AdmissionRequest<'_>,
    settings: &Settings,
    find_subgroup: &SubgroupFinder,
) -> Option<Value> {
    let mut pod = new_pod(request)?;
    let mut operations = Vec::new();
    let metadata = &pod.metadata;
    // A pod that has a node already will never see a scheduler.
    if pod.spec.node_name.as_deref().is_none_or(str::is_empty)
        && let Some(scheduler) = scheduler_to_set(
            settings,
            &metadata.namespace,
            metadata,
            &pod.spec.scheduler_name,
        )
    {
        operations.push(json!({"op": "add", "path": "/spec/schedulerName", "value": scheduler}));
        pod.spec.scheduler_name = scheduler.into();
    }
    operations.extend(
        marks_for(&pod, request, settings, find_subgroup)
            .into_iter()
            .flatten(),
    );
    (!operations.is_empty()).then(|| operations.into())
}

/// Returns the operations that make a pod name its group, if that is certain already.
fn marks_for(
    pod: &Pod,
    request: &AdmissionRequest<'_>,
    settings: &Settings,
    find_subgroup: &SubgroupFinder,
) -> Option<Vec<Value>> {
    let membership = membership(settings, &pod.metadata, &pod.spec.scheduler_name).ok()?;
    if membership.marked_group.is_some() || !membership.gang.is_known_at_admission {
        return None;
    }
    // If we may not create groups, a mark would also stop the scheduler's own controller from creating one.
    let info = membership.format.info();
    if !settings.policy.allows(GroupWrite::Create) && !info.needs_webhook {
        return None;
    }
    let group = membership.gang.group.to_string();
    let mut entries = vec![(info.keys.mark, Text::from(group))];
    if membership.may_be_born_in_subgroup(&pod.metadata)
        && let Some(object) = in_namespace(request, &pod.metadata.namespace)
        && let Some(subgroup) = find_subgroup(&pod.spec.scheduler_name, &object)
    {
        entries.extend(
            info.subgroup_keys
                .iter()
                .map(|key| (*key, subgroup.clone())),
        );
    }
    Some(add_entries(&pod.metadata, entries))
}

/// Returns the request's pod with its namespace filled in, as a watch would deliver it.
fn in_namespace(request: &AdmissionRequest<'_>, namespace: &str) -> Option<Object> {
    let mut pod: Value = serde_json::from_str(request.object?.get()).ok()?;
    let metadata = pod.get_mut("metadata")?.as_object_mut()?;
    metadata.insert("namespace".into(), namespace.into());
    Some(Object::from(&pod))
}

/// Returns the JSON Patch operations that add labels and annotations. The first of a kind adds the map if the pod has none.
fn add_entries(pod: &ObjectMeta, entries: Vec<(MarkKey, Text)>) -> Vec<Value> {
    let mut has_labels = !pod.labels.is_empty();
    let mut has_annotations = !pod.annotations.is_empty();
    let add = |(key, value): (MarkKey, Text)| {
        let has_map = match key {
            MarkKey::Label(_) => &mut has_labels,
            MarkKey::Annotation(_) => &mut has_annotations,
        };
        let map_path = format!("/metadata/{}", key.metadata_field());
        if !std::mem::replace(has_map, true) {
            return json!({"op": "add", "path": map_path, "value": {key.key(): value}});
        }
        let escaped_key = key.key().replace('/', "~1");
        json!({"op": "add", "path": format!("{map_path}/{escaped_key}"), "value": value})
    };
    entries.into_iter().map(add).collect()
}
