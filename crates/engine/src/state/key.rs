//! What the engine remembers about a group between runs. A group that is up to date usually has no such state.

use super::eviction::EvictionState;
use super::large_group::PlanPause;
use crate::{Action, ActionKind};
use http::StatusCode;
use podgroup_plan::record::{FieldPath, Reference};
use podgroup_plan::{EventNote, History, PodScan, Uid, WriteRecord};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct KeyState {
    /// The result of a write is unknown, so the group is read before the next step.
    pub needs_reread: bool,
    /// A create is in flight.
    pub is_creating: bool,
    pub pod_scan: PodScanState,
    /// The next marks start after this pod, so that pods whose patch is refused cannot starve the others.
    pub last_marked: Option<Uid>,
    pub last_write: Option<Box<LastWrite>>,
    /// The fields that the API server has dropped from a write, or refused, because its CRD is too old.
    pub unsupported_fields: Vec<FieldPath>,
    /// The notes of the last plan. They have been reported, and are not reported again.
    pub notes: Vec<EventNote>,
    /// The last failure has been reported too, and is not reported again while it repeats.
    pub last_failure: Option<(ActionKind, Option<StatusCode>)>,
    /// The queue of events was full, so some of the notes or the failure above have to be reported again.
    pub has_deferred_events: bool,
    /// A write has been refused, and is retried at this time unless the group changes first.
    pub retry_turn: Option<Instant>,
    /// Since when the group has held off the scheduler's eviction of its broken gang.
    pub broken_since: Option<Instant>,
    pub plan_pause: Option<Box<PlanPause>>,
    pub dry_run: DryRunState,
    pub eviction: Option<Box<EvictionState>>,
    pub missing_group: Option<Box<MissingGroup>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum PodScanState {
    #[default]
    NotNeeded,
    /// The group waits for a list of its namespace's pods. A list that was sent before this time is too old.
    Wanted {
        since: Instant,
    },
    Done(PodScan),
}

#[derive(Clone, PartialEq)]
pub(crate) struct LastWrite {
    pub record: WriteRecord,
    pub time: Instant,
}

impl KeyState {
    /// Drops what this state holds about the cluster's pods, because a restore of etcd may have made it untrue.
    pub fn forget_pods(&mut self) {
        self.pod_scan = PodScanState::NotNeeded;
        self.plan_pause = None;
        self.broken_since = None;
        if let Some(eviction) = &mut self.eviction {
            eviction.start_over();
        }
    }

    /// Returns the part of this state that a plan reads.
    pub fn history(&self, now: Instant) -> History<'_> {
        History {
            needs_reread: self.needs_reread,
            pod_scan: match self.pod_scan {
                PodScanState::Done(scan) => Some(scan),
                _ => None,
            },
            last_write: self
                .last_write
                .as_ref()
                .map(|last| (&last.record, now.saturating_duration_since(last.time))),
            unsupported_fields: &self.unsupported_fields,
            broken_for: (self.broken_since)
                .map_or(Duration::ZERO, |since| now.saturating_duration_since(since)),
            ..History::default()
        }
    }
}

/// The writes that a dry run has reported for one group.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct DryRunState {
    pub group_write: Option<Box<Action>>,
    pub marked_pods: BTreeSet<Uid>,
}

/// Pods name another writer's group that does not exist.
#[derive(Clone, PartialEq)]
pub(crate) struct MissingGroup {
    pub since: Instant,
    pub warned: Vec<Reference>,
}
