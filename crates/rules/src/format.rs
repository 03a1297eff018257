//! What differs from one gang scheduler to the next.

use crate::record::{Fields, Metadata, Reference, Shape};
use crate::{Notice, Resources, Text, Usage};
use std::cmp::Ordering;
use std::fmt;

/// One scheduler's PodGroup.
pub trait Format: Sync {
    fn contract(&self) -> &'static Contract;

    /// `spec.minResources` for pods that use this much.
    fn min_resources(&self, usage: &Usage) -> Resources;

    /// What the group takes from a member and its owners. An invalid hint is left out, with a notice.
    fn hints(&self, _sources: &Sources<'_>, _notices: &mut Vec<Notice>) -> Hints {
        Hints::default()
    }
}

/// A scheduler's names and habits.
#[derive(Debug)]
pub struct Contract {
    /// The name in `podGroupFormats`.
    pub name: &'static str,
    /// The scheduler name that has this format without being configured.
    pub usual_scheduler: &'static str,
    pub api_version: &'static str,
    pub mark: Mark,
    /// The paths under `spec` that [`Hints::fields`] may hold. We own them.
    pub fields: &'static [&'static str],
    /// The labels and annotations of a pod that `hints` reads.
    pub pod_keys: &'static [&'static str],
    /// The prefixes of an owner's labels and annotations that `hints` reads or writes.
    pub owner_prefixes: &'static [&'static str],
    /// The scheduler's own annotation for a gang's size, read when ours is absent.
    pub size_annotation: Option<&'static str>,
    pub smallest_min_member: u32,
    /// The API version of its queues, if it has any.
    pub queue_api_version: Option<&'static str>,
    /// The queue when nothing names one. `None` leaves it to the server.
    pub fallback_queue: Option<&'static str>,
    /// `hints` reads a ReplicaSet's Deployment.
    pub reads_deployment: bool,
    /// Pods that have succeeded count towards `minMember`.
    pub counts_succeeded: bool,
    /// A running gang below `minMember` is evicted.
    pub evicts_small_gangs: bool,
    /// Groups are told apart by name alone.
    pub cluster_wide_names: bool,
    /// A pod without a mark is placed alone, at once.
    pub needs_mark_at_birth: bool,
}

/// Where a pod names its group.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Annotation(&'static str),
    Label(&'static str),
}

impl Mark {
    /// The map in `metadata`, and the key in it.
    pub fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Annotation(key) => ("annotations", key),
            Self::Label(key) => ("labels", key),
        }
    }
}

pub struct Sources<'a> {
    pub pod: &'a Shape,
    /// Empty when the owner is not read.
    pub owner: &'a Metadata,
    /// Whether the owner's annotations may be used.
    pub inherit: bool,
    /// A ReplicaSet's Deployment, for formats that read it.
    pub deployment: Option<(&'a Reference, &'a Metadata)>,
}

#[derive(Default)]
pub struct Hints {
    pub fields: Fields,
    pub copied: Metadata,
    /// A queue that wins over `queueFrom`, and where it came from.
    pub queue: Option<(Text, &'static str)>,
}

impl fmt::Debug for dyn Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.contract().name)
    }
}

impl PartialEq for dyn Format {
    fn eq(&self, other: &Self) -> bool {
        self.contract().name == other.contract().name
    }
}

impl Eq for dyn Format {}

impl PartialOrd for dyn Format {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for dyn Format {
    fn cmp(&self, other: &Self) -> Ordering {
        self.contract().name.cmp(other.contract().name)
    }
}
