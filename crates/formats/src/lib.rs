//! Everything that is particular to one gang scheduler: its PodGroup, its hints, its status, its queues and its CRD.
//!
//! Guarantees:
//! - No other crate names a scheduler's API group, status fields or queue fields.
//!   Three of Volcano's annotations are read for every scheduler, so `plan` has their keys.
//! - Reading a stored object never fails. A value that makes no sense reads as absent, or as one to be replaced.
//!
//! `docs/contributing/architecture.md` lists the steps to add a scheduler.

mod coscheduling;
mod crd;
pub mod json;
mod kai;
mod koordinator;
mod parts;
mod segments;
mod selector;
mod sizing;
mod status;
mod subgroup_name;
mod topology_level;
mod volcano;

pub use coscheduling::Coscheduling;
pub use crd::Crd;
pub use kai::Kai;
pub use koordinator::Koordinator;
pub use parts::{Domains, Instance, LabelledNode, Level, Part, PartMembers, Parts};
pub use selector::{Labels, Requirement, Selector};
pub use status::{Admission, ClosedQueue, GroupStatus, QueueStatus, Refusal};
pub use topology_level::TopologyLevel;
pub use volcano::Volcano;

use podgroup_plan::record::PodClass;
use podgroup_plan::{EventNote, EventReason, MemberCounts, PlanFormat, quoted};
use serde_json::Value;
use std::cmp::Ordering;
use std::fmt;

/// The kind of every format's object.
pub const KIND: &str = "PodGroup";
/// The resource of every format's object, as in URLs and RBAC rules.
pub const RESOURCE: &str = "podgroups";

/// One scheduler's PodGroup. [`PlanFormat`] is the part that needs no JSON.
pub trait Format: PlanFormat {
    /// Returns a CRD for clusters that do not have the scheduler's own.
    fn crd(&self) -> Crd;

    /// Reads what the scheduler has reported in a stored group.
    fn group_status(&self, group: &Value) -> GroupStatus;

    /// Returns whether the scheduler checks `minResources` against the queue when it admits a group, and holds that quota.
    fn admits_by_reservation(&self) -> bool {
        false
    }

    /// Returns how many of a group's pods could count towards its `minMember`.
    fn pods_towards_size(&self, counts: MemberCounts) -> u32 {
        counts.live
    }

    /// Returns whether a group belongs to the scheduler's own kind of job, given the API version of its owner.
    fn is_of_own_job(&self, _owner_api_version: &str) -> bool {
        false
    }

    /// Returns whether a pod has a sub-group label that we would give it, and that would hide it in a flat group.
    fn has_our_subgroup_label(&self, _pod: &PodClass) -> bool {
        false
    }

    /// Returns the API version of the scheduler's cluster-scoped `queues`, if it has any.
    fn queue_api_version(&self) -> Option<&'static str> {
        None
    }

    /// Reads a stored queue.
    fn queue_status(&self, _queue: &Value) -> QueueStatus {
        QueueStatus::default()
    }

    /// Reads what the scheduler has said in a pod's condition, a group's condition or a group's event.
    fn read_refusal<'a>(&self, message: &'a str) -> Refusal<'a> {
        Refusal::Other(message)
    }

    /// Reads the sub-groups and the topology that a stored group's `spec` asks for.
    fn parts(&self, _spec: &Value) -> Parts {
        Parts::default()
    }

    /// Returns the API version and the resource of the cluster-scoped objects that describe the topology.
    fn topology_resource(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// Returns each node's domain at a level, or `None` if those objects do not define the level.
    fn domains(
        &self,
        _level: &Level,
        _objects: &[Value],
        _nodes: &[LabelledNode<'_>],
    ) -> Option<Domains> {
        None
    }
}

pub static ALL: [&dyn Format; 4] = [&Volcano, &Coscheduling, &Koordinator, &Kai];

pub fn by_name(name: &str) -> Option<&'static dyn Format> {
    ALL.into_iter().find(|format| format.info().name == name)
}

/// Returns the format of a scheduler that the `podGroupFormats` setting does not list.
pub fn default_for(scheduler: &str) -> &'static dyn Format {
    let known = ALL
        .into_iter()
        .find(|format| format.info().default_scheduler == scheduler);
    known.unwrap_or(&Volcano)
}

fn invalid_hint(key: &str, value: &str, valid_values: &str) -> EventNote {
    EventReason::InvalidHint.note(format!(
        "{key} is {}, which is ignored; set it to {valid_values}",
        quoted(value)
    ))
}

// Formats are parts of map keys, so they print and compare by name.

impl fmt::Debug for dyn Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info().name)
    }
}

impl PartialEq for dyn Format {
    fn eq(&self, other: &Self) -> bool {
        self.info().name == other.info().name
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
        self.info().name.cmp(other.info().name)
    }
}
