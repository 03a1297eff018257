//! The controller without its I/O: events and replies go in, requests and reports come out.
//!
//! The binary connects an [`Engine`] to an API server, and the simulation to a model of one. A key's run is one
//! plan and the requests for its step. Their replies go into the index, and the key is planned again, so no
//! request rests on a decision older than the run.

mod decide;
pub mod election;
mod memory;
mod reply;
mod request;

pub use podgroup_queue::{Backoff, Lane};
pub use request::{Failure, Op, Reply, Report, Request};

use memory::Memory;
use podgroup_config::Settings;
use podgroup_index::wire::Unreadable;
use podgroup_index::{Event, Index};
use podgroup_queue::{Outcome, Queue};
use podgroup_rules::{Plan, Policy, Snapshot, Text};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

const RETRY: Backoff = Backoff {
    first: Duration::from_millis(25),
    longest: Duration::from_secs(15),
};
/// How many keys one call plans, so that a sweep never holds up the watches or the Lease.
const KEYS_PER_CALL: usize = 256;

#[derive(Clone, Copy)]
pub struct Options {
    /// The most requests in flight.
    pub workers: usize,
    /// Report each write, and send none.
    pub dry_run: bool,
    /// [`podgroup_rules::plan`], unless a test checks that it catches a wrong one.
    pub planner: fn(&Snapshot<'_>, &Policy) -> Plan,
}

impl Options {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            dry_run: false,
            planner: podgroup_rules::plan,
        }
    }
}

/// Namespaces are the queue's tenants.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Queued(podgroup_index::Key);

impl podgroup_queue::Key for Queued {
    type Tenant = Text;

    fn tenant(&self) -> &Text {
        &self.0.namespace
    }
}

/// A key whose requests are in flight.
#[derive(Clone)]
struct Run {
    pending: usize,
    outcome: Outcome,
}

/// Times are durations on a monotonic clock.
#[derive(Clone)]
pub struct Engine {
    index: Index,
    options: Options,
    queue: Queue<Queued>,
    /// Only the leader plans. A standby keeps its index warm, and queues nothing.
    active: bool,
    runs: BTreeMap<podgroup_index::Key, Run>,
    /// By namespace.
    in_flight: BTreeMap<Text, usize>,
    memories: BTreeMap<podgroup_index::Key, Memory>,
    /// By namespace, when the look that is in flight was sent.
    looks: BTreeMap<Text, Duration>,
    /// The server asked us to send nothing before this.
    paused_until: Duration,
    reports: Vec<Report>,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, options: Options) -> Self {
        Self {
            index: Index::new(settings),
            options,
            queue: Queue::new(RETRY),
            active: false,
            runs: BTreeMap::new(),
            in_flight: BTreeMap::new(),
            memories: BTreeMap::new(),
            looks: BTreeMap::new(),
            paused_until: Duration::ZERO,
            reports: Vec::new(),
        }
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn tidy(&mut self) {
        self.index.tidy();
    }

    /// See [`Index::observe`].
    pub fn observe(
        &mut self,
        source: usize,
        event: &Event,
        now: Duration,
    ) -> Result<Option<u64>, Unreadable> {
        let is_first_fill = matches!(event, Event::ListEnded(_))
            && self
                .index
                .sources()
                .nth(source)
                .is_some_and(|(_, synced)| !synced);
        let version = self.index.observe(source, event);
        self.queue_touched(now);
        if is_first_fill {
            self.sweep(now);
        }
        version
    }

    /// See [`Index::reconfigure`].
    pub fn reconfigure(&mut self, settings: Arc<Settings>, now: Duration) -> bool {
        let keeps_records = self.index.reconfigure(settings);
        self.sweep(now);
        keeps_records
    }

    /// Says whether this replica may write.
    pub fn set_active(&mut self, active: bool, now: Duration) {
        if std::mem::replace(&mut self.active, active) != active {
            self.memories.clear();
            self.sweep(now);
        }
    }

    /// The requests to send now. Each is owed one [`Engine::complete`].
    pub fn next_requests(&mut self, now: Duration) -> Vec<Request> {
        let mut requests = Vec::new();
        for _ in 0..KEYS_PER_CALL {
            if !self.may_start() || now < self.paused_until {
                break;
            }
            let (in_flight, share) = (&self.in_flight, self.namespace_share());
            let has_room =
                |namespace: &Text| in_flight.get(namespace).is_none_or(|count| *count < share);
            let Some((Queued(key), waited)) = self.queue.pop(now, has_room) else {
                break;
            };
            self.reports.push(Report::Dequeued { waited });
            let (ops, outcome) = self.decide(&key, now);
            if ops.is_empty() {
                self.end_run(key, outcome, now);
                continue;
            }
            *self.in_flight.entry(key.namespace.clone()).or_default() += ops.len();
            self.runs.insert(
                key.clone(),
                Run {
                    pending: ops.len(),
                    outcome,
                },
            );
            requests.extend(ops.into_iter().map(|op| Request {
                key: key.clone(),
                op,
            }));
        }
        requests
    }

    /// When to call [`Engine::next_requests`] again if no event or reply comes first.
    pub fn next_wake(&self) -> Option<Duration> {
        let (in_flight, share) = (&self.in_flight, self.namespace_share());
        let has_ready = self
            .queue
            .has_ready(|namespace| in_flight.get(namespace).is_none_or(|count| *count < share));
        let due = if has_ready {
            Some(Duration::ZERO)
        } else {
            self.queue.next_timer()
        };
        due.filter(|_| self.may_start())
            .map(|due| due.max(self.paused_until))
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    pub fn queue_depth(&self, lane: Lane) -> usize {
        self.queue.depth(lane)
    }

    pub fn requests_in_flight(&self) -> usize {
        self.in_flight.values().sum()
    }

    pub fn gangs_that_cannot_form(&self) -> usize {
        self.memories
            .values()
            .filter(|memory| memory.cannot_form())
            .count()
    }

    fn may_start(&self) -> bool {
        self.active && self.requests_in_flight() < self.options.workers
    }

    /// A quarter of the workers is always left for other namespaces, however slow one's requests are.
    fn namespace_share(&self) -> usize {
        (self.options.workers * 3 / 4).max(1)
    }

    /// How many more requests a namespace may have in flight.
    fn room_for(&self, namespace: &Text) -> usize {
        let own = self
            .namespace_share()
            .saturating_sub(self.in_flight.get(namespace).copied().unwrap_or(0));
        own.min(
            self.options
                .workers
                .saturating_sub(self.requests_in_flight()),
        )
    }

    fn queue_touched(&mut self, now: Duration) {
        for key in self.index.take_touched() {
            if self.active && self.index.is_synced_for(&key) {
                self.queue.add(Queued(key), Lane::Live, now);
            }
        }
    }

    fn sweep(&mut self, now: Duration) {
        for (key, entry) in self
            .index
            .entries()
            .filter(|(key, _)| self.active && self.index.is_synced_for(key))
        {
            self.queue.add(
                Queued(key.clone()),
                if entry.waiting_pods() > 0 {
                    Lane::Live
                } else {
                    Lane::Sweep
                },
                now,
            );
        }
        // Planning a key that has no entry is what frees its memory.
        for key in self.memories.keys() {
            self.queue.add(Queued(key.clone()), Lane::Sweep, now);
        }
    }

    fn end_run(&mut self, key: podgroup_index::Key, outcome: Outcome, now: Duration) {
        self.reports.push(Report::Reconciled {
            result: match outcome {
                Outcome::Done | Outcome::DoneUntil(_) => "settled",
                Outcome::Again => "progressed",
                Outcome::Stale => "retried",
                Outcome::Failed => "failed",
            },
        });
        self.queue.finish(Queued(key), outcome, now);
    }
}
