//! Gives a pod template the requests that the API server will give its pods.

use podgroup_plan::Quantity;
use serde_json::{Map, Value};
use std::collections::BTreeSet;

/// Copies each limit into a missing request. A pod-level limit is copied only if no container requests that resource.
///
/// An error is a reason why the API server would refuse the pod.
pub fn default_requests(mut pod: Value) -> Result<Value, String> {
    let Some(spec) = pod["spec"]
        .as_object_mut()
        .filter(|spec| spec.contains_key("containers"))
    else {
        return Err("its pod has no spec.containers".into());
    };
    let mut requested_by_containers = BTreeSet::new();
    for list in ["containers", "initContainers"] {
        for container in spec
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            if let Some(Value::Object(resources)) = container.get_mut("resources") {
                requested_by_containers.extend(copy_limits_to_requests(resources, |_| true)?);
            }
        }
    }
    if let Some(Value::Object(resources)) = spec.get_mut("resources") {
        // Huge pages cannot be overcommitted, so their request always equals their limit.
        copy_limits_to_requests(resources, |name| {
            name.starts_with("hugepages-") || !requested_by_containers.contains(name)
        })?;
    }
    Ok(pod)
}

/// Returns the names of the resources that are requested afterwards.
fn copy_limits_to_requests(
    resources: &mut Map<String, Value>,
    is_copied: impl Fn(&String) -> bool,
) -> Result<Vec<String>, String> {
    let amounts = |field: &str| {
        resources
            .get(field)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default()
    };
    let mut requests = amounts("requests");
    let limits = amounts("limits");
    for (name, amount) in requests
        .iter()
        .chain(&limits)
        .filter(|(_, amount)| !amount.is_null())
    {
        let text = amount
            .as_str()
            .map_or_else(|| amount.to_string(), |text| text.trim().into());
        text.parse::<Quantity>()
            .map_err(|cause| format!("{name}: {cause}"))?;
    }
    for (name, limit) in limits {
        if is_copied(&name) {
            requests.entry(name).or_insert(limit);
        }
    }
    let names = requests.keys().cloned().collect();
    resources.insert("requests".into(), requests.into());
    Ok(names)
}
