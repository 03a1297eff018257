//! Builds objects and cluster snapshots for the table tests. All objects belong to one ReplicaSet on Volcano.

use crate::cluster::ClusterSnapshot;
use crate::nodes::Node;
use podgroup_config::Settings;
use podgroup_plan::keys;
use podgroup_watchers::Resource;
use podgroup_wire::Object;
use serde_json::{Value, json};

pub const MARK: &str = "scheduling.k8s.io/group-name";
/// Every snapshot is read at 2026-01-01T01:00:00Z.
const ONE_O_CLOCK: i64 = 1_767_229_200;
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

pub fn node(name: &str, rack: &str, gpus: u32, patch: Value) -> Node {
    let allocatable = json!({"cpu": "64", "pods": "110", "nvidia.com/gpu": gpus});
    let node = json!({"metadata": {"name": name, "labels": {"rack": rack}}, "status": {"allocatable": allocatable}});
    let decoded: podgroup_wire::node::Node = Object::from(&with(node, patch)).decode().unwrap();
    decoded.into()
}

pub fn cluster_with(objects: &[Value]) -> ClusterSnapshot {
    let mut cluster = ClusterSnapshot::new(Settings::default(), ONE_O_CLOCK);
    cluster.reads_node_constraints = true;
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
        let object = Object::from(pod);
        cluster.add_pod(&object.decode().unwrap(), &object);
    }
    cluster
}
