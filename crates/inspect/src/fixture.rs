//! Builds objects and cluster snapshots for the table tests. All objects belong to one ReplicaSet on Volcano.

use crate::cluster::ClusterSnapshot;
use podgroup_config::Settings;
use podgroup_plan::keys;
use podgroup_watchers::Resource;
use podgroup_wire::Object;
use serde_json::{Value, json};

pub const MARK: &str = "scheduling.k8s.io/group-name";
const OWNER_UID: &str = "00000000-0000-0000-0000-000000000001";

pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn owned(kind: &str, name: &str, spec: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": OWNER_UID, "controller": true});
    let metadata =
        json!({"name": name, "namespace": "team", "uid": name, "ownerReferences": [owner]});
    json!({"kind": kind, "metadata": metadata, "spec": spec})
}

pub fn replica_set(replicas: u32, gang_size: u32) -> Value {
    let metadata = json!({"name": "web", "namespace": "team", "uid": OWNER_UID});
    let object =
        json!({"kind": "ReplicaSet", "metadata": metadata, "spec": {"replicas": replicas}});
    with(object, annotated(keys::MIN_MEMBER, &gang_size.to_string()))
}

/// Returns a pending pod that requests one CPU.
pub fn unmarked_pod(name: &str) -> Value {
    let container = json!({"resources": {"requests": {"cpu": "1"}}});
    owned(
        "Pod",
        name,
        json!({"schedulerName": "volcano", "containers": [container]}),
    )
}

pub fn pod(name: &str) -> Value {
    with(
        unmarked_pod(name),
        annotated(MARK, &format!("podgroup-{OWNER_UID}")),
    )
}

/// Returns the right group for a gang of this size.
pub fn group(size: u32) -> Value {
    let resources = json!({"cpu": size, "requests.cpu": size, "pods": size, "count/pods": size});
    let spec = json!({"minMember": size, "minResources": resources, "queue": "default"});
    owned("PodGroup", &format!("podgroup-{OWNER_UID}"), spec)
}

pub fn cluster_with(objects: &[Value]) -> ClusterSnapshot {
    let mut cluster = ClusterSnapshot::new(Settings::default());
    let is_unserved =
        |object: &Value| object["kind"] == "Pod" && object["spec"]["schedulerName"] != "volcano";
    let mut lists = cluster.sources();
    lists.sort_by_key(|list| matches!(list.source.resource, Resource::Pods(_)));
    for list in lists {
        let kind = match &list.source.resource {
            Resource::Pods(_) => "Pod",
            Resource::PodGroups(_) => "PodGroup",
            Resource::Workloads(watcher) => &watcher.kind.kind,
            Resource::Namespaces(_) => "Namespace",
        };
        for object in objects
            .iter()
            .filter(|object| object["kind"] == kind && !is_unserved(object))
        {
            cluster.add(&list, object.into());
        }
        cluster.end_list(&list, 1);
    }
    for pod in objects.iter().filter(|object| is_unserved(object)) {
        cluster.add_unserved_pod(&Object::from(pod).metadata().unwrap());
    }
    cluster
}
