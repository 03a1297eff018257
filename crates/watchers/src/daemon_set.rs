//! Reads which pods a DaemonSet wants.

use podgroup_plan::record::{DesiredPods, WorkloadInfo};
use podgroup_wire::workload::PodTemplate;
use podgroup_wire::{DecodeError, Object, ObjectMeta};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSet {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    desired_number_scheduled: u32,
}

pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let DaemonSet {
        metadata,
        spec,
        status,
    } = object.json()?;
    let mut info = WorkloadInfo {
        scheduler: spec.template.spec.scheduler_name.map(Into::into),
        ..WorkloadInfo::default()
    };
    // A new DaemonSet has pods before it has a status, and until then its number of nodes is unknown.
    if status.observed_generation.is_some() {
        let nodes = status.desired_number_scheduled;
        info.desired_pods = DesiredPods::DaemonSet { nodes };
        info.wants_no_pods = nodes == 0;
    }
    Ok((metadata, info))
}
