//! The controller's main loop. It takes requests from the engine, and runs a task for each while this replica leads.

use super::reports;
use super::send::send;
use super::shared::Shared;
use podgroup_engine::{Request, Response};
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// A stopping leader waits this long for the responses to its writes.
const DRAIN_DEADLINE: Duration = Duration::from_secs(2);
/// This is also the longest time between two heartbeats.
const PRUNE_PERIOD: Duration = Duration::from_secs(25);

pub struct Dispatcher {
    shared: Arc<Shared>,
    in_flight: JoinSet<()>,
    is_stopping: watch::Sender<bool>,
}

#[derive(PartialEq)]
pub enum Drained {
    AllAnswered,
    SomeUnanswered,
}

impl Dispatcher {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            in_flight: JoinSet::new(),
            is_stopping: watch::Sender::new(false),
        }
    }

    /// Returns only if a request's task has panicked.
    pub async fn run(&mut self) -> anyhow::Result<()> {
        let mut leadership = self.shared.leadership.subscribe();
        let mut next_prune = Instant::now() + PRUNE_PERIOD;
        loop {
            let now = Instant::now();
            self.shared.fitness.record_heartbeat(now);
            if now >= next_prune {
                self.shared.engine.lock().prune(now);
                next_prune = now + PRUNE_PERIOD;
            }
            let is_leader = leadership.borrow_and_update().is_held(now);
            let next_wake = self
                .start_requests(is_leader, now)
                .map_or(next_prune, |wake| wake.min(next_prune));
            if next_wake <= now {
                // More groups are ready, but the watches get a turn first.
                tokio::task::yield_now().await;
                continue;
            }
            tokio::select! {
                () = self.shared.has_work.notified() => {}
                _ = leadership.changed() => {}
                Some(ended) = self.in_flight.join_next() => ended?,
                () = tokio::time::sleep_until(next_wake.into()) => {}
            }
        }
    }

    /// Starts the requests that the engine has now, and returns when it will have more.
    fn start_requests(&mut self, is_leader: bool, now: Instant) -> Option<Instant> {
        let mut engine = self.shared.engine.lock();
        engine.set_leader(is_leader, now);
        for request in engine.next_requests(now) {
            let shared = self.shared.clone();
            let is_stopping = self.is_stopping.subscribe();
            self.in_flight.spawn(async move {
                let result = send_while_leading(&shared, &request, is_stopping).await;
                shared
                    .engine
                    .lock()
                    .complete(request, result, Instant::now());
            });
        }
        reports::publish(&self.shared, &mut engine);
        engine.next_wake(now)
    }

    /// Starts no more requests, and waits a short time for the writes that are in flight.
    pub async fn drain(mut self) -> Drained {
        self.is_stopping.send_replace(true);
        let all_ended = async { while self.in_flight.join_next().await.is_some() {} };
        let result = tokio::time::timeout(DRAIN_DEADLINE, all_ended).await;
        reports::publish(&self.shared, &mut self.shared.engine.lock());
        if result.is_ok() {
            Drained::AllAnswered
        } else {
            Drained::SomeUnanswered
        }
    }
}

/// Sends a request, and gives it up as soon as leadership is lost.
async fn send_while_leading(
    shared: &Shared,
    request: &Request,
    mut is_stopping: watch::Receiver<bool>,
) -> Result<Response, ApiError> {
    let send_unless_stopping = async {
        if *is_stopping.borrow() || !shared.is_leader() {
            return Err(ApiError::Cancelled);
        }
        // A stopping leader drops its reads, but it has to learn the result of its writes.
        tokio::select! {
            result = send(&shared.client, request) => result,
            _ = is_stopping.wait_for(|stop| *stop), if !request.action.is_write() => Err(ApiError::Cancelled),
        }
    };
    tokio::select! {
        biased;
        () = shared.leadership_lost() => Err(ApiError::Cancelled),
        result = send_unless_stopping => result,
    }
}
