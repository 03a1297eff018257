//! The fields that we read of a pod. The tags are those of `k8s.io/api/core/v1/generated.proto`.

use crate::meta::Time;
use crate::{ObjectMeta, json};
use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Deserializer};

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: PodSpec,
    #[prost(message, required, tag = "3")]
    pub status: PodStatus,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub containers: Vec<Container>,
    #[prost(string, tag = "10")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub node_name: String,
    #[prost(string, tag = "19")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub scheduler_name: String,
    #[prost(message, repeated, tag = "20")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub init_containers: Vec<Container>,
    #[prost(string, tag = "24")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub priority_class_name: String,
    #[prost(int32, optional, tag = "25")]
    pub priority: Option<i32>,
    #[prost(message, repeated, tag = "32")]
    #[serde(deserialize_with = "amounts")]
    pub overhead: Vec<Amount>,
    #[prost(message, repeated, tag = "38")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub scheduling_gates: Vec<SchedulingGate>,
    #[prost(message, optional, tag = "40")]
    pub resources: Option<ResourceRequirements>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct SchedulingGate {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::bytes")]
    pub name: Bytes,
    #[prost(message, optional, tag = "8")]
    pub resources: Option<ResourceRequirements>,
    #[prost(string, optional, tag = "24")]
    pub restart_policy: Option<String>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct ResourceRequirements {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "amounts")]
    pub limits: Vec<Amount>,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "amounts")]
    pub requests: Vec<Amount>,
}

/// One entry of a map from resource names to quantities.
#[derive(Message)]
pub struct Amount {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(message, required, tag = "2")]
    pub quantity: Quantity,
}

#[derive(Message)]
pub struct Quantity {
    #[prost(bytes = "bytes", tag = "1")]
    pub text: Bytes,
}

/// In JSON, a quantity may be a string or a number. The API server takes null for 0.
pub(crate) fn amounts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Amount>, D::Error> {
    json::map_entries(deserializer, |name, value: serde_json::Value| {
        let text = match value {
            serde_json::Value::Null => "0".to_owned(),
            serde_json::Value::String(text) => text.trim().into(),
            other => other.to_string(),
        };
        Amount {
            name,
            quantity: Quantity { text: text.into() },
        }
    })
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::bytes")]
    pub phase: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<PodCondition>,
    #[prost(message, repeated, tag = "8")]
    pub container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    pub init_container_statuses: Vec<ContainerStatus>,
    #[prost(bytes = "bytes", tag = "11")]
    #[serde(deserialize_with = "json::bytes")]
    pub nominated_node_name: Bytes,
    #[prost(message, repeated, tag = "19")]
    #[serde(deserialize_with = "amounts")]
    pub allocated_resources: Vec<Amount>,
    #[prost(message, optional, tag = "20")]
    pub resources: Option<ResourceRequirements>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodCondition {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::bytes")]
    pub r#type: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    #[serde(deserialize_with = "json::bytes")]
    pub status: Bytes,
    #[prost(message, optional, tag = "4")]
    pub last_transition_time: Option<Time>,
    #[prost(bytes = "bytes", tag = "5")]
    #[serde(deserialize_with = "json::bytes")]
    pub reason: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    #[serde(deserialize_with = "json::bytes")]
    pub message: Bytes,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::bytes")]
    pub name: Bytes,
    #[prost(message, repeated, tag = "10")]
    #[serde(deserialize_with = "amounts")]
    pub allocated_resources: Vec<Amount>,
    #[prost(message, optional, tag = "11")]
    pub resources: Option<ResourceRequirements>,
}
