//! The PodGroup watcher.

use crate::context::reference_to;
use crate::{Context, Observation, Watcher};
use podgroup_formats::{Admission, Format, json};
use podgroup_plan::record::{GroupSpec, PodGroup, Writer};
use podgroup_plan::{GroupName, Text, keys};
use podgroup_wire::{Collection, DecodeError, Object, ObjectMeta};
use std::collections::BTreeSet;

/// Identifies a PodGroup of ours, whether or not it exists. It is the key of the index and of the work queue.
///
/// The name comes first, so that groups of one name in different namespaces sort next to each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey {
    pub name: GroupName,
    pub format: &'static dyn Format,
    pub namespace: Text,
}

impl GroupKey {
    /// Returns the key under which the cache knows that another writer's group exists. Such a key has no entry.
    pub fn of_other_writer(format: &'static dyn Format, namespace: Text, name: &str) -> Self {
        Self {
            name: GroupName::derived(["other writer", name]),
            format,
            namespace,
        }
    }
}

/// Watches the PodGroups of one format.
#[derive(Clone, Debug, PartialEq)]
pub struct PodGroupWatcher {
    pub format: &'static dyn Format,
}

/// The spec and the phase may be any JSON, so that a group with strange ones is not taken for missing.
#[derive(serde::Deserialize)]
struct StoredGroup {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: serde_json::Value,
    #[serde(default)]
    status: serde_json::Value,
}

/// Only the existence and the shape of such a group matter, so its record hardly ever changes.
fn group_of_other_writer(
    metadata: &ObjectMeta,
    has_subgroups: bool,
    context: &mut Context,
) -> PodGroup {
    PodGroup {
        uid: metadata.uid.as_str().into(),
        is_terminating: false,
        awaits_admission: false,
        writer: Writer::Other { has_subgroups },
        owner: None,
        spec: context.group_specs.intern(GroupSpec::default()),
    }
}

impl Watcher for PodGroupWatcher {
    type Key = GroupKey;
    type Record = PodGroup;

    fn collection(&self, namespace: Option<&str>) -> Collection {
        Collection::new(
            self.format.info().api_version,
            podgroup_formats::RESOURCE,
            namespace,
        )
    }

    fn read(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<Observation<GroupKey, PodGroup>, DecodeError> {
        let StoredGroup {
            metadata,
            spec,
            status,
        } = object.json()?;
        let version = metadata.version();
        let info = self.format.info();
        if !context.settings.serves_namespace(&metadata.namespace) {
            return Ok(Observation {
                key: None,
                version,
                record: None,
            });
        }
        let namespace = context.texts.intern(metadata.namespace.as_str());
        let Some(name) = GroupName::parse(&metadata.name) else {
            let has_subgroups = json::has_structure(self.format, &spec);
            return Ok(Observation {
                key: Some(GroupKey::of_other_writer(
                    self.format,
                    namespace,
                    &metadata.name,
                )),
                version,
                record: Some(group_of_other_writer(&metadata, has_subgroups, context)),
            });
        };
        let copied_lists =
            [keys::COPIED_LABELS, keys::COPIED_ANNOTATIONS].map(|list| metadata.annotation(list));
        let copied: BTreeSet<_> = copied_lists
            .into_iter()
            .flatten()
            .flat_map(|list| list.split(','))
            .collect();
        let may_be_ours = |key: &str| {
            key.starts_with(keys::OWN_PREFIX)
                || info
                    .key_prefixes
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
                || copied.contains(key)
        };
        let spec = json::read_spec(self.format, &spec, context.metadata(&metadata, may_be_ours));
        let owner = metadata.controller().or(metadata.owner_references.first());
        let group = PodGroup {
            uid: metadata.uid.as_str().into(),
            is_terminating: metadata.is_deleting(),
            awaits_admission: self.format.admits_by_reservation()
                && self
                    .format
                    .group_status(&serde_json::json!({"status": status}))
                    .admission
                    == Admission::Pending,
            writer: if metadata
                .controller()
                .is_some_and(|owner| self.format.is_of_own_job(&owner.api_version))
            {
                Writer::SchedulersJob
            } else {
                Writer::Ours
            },
            owner: owner.map(|owner| context.intern_reference(reference_to(owner))),
            spec: context.intern_group_spec(spec),
        };
        let key = GroupKey {
            name,
            format: self.format,
            namespace,
        };
        Ok(Observation {
            key: Some(key),
            version,
            record: Some(group),
        })
    }
}
