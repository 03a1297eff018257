//! The workload watcher. It reads what all kinds have in common, and leaves the rest to each kind's own file.

use crate::context::reference_to;
use crate::rule::{apply_rule, read_part};
use crate::{
    Context, Observation, Watcher, daemon_set, deployment, job, replica_set, stated_resources,
    stateful_set,
};
use podgroup_config::{Rule, Schema, WorkloadKind};
use podgroup_plan::record::{DesiredPods, RuleInput, Workload, WorkloadInfo};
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
        Collection::new(&self.kind.api_version, &self.kind.resource, namespace)
            .encoded_as(self.encoding())
    }

    fn read(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<Observation<WorkloadKey, Workload>, DecodeError> {
        let (metadata, mut info, rule_input) = match self.read_info(object, context) {
            Ok(decoded) => decoded,
            Err(DecodeError(cause)) => {
                let desired_pods = DesiredPods::Unreadable(quoted(&cause).into());
                let info = WorkloadInfo {
                    desired_pods,
                    ..WorkloadInfo::default()
                };
                (object.metadata()?, info, None)
            }
        };
        info.metadata = context.metadata(&metadata, |key| {
            keys::is_read_by_plan(key)
                || context
                    .workload_key_prefixes
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
        });
        info.min_resources = stated_resources::from_annotation(&metadata);
        let owner = metadata.controller().map(reference_to);
        let owner_kind = owner
            .as_ref()
            .and_then(|owner| context.settings.kind_of(owner));
        let is_rolled = self.kind.schema == Schema::ReplicaSet
            && owner_kind.is_some_and(|kind| kind.rolls_replica_sets());
        let watched_owner = owner
            .filter(|_| owner_kind.is_some())
            .map(|owner| context.intern_reference(owner));
        let workload = Workload {
            uid: metadata.uid.as_str().into(),
            is_deleting: metadata.is_deleting(),
            owner: watched_owner.map(|owner| context.owners.intern(owner)),
            is_rolled,
            rule_input,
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
    /// Returns the encoding in which to ask for this kind. A kind that a rule reads must come as JSON.
    fn encoding(&self) -> Encoding {
        if !self.kind.rules_for_parts.is_empty() {
            return Encoding::Json;
        }
        let needs_only_metadata =
            |rule: &Rule| rule.reads_only_metadata() && !rule.filters_by_template();
        match (self.kind.schema, self.kind.rule()) {
            // Most of a cluster's workloads are of these kinds, because a Deployment keeps its old ReplicaSets.
            (Schema::ReplicaSet | Schema::Deployment, None) => Encoding::Protobuf,
            (Schema::Custom | Schema::CronJob, rule) if rule.is_none_or(needs_only_metadata) => {
                Encoding::MetadataAsJson
            }
            _ => Encoding::Json,
        }
    }

    /// Returns the URL of one workload, and the encoding in which this watcher reads it.
    pub fn request_for(&self, namespace: &str, name: &str) -> (String, Encoding) {
        let workloads = self.collection(Some(namespace));
        (workloads.object_url(name), workloads.encoding)
    }

    fn read_info(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<(ObjectMeta, WorkloadInfo, Option<Arc<RuleInput>>), DecodeError> {
        let (metadata, mut info) = match self.kind.schema {
            Schema::ReplicaSet => replica_set::read(object)?,
            Schema::Deployment => deployment::read(object)?,
            Schema::StatefulSet => stateful_set::read(object)?,
            Schema::DaemonSet => daemon_set::read(object)?,
            Schema::Job => job::read(object)?,
            Schema::CronJob | Schema::Custom => (object.metadata()?, WorkloadInfo::default()),
        };
        let apply = |rule| apply_rule(rule, object, &metadata.namespace, &mut info, context);
        let rule_input = self.kind.rule().map(apply).transpose()?;
        info.part =
            read_part(&self.kind.rules_for_parts, object, &metadata, context)?.map(Box::new);
        Ok((metadata, info, rule_input))
    }
}
