//! Builds the pod of a role from its template, and from what its operator adds to that.

use podgroup_plan::{Quantity, quoted};
use serde_json::{Map, Value, json};

/// What a role's pods will look like. Each field is null if the rule does not give it.
#[derive(Debug, Default)]
pub struct RoleTemplate {
    pub pod: Value,
    /// The template of each replica's leader.
    pub leader: Value,
    /// The requests of the whole pod, which replace all that its containers ask for.
    pub requests: Value,
}

impl RoleTemplate {
    pub fn of_pod(pod: Value) -> Self {
        Self {
            pod,
            ..Self::default()
        }
    }
}

/// The keys of a role that describe its pods.
pub(crate) struct PodKeys {
    pub template: Value,
    pub leader_template: Value,
    pub requests: Value,
    pub main_container: Option<String>,
    pub added_containers: Vec<Value>,
    pub added_init_containers: Vec<Value>,
}

impl PodKeys {
    /// Also returns the first of the main container's requests that cannot be read, which is left out.
    pub fn into_template(self) -> (RoleTemplate, Option<String>) {
        let (mut pod, mut requests) = (self.template, self.requests);
        let mut unreadable = None;
        if let Some(name) = &self.main_container {
            let stated = object_at(main_container(&mut pod, name), &["resources", "requests"]);
            for (resource, amount) in requests.take().as_object().into_iter().flatten() {
                let text = amount
                    .as_str()
                    .map_or_else(|| amount.to_string(), |text| text.trim().into());
                if text
                    .parse()
                    .is_ok_and(|amount: Quantity| amount >= Quantity::default())
                {
                    stated.insert(resource.clone(), text.into());
                } else {
                    unreadable.get_or_insert(format!(
                        "the request for {} is {}",
                        quoted(resource),
                        quoted(&text)
                    ));
                }
            }
        }
        // Without a template, the added containers would be taken for the whole pod.
        for (list, added) in [
            ("containers", self.added_containers),
            ("initContainers", self.added_init_containers),
        ] {
            if !pod.is_null() && !added.is_empty() {
                list_in(object_at(&mut pod, &["spec"]), list).extend(added);
            }
        }
        let leader = self.leader_template;
        (
            RoleTemplate {
                pod,
                leader,
                requests,
            },
            unreadable,
        )
    }
}

/// Returns the container of this name. It is added if the template has none.
pub(crate) fn main_container<'a>(pod: &'a mut Value, name: &str) -> &'a mut Value {
    let containers = list_in(object_at(pod, &["spec"]), "containers");
    let position = containers.iter().position(|each| each["name"] == name);
    let position = position.unwrap_or_else(|| {
        containers.push(json!({"name": name}));
        containers.len() - 1
    });
    &mut containers[position]
}

/// Returns the object at this path. A user's value of another type is replaced, where indexing would panic.
pub(crate) fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match value {
        Value::Object(object) => match path {
            [] => object,
            [key, rest @ ..] => object_at(object.entry(*key).or_insert(Value::Null), rest),
        },
        other => {
            *other = Map::new().into();
            object_at(other, path)
        }
    }
}

fn list_in<'a>(object: &'a mut Map<String, Value>, key: &str) -> &'a mut Vec<Value> {
    as_list(object.entry(key).or_insert(Value::Null))
}

fn as_list(value: &mut Value) -> &mut Vec<Value> {
    match value {
        Value::Array(items) => items,
        other => {
            *other = Value::Array(Vec::new());
            as_list(other)
        }
    }
}
