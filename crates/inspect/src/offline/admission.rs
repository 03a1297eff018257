//! Does to a manifest what the API server would do before it stores the object.
//!
//! Each error is a reason why the API server would refuse the object.

use serde_json::{Value, json};
use std::borrow::Cow;
use uuid::Uuid;

/// Returns the object with a namespace and a stand-in UID, and without a status.
pub fn admit(object: &Value, default_namespace: &str) -> Result<Value, String> {
    let metadata = &object["metadata"];
    for field in ["labels", "annotations"] {
        for (key, value) in metadata[field].as_object().into_iter().flatten() {
            if !value.is_string() && !value.is_null() {
                return Err(format!(
                    "{key} is {value}, but {field} must be text; put it in quotes"
                ));
            }
        }
    }
    let name = name_of(object).ok_or("it has no metadata.name")?;
    let namespace = match metadata["namespace"].as_str() {
        _ if object["kind"] == "Namespace" => "",
        None | Some("") => default_namespace,
        Some(namespace) => namespace,
    };
    let mut spec = object.get("spec").cloned().unwrap_or_else(|| json!({}));
    // A rule may read these fields without a default, because stored objects always have them.
    let defaulted_field = match object["kind"].as_str() {
        Some("Job") => Some("parallelism"),
        Some("Deployment" | "ReplicaSet" | "StatefulSet") => Some("replicas"),
        _ => None,
    };
    if let (Some(field), Some(fields)) = (defaulted_field, spec.as_object_mut()) {
        fields.entry(field).or_insert(1.into());
    }
    let identity = format!("{}/{namespace}/{name}", object["kind"]);
    Ok(json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": Uuid::new_v5(&Uuid::NAMESPACE_OID, identity.as_bytes()).to_string(),
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
            "ownerReferences": metadata["ownerReferences"],
        },
        "spec": spec,
    }))
}

/// Gives a manifest with `generateName` a name that no other has, as the API server would.
pub fn with_generated_name(manifest: &Value, position: usize) -> Cow<'_, Value> {
    let metadata = &manifest["metadata"];
    let (None, Some(prefix)) = (metadata["name"].as_str(), metadata["generateName"].as_str())
    else {
        return Cow::Borrowed(manifest);
    };
    let mut named = manifest.clone();
    named["metadata"]["name"] = format!("{prefix}{position:05}").into();
    Cow::Owned(named)
}

pub fn name_of(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str())
}
