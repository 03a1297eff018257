//! The engine's state, and the way from a watch event through the index into the work queue.

use crate::state::KeyState;
use crate::state::PodLists;
use crate::state::Refusals;
use crate::state::Wait;
use crate::workers::Workers;
use crate::{Lane, Report};
use podgroup_config::Settings;
use podgroup_index::{Caches, Index, SourceId};
use podgroup_plan::{EventReason, Plan, Policy, Snapshot, Text};
use podgroup_queue::{Backoff, Outcome, Queue, QueueKey, Throttle};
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
    /// This limits the rate of requests. A group is planned only when its first request could be sent at once.
    pub throttle: Throttle,
    /// Each write is reported instead of sent.
    pub dry_run: bool,
    /// This is [`podgroup_plan::plan`], except in tests that show that the simulation catches a wrong plan.
    pub planner: fn(&Snapshot<'_>, &Policy) -> Plan,
}

impl Options {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            throttle: Throttle::UNLIMITED,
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
    pub started: Instant,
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
    pub(crate) throttle: Throttle,
    /// Only the leader plans. A standby keeps its index up to date, and queues nothing.
    pub(crate) is_leader: bool,
    pub(crate) runs: BTreeMap<GroupKey, Run>,
    pub(crate) key_states: BTreeMap<GroupKey, KeyState>,
    /// These are not in `key_states`, because a full cluster has many waiting gangs and they need nothing else.
    pub(crate) waits: BTreeMap<GroupKey, Wait>,
    /// The lists that show whether an idle group is in use.
    pub(crate) pod_lists: PodLists,
    /// The lists that confirm an eviction.
    pub(crate) member_lists: PodLists,
    pub(crate) refusals: Refusals,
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
            throttle: options.throttle,
            is_leader: false,
            runs: BTreeMap::new(),
            key_states: BTreeMap::new(),
            waits: BTreeMap::new(),
            pod_lists: PodLists::default(),
            member_lists: PodLists::default(),
            refusals: Refusals::default(),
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

    /// Frees what is no longer needed. The caller calls this now and then.
    pub fn prune(&mut self, now: Instant) {
        self.index.prune_interned();
        self.workers.prune(now);
        self.pod_lists.prune(now);
        self.member_lists.prune(now);
        self.refusals.prune(now);
    }

    /// Passes a watch event to [`Index::observe`], and queues the groups that it makes dirty.
    pub fn observe(
        &mut self,
        source: SourceId,
        event: &WatchEvent,
        now: Instant,
    ) -> Result<Option<ResourceVersion>, DecodeError> {
        // Groups may have waited for this cache, which is now either filled or known to stay empty.
        let state = || self.index.source(source);
        let ends_wait = match event {
            WatchEvent::ListEnded(_) => {
                state().is_some_and(|state| !state.is_usable() || state.is_unavailable)
            }
            WatchEvent::ResourceMissing => {
                state().is_some_and(|state| !state.is_missing || state.may_predate_restore)
            }
            WatchEvent::ListForbidden => {
                state().is_some_and(|state| !state.is_unavailable || state.may_predate_restore)
            }
            _ => false,
        };
        let result = self.index.observe(source, event);
        if matches!(event, WatchEvent::MayBeRestored) {
            self.forget_pods_after_outage();
        }
        self.enqueue_dirty(now);
        if ends_wait && let Some(state) = self.index.source(source) {
            self.resync(state.source.namespace.clone(), now);
        }
        result
    }

    /// Drops the pod lists and pending pod writes of every group whose caches must be listed again.
    /// No work is lost, because those groups are queued again when the caches have synced.
    fn forget_pods_after_outage(&mut self) {
        for (key, state) in &mut self.key_states {
            if !self.index.is_synced_for(key) {
                state.forget_pods();
            }
        }
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>, now: Instant) -> Caches {
        let caches = self.index.reconfigure(settings);
        self.resync(None, now);
        caches
    }

    /// Says whether this replica may write.
    pub fn set_leader(&mut self, is_leader: bool, now: Instant) {
        if self.is_leader != is_leader {
            self.is_leader = is_leader;
            self.key_states.clear();
            self.waits.clear();
            // The last leader may have evicted those pods.
            self.index.forget_all_losses();
            self.resync(None, now);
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
        let due = due.max(self.throttle.next_token(now));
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

    /// Queues a group whose plan may have changed, although none of its objects has.
    pub(crate) fn plan_again(&mut self, key: &GroupKey, now: Instant) {
        self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
    }

    /// Queues every group of one namespace, or of all. Those with waiting pods go first.
    fn resync(&mut self, namespace: Option<Text>, now: Instant) {
        if !self.is_leader {
            return;
        }
        let is_selected =
            |key: &GroupKey| namespace.as_ref().is_none_or(|only| *only == key.namespace);
        for (key, entry) in self.index.entries() {
            if is_selected(key) && self.index.is_synced_for(key) {
                let lane = if entry.waiting_pods() > 0 {
                    Lane::Live
                } else {
                    Lane::Resync
                };
                self.queue.add(QueuedGroup(key.clone()), lane, now);
            }
        }
        // A group may have left the index when the settings changed. Reconciling it once frees its state.
        let others = self
            .key_states
            .keys()
            .chain(self.waits.keys())
            .chain(self.index.foreign_groups());
        for key in others.filter(|key| is_selected(key)) {
            self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
        }
    }

    pub(crate) fn end_run(&mut self, key: GroupKey, outcome: Outcome, now: Instant) {
        self.reports.push(Report::Reconciled(outcome.into()));
        let turn = self.key_states.get(&key).and_then(|state| state.retry_turn);
        self.queue
            .finish_with_late_retry(QueuedGroup(key), outcome, turn.unwrap_or(now), now);
    }
}
