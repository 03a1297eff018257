//! The fields that we read of a ReplicaSet and of a pod template.
//! The tags are those of `generated.proto` in `k8s.io/api/apps/v1` and `k8s.io/api/core/v1`.

use crate::ObjectMeta;
use prost::Message;
use serde::Deserialize;

/// A Deployment has these fields too, under the same names and tags.
#[derive(Message, Deserialize)]
#[serde(default)]
pub struct ReplicaSet {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: ReplicaSetSpec,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct ReplicaSetSpec {
    #[prost(uint32, optional, tag = "1")]
    pub replicas: Option<u32>,
    #[prost(message, required, tag = "3")]
    pub template: PodTemplate,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    #[prost(message, required, tag = "2")]
    pub spec: PodTemplateSpec,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTemplateSpec {
    #[prost(string, optional, tag = "19")]
    pub scheduler_name: Option<String>,
}
