//! One controller process: the real engine and election, with watches that lag and a clock of its own.

use crate::cluster::{Cluster, PODS, Revision, meta};
use podgroup_config::Settings;
use podgroup_engine::election::{Election, LeaseRecord, Timing};
use podgroup_engine::{Engine, Options, Request, Response};
use podgroup_index::{Caches, SourceId};
use podgroup_watchers::Resource;
use podgroup_wire::ApiError;
use podgroup_wire::WatchEvent;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TIMING: Timing = Timing {
    lease_duration: Duration::from_secs(15),
    renew_deadline: Duration::from_secs(10),
    retry_period: Duration::from_secs(2),
};

#[derive(Clone)]
enum Watch {
    Unlisted,
    Listing {
        rest: Vec<Rc<Revision>>,
        seen: Vec<String>,
        version: u64,
    },
    /// Everything up to this version has been delivered.
    At(u64),
}

#[derive(Clone)]
pub struct InFlight {
    pub request: Request,
    /// Set once the server has dealt with it.
    pub result: Option<Result<Response, ApiError>>,
}

#[derive(Clone)]
pub struct Replica {
    pub engine: Engine,
    pub election: Election,
    pub in_flight: Vec<InFlight>,
    /// The reply to a claim, and when the claim was sent.
    pub claim_reply: Option<(LeaseRecord, Instant)>,
    /// The pods as its watch last showed them, by UID, kept apart from the index under test.
    pub known_pods: BTreeMap<String, Rc<Revision>>,
    watches: Vec<(SourceId, Resource, Watch)>,
    /// Its clock's speed, in percent of true time.
    speed: u32,
    started: Duration,
}

fn plural(resource: &Resource) -> &str {
    match resource {
        Resource::Pods(_) => PODS,
        Resource::PodGroups(_) => "podgroups",
        Resource::Workloads(watcher) => &watcher.kind.resource,
        Resource::Namespaces(_) => "namespaces",
    }
}

fn selects(resource: &Resource, revision: &Revision) -> bool {
    revision.resource == plural(resource)
        && !matches!(resource, Resource::Pods(watcher) if revision.value["spec"]["schedulerName"] != *watcher.scheduler)
}

impl Replica {
    pub fn new(
        identity: String,
        settings: Arc<Settings>,
        options: Options,
        speed: u32,
        started: Duration,
    ) -> Self {
        let (engine, election) = (
            Engine::new(settings, options),
            Election::new(identity, TIMING),
        );
        let (in_flight, known_pods, watches) = Default::default();
        let mut replica = Self {
            engine,
            election,
            in_flight,
            claim_reply: None,
            known_pods,
            watches,
            speed,
            started,
        };
        replica.start_watches();
        replica
    }

    pub fn clock(&self, time: Duration) -> Instant {
        static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        *ORIGIN + (time - self.started) * self.speed / 100
    }

    pub fn leads(&self, time: Duration) -> bool {
        self.election.is_leader(self.clock(time))
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>, time: Duration) {
        if self.engine.reconfigure(settings, self.clock(time)) == Caches::Emptied {
            self.start_watches();
        }
    }

    fn start_watches(&mut self) {
        self.known_pods.clear();
        self.watches = self
            .engine
            .index()
            .sources()
            .map(|state| (state.id, state.source.resource.clone(), Watch::Unlisted))
            .collect();
    }

    pub fn watch_count(&self) -> usize {
        self.watches.len()
    }

    pub fn break_watch(&mut self, source: usize) {
        let source = source % self.watches.len();
        self.watches[source].2 = Watch::Unlisted;
    }

    /// Delivers one event of one watch. Returns whether there was one.
    pub fn deliver(&mut self, source: usize, cluster: &Cluster, time: Duration) -> bool {
        let source = source % self.watches.len();
        let (id, resource, watch) = &mut self.watches[source];
        let id = *id;
        let mut shown = None;
        let event = match watch {
            Watch::Unlisted => {
                let rest = cluster
                    .all(plural(resource))
                    .into_iter()
                    .filter(|each| selects(resource, each))
                    .collect();
                *watch = Watch::Listing {
                    rest,
                    seen: Vec::new(),
                    version: cluster.version(),
                };
                WatchEvent::ListStarted
            }
            Watch::Listing {
                rest,
                seen,
                version,
            } => match rest.pop() {
                Some(item) => {
                    seen.push(meta(&item.value, "uid").into());
                    WatchEvent::Listed(shown.insert(item).encoded.clone())
                }
                None => {
                    self.known_pods
                        .retain(|uid, _| plural(resource) != PODS || seen.contains(uid));
                    let version = *version;
                    *watch = Watch::At(version);
                    WatchEvent::ListEnded(version)
                }
            },
            Watch::At(version) => {
                let next = cluster.log[*version as usize..]
                    .iter()
                    .find(|each| selects(resource, each));
                *version = next.map_or(cluster.version(), |next| next.version);
                let Some(next) = next else { return false };
                (if next.deleted {
                    WatchEvent::Deleted
                } else {
                    WatchEvent::Applied
                })(shown.insert(next.clone()).encoded.clone())
            }
        };
        if let Some(pod) = shown.filter(|each| each.resource == PODS) {
            self.known_pods.insert(meta(&pod.value, "uid").into(), pod);
        }
        self.engine
            .observe(id, &event, self.clock(time))
            .expect("the model's objects can be read");
        true
    }
}
