//! Sends Kubernetes events. Each is sent once and at a limited rate, and none ever delays a write.

mod event;
mod outbox;

use super::shared::Shared;
use event::PendingEvent;
use kube::api::PostParams;
use outbox::{Added, MAX_PER_NAMESPACE, Outbox};
use parking_lot::Mutex;
use podgroup_client::{Client, RetryLog, suggested_fix, with_deadline};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, Text};
use podgroup_wire::ApiError;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::task::JoinSet;

const HOUSEKEEPING_PERIOD: Duration = Duration::from_secs(30);

pub struct EventRecorder {
    outbox: Mutex<Outbox>,
    /// The namespaces in which the engine holds events back until the outbox has room.
    overflowed: Mutex<BTreeSet<Text>>,
    has_new_event: Notify,
    dry_run: bool,
}

/// The event was not taken, because its namespace has too many that wait.
pub struct NoRoom;

impl EventRecorder {
    pub fn new(dry_run: bool) -> Self {
        Self {
            outbox: Mutex::new(Outbox::new()),
            overflowed: Mutex::default(),
            has_new_event: Notify::new(),
            dry_run,
        }
    }

    /// Logs the note, and queues it to be sent as an event. A dry run only logs it.
    pub fn record(
        &self,
        namespace: Text,
        regarding: Reference,
        note: EventNote,
    ) -> Result<(), NoRoom> {
        let event = Arc::new(PendingEvent::new(namespace, regarding, note));
        let added = if self.dry_run {
            self.outbox.lock().remember(&event, Instant::now())
        } else {
            self.outbox.lock().add(event.clone(), Instant::now())
        };
        match added {
            Added::New => {
                event.log();
                self.has_new_event.notify_one();
            }
            Added::Duplicate => {}
            Added::NoRoom => {
                self.overflowed.lock().insert(event.namespace.clone());
                return Err(NoRoom);
            }
        }
        Ok(())
    }
}

/// Sends the recorded events. It returns only if a request's task has panicked.
pub async fn run(shared: Arc<Shared>) {
    let recorder = &shared.events;
    let mut log = RetryLog::new("events to be accepted");
    let mut in_flight = JoinSet::new();
    let mut housekeeping = tokio::time::interval(HOUSEKEEPING_PERIOD);
    loop {
        let now = Instant::now();
        while let Some(event) = recorder.outbox.lock().next(now) {
            let client = shared.client.clone();
            in_flight.spawn(async move { (send(&client, &event).await, event) });
        }
        let next_wake = recorder.outbox.lock().next_wake(now);
        tokio::select! {
            () = recorder.has_new_event.notified() => {}
            () = tokio::time::sleep_until(next_wake.unwrap_or(now).into()), if next_wake.is_some() => {}
            _ = housekeeping.tick() => {
                recorder.outbox.lock().forget_old_events(Instant::now());
                ask_for_deferred_events(&shared);
            }
            Some(ended) = in_flight.join_next() => {
                let Ok((result, event)) = ended else { return };
                take_result(&shared, &event, result, &mut log);
                ask_for_deferred_events(&shared);
            }
        }
    }
}

async fn send(client: &Client, event: &PendingEvent) -> Result<(), ApiError> {
    let events = kube::Api::namespaced(client.kube(), &event.namespace);
    let Err(error) = with_deadline(events.create(&PostParams::default(), &event.to_object())).await
    else {
        return Ok(());
    };
    let was_sent_before = error.is_conflict();
    let is_namespace_terminating = error.message().contains("being terminated");
    if was_sent_before || is_namespace_terminating {
        Ok(())
    } else {
        Err(error)
    }
}

fn take_result(
    shared: &Shared,
    event: &PendingEvent,
    result: Result<(), ApiError>,
    log: &mut RetryLog,
) {
    let mut outbox = shared.events.outbox.lock();
    let now = Instant::now();
    match result {
        Ok(()) => {
            log.succeeded();
            outbox.finish(event, now);
        }
        Err(error) if error.is_refusal() || error.says_is_missing(&event.namespace) => {
            log.failed(
                &error,
                "grant create on events; until then they are only logged",
            );
            shared.metrics.events_dropped.inc();
            outbox.finish(event, now);
        }
        Err(error) => {
            log.failed(&error, suggested_fix(&error));
            if !outbox.retry(event, now) {
                shared.metrics.events_dropped.inc();
            }
        }
    }
}

/// Lets the engine report again in each namespace that had overflowed, and now has nothing left to send.
fn ask_for_deferred_events(shared: &Shared) {
    let mut engine = shared.engine.lock();
    let outbox = shared.events.outbox.lock();
    shared.events.overflowed.lock().retain(|namespace| {
        if outbox.has_events_of(namespace) {
            return true;
        }
        shared.has_work.notify_one();
        engine.report_deferred_events(namespace, MAX_PER_NAMESPACE, Instant::now())
    });
}
