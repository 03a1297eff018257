//! A pod, and what it uses. The tags are those of `k8s.io/api/core/v1/generated.proto`.

use super::meta::{Meta, bytes, entries, or_default, text};
use bytes::Bytes;
use podgroup_rules::record::Phase;
use podgroup_rules::{InvalidQuantity, Resources, Usage};
use prost::Message;
use serde::{Deserialize, Deserializer};

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Meta,
    #[prost(message, required, tag = "2")]
    pub spec: Spec,
    #[prost(message, required, tag = "3")]
    pub status: Status,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "or_default")]
    containers: Vec<Container>,
    #[prost(string, tag = "10")]
    #[serde(deserialize_with = "or_default")]
    pub node_name: String,
    #[prost(string, tag = "19")]
    #[serde(deserialize_with = "or_default")]
    pub scheduler_name: String,
    #[prost(message, repeated, tag = "20")]
    #[serde(deserialize_with = "or_default")]
    init_containers: Vec<Container>,
    #[prost(string, tag = "24")]
    #[serde(deserialize_with = "or_default")]
    pub priority_class_name: String,
    #[prost(message, repeated, tag = "32")]
    #[serde(deserialize_with = "amounts")]
    overhead: Vec<Amount>,
    #[prost(message, repeated, tag = "38")]
    #[serde(deserialize_with = "or_default")]
    pub scheduling_gates: Vec<Gate>,
    #[prost(message, optional, tag = "40")]
    resources: Option<Requirements>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Gate {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "bytes")]
    name: Bytes,
    #[prost(message, optional, tag = "8")]
    resources: Option<Requirements>,
    #[prost(string, optional, tag = "24")]
    restart_policy: Option<String>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Requirements {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "amounts")]
    limits: Vec<Amount>,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "amounts")]
    requests: Vec<Amount>,
}

#[derive(Message)]
struct Amount {
    #[prost(bytes = "bytes", tag = "1")]
    name: Bytes,
    #[prost(message, required, tag = "2")]
    quantity: Quantity,
}

#[derive(Message)]
struct Quantity {
    #[prost(bytes = "bytes", tag = "1")]
    text: Bytes,
}

fn amounts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Amount>, D::Error> {
    entries(from, |name, value: serde_json::Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), |text| text.trim().into());
        Amount {
            name,
            quantity: Quantity { text: text.into() },
        }
    })
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "bytes")]
    phase: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<Condition>,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "bytes")]
    pub r#type: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    #[serde(deserialize_with = "bytes")]
    pub status: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    #[serde(deserialize_with = "bytes")]
    pub reason: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    #[serde(deserialize_with = "bytes")]
    pub message: Bytes,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "bytes")]
    name: Bytes,
    #[prost(message, repeated, tag = "10")]
    #[serde(deserialize_with = "amounts")]
    allocated_resources: Vec<Amount>,
    #[prost(message, optional, tag = "11")]
    resources: Option<Requirements>,
}

fn resources(amounts: &[Amount]) -> Result<Resources, InvalidQuantity> {
    amounts
        .iter()
        .map(|each| Ok((text(&each.name).into(), text(&each.quantity.text).parse()?)))
        .collect()
}

fn requirements(
    wire: Option<&Requirements>,
) -> Result<podgroup_rules::Requirements, InvalidQuantity> {
    let Some(wire) = wire else {
        return Ok(Default::default());
    };
    Ok(podgroup_rules::Requirements {
        requests: resources(&wire.requests)?,
        limits: resources(&wire.limits)?,
    })
}

impl Pod {
    pub fn phase(&self) -> Phase {
        match &*self.status.phase {
            b"Succeeded" => Phase::Succeeded,
            b"Failed" => Phase::Failed,
            _ if self.metadata.deletion_timestamp.is_some() => Phase::Terminating,
            _ => Phase::Live,
        }
    }

    pub fn is_placed(&self) -> bool {
        !self.spec.node_name.is_empty() || self.status.phase == "Running"
    }

    pub fn usage(&self) -> Result<Usage, InvalidQuantity> {
        use podgroup_rules::Container::{Init, Regular, Sidecar};
        let mut containers = Vec::new();
        for container in &self.spec.init_containers {
            containers.push(match container.restart_policy.as_deref() {
                Some("Always") => {
                    Sidecar(self.needs(container, &self.status.init_container_statuses)?)
                }
                _ => Init(requirements(container.resources.as_ref())?),
            });
        }
        for container in &self.spec.containers {
            containers.push(Regular(
                self.needs(container, &self.status.container_statuses)?,
            ));
        }
        let pod_level = requirements(self.spec.resources.as_ref())?;
        Ok(Usage::of_pod(
            containers.into_iter(),
            pod_level,
            resources(&self.spec.overhead)?,
        ))
    }

    /// While a container is resized in place, it counts as the most that it has or asks for.
    fn needs(
        &self,
        container: &Container,
        statuses: &[ContainerStatus],
    ) -> Result<podgroup_rules::Requirements, InvalidQuantity> {
        let asked = requirements(container.resources.as_ref())?;
        let Some(status) = statuses
            .iter()
            .find(|status| status.name == container.name && status.resources.is_some())
        else {
            return Ok(asked);
        };
        let mut needs = requirements(status.resources.as_ref())?;
        let allocated = resources(&status.allocated_resources)?;
        needs.raise_to(&podgroup_rules::Requirements {
            requests: allocated,
            ..Default::default()
        });
        if !self
            .status
            .conditions
            .iter()
            .any(|each| each.r#type == "PodResizePending" && each.reason == "Infeasible")
        {
            needs.raise_to(&asked);
        }
        Ok(needs)
    }
}
