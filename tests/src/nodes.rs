//! Nodes and racks for real schedulers to place pods on. No kubelet stands behind them.

use crate::cluster;
use crate::objects::{Kind, url, with};
use serde_json::{Value, json};

pub const GPU: &str = "nvidia.com/gpu";
/// KAI knows a node's rack by this label. Volcano knows it by a HyperNode.
pub const RACK: &str = "example.com/rack";
pub const HYPER_NODE: Kind<'_> = Kind("topology.volcano.sh/v1alpha1", "HyperNode");
/// KAI's scheduler writes one of these for each pod that it has placed.
pub const BIND_REQUEST: Kind<'_> = Kind("scheduling.run.ai/v1alpha2", "BindRequest");

/// Creates a node that is ready for pods.
pub fn add_node(name: &str, labels: Value, gpus: u64) -> Value {
    let room = json!({"cpu": "64", "memory": "256Gi", "ephemeral-storage": "100Gi", "pods": "110", GPU: gpus.to_string()});
    let node = cluster().create(&Kind("v1", "Node").named(name, json!({
        "metadata": {"labels": with(labels, json!({"kubernetes.io/hostname": name}))},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })));
    // The API server taints a new node as not ready, and no node controller runs here to undo that.
    let untainted = json!({"spec": {"taints": null}});
    cluster()
        .send(http::Method::PATCH, &url(&node), &untainted)
        .unwrap()
}

/// Returns the HyperNode of a rack that has these nodes.
pub fn hyper_node(name: &str, nodes: &[String]) -> Value {
    let member = |node| json!({"type": "Node", "selector": {"exactMatch": {"name": node}}});
    let members: Vec<_> = nodes.iter().map(member).collect();
    let spec = json!({"tier": 1, "tierName": "rack", "members": members});
    HYPER_NODE.named(name, json!({"spec": spec}))
}
