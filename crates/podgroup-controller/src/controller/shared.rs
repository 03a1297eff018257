//! The state that the controller's tasks share.
//!
//! The Lease, the probes and the webhook each have a thread of their own, and none of them waits long for the engine.

use super::events::EventRecorder;
use super::fitness::Fitness;
use crate::metrics::Metrics;
use parking_lot::Mutex;
use podgroup_client::Client;
use podgroup_config::Settings;
use podgroup_engine::Engine;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{Notify, watch};

pub struct Shared {
    pub client: Client,
    pub metrics: Arc<Metrics>,
    pub engine: Mutex<Engine>,
    pub events: EventRecorder,
    pub fitness: Fitness,
    /// The last valid settings, or `None` before the first.
    pub settings: watch::Sender<Option<Arc<Settings>>>,
    pub leadership: watch::Sender<Leadership>,
    /// This wakes the dispatcher when the engine may have requests to send.
    pub has_work: Notify,
    /// The caches have synced at least once.
    pub has_synced: watch::Sender<bool>,
    /// After new settings have emptied the caches, the replica stays ready until this time.
    /// Otherwise all replicas would turn unready at once, and take the webhook down with them.
    pub ready_while_relisting_until: Mutex<Option<Instant>>,
}

/// Says whether this replica may write.
#[derive(Clone, Copy)]
pub enum Leadership {
    Standby,
    Until(Instant),
    /// Leader election is off.
    Permanent,
}

impl Leadership {
    pub fn is_held(self, now: Instant) -> bool {
        match self {
            Self::Standby => false,
            Self::Until(deadline) => now < deadline,
            Self::Permanent => true,
        }
    }
}

impl Shared {
    pub fn new(
        client: Client,
        metrics: Arc<Metrics>,
        engine: Engine,
        events: EventRecorder,
        leadership: Leadership,
    ) -> Self {
        Self {
            client,
            metrics,
            engine: Mutex::new(engine),
            events,
            fitness: Fitness::new(Instant::now()),
            settings: watch::Sender::new(None),
            leadership: watch::Sender::new(leadership),
            has_work: Notify::new(),
            has_synced: watch::Sender::new(false),
            ready_while_relisting_until: Mutex::new(None),
        }
    }

    pub fn is_leader(&self) -> bool {
        self.leadership.borrow().is_held(Instant::now())
    }

    /// Returns as soon as this replica is not the leader.
    pub async fn leadership_lost(&self) {
        let mut updates = self.leadership.subscribe();
        loop {
            let leadership = *updates.borrow_and_update();
            match leadership {
                Leadership::Permanent => std::future::pending().await,
                Leadership::Until(deadline) if Instant::now() < deadline => {
                    // Either the deadline passes or a renewal moves it. The next round tells which.
                    let _ = tokio::time::timeout_at(deadline.into(), updates.changed()).await;
                }
                _ => return,
            }
        }
    }
}
