//! A PodGroup of any writer, as the commands see it.

use podgroup_formats::{Format, GroupStatus, json};
use podgroup_plan::record::{GroupSpec, Metadata};
use podgroup_plan::{GroupName, Text, keys};
use podgroup_watchers::{GroupKey, Membership};
use podgroup_wire::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

/// Identifies a group, which may be another writer's and so have any name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupId {
    pub namespace: Text,
    pub name: Text,
    pub format: &'static dyn Format,
}

impl GroupId {
    pub fn new(format: &'static dyn Format, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            format,
        }
    }

    pub fn of_pod(pod: &ObjectMeta, membership: &Membership<'_>) -> Self {
        Self::new(membership.format, &pod.namespace, &membership.group_name())
    }

    /// Returns the group's key in the index, or `None` for another writer's group.
    pub fn key(&self) -> Option<GroupKey> {
        Some(GroupKey {
            name: GroupName::parse(&self.name)?,
            format: self.format,
            namespace: self.namespace.clone(),
        })
    }
}

pub struct StoredGroup {
    /// The whole object without its managed fields, for `-o json`.
    pub object: Value,
    pub metadata: ObjectMeta,
    pub spec: GroupSpec,
    pub status: GroupStatus,
}

impl StoredGroup {
    pub fn new(format: &dyn Format, mut object: Value) -> Option<Self> {
        object
            .get_mut("metadata")?
            .as_object_mut()?
            .remove("managedFields");
        Some(Self {
            metadata: ObjectMeta::deserialize(&object["metadata"]).ok()?,
            spec: json::read_spec(format, &object["spec"], Metadata::default()),
            status: format.group_status(&object),
            object,
        })
    }

    pub fn is_paused(&self) -> bool {
        self.metadata.annotation(keys::PAUSED) == Some("true")
    }

    /// Returns its first owner, such as `Job/train`.
    pub fn owner(&self) -> Option<String> {
        self.metadata
            .owner_references
            .first()
            .map(|owner| format!("{}/{}", owner.kind, owner.name))
    }
}
