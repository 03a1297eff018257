//! One version of a stored object, and what its fields say.

use crate::Scheduler;
use crate::workload::{MIN_MEMBER, PAUSED, Slot, Workload};
use podgroup_wire::Object;
use serde_json::Value;

pub struct Revision {
    pub resource: &'static str,
    pub namespace: &'static str,
    /// The slot that a pod's label names.
    pub slot: Slot,
    pub version: u64,
    /// This version records the object's deletion.
    pub is_deleted: bool,
    pub value: Value,
    pub encoded: Object,
    facts: Facts,
}

/// The fields that the oracle and the models read most. Looking them up in the JSON would double a history's time.
struct Facts {
    name: String,
    uid: String,
    owner_uid: Option<String>,
    mark: Option<String>,
    is_terminating: bool,
    is_scheduled: bool,
    has_succeeded: bool,
    has_failed: bool,
    gpus: u64,
}

impl Facts {
    fn of(value: &Value, scheduler: &Scheduler) -> Self {
        let (metadata, spec) = (&value["metadata"], &value["spec"]);
        let text = |value: &Value| value.as_str().map(String::from);
        let (field, key) = scheduler.mark;
        let gpus = spec["containers"][0]["resources"]["requests"]["cpu"].as_str();
        Self {
            name: text(&metadata["name"]).unwrap_or_default(),
            uid: text(&metadata["uid"]).unwrap_or_default(),
            owner_uid: text(&metadata["ownerReferences"][0]["uid"]),
            mark: text(&metadata[field][key]),
            is_terminating: metadata["deletionTimestamp"].is_string(),
            is_scheduled: spec["nodeName"].is_string(),
            has_succeeded: value["status"]["phase"] == "Succeeded",
            has_failed: value["status"]["phase"] == "Failed",
            gpus: gpus.and_then(|text| text.parse().ok()).unwrap_or(0),
        }
    }
}

impl Revision {
    pub fn new(
        scheduler: &Scheduler,
        resource: &'static str,
        namespace: &'static str,
        version: u64,
        mut value: Value,
        is_deleted: bool,
    ) -> Self {
        value["metadata"]["resourceVersion"] = version.to_string().into();
        let label = value["metadata"]["labels"]["slot"].as_str();
        let slot = Slot::ALL
            .into_iter()
            .find(|slot| label == Some(slot.name()));
        Self {
            slot: slot.unwrap_or(Slot::Bare),
            resource,
            namespace,
            version,
            is_deleted,
            encoded: Object::from(&value),
            facts: Facts::of(&value, scheduler),
            value,
        }
    }

    pub fn name(&self) -> &str {
        &self.facts.name
    }

    pub fn uid(&self) -> &str {
        &self.facts.uid
    }

    pub fn owner_uid(&self) -> Option<&str> {
        self.facts.owner_uid.as_deref()
    }

    pub fn has_roles(&self) -> bool {
        let kind = self.value["metadata"]["ownerReferences"][0]["kind"].as_str();
        matches!(kind, Some("Pipeline" | "Serving" | "ModelService"))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"][key].as_str()
    }

    pub fn is_terminating(&self) -> bool {
        self.facts.is_terminating
    }

    /// Returns the `group-min-member` annotation of a workload, or of a named gang's pod.
    pub fn declared_size(&self) -> u64 {
        self.annotation(MIN_MEMBER)
            .and_then(|text| text.parse().ok())
            .unwrap_or(1)
    }

    // The next two are for workloads.

    pub fn replicas(&self) -> u64 {
        self.value["spec"]["replicas"].as_u64().unwrap_or(0)
    }

    pub fn succeeded_count(&self) -> u64 {
        self.value["status"]["succeeded"].as_u64().unwrap_or(0)
    }

    // The next two are for groups.

    pub fn min_member(&self) -> u64 {
        self.value["spec"]["minMember"].as_u64().unwrap_or(0)
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(PAUSED) == Some("true")
    }

    // The rest are for pods.

    pub fn workload(&self) -> Workload {
        Workload {
            namespace: self.namespace,
            slot: self.slot,
        }
    }

    /// Returns the name of the group that the pod names.
    pub fn mark(&self) -> Option<&str> {
        self.facts.mark.as_deref()
    }

    pub fn has_succeeded(&self) -> bool {
        self.facts.has_succeeded
    }

    pub fn has_finished(&self) -> bool {
        self.has_succeeded() || self.facts.has_failed
    }

    pub fn is_live(&self) -> bool {
        !self.has_finished() && !self.is_terminating()
    }

    pub fn is_scheduled(&self) -> bool {
        self.facts.is_scheduled
    }

    pub fn is_running(&self) -> bool {
        !self.is_deleted && self.is_live() && self.is_scheduled()
    }

    pub fn is_pending(&self) -> bool {
        self.is_live() && !self.is_scheduled()
    }

    pub fn holds_node(&self) -> bool {
        self.is_scheduled() && !self.has_finished()
    }

    pub fn is_refused(&self) -> bool {
        self.value["status"]["conditions"][0]["reason"] == "Unschedulable"
    }

    pub fn gpus(&self) -> u64 {
        self.facts.gpus
    }
}
