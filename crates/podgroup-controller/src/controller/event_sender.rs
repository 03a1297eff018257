//! Sends the recorded events. Each is sent once and at a limited rate, and none ever delays a write.

use super::events::event::PendingEvent;
use super::events::outbox::MAX_PER_NAMESPACE;
use super::shared::Shared;
use kube::api::PostParams;
use podgroup_client::{Client, RetryLog, suggested_fix, with_deadline};
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

const HOUSEKEEPING_PERIOD: Duration = Duration::from_secs(30);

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
