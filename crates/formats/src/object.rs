//! PodGroups as JSON: what we send, and what we read back.

use podgroup_rules::record::{Content, Fields, Metadata, Scalar};
use podgroup_rules::{Change, Desired, Format, GroupName, Quantity, Resources};
use serde_json::{Map, Value, json};

/// The object to create. It has no status: that is the scheduler's.
pub fn new_group(
    format: &dyn Format,
    namespace: &str,
    name: GroupName,
    desired: &Desired,
) -> Value {
    let content = &desired.content;
    let everything = Change {
        min_member: Some(content.min_member),
        min_resources: content
            .min_resources
            .iter()
            .map(|(name, amount)| (name.clone(), Some(*amount)))
            .collect(),
        fields: content
            .fields
            .iter()
            .map(|(path, value)| (*path, Some(value.clone())))
            .collect(),
        labels: content
            .metadata
            .labels
            .iter()
            .map(|(key, value)| (key.clone(), Some(value.clone())))
            .collect(),
        annotations: content
            .metadata
            .annotations
            .iter()
            .map(|(key, text)| (key.clone(), Some(text.clone())))
            .collect(),
    };
    let mut object = merge_patch(&everything, &content.fields);
    object["apiVersion"] = format.contract().api_version.into();
    object["kind"] = "PodGroup".into();
    object["metadata"]["name"] = name.to_string().into();
    object["metadata"]["namespace"] = namespace.into();
    if let Some(queue) = &content.queue {
        object["spec"]["queue"] = json!(queue);
    }
    if let Some((owner, uid)) = desired
        .owner
        .as_ref()
        .and_then(|owner| Some((owner, owner.uid.as_ref()?)))
    {
        // No blockOwnerDeletion: it needs the right to update the owner's finalizers.
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name,
            "uid": uid.to_string(), "controller": true,
        }]);
    }
    object
}

/// A JSON merge patch that touches only what changes. `remaining` are the fields that the group is to have.
pub fn merge_patch(change: &Change, remaining: &Fields) -> Value {
    let mut patch = json!({});
    if let Some(size) = change.min_member {
        patch["spec"]["minMember"] = size.into();
    }
    for (name, amount) in &change.min_resources {
        patch["spec"]["minResources"][&**name] =
            json!(amount.map(|amount| amount.spelled_for(name)));
    }
    for (path, value) in &change.fields {
        match path.split_once('.') {
            None => patch["spec"][path] = json!(value),
            Some((parent, field)) if remaining.keys().any(|other| other.starts_with(parent)) => {
                patch["spec"][parent][field] = json!(value);
            }
            // An emptied parent would get its defaults back.
            Some((parent, _)) => patch["spec"][parent] = Value::Null,
        }
    }
    for (map, edits) in [
        ("labels", &change.labels),
        ("annotations", &change.annotations),
    ] {
        if !edits.is_empty() {
            patch["metadata"][map] = json!(edits);
        }
    }
    patch
}

/// Reads a stored `spec`. A value that makes no sense reads as one that no plan has, so that it gets replaced.
pub fn read_content(format: &dyn Format, spec: &Value, metadata: Metadata) -> Content {
    let field = |path: &&'static str| {
        let value = match path.split('.').fold(spec, |parent, name| &parent[name]) {
            Value::String(text) if !text.is_empty() => Scalar::Text(text.as_str().into()),
            other => Scalar::Number(other.as_i64()?),
        };
        Some((*path, value))
    };
    Content {
        min_member: spec["minMember"]
            .as_u64()
            .and_then(|size| u32::try_from(size).ok())
            .unwrap_or(0),
        min_resources: read_resources(&spec["minResources"]),
        queue: spec["queue"].as_str().map(Into::into),
        fields: format.contract().fields.iter().filter_map(field).collect(),
        metadata,
    }
}

/// Reads a map of quantities. An unreadable one is -1.
pub fn read_resources(amounts: &Value) -> Resources {
    let read = |amount: &Value| {
        amount
            .as_str()
            .map_or_else(|| amount.to_string().parse(), str::parse)
    };
    let pairs = amounts.as_object().into_iter().flat_map(Map::iter);
    pairs
        .map(|(name, amount)| {
            (
                name.as_str().into(),
                read(amount).unwrap_or(Quantity::whole(-1)),
            )
        })
        .collect()
}
