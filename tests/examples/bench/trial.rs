//! Runs one controller, and records when each pod of a fresh namespace appears and gets its group.

use crate::rules::{JOB_SET, RAY_CLUSTER};
use parking_lot::Mutex;
use podgroup_client::{EventHandler, WatchHealth};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Client, Process, Space, block_on, cluster, runtime};
use podgroup_wire::{DecodeError, Encoding, WatchEvent};
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const ACCOUNT: &str = "bench";

pub fn account() -> Client {
    cluster().as_service_account("default", ACCOUNT)
}

pub fn launch(command: &str, client: Client, flags: &[String]) -> Process {
    let mut words = command.split_whitespace();
    let mut program =
        std::process::Command::new(words.next().expect("a controller needs a command"));
    Process::spawn(
        program.args(words).arg("--leader-elect=false").args(flags),
        client,
    )
}

/// Deletes a namespace's objects, because no namespace controller runs here.
pub fn clear(space: &Space) {
    for kind in [POD, REPLICA_SET, JOB, JOB_SET, RAY_CLUSTER, space.groups()] {
        delete_all(space, kind);
    }
}

/// Deletes all objects of one kind in a namespace. A large collection takes several calls.
pub fn delete_all(space: &Space, kind: Kind<'_>) {
    let path = kind.collection(Some(&space.name)).path;
    while cluster()
        .send(http::Method::DELETE, &path, &json!({}))
        .is_err_and(|error| !error.is_not_found())
    {}
}

/// Returns the number of requests by service accounts so far, including watches. Only the controllers use one.
pub fn requests() -> f64 {
    let request = http::Request::get("/metrics")
        .body(Vec::new())
        .expect("the URL is valid");
    let text =
        block_on(cluster().api.kube().request_text(request)).expect("the API server has metrics");
    let start = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"service-accounts\"";
    text.lines()
        .filter(|line| line.starts_with(start))
        .filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok())
        .sum()
}

/// Waits until the controller has made no request for a second.
pub fn settle() {
    let mut last = -1.0;
    while std::mem::replace(&mut last, requests()) != last {
        std::thread::sleep(Duration::from_secs(1));
    }
}

#[derive(Default)]
struct Times {
    /// When each pod or group appeared, by its name.
    appeared: HashMap<String, Instant>,
    marked: HashMap<String, (String, Instant)>,
}

struct Recorder(Arc<Mutex<Times>>);

impl EventHandler for Recorder {
    fn on_event(&mut self, event: &WatchEvent) -> Result<Option<u64>, DecodeError> {
        let (WatchEvent::Listed(object) | WatchEvent::Applied(object)) = event else {
            return Ok(None);
        };
        let meta = object.metadata()?;
        let now = Instant::now();
        let mut times = self.0.lock();
        times.appeared.entry(meta.name.clone()).or_insert(now);
        if let Some(group) = podgroup_watchers::mark_of(&meta, &podgroup_formats::Volcano) {
            times
                .marked
                .entry(meta.name.clone())
                .or_insert((group.into(), now));
        }
        Ok(Some(meta.version()))
    }

    fn on_health(&mut self, _: WatchHealth<'_>) {}
}

pub struct Trial {
    pub space: Space,
    times: Arc<Mutex<Times>>,
    watches: tokio::task::JoinSet<()>,
}

impl Trial {
    pub fn new() -> Self {
        let mut trial = Self {
            space: Space::volcano(),
            times: Arc::default(),
            watches: tokio::task::JoinSet::new(),
        };
        for (kind, encoding) in [
            (POD, Encoding::Protobuf),
            (trial.space.groups(), Encoding::Json),
        ] {
            let target = kind
                .collection(Some(&trial.space.name))
                .encoded_as(encoding);
            let sink = Recorder(trial.times.clone());
            trial.watches.spawn_on(
                async move { cluster().api.list_and_watch(&target, sink).await },
                runtime().handle(),
            );
        }
        trial
    }

    /// Returns when the pod appeared, and when it first named a group that existed.
    pub fn await_grouped(&self, pod: &str) -> (Instant, Instant) {
        podgroup_e2e::eventually("every pod is grouped", || {
            let times = self.times.lock();
            let (group, marked) = times.marked.get(pod)?;
            Some((
                *times.appeared.get(pod)?,
                *marked.max(times.appeared.get(group)?),
            ))
        })
    }

    /// Returns how many milliseconds one new pod waits for its group.
    pub fn lone_pod(&self) -> f64 {
        let pod = self.space.create(
            self.space
                .pod(&format!("lone-{}", fastrand::u64(..)), json!({})),
        );
        let (appeared, grouped) = self.await_grouped(name(&pod));
        (grouped - appeared).as_secs_f64() * 1000.0
    }

    /// Starts a controller with one pod waiting. Also returns the seconds until that was grouped.
    pub fn start(&self, command: &str, client: Client, flags: &[String]) -> (Process, f64) {
        let pod = self.space.create(
            self.space
                .pod(&format!("waiting-{}", fastrand::u64(..)), json!({})),
        );
        let started = Instant::now();
        let process = launch(command, client, flags);
        (
            process,
            (self.await_grouped(name(&pod)).1 - started).as_secs_f64(),
        )
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.watches.abort_all();
        clear(&self.space);
    }
}
