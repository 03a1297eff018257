//! The fields that decide which nodes a pod may use. Only the commands decode them.
//!
//! The tags are those of `k8s.io/api/core/v1/generated.proto`.

use crate::ObjectMeta;
use crate::pod::{Amount, amounts};
use prost::Message;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    pub status: NodeStatus,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[prost(bool, tag = "4")]
    pub unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    pub taints: Vec<Taint>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "amounts")]
    pub allocatable: Vec<Amount>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Taint {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
    #[prost(string, tag = "3")]
    pub effect: String,
}

/// A pod, of which only the constraints on its node are decoded.
#[derive(Message, Deserialize)]
#[serde(default)]
pub struct ConstrainedPod {
    #[prost(message, required, tag = "2")]
    pub spec: PodConstraints,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodConstraints {
    #[prost(btree_map = "string, string", tag = "7")]
    pub node_selector: BTreeMap<String, String>,
    #[prost(message, optional, tag = "18")]
    pub affinity: Option<Affinity>,
    #[prost(message, repeated, tag = "22")]
    pub tolerations: Vec<Toleration>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[prost(message, optional, tag = "1")]
    pub node_affinity: Option<NodeAffinity>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[prost(message, optional, tag = "1")]
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    #[prost(message, repeated, tag = "1")]
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelectorTerm {
    #[prost(message, repeated, tag = "1")]
    pub match_expressions: Vec<NodeRequirement>,
    #[prost(message, repeated, tag = "2")]
    pub match_fields: Vec<NodeRequirement>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct NodeRequirement {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub operator: String,
    #[prost(string, repeated, tag = "3")]
    pub values: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message, Deserialize)]
#[serde(default)]
pub struct Toleration {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub operator: String,
    #[prost(string, tag = "3")]
    pub value: String,
    #[prost(string, tag = "4")]
    pub effect: String,
}
