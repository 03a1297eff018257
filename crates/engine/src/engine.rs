//! The engine's state, and the way from a watch event through the index into the work queue.

use crate::key_state::KeyState;
use crate::workers::Workers;
use crate::{Lane, Report};
use podgroup_config::Settings;
use podgroup_index::{Caches, Index, SourceId};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, EventReason, Plan, Policy, Snapshot, Text};
use podgroup_queue::{Backoff, Outcome, Queue, QueueKey};
use podgroup_watchers::GroupKey;
use podgroup_wire::{DecodeError, Object, ResourceVersion, WatchEvent};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RETRY: Backoff = Backoff {
    first: Duration::from_millis(25),
    longest: Duration::from_secs(15),
};

#[derive(Clone, Copy)]
pub struct Options {
    /// The largest number of requests in flight.
    pub workers: usize,
    /// Each write is reported instead of sent.
    pub dry_run: bool,
    /// This is [`podgroup_plan::plan`], except in tests that show that the simulation catches a wrong plan.
    pub planner: fn(&Snapshot<'_>, &Policy) -> Plan,
}

impl Options {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            dry_run: false,
            planner: podgroup_plan::plan,
        }
    }
}

/// A group in the work queue. Its namespace is its tenant, so namespaces take turns.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuedGroup(pub GroupKey);

impl QueueKey for QueuedGroup {
    type Tenant = Text;

    fn tenant(&self) -> &Text {
        &self.0.namespace
    }
}

/// A run whose requests are in flight.
#[derive(Clone)]
pub(crate) struct Run {
    pub pending_requests: usize,
    /// The worst outcome of the requests that have ended.
    pub outcome: Outcome,
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) index: Index,
    pub(crate) options: Options,
    pub(crate) queue: Queue<QueuedGroup>,
    pub(crate) workers: Workers,
    /// Only the leader plans. A standby keeps its index up to date, and queues nothing.
    pub(crate) is_leader: bool,
    pub(crate) runs: BTreeMap<GroupKey, Run>,
    pub(crate) key_states: BTreeMap<GroupKey, KeyState>,
    /// When each namespace's pod list was sent, while it is in flight.
    pub(crate) pod_lists: BTreeMap<Text, Instant>,
    /// The API server has asked us to send nothing before this time.
    pub(crate) paused_until: Option<Instant>,
    pub(crate) reports: Vec<Report>,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, options: Options) -> Self {
        Self {
            index: Index::new(settings),
            options,
            queue: Queue::new(RETRY),
            workers: Workers::new(options.workers),
            is_leader: false,
            runs: BTreeMap::new(),
            key_states: BTreeMap::new(),
            pod_lists: BTreeMap::new(),
            paused_until: None,
            reports: Vec::new(),
        }
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Passes the webhook's question to [`Index::subgroup_for_new_pod`].
    pub fn subgroup_for_new_pod(&mut self, scheduler: &str, pod: &Object) -> Option<Text> {
        self.index.subgroup_for_new_pod(scheduler, pod)
    }

    pub fn prune_interned(&mut self) {
        self.index.prune_interned();
    }

    /// Passes a watch event to [`Index::observe`], and queues the groups that it makes dirty.
    pub fn observe(
        &mut self,
        source: SourceId,
        event: &WatchEvent,
        now: Instant,
    ) -> Result<Option<ResourceVersion>, DecodeError> {
        // Groups may have waited for this cache, which is now either filled or known to stay empty.
        let state = || self.index.sources().find(|state| state.id == source);
        let ends_wait = match event {
            WatchEvent::ListEnded(_) => {
                state().is_some_and(|state| !state.is_synced || state.is_unavailable)
            }
            WatchEvent::ResourceMissing | WatchEvent::ListForbidden => {
                state().is_some_and(|state| !state.is_unavailable)
            }
            _ => false,
        };
        let result = self.index.observe(source, event);
        self.enqueue_dirty(now);
        if ends_wait {
            self.resync(now);
        }
        result
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>, now: Instant) -> Caches {
        let caches = self.index.reconfigure(settings);
        self.resync(now);
        caches
    }

    /// Says whether this replica may write.
    pub fn set_leader(&mut self, is_leader: bool, now: Instant) {
        if self.is_leader != is_leader {
            self.is_leader = is_leader;
            self.key_states.clear();
            self.resync(now);
        }
    }

    /// Returns when to call [`Engine::next_requests`] again, if no event or response comes first.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        if !self.may_start_run() {
            return None;
        }
        let has_ready_group = self
            .queue
            .has_ready(|namespace| self.workers.free_for(namespace) > 0);
        let due = if has_ready_group {
            now
        } else {
            self.queue.next_timer()?
        };
        Some(self.paused_until.map_or(due, |until| due.max(until)))
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    pub fn queue_depth(&self, lane: Lane) -> usize {
        self.queue.depth(lane)
    }

    pub fn gangs_that_cannot_form(&self) -> usize {
        let cannot_form = |state: &&KeyState| {
            state
                .notes
                .iter()
                .any(|note| note.reason == EventReason::GangCannotForm)
        };
        self.key_states.values().filter(cannot_form).count()
    }

    pub(crate) fn may_start_run(&self) -> bool {
        self.is_leader && self.workers.free() > 0
    }

    pub(crate) fn enqueue_dirty(&mut self, now: Instant) {
        for key in self.index.take_dirty() {
            if self.is_leader && self.index.is_synced_for(&key) {
                self.queue.add(QueuedGroup(key), Lane::Live, now);
            }
        }
    }

    /// Queues every group. Those with waiting pods go first.
    fn resync(&mut self, now: Instant) {
        if !self.is_leader {
            return;
        }
        for (key, entry) in self.index.entries() {
            if self.index.is_synced_for(key) {
                let lane = if entry.waiting_pods() > 0 {
                    Lane::Live
                } else {
                    Lane::Resync
                };
                self.queue.add(QueuedGroup(key.clone()), lane, now);
            }
        }
        // A group may have left the index when the settings changed. Reconciling it once frees its state.
        for key in self.key_states.keys().chain(self.index.awaited_groups()) {
            self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
        }
    }

    /// Reports an event on the group's workload, which is where its user looks. Without one, it goes on the group.
    pub(crate) fn report_event(&mut self, key: &GroupKey, note: EventNote) {
        let regarding = match self.index.workload_of(key) {
            Some(workload) => {
                let cached_uid = || {
                    self.index
                        .cached_workload(&key.namespace, workload)
                        .map(|cached| cached.uid.clone())
                };
                Reference {
                    uid: workload.uid.clone().or_else(cached_uid),
                    ..workload.clone()
                }
            }
            None => Reference {
                api_version: key.format.info().api_version.into(),
                kind: podgroup_formats::KIND.into(),
                name: key.name.to_string().into(),
                uid: self.index.group(key).map(|(group, _)| group.uid.clone()),
            },
        };
        self.reports.push(Report::Event {
            namespace: key.namespace.clone(),
            regarding,
            note,
        });
    }

    pub(crate) fn end_run(&mut self, key: GroupKey, outcome: Outcome, now: Instant) {
        self.reports.push(Report::Reconciled(outcome.into()));
        self.queue.finish(QueuedGroup(key), outcome, now);
    }
}
