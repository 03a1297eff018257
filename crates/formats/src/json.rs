//! Converts between PodGroups as JSON and the records that a plan works with.

use crate::{Format, KIND};
use podgroup_plan::record::{FieldPath, FieldValue, Fields, GroupSpec, Metadata};
use podgroup_plan::{Change, DesiredGroup, GroupName, Quantity, Resources};
use serde_json::{Map, Value, json};

/// Returns the object to create. It has no status, because that belongs to the scheduler.
pub fn new_group(
    format: &dyn Format,
    namespace: &str,
    name: GroupName,
    desired: &DesiredGroup,
) -> Value {
    let spec = &desired.spec;
    let mut object = merge_patch(&Change::from_nothing(spec), &spec.fields);
    object["apiVersion"] = format.info().api_version.into();
    object["kind"] = KIND.into();
    object["metadata"]["name"] = name.to_string().into();
    object["metadata"]["namespace"] = namespace.into();
    if let Some(owner) = &desired.owner
        && let Some(uid) = &owner.uid
    {
        // `blockOwnerDeletion` is left out, because it needs the right to update the owner's finalizers.
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner.api_version,
            "kind": owner.kind,
            "name": owner.name,
            "uid": uid.to_string(),
            "controller": true,
        }]);
    }
    object
}

/// Returns a JSON merge patch that touches only what changes.
/// `fields_afterwards` are the fields that the group has once the change is made.
pub fn merge_patch(change: &Change, fields_afterwards: &Fields) -> Value {
    let mut patch = json!({});
    if let Some(size) = change.min_member {
        patch["spec"]["minMember"] = size.into();
    }
    if let Some(queue) = &change.queue {
        patch["spec"]["queue"] = json!(queue);
    }
    for (name, amount) in &change.min_resources {
        patch["spec"]["minResources"][&**name] =
            json!(amount.map(|amount| amount.to_string_for(name)));
    }
    for (path, value) in &change.fields {
        match path.parent {
            None => patch["spec"][path.name] = json!(value),
            Some(parent)
                if fields_afterwards
                    .keys()
                    .any(|other| other.parent == path.parent) =>
            {
                patch["spec"][parent][path.name] = json!(value);
            }
            // The API server would fill an empty parent with its defaults, so the parent is removed too.
            Some(parent) => patch["spec"][parent] = Value::Null,
        }
    }
    if !change.labels.is_empty() {
        patch["metadata"]["labels"] = json!(change.labels);
    }
    if !change.annotations.is_empty() {
        patch["metadata"]["annotations"] = json!(change.annotations);
    }
    patch
}

/// Reads the fields that we write from a stored group's `spec`.
pub fn read_spec(format: &dyn Format, spec: &Value, metadata: Metadata) -> GroupSpec {
    let min_member = spec["minMember"]
        .as_u64()
        .and_then(|size| u32::try_from(size).ok());
    let info = format.info();
    let paths = info
        .hint_fields
        .iter()
        .chain(info.optional_fields)
        .chain(info.structure_fields);
    GroupSpec {
        min_member: min_member.unwrap_or(0),
        min_resources: min_resources(spec),
        queue: spec["queue"].as_str().map(Into::into),
        fields: paths
            .filter_map(|path| Some((*path, read_field(spec, *path)?)))
            .collect(),
        metadata,
    }
}

/// Returns whether a stored group's `spec` divides its pods into sub-groups.
pub fn has_structure(format: &dyn Format, spec: &Value) -> bool {
    let mut paths = format.info().structure_fields.iter();
    paths.any(|path| read_field(spec, *path).is_some())
}

fn read_field(spec: &Value, path: FieldPath) -> Option<FieldValue> {
    let parent = path.parent.map_or(spec, |parent| &spec[parent]);
    field_value(&parent[path.name])
}

/// An empty value reads as absent, because the schedulers' Go types do not tell the two apart.
pub(crate) fn field_value(value: &Value) -> Option<FieldValue> {
    match value {
        Value::String(text) if !text.is_empty() => Some(FieldValue::Text(text.as_str().into())),
        Value::Array(items) if !items.is_empty() => Some(FieldValue::List(
            items.iter().filter_map(field_value).collect(),
        )),
        Value::Object(entries) if !entries.is_empty() => {
            let read_entry =
                |(key, value): (&String, &Value)| Some((key.as_str().into(), field_value(value)?));
            Some(FieldValue::Map(
                entries.iter().filter_map(read_entry).collect(),
            ))
        }
        other => other.as_i64().map(FieldValue::Number),
    }
}

/// Returns topology fields as the object that holds them, for a sub-group. It is `None` if there are none.
pub(crate) fn topology_object(fields: &Fields) -> Option<FieldValue> {
    let entries = fields
        .iter()
        .map(|(path, value)| (path.name.into(), value.clone()));
    (!fields.is_empty()).then(|| FieldValue::Map(entries.collect()))
}

pub(crate) fn min_resources(spec: &Value) -> Resources {
    read_resources(&spec["minResources"])
}

/// Reads a map of quantities. An unreadable quantity reads as -1, which no plan wants, so that it gets replaced.
pub fn read_resources(amounts: &Value) -> Resources {
    let mut resources = Resources::new();
    for (name, amount) in amounts.as_object().into_iter().flat_map(Map::iter) {
        let quantity = match amount {
            Value::String(text) => text.parse(),
            number => number.to_string().parse(),
        };
        resources.insert(
            name.as_str().into(),
            quantity.unwrap_or(Quantity::whole(-1)),
        );
    }
    resources
}
