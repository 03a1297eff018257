//! The namespace watcher. It runs only when `queueFrom` lists `namespace`.

use crate::{Context, Observation, Watcher};
use podgroup_plan::{Text, keys};
use podgroup_wire::{Collection, DecodeError, Encoding, Object};

#[derive(Clone, Debug, PartialEq)]
pub struct NamespaceWatcher;

#[derive(Clone, PartialEq)]
pub struct NamespaceRecord {
    pub queue: Option<Text>,
}

impl Watcher for NamespaceWatcher {
    type Key = Text;
    type Record = NamespaceRecord;

    /// A single namespace is selected by name, which RBAC can grant without showing the others.
    fn collection(&self, namespace: Option<&str>) -> Collection {
        let all = Collection::new("v1", "namespaces", None).encoded_as(Encoding::MetadataAsJson);
        match namespace {
            Some(name) => all.with_field("metadata.name", name),
            None => all,
        }
    }

    fn read(
        &self,
        object: &Object,
        _: &mut Context,
    ) -> Result<Observation<Text, NamespaceRecord>, DecodeError> {
        let metadata = object.metadata()?;
        let record = NamespaceRecord {
            queue: metadata.annotation(keys::QUEUE).map(Text::from),
        };
        Ok(Observation {
            key: Some(metadata.name.as_str().into()),
            version: metadata.version(),
            record: Some(record),
        })
    }
}
