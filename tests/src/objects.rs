//! Builders and accessors for the objects that tests submit.

use podgroup_plan::keys;
use podgroup_wire::Collection;
use serde_json::{Value, json};

/// An API version and a kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

pub const POD: Kind<'_> = Kind("v1", "Pod");
pub const EVENT: Kind<'_> = Kind("v1", "Event");
pub const JOB: Kind<'_> = Kind("batch/v1", "Job");
pub const DEPLOYMENT: Kind<'_> = Kind("apps/v1", "Deployment");
pub const REPLICA_SET: Kind<'_> = Kind("apps/v1", "ReplicaSet");
pub const STATEFUL_SET: Kind<'_> = Kind("apps/v1", "StatefulSet");
pub const LEASE: Kind<'_> = Kind("coordination.k8s.io/v1", "Lease");

impl<'a> Kind<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self(
            object["apiVersion"].as_str().unwrap(),
            object["kind"].as_str().unwrap(),
        )
    }

    pub fn plural(self) -> String {
        self.1.to_lowercase() + if self.1.ends_with('s') { "es" } else { "s" }
    }

    pub fn collection(self, namespace: Option<&str>) -> Collection {
        Collection::new(self.0, &self.plural(), namespace)
    }

    /// Returns an object of this kind, with `rest` merged in.
    pub fn named(self, name: &str, rest: Value) -> Value {
        with(
            json!({"apiVersion": self.0, "kind": self.1, "metadata": {"name": name}}),
            rest,
        )
    }
}

/// Applies a merge patch.
pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn url(object: &Value) -> String {
    Kind::of(object)
        .collection(object["metadata"]["namespace"].as_str())
        .object_url(name(object))
}

pub fn group_of(owner: &Value) -> String {
    format!("podgroup-{}", owner["metadata"]["uid"].as_str().unwrap())
}

pub fn is_live(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && !matches!(
            pod["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        )
}

pub fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

pub fn gang(size: u64) -> Value {
    annotations(json!({keys::MIN_MEMBER: size.to_string()}))
}

pub fn replicas(count: u64) -> Value {
    json!({"spec": {"replicas": count}})
}

pub fn owned_by(owner: &Value) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"], "controller": true,
    }]}})
}

pub fn containers(resources: Value) -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": "example.com/idle:1", "resources": resources}]}})
}

pub fn cpu(amount: &str) -> Value {
    containers(json!({"requests": {"cpu": amount}}))
}

pub fn template(patch: Value) -> Value {
    json!({"spec": {"template": patch}})
}
