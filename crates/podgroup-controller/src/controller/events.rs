//! Sends Kubernetes events. Each is sent once, at a limited rate, and is dropped rather than allowed to delay a write.

use super::throttle::Throttle;
use crate::metrics::Metrics;
use dashmap::DashMap;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::PostParams;
use podgroup_client::{Client, RetryLog, with_deadline};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, Text};
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use uuid::Uuid;

const QUEUE_LENGTH: usize = 1024;
const EVENTS_PER_SECOND: f64 = 20.0;
const BURST: u32 = 50;
const ATTEMPTS: u32 = 3;
/// The same event is not sent twice within this time.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MAX_MESSAGE_BYTES: usize = 1024;

struct PendingEvent {
    /// The ID is derived from the content, so other replicas and later runs give the same event the same name.
    id: Uuid,
    namespace: Text,
    regarding: Reference,
    note: EventNote,
}

pub struct EventRecorder {
    /// This is `None` in a dry run.
    queue: Option<mpsc::Sender<PendingEvent>>,
    recent: Arc<DashMap<Uuid, Instant>>,
    metrics: Arc<Metrics>,
}

impl EventRecorder {
    pub fn start(
        client: &Client,
        metrics: &Arc<Metrics>,
        dry_run: bool,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let mut recorder = Self {
            queue: None,
            recent: Arc::default(),
            metrics: metrics.clone(),
        };
        tasks.spawn(forget_old_events(recorder.recent.clone()));
        if !dry_run {
            let (queue, pending) = mpsc::channel(QUEUE_LENGTH);
            tasks.spawn(send_events(client.clone(), metrics.clone(), pending));
            recorder.queue = Some(queue);
        }
        recorder
    }

    /// Logs the note, and queues it to be sent as an event.
    pub fn record(&self, namespace: Text, regarding: Reference, note: EventNote) {
        let uid = regarding
            .uid
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let content = [&*namespace, &regarding.name, &uid, &note.message].join("\n");
        let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, content.as_bytes());
        if self.recent.contains_key(&id) {
            return;
        }
        self.recent.insert(id, Instant::now());

        let reason = note.reason;
        let object = format!("{}/{}", regarding.kind, regarding.name);
        if reason.is_warning() {
            tracing::warn!(
                ?reason,
                namespace = &*namespace,
                object,
                note = note.message,
                "needs attention"
            );
        } else {
            tracing::info!(
                ?reason,
                namespace = &*namespace,
                object,
                note = note.message,
                "notice"
            );
        }
        if let Some(queue) = &self.queue
            && queue
                .try_send(PendingEvent {
                    id,
                    namespace,
                    regarding,
                    note,
                })
                .is_err()
        {
            self.metrics.events_dropped.inc();
        }
    }
}

async fn forget_old_events(recent: Arc<DashMap<Uuid, Instant>>) {
    loop {
        tokio::time::sleep(REMEMBERED_FOR / 10).await;
        recent.retain(|_, recorded| recorded.elapsed() < REMEMBERED_FOR);
    }
}

async fn send_events(
    client: Client,
    metrics: Arc<Metrics>,
    mut pending: mpsc::Receiver<PendingEvent>,
) {
    let mut throttle = Throttle::new(EVENTS_PER_SECOND, BURST, Instant::now());
    let mut log = RetryLog::new("events to be accepted");
    while let Some(event) = pending.recv().await {
        match send_with_retries(&client, &event, &mut throttle).await {
            Ok(()) => log.succeeded(),
            Err(error) => {
                log.failed(
                    &error,
                    "grant create on events; until then they are only logged",
                );
                metrics.events_dropped.inc();
            }
        }
    }
}

async fn send_with_retries(
    client: &Client,
    pending: &PendingEvent,
    throttle: &mut Throttle,
) -> Result<(), ApiError> {
    let events = kube::Api::namespaced(client.kube(), &pending.namespace);
    let event = pending.to_object();
    let mut attempt = 1;
    loop {
        tokio::time::sleep_until(throttle.take_token(Instant::now()).into()).await;
        let Err(error) = with_deadline(events.create(&PostParams::default(), &event)).await else {
            return Ok(());
        };
        let was_sent_before = error.is_conflict();
        let is_namespace_terminating = error.message().contains("being terminated");
        if was_sent_before || is_namespace_terminating {
            return Ok(());
        }
        if attempt == ATTEMPTS || error.is_refusal() || error.is_not_found() {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_secs(attempt.into())).await;
        attempt += 1;
    }
}

impl PendingEvent {
    fn to_object(&self) -> Event {
        let Self {
            id,
            namespace,
            regarding,
            note,
        } = self;
        let now = Time(jiff::Timestamp::now());
        let event_type = if note.reason.is_warning() {
            "Warning"
        } else {
            "Normal"
        };
        let message = &note.message[..note.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        Event {
            metadata: ObjectMeta {
                name: Some(format!("podgroup-controller.{}", id.simple())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(regarding.api_version.to_string()),
                kind: Some(regarding.kind.to_string()),
                namespace: Some(namespace.to_string()),
                name: Some(regarding.name.to_string()),
                uid: regarding.uid.as_ref().map(ToString::to_string),
                ..ObjectReference::default()
            },
            type_: Some(event_type.into()),
            reason: Some(format!("{:?}", note.reason)),
            message: Some(message.into()),
            source: Some(EventSource {
                component: Some("podgroup-controller".into()),
                host: None,
            }),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            count: Some(1),
            ..Event::default()
        }
    }
}
