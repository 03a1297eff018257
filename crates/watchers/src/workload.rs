//! The workload watcher. It reads what all kinds have in common, and leaves the rest to each kind's own file.

use crate::context::reference_to;
use crate::{
    Context, Observation, Watcher, custom_resource, daemon_set, deployment, job, replica_set,
    stated_resources, stateful_set,
};
use podgroup_config::{Schema, WorkloadKind};
use podgroup_plan::record::{DesiredPods, Reference, Workload, WorkloadInfo};
use podgroup_plan::{Text, keys, quoted};
use podgroup_wire::{Collection, DecodeError, Encoding, Object, ObjectMeta};
use std::sync::Arc;

/// Identifies a workload among those of its kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadKey {
    pub namespace: Text,
    pub name: Text,
}

/// Watches the workloads of one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadWatcher {
    pub kind: Arc<WorkloadKind>,
}

impl Watcher for WorkloadWatcher {
    type Key = WorkloadKey;
    type Record = Workload;

    fn collection(&self, namespace: Option<&str>) -> Collection {
        let needs_only_metadata = self
            .kind
            .rule()
            .is_some_and(|rule| rule.reads_only_metadata());
        let encoding = if needs_only_metadata {
            Encoding::MetadataAsJson
        } else {
            Encoding::Json
        };
        Collection::new(&self.kind.api_version, &self.kind.resource, namespace).encoded_as(encoding)
    }

    fn read(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<Observation<WorkloadKey, Workload>, DecodeError> {
        let (metadata, mut info) = match self.read_info(object, context) {
            Ok(decoded) => decoded,
            Err(DecodeError(cause)) => {
                let desired_pods = DesiredPods::Unreadable(quoted(&cause).into());
                (
                    object.metadata()?,
                    WorkloadInfo {
                        desired_pods,
                        ..WorkloadInfo::default()
                    },
                )
            }
        };
        info.metadata = context.metadata(&metadata, |key| {
            matches!(key, keys::MIN_MEMBER | keys::QUEUE)
                || context
                    .workload_key_prefixes
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
        });
        info.min_resources = stated_resources::from_annotation(&metadata);
        let workload = Workload {
            uid: metadata.uid.as_str().into(),
            is_deleting: metadata.is_deleting(),
            deployment: owning_deployment(&metadata, context),
            info: context.workload_infos.intern(info),
        };
        let key = WorkloadKey {
            namespace: context.texts.intern(metadata.namespace.as_str()),
            name: metadata.name.as_str().into(),
        };
        Ok(Observation {
            key: Some(key),
            version: metadata.version(),
            record: Some(workload),
        })
    }
}

impl WorkloadWatcher {
    fn read_info(
        &self,
        object: &Object,
        context: &Context,
    ) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
        match &self.kind.schema {
            Schema::ReplicaSet => replica_set::read(object),
            Schema::Deployment => deployment::read(object),
            Schema::StatefulSet => stateful_set::read(object),
            Schema::DaemonSet => daemon_set::read(object),
            Schema::Job => job::read(object),
            Schema::Custom(rule) => custom_resource::read(rule, object, context),
        }
    }
}

fn owning_deployment(metadata: &ObjectMeta, context: &mut Context) -> Option<Arc<Reference>> {
    let owner = metadata.controller()?;
    if owner.kind != "Deployment" || !owner.api_version.starts_with("apps/") {
        return None;
    }
    let reference = context.intern_reference(reference_to(owner));
    Some(context.deployments.intern(reference))
}
