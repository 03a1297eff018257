//! Kubernetes events: de-duplicated, rate-limited, and sent behind a queue that drops rather than waits.

use super::throttle::Throttle;
use crate::logging::Waiting;
use crate::metrics::Metrics;
use dashmap::DashMap;
use http::Method;
use podgroup_engine::Failure;
use podgroup_rules::record::Reference;
use podgroup_rules::{Notice, Text};
use podgroup_watch::{Api, Target};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use uuid::Uuid;

const QUEUE_LENGTH: usize = 1024;
const PER_SECOND: f64 = 20.0;
const BURST: u32 = 50;
const ATTEMPTS: u32 = 3;
/// The same event is not sent twice within this time.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MAX_MESSAGE_BYTES: usize = 1024;

struct Event {
    id: Uuid,
    namespace: Text,
    about: Reference,
    notice: Notice,
}

pub struct Events {
    /// `None` in a dry run.
    queue: Option<mpsc::Sender<Event>>,
    recent: Arc<DashMap<Uuid, Instant>>,
    metrics: Arc<Metrics>,
}

impl Events {
    pub fn start(
        api: &Api,
        metrics: &Arc<Metrics>,
        dry_run: bool,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let recent = Arc::new(DashMap::<Uuid, Instant>::new());
        let to_expire = recent.clone();
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(REMEMBERED_FOR / 10).await;
                to_expire.retain(|_, sent| sent.elapsed() < REMEMBERED_FOR);
            }
        });
        let queue = (!dry_run).then(|| {
            let (queue, pending) = mpsc::channel(QUEUE_LENGTH);
            tasks.spawn(send_all(api.clone(), metrics.clone(), pending));
            queue
        });
        Self {
            queue,
            recent,
            metrics: metrics.clone(),
        }
    }

    /// Also logs the notice.
    pub fn publish(&self, namespace: Text, about: Reference, notice: Notice) {
        // The name comes from the content, so that replicas and restarts make no copies either.
        let uid = about
            .uid
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let id = Uuid::new_v5(
            &Uuid::NAMESPACE_OID,
            [&*namespace, &about.name, &uid, &notice.message]
                .join("\n")
                .as_bytes(),
        );
        if self.recent.contains_key(&id) {
            return;
        }
        self.recent.insert(id, Instant::now());
        let (reason, object, note) = (
            notice.reason,
            format!("{}/{}", about.kind, about.name),
            &notice.message,
        );
        if reason.is_warning() {
            tracing::warn!(
                ?reason,
                namespace = &*namespace,
                object,
                note,
                "needs attention"
            );
        } else {
            tracing::info!(?reason, namespace = &*namespace, object, note, "notice");
        }
        if self.queue.as_ref().is_some_and(|queue| {
            queue
                .try_send(Event {
                    id,
                    namespace,
                    about,
                    notice,
                })
                .is_err()
        }) {
            self.metrics.events_dropped.inc();
        }
    }
}

impl Event {
    fn to_object(&self) -> Value {
        let (
            Self {
                about,
                notice,
                namespace,
                ..
            },
            now,
        ) = (self, format!("{:.0}", jiff::Timestamp::now()));
        json!({
            "metadata": {"name": format!("podgroup-controller.{}", self.id.simple())},
            "involvedObject": {
                "apiVersion": about.api_version, "kind": about.kind, "namespace": namespace, "name": about.name,
                "uid": about.uid.as_ref().map(ToString::to_string),
            },
            "type": if notice.reason.is_warning() { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "message": notice.message[..notice.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
            "source": {"component": "podgroup-controller"},
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        })
    }
}

async fn send_all(api: Api, metrics: Arc<Metrics>, mut pending: mpsc::Receiver<Event>) {
    let (mut throttle, started) = (Throttle::new(PER_SECOND, BURST), Instant::now());
    let mut waiting = Waiting::new("events to be accepted");
    while let Some(event) = pending.recv().await {
        let (url, object) = (
            Target::new("v1", "events", Some(&event.namespace)).path,
            event.to_object(),
        );
        for attempt in 1..=ATTEMPTS {
            tokio::time::sleep_until(started + throttle.turn(started.elapsed())).await;
            // It has been sent before, or its namespace is going and nobody will read it.
            let is_moot = |failure: &Failure| {
                failure.code == 409 || failure.message.contains("being terminated")
            };
            match api
                .write(Method::POST, &url, &object)
                .await
                .err()
                .filter(|failure| !is_moot(failure))
            {
                None => waiting.over(),
                Some(failure)
                    if attempt < ATTEMPTS && !failure.is_refusal() && failure.code != 404 =>
                {
                    tokio::time::sleep(Duration::from_secs(attempt.into())).await;
                    continue;
                }
                Some(failure) => {
                    waiting.because(
                        &failure,
                        "grant create on events; until then they are only logged",
                    );
                    metrics.events_dropped.inc();
                }
            }
            break;
        }
    }
}
