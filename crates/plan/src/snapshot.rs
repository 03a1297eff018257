//! The input of a plan: everything that is known about one group at one moment.

use crate::counts::Members;
use crate::format::PlanFormat;
use crate::history::History;
use crate::name::GroupName;
use crate::record::{
    DesiredPods, JobProgress, Phase, PodClass, PodGroup, Reference, Workload, WorkloadInfo,
};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone)]
pub struct Snapshot<'a> {
    pub format: &'static dyn PlanFormat,
    pub name: GroupName,
    pub members: &'a Members,
    /// The members that have lost their node since the gang last had all its pods, as they were before.
    /// Together with the scheduled members, these all had a node at one moment.
    pub recent_losses: Option<&'a Members>,
    /// The number of live pods that belong to this gang, but are marked for another group.
    pub pods_in_other_groups: u32,
    pub stored: Option<&'a PodGroup>,
    /// The workload that [`workload_of`] refers to.
    pub workload: Lookup<'a>,
    /// What the gang's parts want, if the workload's rule has any. It takes the place of what the workload wants.
    pub pods_of_parts: Option<DesiredPods>,
    /// The owners above the workload, the nearest first.
    pub owners: Vec<(&'a Reference, Lookup<'a>)>,
    /// The number of pods that the other ReplicaSets of the workload's Deployment want.
    pub sibling_replicas: u32,
    /// Each other owner of a member, such as a Job below a rule's workload. An owner that is not here is the workload.
    pub owners_of_members: BTreeMap<&'a Reference, Lookup<'a>>,
    pub namespace_queue: NamespaceQueue<'a>,
    pub other_namespaces: NameUse,
    /// The group was deleted while it had unfinished members.
    pub was_lost: bool,
    /// How long the group has had no unfinished member.
    pub idle_for: Duration,
    /// A member has been seen, which proves that the group belongs to a served scheduler.
    pub had_members: bool,
    pub history: History<'a>,
}

impl<'a> Snapshot<'a> {
    /// Returns the pods that the workload wants in this gang, if the workload is known.
    pub(crate) fn desired_pods(&self) -> Option<&DesiredPods> {
        let stated = &self.workload.info()?.desired_pods;
        Some(self.pods_of_parts.as_ref().unwrap_or(stated))
    }

    pub(crate) fn is_rolling_out(&self) -> bool {
        self.sibling_replicas > 0
    }

    /// Returns whether someone else has given the stored group a structure. It is then left to them.
    pub(crate) fn has_hand_set_structure(&self) -> bool {
        let Some(stored) = self.stored else {
            return false;
        };
        self.format.info().structure_fields.iter().any(|path| {
            stored.spec.fields.contains_key(path) && !stored.spec.records_as_ours(*path)
        })
    }

    /// Returns what is known of one of a member's owners.
    pub(crate) fn owner(&self, reference: Option<&Reference>) -> Lookup<'a> {
        let Some(reference) = reference else {
            return Lookup::NotWatched;
        };
        self.owners_of_members
            .get(reference)
            .copied()
            .unwrap_or(self.workload)
    }

    /// Returns the progress of the Job that owns a pod, if that Job is cached.
    pub(crate) fn job_of(&self, pod: &PodClass) -> Option<JobProgress> {
        match self.owner(Some(pod.job()?)).info()?.desired_pods {
            DesiredPods::Job(progress) => Some(progress),
            _ => None,
        }
    }

    /// Returns whether a pod would still join this group if it were created now.
    pub(crate) fn is_home_of(&self, pod: &PodClass) -> bool {
        pod.desired_group == self.name
    }

    /// Returns each class of live members, with its number of pods.
    pub(crate) fn live_members(
        &self,
    ) -> impl Iterator<Item = (&'a PodClass, u32)> + Clone + use<'a> {
        let live = self
            .members
            .iter()
            .filter(|(class, _)| class.phase == Phase::Live);
        live.map(|(class, count)| (&**class, *count))
    }
}

/// What is known about a workload.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    /// There is no workload, or its kind is not watched.
    NotWatched,
    /// The cache of its kind has not synced yet.
    NotSynced,
    /// The workload is not in the cache. It may be gone, or the cache may only be behind.
    NotCached,
    /// The API server has said that the workload does not exist.
    Gone,
    Found {
        workload: &'a Workload,
        /// The workload has been read from the API server for this group, and not only from the cache.
        is_confirmed: bool,
    },
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Workload> {
        match self {
            Self::Found { workload, .. } => Some(workload),
            _ => None,
        }
    }

    pub fn info(self) -> Option<&'a WorkloadInfo> {
        self.found().map(|workload| &*workload.info)
    }

    /// Returns the reference to the workload's Deployment.
    pub fn deployment(self) -> Option<&'a Reference> {
        self.found()?.deployment()
    }

    pub fn is_gone_or_deleting(self) -> bool {
        matches!(self, Self::Gone) || self.found().is_some_and(|workload| workload.is_deleting)
    }
}

/// How other namespaces use a group's name. It matters only to a scheduler whose group names are cluster-wide.
///
/// A name appears in two namespaces when someone copies a pod together with its mark.
#[derive(Clone, Copy, Debug, Default)]
pub struct NameUse {
    /// Another namespace has a PodGroup of this name.
    pub has_group: bool,
    /// Another namespace has live pods that the name was made for.
    pub has_rightful_pods: bool,
}

/// The queue that a group's namespace names in its annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamespaceQueue<'a> {
    /// The namespace names no queue, or `queueFrom` does not look at namespaces.
    None,
    /// The namespace is not in the cache yet.
    Unknown,
    Named(&'a str),
}

/// Chooses the member whose workload and grouping stand for the whole group.
///
/// A live pod is preferred, and then a pod that would still join this group today.
/// The rest of the order only makes the choice the same each time.
pub(crate) fn representative(name: GroupName, members: &Members) -> Option<&PodClass> {
    members.keys().map(|class| &**class).min_by_key(|class| {
        let is_live = class.phase == Phase::Live;
        let belongs_here = class.desired_group == name;
        (!is_live, !belongs_here, &class.grouped_by, &class.workload)
    })
}

/// Returns the workload that a group's plan depends on, and that its events are sent to.
pub fn workload_of<'a>(
    name: GroupName,
    members: &'a Members,
    stored: Option<&'a PodGroup>,
) -> Option<&'a Reference> {
    match representative(name, members) {
        Some(class) => class.workload.as_ref(),
        None => stored?.owner.as_ref(),
    }
}
