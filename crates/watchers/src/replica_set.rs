//! Reads which pods a ReplicaSet wants.

use podgroup_plan::record::{DesiredPods, WorkloadInfo};
use podgroup_wire::workload::ReplicaSet;
use podgroup_wire::{DecodeError, Object, ObjectMeta};

pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let ReplicaSet { metadata, spec } = object.decode()?;
    let count = spec.replicas.unwrap_or(1);
    let info = WorkloadInfo {
        scheduler: spec.template.spec.scheduler_name.map(Into::into),
        wants_no_pods: count == 0,
        desired_pods: DesiredPods::Replicas { count },
        ..WorkloadInfo::default()
    };
    Ok((metadata, info))
}
