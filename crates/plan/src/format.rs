//! What a plan needs to know about a scheduler. The `formats` crate has the implementations.

use crate::record::{FieldPath, Fields, Metadata, PodRequests};
use crate::{EventNote, QueueReason, Resources, Text, Usage};

/// The part of a scheduler's PodGroup format that decisions depend on.
pub trait PlanFormat: Sync {
    fn info(&self) -> &'static FormatInfo;

    /// Returns `spec.minResources` for pods that use this much in total.
    fn min_resources(&self, usage: &Usage) -> Resources;

    /// Returns the scheduler's own settings that the group takes from a pod and its owners.
    /// An invalid value is left out, and `notes` gets a note about it.
    fn hints(&self, _sources: &HintSources<'_>, _notes: &mut Vec<EventNote>) -> Hints {
        Hints::default()
    }
}

/// The names that a scheduler uses, and the ways in which it treats a group.
#[derive(Debug)]
pub struct FormatInfo {
    /// The format's name in the `podGroupFormats` setting.
    pub name: &'static str,
    /// The scheduler name that gets this format without an entry in `podGroupFormats`.
    pub default_scheduler: &'static str,
    pub api_version: &'static str,
    pub mark_key: MarkKey,
    /// The fields that [`Hints::fields`] may set. We own these, so a hand edit of one is undone.
    pub hint_fields: &'static [FieldPath],
    /// The labels and annotations of a pod that [`PlanFormat::hints`] reads.
    pub pod_keys: &'static [&'static str],
    /// The prefixes of the workload's labels and annotations that [`PlanFormat::hints`] reads or copies.
    pub workload_key_prefixes: &'static [&'static str],
    /// The scheduler's own annotation for a gang's size. It is read when `group-min-member` is absent.
    pub size_annotation: Option<&'static str>,
    /// The smallest `minMember` that the CRD accepts.
    pub smallest_min_member: u32,
    pub has_queues: bool,
    /// The queue to write when nothing names one. `None` leaves the choice to the CRD's default.
    pub fallback_queue: Option<&'static str>,
    /// [`PlanFormat::hints`] reads the Deployment above a ReplicaSet.
    pub reads_deployment: bool,
    /// The scheduler counts Succeeded pods towards `minMember`.
    pub counts_succeeded: bool,
    /// The scheduler evicts a running gang that has fewer pods than `minMember`.
    pub evicts_small_gangs: bool,
    /// The scheduler confuses two groups of the same name, even in different namespaces.
    pub has_cluster_wide_names: bool,
    /// The scheduler schedules an unmarked pod at once, so only the webhook can mark it in time.
    pub needs_webhook: bool,
}

/// The label or annotation in which a pod names its group.
#[derive(Clone, Copy, Debug)]
pub enum MarkKey {
    Annotation(&'static str),
    Label(&'static str),
}

impl MarkKey {
    /// Returns the field of `metadata` that holds the key.
    pub fn metadata_field(self) -> &'static str {
        match self {
            Self::Annotation(_) => "annotations",
            Self::Label(_) => "labels",
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::Annotation(key) | Self::Label(key) => key,
        }
    }
}

/// The objects that a group's hints are read from.
pub struct HintSources<'a> {
    pub pod: &'a PodRequests,
    /// The workload's metadata, which is empty when its kind is not watched.
    pub workload: &'a Metadata,
    /// The `inheritOwnerAnnotations` setting.
    pub inherit_annotations: bool,
    /// The metadata of the Deployment above a ReplicaSet, if the format reads it.
    pub deployment: Option<&'a Metadata>,
}

/// A scheduler's own settings for a group, such as its priority and topology.
#[derive(Default)]
pub struct Hints {
    pub fields: Fields,
    /// The labels and annotations to copy to the group.
    pub copied: Metadata,
    /// A queue that the scheduler's own key names. It wins over `queueFrom`.
    pub queue: Option<(Text, QueueReason)>,
}
