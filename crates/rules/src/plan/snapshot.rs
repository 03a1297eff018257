//! All that is known about one group at one moment.

use crate::record::{Facts, Group, Phase, PodClass, Reference, Workload};
use crate::{Format, GroupName};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// How many members there are of each class. A plan costs a pass over the classes, never over the pods.
pub type Members = BTreeMap<Arc<PodClass>, u32>;

#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub format: &'static dyn Format,
    pub name: GroupName,
    pub members: &'a Members,
    /// Live pods that belong to this gang and sit in another group.
    pub elsewhere: u32,
    pub stored: Option<&'a Group>,
    /// The object that [`subject`] refers to.
    pub workload: Lookup<'a>,
    /// That object's Deployment.
    pub deployment: Lookup<'a>,
    /// Another ReplicaSet of that Deployment wants pods.
    pub rolling: bool,
    pub namespace_queue: Option<&'a str>,
    /// A group of this name exists in another namespace.
    pub name_taken: bool,
    /// How long it has had no live or terminating member.
    pub idle_for: Duration,
    /// We have seen a member, so the group is a served scheduler's.
    pub had_members: bool,
    pub look: Option<Look>,
}

/// What is known about a workload.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    /// There is none, or we do not read its kind.
    Unwatched,
    /// The cache of its kind is not filled yet.
    Unsynced,
    /// It is not in the cache, which may only be late.
    Unread,
    /// The server has said that it does not exist.
    Gone,
    /// `confirmed` once it was read from the server for this group.
    Found {
        workload: &'a Workload,
        confirmed: bool,
    },
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Workload> {
        match self {
            Self::Found { workload, .. } => Some(workload),
            _ => None,
        }
    }

    pub fn facts(self) -> Option<&'a Facts> {
        self.found().map(|workload| &*workload.facts)
    }

    /// It is gone, or being deleted.
    pub fn is_doomed(self) -> bool {
        matches!(self, Self::Gone) || self.found().is_some_and(|workload| workload.deleting)
    }
}

/// What a recent uncached look at all pods of the namespace showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Named,
    Unnamed,
}

/// The member that speaks for a group: a live one before others, and one whose home it is before a guest.
pub(super) fn speaker(name: GroupName, members: &Members) -> Option<&PodClass> {
    let classes = members.keys().map(|class| &**class);
    classes.min_by_key(|class| {
        (
            class.phase != Phase::Live,
            class.home != name,
            &class.origin,
            &class.workload,
        )
    })
}

/// The workload that a group's plan depends on, and that its events are about.
pub fn subject<'a>(
    name: GroupName,
    members: &'a Members,
    stored: Option<&'a Group>,
) -> Option<&'a Reference> {
    match speaker(name, members) {
        Some(class) => class.workload.as_ref(),
        None => stored?.owner.as_ref(),
    }
}

/// A group's members, counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    pub live: u32,
    /// Live members that have a node.
    pub placed: u32,
    pub terminating: u32,
    pub finished: u32,
    /// Finished members that succeeded.
    pub succeeded: u32,
}

impl Tally {
    pub fn of(members: &Members) -> Self {
        let mut tally = Self::default();
        members
            .iter()
            .for_each(|(class, count)| tally.add(class.phase, class.placed, *count));
        tally
    }

    pub fn add(&mut self, phase: Phase, placed: bool, count: u32) {
        match phase {
            Phase::Live => {
                self.live += count;
                self.placed += if placed { count } else { 0 };
            }
            Phase::Terminating => self.terminating += count,
            Phase::Succeeded | Phase::Failed => {
                self.finished += count;
                self.succeeded += if phase == Phase::Succeeded { count } else { 0 };
            }
        }
    }

    /// No member is live or terminating.
    pub fn is_idle(&self) -> bool {
        self.live + self.terminating == 0
    }
}

impl<'a> Snapshot<'a> {
    pub(super) fn live(&self) -> impl Iterator<Item = (&'a PodClass, u32)> + Clone + use<'a> {
        self.members
            .iter()
            .filter(|(class, _)| class.phase == Phase::Live)
            .map(|(class, count)| (&**class, *count))
    }
}
