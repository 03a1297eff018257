//! Reads which pods a custom resource wants, by running its workload rule.

use podgroup_config::Rule;
use podgroup_plan::record::WorkloadInfo;
use podgroup_wire::{DecodeError, Object, ObjectMeta};

pub(crate) fn read(
    rule: &Rule,
    object: &Object,
) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let evaluation = rule.evaluate(&object.json()?);
    let info = WorkloadInfo {
        desired_pods: evaluation.desired_pods,
        wants_no_pods: evaluation.wants_no_pods,
        has_several_gangs: !rule.pods.gang_labels.0.is_empty(),
        ..WorkloadInfo::default()
    };
    Ok((object.metadata()?, info))
}
