//! The parts that the records of all kinds have.

use crate::keys;
use crate::name::Uid;
use crate::text::{Text, TextMap};
use crate::usage::Resources;

/// A reservation that a user has stated. The error says where it is, and why it cannot be read.
pub type StatedResources = Result<Resources, Text>;

/// A reference to an object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    /// A pod that names its workload in a label gives no UID. It then means whichever object has the name now.
    pub uid: Option<Uid>,
}

impl Reference {
    pub fn is_job(&self) -> bool {
        &*self.kind == "Job" && &*self.api_version == "batch/v1"
    }

    /// Returns whether this is one of Kubernetes' own kinds that replace every pod that ends, however it ends.
    pub fn keeps_pods_running(&self) -> bool {
        matches!(
            (&*self.api_version, &*self.kind),
            ("apps/v1", "ReplicaSet" | "StatefulSet" | "DaemonSet")
                | ("v1", "ReplicationController")
        )
    }
}

/// Those of an object's labels and annotations that a plan may read.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Metadata {
    pub labels: TextMap,
    pub annotations: TextMap,
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(|value| &**value)
    }

    /// Returns a label's value. An empty value counts as absent.
    pub fn label(&self, key: &str) -> Option<&str> {
        let value = self.labels.get(key)?;
        (!value.is_empty()).then_some(value)
    }

    /// Returns the items of the annotation `list_key`, whose value is separated by commas.
    pub fn items_of(&self, list_key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.annotation(list_key)
            .into_iter()
            .flat_map(|list| list.split(','))
    }

    pub fn lists(&self, list_key: &str, item: &str) -> bool {
        self.items_of(list_key).any(|listed| listed == item)
    }

    /// Adds an annotation to a stored group, and records it as ours. One that the group has already is left as it is.
    pub fn add_copied_annotation(&mut self, key: &str, value: &str) {
        if self.annotations.contains_key(key) {
            return;
        }
        let mut ours: Vec<_> = self
            .items_of(keys::COPIED_ANNOTATIONS)
            .chain([key])
            .collect();
        ours.sort_unstable();
        ours.dedup();
        let list = ours.join(",").into();
        self.annotations.extend([
            (key.into(), value.into()),
            (keys::COPIED_ANNOTATIONS.into(), list),
        ]);
    }
}
