//! Sends the engine's requests, only while this replica leads.

use super::throttle::Throttle;
use super::{Shared, reports};
use podgroup_engine::{Failure, Request};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// How long a stopping leader waits for the answers to its writes.
const DRAIN_DEADLINE: Duration = Duration::from_secs(2);
const TIDY_PERIOD: Duration = Duration::from_secs(30);

pub struct Dispatcher {
    shared: Arc<Shared>,
    throttle: Throttle,
    in_flight: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

impl Dispatcher {
    pub fn new(shared: Arc<Shared>, qps: f64, burst: u32) -> Self {
        Self {
            shared,
            throttle: Throttle::new(qps, burst),
            in_flight: JoinSet::new(),
            stopping: watch::Sender::new(false),
        }
    }

    /// Returns only if a request's task has panicked.
    pub async fn run(&mut self) -> anyhow::Result<()> {
        let shared = self.shared.clone();
        let mut leadership = shared.leads_until.subscribe();
        let mut next_tidy = TIDY_PERIOD;
        loop {
            let (now, leads_until) = (shared.now(), *leadership.borrow_and_update());
            let (requests, news, due) = {
                let mut engine = shared.engine.lock();
                engine.set_active(now < leads_until, now);
                if now >= next_tidy {
                    engine.tidy();
                    next_tidy = now + TIDY_PERIOD;
                }
                (
                    engine.next_requests(now),
                    engine.take_reports(),
                    engine.next_wake(),
                )
            };
            news.into_iter()
                .for_each(|report| reports::publish(&shared, report));
            for request in requests {
                self.in_flight.spawn(send(
                    shared.clone(),
                    request,
                    self.throttle.turn(now),
                    self.stopping.subscribe(),
                ));
            }
            if due.is_some_and(|due| due <= now) {
                tokio::task::yield_now().await;
                continue;
            }
            tokio::select! {
                () = shared.work.notified() => {}
                _ = leadership.changed() => {}
                Some(ended) = self.in_flight.join_next() => ended?,
                () = shared.sleep_until(due.map_or(next_tidy, |due| due.min(next_tidy))) => {}
            }
        }
    }

    /// Sends nothing more. Returns whether every write that was sent has been answered.
    pub async fn drain(mut self) -> bool {
        self.stopping.send_replace(true);
        let all_ended = async { while self.in_flight.join_next().await.is_some() {} };
        let drained = tokio::time::timeout(DRAIN_DEADLINE, all_ended)
            .await
            .is_ok();
        let news = self.shared.engine.lock().take_reports();
        news.into_iter()
            .for_each(|report| reports::publish(&self.shared, report));
        drained
    }
}

async fn send(
    shared: Arc<Shared>,
    request: Request,
    not_before: Duration,
    mut stopping: watch::Receiver<bool>,
) {
    let deposed = async {
        let mut leadership = shared.leads_until.subscribe();
        while shared.is_leading() {
            let until = *leadership.borrow_and_update();
            tokio::select! {
                () = shared.sleep_until(until) => {}
                _ = leadership.changed() => {}
            }
        }
    };
    let stopped = Failure::new(0, "this replica stopped leading");
    let exchange = async {
        if not_before > shared.now() {
            let _ = tokio::time::timeout(
                not_before.saturating_sub(shared.now()),
                stopping.wait_for(|stop| *stop),
            )
            .await;
        }
        if *stopping.borrow() || !shared.is_leading() {
            return Err(stopped.clone());
        }
        tokio::select! {
            result = shared.api.execute(&request) => result,
            _ = stopping.wait_for(|stop| *stop), if !request.op.is_write() => Err(stopped.clone()),
        }
    };
    let result = tokio::select! {
        biased;
        () = deposed => Err(stopped.clone()),
        result = exchange => result,
    };
    shared.engine.lock().complete(request, result, shared.now());
}
