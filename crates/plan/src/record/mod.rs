//! Records: the few fields that are kept of each watched object.
//!
//! Records compare by value. So equal ones can share memory, and an event that leaves one unchanged costs no work.

mod pod;
mod podgroup;
mod role;
mod workload;

pub use pod::{GroupedBy, Mark, Phase, PodClass, PodRequests};
pub use podgroup::{FieldPath, FieldValue, Fields, GroupSpec, PodGroup, Writer};
pub use role::{Role, RoleLabels, RoleSet, Start};
pub use workload::{DesiredPods, FailureBudget, JobProgress, RuleInput, Workload, WorkloadInfo};

use crate::{Resources, Text, TextMap, Uid};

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
}
