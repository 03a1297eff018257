//! What a plan needs of a scheduler. The `formats` crate has the implementations, and with them every quirk.

use crate::counts::MemberCounts;
use crate::event::EventNote;
use crate::gang::{Gang, Need};
use crate::hints::{HintSources, Hints};
use crate::policy::LevelTerms;
use crate::reasons::SizeReason;
use crate::record::{FieldPath, Fields, GroupSpec, LabelEdit, PodClass, PodGroup};
use crate::segments::Segments;
use crate::text::{Text, TextMap};
use crate::usage::{Resources, Usage};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The part of a scheduler's PodGroup format that decisions depend on.
pub trait PlanFormat: Sync {
    fn info(&self) -> &'static FormatInfo;

    /// Writes a gang's size, its reservation and its structure into `spec`, which has its other values already.
    /// Every write of a group that has live members comes from here.
    fn render(
        &self,
        draft: &Draft<'_>,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Rendered;

    /// Changes the stored `spec` of a group that has no live member, so that it is ready for the pods that come next.
    fn render_idle(&self, idle: &IdleGang<'_>, spec: &mut GroupSpec);

    /// Returns `spec.minResources` for pods that use this much in total.
    fn min_resources(&self, usage: &Usage) -> Resources;

    /// Returns the number of pods that a stored group waits for, unless its `minMember` means something else.
    fn size_of(&self, stored: &GroupSpec) -> Option<u32> {
        Some(stored.min_member)
    }

    /// Returns the scheduler's own settings that the group takes from a pod and its owners.
    /// An invalid value is left out, and `notes` gets a note about it.
    fn hints(&self, _sources: &HintSources<'_>, _notes: &mut Vec<EventNote>) -> Hints {
        Hints::default()
    }

    /// Returns the reader of the scheduler's topology, if it has any.
    fn topology(&self) -> Option<&dyn TopologyFormat> {
        None
    }

    /// Returns whether a live pod that names its group already may still need a [`LabelEdit`].
    fn may_relabel(&self, _pod: &PodClass) -> bool {
        false
    }

    /// Returns the change that a live pod needs in order to fit `spec`, which `stored` is about to have.
    /// `role` is the name of the pod's role, as its rule spells it, and `segments` are those that the group has for it.
    fn relabel(
        &self,
        _pod: &PodClass,
        _role: Option<&str>,
        _segments: Option<&Segments>,
        _spec: &GroupSpec,
        _stored: Option<&PodGroup>,
    ) -> Option<LabelEdit> {
        None
    }

    /// Returns whether the scheduler checks and counts a group in a queue that a patch has given it.
    fn notices_patched_queue(&self) -> bool {
        true
    }

    /// Returns whether the scheduler itself evicts a running gang that is below a minimum.
    fn evicts_broken_gangs(&self) -> bool {
        false
    }
}

/// How a scheduler is told to keep pods close together.
pub trait TopologyFormat {
    /// Returns the fields for levels of the `topologyLevels` setting. At least one level is given.
    fn of_levels(&self, required: Option<&LevelTerms>, preferred: Option<&LevelTerms>) -> Fields;

    /// Returns the fields that the scheduler's own keys among these annotations ask for.
    fn of_own_keys(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Fields;

    /// Returns the fields that the scheduler's own keys on a role's pods ask for that role alone.
    fn of_one_role(&self, _annotations: &TextMap, _notes: &mut Vec<EventNote>) -> Fields {
        Fields::new()
    }

    /// Returns the scheduler's own annotations that ask for segments. The first gives their size.
    fn segment_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns the fields that the scheduler's own keys ask for each segment. An earlier map's value wins.
    fn of_own_segment_keys(
        &self,
        _annotations: &[&TextMap],
        _notes: &mut Vec<EventNote>,
    ) -> Fields {
        Fields::new()
    }

    /// Chooses between what the scheduler's own keys ask for on the pods, and on the workload.
    fn choose(&self, on_pods: Option<Fields>, on_workload: Option<Fields>) -> Option<Fields>;
}

/// All that a format needs in order to render a gang that has live members.
pub struct Draft<'a> {
    pub gang: &'a Gang<'a>,
    /// Each class of the gang's live members, with its number of pods.
    pub live_members: &'a [(&'a PodClass, u32)],
    pub reservation: &'a Reservation<'a>,
    pub stored: Option<&'a PodGroup>,
    /// Someone else has given the stored group a structure, which is then left to them.
    pub has_hand_set_structure: bool,
    /// The CRD has refused or dropped these fields for this group, or the settings switch them off.
    pub unusable_fields: &'a BTreeSet<FieldPath>,
    /// No workload that the controller watches covers the pods, as after their rule has been switched off.
    pub may_have_lost_rule: bool,
    /// The group is being created again for the pods that need it, and may be updated afterwards.
    pub is_repair: bool,
    /// How long each plan has had [`Rendered::broken_gang_may_wait`], without a break.
    pub broken_for: Duration,
    pub partial_gang_timeout: Option<Duration>,
}

/// What a gang asks its queue for.
#[derive(Default)]
pub struct Reservation<'a> {
    /// The amounts that the user has stated, which are written as they are.
    pub stated: Option<&'a Resources>,
    /// Another gang has reserved for these pods. If they asked again, a full queue would never admit them.
    pub is_made_elsewhere: bool,
    /// What the current stage uses, with the roles that join it once it runs.
    pub current_stage: Usage,
    /// The most that the workload can use of each resource at any one time.
    pub all_stages: Usage,
    /// The notes for a user whose scheduler has reservations.
    pub notes: Vec<EventNote>,
}

/// What a format has made of a gang.
#[derive(Default)]
pub struct Rendered {
    /// Why `minMember` is not simply the gang's size.
    pub size_reason: Option<SizeReason>,
    /// How many pods `minResources` covers, or would cover.
    pub reserved_pods: u32,
    /// The gang's needs that the scheduler will meet in full.
    pub met: BTreeSet<Need>,
    /// The segments that the group has, by the name of their role.
    pub segments: BTreeMap<Text, Segments>,
    /// The scheduler holds the gang's pods back only until it has started once.
    pub is_gang_only_once: bool,
    /// The gang is broken, and its group holds the scheduler's own eviction off for this much longer.
    pub broken_gang_may_wait: Option<Duration>,
}

/// A gang that has no live member.
pub struct IdleGang<'a> {
    pub counts: MemberCounts,
    /// The group is that of a named gang, whose next run may have any size.
    pub is_named: bool,
    /// The next wave, stage or run, if more pods are expected.
    pub next: Option<&'a Gang<'a>>,
    /// No workload is known to create more pods, and the garbage collector will not take the group either.
    pub has_no_pods_to_come: bool,
}

/// The names that a scheduler uses.
#[derive(Debug)]
pub struct FormatInfo {
    /// The format's name in the `podGroupFormats` setting.
    pub name: &'static str,
    /// The scheduler name that gets this format without an entry in `podGroupFormats`.
    pub default_scheduler: &'static str,
    pub api_version: &'static str,
    pub keys: SchedulerKeys,
    /// The fields that we always own, so that a hand edit of one is undone.
    pub hint_fields: &'static [FieldPath],
    /// The fields that a user may also set by hand. We remove one only if the group records that we wrote it.
    pub optional_fields: &'static [FieldPath],
    /// The fields that hold a gang's structure. If someone else has set one, the group's structure is theirs.
    pub structure_fields: &'static [FieldPath],
    /// The keys in which a pod names its sub-group. We write all of them, and the first that a pod has counts.
    pub subgroup_keys: &'static [MarkKey],
    /// A pod with one of these is in a gang that the scheduler forms by itself, which a mark would replace.
    pub own_gang_keys: &'static [MarkKey],
    /// The labels and annotations of a pod that the format reads.
    pub pod_keys: &'static [&'static str],
    /// The prefixes of the labels and annotations that the format reads or writes on workloads and groups.
    pub key_prefixes: &'static [&'static str],
    pub queues: Option<Queues>,
    /// The scheduler confuses two groups of the same name, even in different namespaces.
    pub has_cluster_wide_names: bool,
    /// The scheduler schedules an unmarked pod at once, so only the webhook can mark it in time.
    pub needs_webhook: bool,
}

/// The keys by which users tell a scheduler about their gangs.
#[derive(Debug)]
pub struct SchedulerKeys {
    pub mark: MarkKey,
    /// The scheduler's own annotation for a gang's size. It is read when `group-min-member` is absent.
    pub size: Option<&'static str>,
    /// On workloads of these kinds, that annotation counts roles and not pods.
    pub kinds_sized_in_roles: &'static [&'static str],
}

#[derive(Debug)]
pub struct Queues {
    /// The scheduler's own label for a queue, and then the names that it has had before.
    pub labels: &'static [&'static str],
    /// The queue that the CRD gives to a group that names none.
    pub crd_default: Option<&'static str>,
    /// The queue to write when nothing names one. `None` leaves the choice to the CRD's default.
    pub fallback: Option<&'static str>,
}

impl FormatInfo {
    pub fn is_same_queue(&self, one: Option<&str>, other: Option<&str>) -> bool {
        let default = self.queues.as_ref().and_then(|queues| queues.crd_default);
        one.or(default) == other.or(default)
    }

    /// Returns the fields that an older CRD may lack.
    pub fn fields_of_newer_crds(&self) -> impl Iterator<Item = FieldPath> {
        self.structure_fields
            .iter()
            .chain(self.optional_fields)
            .copied()
    }

    /// Returns whether a field is ours only on a group that records it as ours.
    pub fn may_be_hand_set(&self, path: &FieldPath) -> bool {
        self.optional_fields.contains(path) || self.structure_fields.contains(path)
    }
}

/// A label or an annotation in which a pod names its group, or a part of it.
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
