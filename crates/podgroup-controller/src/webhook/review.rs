//! The answer to one AdmissionReview: always "allowed", with a patch where the pod's group is known.

use base64::Engine;
use podgroup_config::Settings;
use podgroup_index::read::{assign, format_for};
use podgroup_index::wire::Meta;
use podgroup_rules::{GroupWrite, Mark};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    operation: Option<String>,
    namespace: Option<String>,
    sub_resource: Option<String>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Pod {
    kind: Option<String>,
    metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    scheduler_name: String,
}

pub struct Verdict {
    pub body: String,
    pub marks: bool,
}

/// `None` when the body is no review. A pod that cannot be read is allowed as it is.
pub fn answer(body: &[u8], settings: &Settings, dry_run: bool) -> Option<Verdict> {
    let Review { request } = serde_json::from_slice(body).ok()?;
    let patch = patch(&request, settings).filter(|_| !dry_run);
    let mut response = json!({"uid": request.uid, "allowed": true});
    if let Some(patch) = &patch {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = base64::engine::general_purpose::STANDARD
            .encode(patch.to_string())
            .into();
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Some(Verdict {
        body: review.to_string(),
        marks: patch.is_some(),
    })
}

fn patch(request: &Request<'_>, settings: &Settings) -> Option<Value> {
    let Pod {
        kind,
        metadata: mut pod,
        spec,
    } = serde_json::from_str(request.object?.get()).ok()?;
    // A registration that is too wide must do no harm.
    let is_other = |given: &Option<String>, expected: &str| {
        given.as_deref().is_some_and(|given| given != expected)
    };
    if is_other(&request.operation, "CREATE")
        || is_other(&request.sub_resource, "")
        || is_other(&kind, "Pod")
    {
        return None;
    }
    if let Some(namespace) = &request.namespace {
        pod.namespace.clone_from(namespace);
    }
    let format = format_for(settings, &pod, &spec.scheduler_name).ok()?;
    let (contract, assignment) = (format.contract(), assign(settings, &pod));
    // While we create no groups, a mark would stop Volcano's controller from making one.
    let would_strand = !settings.policy.allows(GroupWrite::Create) && !contract.needs_mark_at_birth;
    if pod.mark(format).is_some() || assignment.unsettled_at_admission || would_strand {
        return None;
    }
    let ((map, key), name) = (contract.mark.place(), assignment.home.to_string());
    let siblings = if matches!(contract.mark, Mark::Label(_)) {
        &pod.labels
    } else {
        &pod.annotations
    };
    Some(match siblings.is_empty() {
        true => json!([{"op": "add", "path": format!("/metadata/{map}"), "value": {key: name}}]),
        false => {
            json!([{"op": "add", "path": format!("/metadata/{map}/{}", key.replace('/', "~1")), "value": name}])
        }
    })
}
