//! What a plan needs to know about a scheduler. The `formats` crate has the implementations.

use crate::record::{FieldPath, Fields, GroupSpec, Metadata, PodRequests};
use crate::{
    EventNote, LevelTerms, MemberCounts, Place, QueueReason, Rendered, Resources, Structure, Text,
    TextMap, Usage,
};
use std::collections::{BTreeMap, BTreeSet};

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

    /// Returns the topology fields for levels of the `topologyLevels` setting. At least one level is given.
    fn topology_of_levels(
        &self,
        _required: Option<&LevelTerms>,
        _preferred: Option<&LevelTerms>,
    ) -> Fields {
        Fields::new()
    }

    /// Returns the topology fields that the scheduler's own keys among these annotations ask for.
    fn topology_of_own_keys(&self, _annotations: &TextMap, _notes: &mut Vec<EventNote>) -> Fields {
        Fields::new()
    }

    /// Returns the field that expresses a gang's structure, which is never one of `unsupported`.
    /// `stored` are the fields of the existing group.
    fn render(
        &self,
        _structure: &Structure<'_>,
        _stored: Option<&Fields>,
        _unsupported: &BTreeSet<FieldPath>,
    ) -> Rendered {
        Rendered::default()
    }

    /// Returns the sub-group that a pod has to name in a group with these fields. It names `current` now.
    fn subgroup_of(
        &self,
        _place: Place<'_>,
        current: Option<&Text>,
        _fields: &Fields,
    ) -> Option<Text> {
        current.cloned()
    }

    /// Lowers each sub-group's minimum to its live pods, if the scheduler would otherwise evict them.
    fn lower_subgroups(&self, _fields: &mut Fields, _live_by_subgroup: &BTreeMap<&str, u32>) {}

    /// Changes a desired group wherever writing it would make the scheduler evict or ignore the group's pods.
    /// Every group that has live members passes through here last, whatever has led to it.
    fn protect_pods(&self, _desired: &mut GroupSpec, _group: &GroupInUse<'_>) {}
}

/// A group as it is before a write, with its live members.
pub struct GroupInUse<'a> {
    pub stored: Option<&'a GroupSpec>,
    /// The live members, by the sub-group that they name.
    pub pods: BTreeMap<Option<&'a str>, MemberCounts>,
    /// A rule gives the members roles, so the waiting ones are labelled to fit whatever is written.
    pub has_roles: bool,
    pub has_hand_set_structure: bool,
    /// The CRD has refused or dropped a structure of this group.
    pub is_structure_refused: bool,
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
    /// The fields that we always own, so that a hand edit of one is undone.
    pub hint_fields: &'static [FieldPath],
    /// The fields that a user may also set by hand. We remove one only if the group records that we wrote it.
    pub optional_fields: &'static [FieldPath],
    /// If someone else has set this field, we write nothing beside it, because the two could not hold together.
    pub exclusive_field: Option<FieldPath>,
    /// The fields that [`PlanFormat::render`] may set. If someone else has set one, the group's structure is theirs.
    pub structure_fields: &'static [FieldPath],
    /// The label in which a pod names its sub-group.
    pub subgroup_label: Option<&'static str>,
    /// A pod with this annotation is in a gang that the scheduler forms by itself, which a mark would replace.
    pub own_gang_annotation: Option<&'static str>,
    /// The annotations that keep a group a gang after it has started once, unless someone has given them other values.
    /// They also make the scheduler slow to retry spare pods, so a gang that has any does without them.
    pub gang_annotations: &'static [(&'static str, &'static str)],
    /// The labels and annotations of a pod that [`PlanFormat::hints`] reads.
    pub pod_keys: &'static [&'static str],
    /// The prefixes of the workload's labels and annotations that [`PlanFormat::hints`] reads or copies.
    pub workload_key_prefixes: &'static [&'static str],
    /// The scheduler's own annotation for a gang's size. It is read when `group-min-member` is absent.
    pub size_annotation: Option<&'static str>,
    /// On workloads of these kinds, `size_annotation` counts roles and not pods.
    pub kinds_sized_in_roles: &'static [&'static str],
    /// The smallest `minMember` that the CRD accepts.
    pub smallest_min_member: u32,
    pub has_min_resources: bool,
    /// The scheduler checks `minResources` against the queue when it admits the group, and holds that quota for it.
    pub admits_by_reservation: bool,
    pub has_queues: bool,
    /// The scheduler's own label for a pod's queue.
    pub queue_label: Option<&'static str>,
    /// The queue that the CRD gives to a group that names none.
    pub crd_default_queue: Option<&'static str>,
    pub has_topology: bool,
    /// The scheduler's own topology keys on the pods win over those on the workload.
    pub prefers_topology_of_pods: bool,
    /// The queue to write when nothing names one. `None` leaves the choice to the CRD's default.
    pub fallback_queue: Option<&'static str>,
    /// [`PlanFormat::hints`] reads the Deployment above a ReplicaSet.
    pub reads_deployment: bool,
    /// The scheduler counts Succeeded pods towards `minMember`.
    pub counts_succeeded: bool,
    /// The scheduler evicts a running gang that has fewer pods than `minMember`.
    pub evicts_small_gangs: bool,
    /// When a group is deleted and created again, the scheduler knows none of its pods until each has been changed.
    pub forgets_pods_of_deleted_group: bool,
    /// The scheduler confuses two groups of the same name, even in different namespaces.
    pub has_cluster_wide_names: bool,
    /// The scheduler schedules an unmarked pod at once, so only the webhook can mark it in time.
    pub needs_webhook: bool,
}

impl FormatInfo {
    pub fn is_same_queue(&self, one: Option<&str>, other: Option<&str>) -> bool {
        one.or(self.crd_default_queue) == other.or(self.crd_default_queue)
    }

    /// Returns whether a field is ours only on a group that records it as ours.
    pub fn may_be_hand_set(&self, path: &FieldPath) -> bool {
        self.optional_fields.contains(path) || self.structure_fields.contains(path)
    }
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
}

/// A scheduler's own settings for a group, such as its priority.
#[derive(Default)]
pub struct Hints {
    pub fields: Fields,
    /// The labels and annotations to copy to the group.
    pub copied: Metadata,
    /// A queue that the scheduler's own key names. It wins over `queueFrom`.
    pub queue: Option<(Text, QueueReason)>,
    /// A queue that the scheduler's own grouper would derive. It counts only where `queueFrom` finds none.
    pub derived_queue: Option<(Text, QueueReason)>,
}
