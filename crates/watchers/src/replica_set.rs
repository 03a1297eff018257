//! Reads which pods a ReplicaSet wants.

use crate::template::PodTemplate;
use podgroup_plan::record::{DesiredPods, WorkloadInfo};
use podgroup_wire::{DecodeError, Object, ObjectMeta};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplicaSet {
    metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<u32>,
    template: PodTemplate,
}

pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let ReplicaSet { metadata, spec } = object.json()?;
    let count = spec.replicas.unwrap_or(1);
    let info = WorkloadInfo {
        scheduler: spec.template.spec.scheduler_name,
        wants_no_pods: count == 0,
        desired_pods: DesiredPods::Replicas { count },
        ..WorkloadInfo::default()
    };
    Ok((metadata, info))
}
