//! Reads a Deployment. It owns no pods, but its replicas and labels affect the groups of its ReplicaSets.

use podgroup_plan::record::WorkloadInfo;
use podgroup_wire::{DecodeError, Object, ObjectMeta};

/// The fields that we read have the same names and meanings as a ReplicaSet's.
pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    crate::replica_set::read(object)
}
