//! One controller process: the real engine and election, with watches that lag and a clock of its own.

use crate::cluster::{Cluster, GROUPS, PODS};
use crate::revision::Revision;
use podgroup_config::Settings;
use podgroup_engine::election::{Election, LeaseRecord, Timing};
use podgroup_engine::{Engine, Options, Request, Response};
use podgroup_index::{Caches, SourceId, SourceState};
use podgroup_watchers::Resource;
use podgroup_wire::{ApiError, WatchEvent};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const TIMING: Timing = Timing {
    lease_duration: Duration::from_secs(15),
    renew_deadline: Duration::from_secs(10),
    retry_period: Duration::from_secs(2),
};

/// Every replica's clock starts here. Only differences between times matter, so its value changes no result.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The objects as a replica's watches last showed them, by UID. The oracle judges the replica's requests by these.
pub type Shown = BTreeMap<String, Rc<Revision>>;

#[derive(Clone)]
pub struct InFlight {
    /// The UIDs of the group's running pods, as far as the sender had been shown them.
    pub known_running: std::collections::BTreeSet<String>,
    pub request: Request,
    /// This is set once the API server has handled the request.
    pub result: Option<Result<Response, ApiError>>,
}

#[derive(Clone)]
pub struct Replica {
    pub engine: Engine,
    pub election: Election,
    pub in_flight: Vec<InFlight>,
    /// The response to a claim of the Lease that has not arrived yet, and when the claim was sent.
    pub claim_response: Option<(LeaseRecord, Instant)>,
    pub shown: Shown,
    watches: Vec<Watch>,
    /// The speed of its clock, in percent of the true speed.
    clock_speed: u32,
    started: Duration,
}

impl Replica {
    pub fn new(
        identity: String,
        settings: Arc<Settings>,
        options: Options,
        clock_speed: u32,
        started: Duration,
    ) -> Self {
        let engine = Engine::new(settings, options);
        Self {
            watches: engine.index().sources().map(Watch::new).collect(),
            engine,
            election: Election::new(identity, TIMING),
            in_flight: Vec::new(),
            claim_response: None,
            shown: Shown::new(),
            clock_speed,
            started,
        }
    }

    /// Returns what this replica's clock shows at the true time `time`.
    pub fn clock(&self, time: Duration) -> Instant {
        *ORIGIN + (time - self.started) * self.clock_speed / 100
    }

    pub fn is_leader(&self, time: Duration) -> bool {
        self.election.is_leader(self.clock(time))
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>, time: Duration) {
        if self.engine.reconfigure(settings, self.clock(time)) == Caches::Emptied {
            self.shown.clear();
            self.watches = self.engine.index().sources().map(Watch::new).collect();
        }
    }

    /// Takes in an outage of the API server. No request in flight gets a response, and every watch lists again.
    pub fn lose_connections(&mut self, time: Duration) {
        let now = self.clock(time);
        for flight in &mut self.in_flight {
            flight.result = Some(Err(ApiError::NoResponse("the connection broke".into())));
        }
        for watch in &mut self.watches {
            watch.state = WatchState::NeedsList;
            self.engine
                .observe(watch.source, &WatchEvent::MayBeRestored, now)
                .expect("the event has no object to read");
        }
    }

    pub fn watch_count(&self) -> usize {
        self.watches.len()
    }

    pub fn break_watch(&mut self, watch: usize) {
        let position = watch % self.watches.len();
        self.watches[position].state = WatchState::NeedsList;
    }

    /// Delivers the next event of one watch. Returns whether there was one.
    pub fn deliver(&mut self, watch: usize, cluster: &Cluster, time: Duration) -> bool {
        let now = self.clock(time);
        let position = watch % self.watches.len();
        let watch = &mut self.watches[position];
        let Some(event) = watch.next_event(cluster, &mut self.shown) else {
            return false;
        };
        self.engine
            .observe(watch.source, &event, now)
            .expect("the model's objects can be read");
        true
    }
}

#[derive(Clone)]
struct Watch {
    source: SourceId,
    resource: String,
    state: WatchState,
}

#[derive(Clone)]
enum WatchState {
    NeedsList,
    Listing {
        remaining: Vec<Rc<Revision>>,
        listed_uids: Vec<String>,
        version: u64,
    },
    /// Every change up to this version has been delivered.
    Watching(u64),
}

impl Watch {
    fn new(state: &SourceState) -> Self {
        let resource = match &state.source.resource {
            Resource::Pods(_) => PODS,
            Resource::PodGroups(_) => GROUPS,
            Resource::Workloads(watcher) => &watcher.kind.resource,
            Resource::Namespaces(_) => "namespaces",
        };
        Self {
            source: state.id,
            resource: resource.into(),
            state: WatchState::NeedsList,
        }
    }

    fn next_event(&mut self, cluster: &Cluster, shown: &mut Shown) -> Option<WatchEvent> {
        let is_selected = |object: &&Rc<Revision>| {
            object.resource == self.resource
                && (object.resource != PODS
                    || object.value["spec"]["schedulerName"] == cluster.scheduler.name)
        };
        match &mut self.state {
            WatchState::NeedsList => {
                let remaining = cluster.everything().filter(is_selected).cloned().collect();
                self.state = WatchState::Listing {
                    remaining,
                    listed_uids: Vec::new(),
                    version: cluster.version(),
                };
                Some(WatchEvent::ListStarted)
            }
            WatchState::Listing {
                remaining,
                listed_uids,
                version,
            } => {
                if let Some(object) = remaining.pop() {
                    listed_uids.push(object.uid().into());
                    shown.insert(object.uid().into(), object.clone());
                    return Some(WatchEvent::Listed(object.encoded.clone()));
                }
                shown.retain(|uid, object| {
                    object.resource != self.resource || listed_uids.contains(uid)
                });
                let version = *version;
                self.state = WatchState::Watching(version);
                Some(WatchEvent::ListEnded(version))
            }
            WatchState::Watching(version) => {
                let Some(object) = cluster.log[*version as usize..].iter().find(is_selected) else {
                    *version = cluster.version();
                    return None;
                };
                *version = object.version;
                if object.is_deleted {
                    shown.remove(object.uid());
                    Some(WatchEvent::Deleted(object.encoded.clone()))
                } else {
                    shown.insert(object.uid().into(), object.clone());
                    Some(WatchEvent::Applied(object.encoded.clone()))
                }
            }
        }
    }
}
