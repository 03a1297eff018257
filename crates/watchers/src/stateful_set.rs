//! Reads which pods a StatefulSet wants.

use podgroup_plan::Text;
use podgroup_plan::record::{DesiredPods, WorkloadInfo};
use podgroup_wire::workload::PodTemplate;
use podgroup_wire::{DecodeError, Object, ObjectMeta};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatefulSet {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    pod_management_policy: Option<String>,
    ordinals: Ordinals,
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    update_revision: Option<Text>,
}

pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let StatefulSet {
        metadata,
        spec,
        status,
    } = object.json()?;
    let count = spec.replicas.unwrap_or(1);
    let desired_pods = match spec.pod_management_policy.as_deref() {
        Some("Parallel") => DesiredPods::Replicas { count },
        _ => DesiredPods::OrderedReady { count },
    };
    let info = WorkloadInfo {
        scheduler: spec.template.spec.scheduler_name.map(Into::into),
        wants_no_pods: count == 0,
        desired_pods,
        first_index: spec.ordinals.start,
        newest_revision: status.update_revision,
        ..WorkloadInfo::default()
    };
    Ok((metadata, info))
}
