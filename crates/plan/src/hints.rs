//! A scheduler's own settings for a group, and the objects that its format reads them from.

use crate::reasons::QueueReason;
use crate::record::{Fields, Metadata, PodRequests};
use crate::text::Text;

/// The objects that a group's hints are read from.
pub struct HintSources<'a> {
    /// The member that stands for the gang.
    pub pod: &'a PodRequests,
    /// What all the gang's pods ask for, in the order in which a value is looked for.
    /// A template stands in for a role without pods, so no value depends on which pod was seen first.
    pub pods: &'a [&'a PodRequests],
    /// The metadata of the workload and of the owners above it, the nearest first.
    pub owners: &'a [&'a Metadata],
    /// The `inheritOwnerAnnotations` setting.
    pub inherit_annotations: bool,
    pub is_of_deployment: bool,
    /// The priority class that the workload names for its operator.
    pub stated_priority_class: Option<&'a Text>,
    /// The priority class of the pods that have the highest priority.
    pub highest_priority_class: Option<&'a Text>,
}

impl<'a> HintSources<'a> {
    pub fn pod_metadata(&self) -> impl Iterator<Item = &'a Metadata> + use<'a> {
        self.pods.iter().map(|pod| &pod.metadata)
    }

    /// Looks for a label on the topmost owner first, and on the pods last.
    pub fn topmost_label(&self, key: &str) -> Option<&'a str> {
        let owners = self.owners.iter().rev().copied();
        let mut objects = owners.chain(self.pod_metadata());
        objects.find_map(|metadata| metadata.label(key))
    }
}

/// A scheduler's own settings for a group, such as its priority.
#[derive(Default)]
pub struct Hints {
    pub fields: Fields,
    /// The labels and annotations to copy to the group.
    pub copied: Metadata,
    /// A queue that the scheduler's own grouper would derive. It counts only where `queueFrom` finds none.
    pub derived_queue: Option<(Text, QueueReason)>,
}
