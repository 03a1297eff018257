//! Runs one watch for each source that the settings need, and passes its events to the engine.

use super::shared::Shared;
use podgroup_client::{Client, EventHandler, Protocol, RetryLog, WatchHealth, suggested_fix};
use podgroup_config::Settings;
use podgroup_index::{Caches, SourceId, SourceState};
use podgroup_watchers::{Resource, Source};
use podgroup_wire::{DecodeError, ResourceVersion, WatchEvent};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// A replica stays ready for this long while it lists everything again for new settings.
const RELIST_GRACE: Duration = Duration::from_secs(60);
/// With more watches than this, they share HTTP/2 connections. Many `--namespace` flags need that many.
const MAX_UNSHARED_WATCHES: usize = 32;
/// An API server allows at least 100 streams on a connection.
const WATCHES_PER_CONNECTION: usize = 64;

/// Starts the watches, and replaces them whenever new settings need others. It returns only if a watch has panicked.
pub async fn run(shared: Arc<Shared>, has_webhook: bool) {
    let mut clients = Vec::new();
    let mut updates = shared.settings.subscribe();
    let mut watches = JoinSet::new();
    loop {
        let latest = updates.borrow_and_update().clone();
        if let Some(settings) = latest {
            let caches = shared
                .engine
                .lock()
                .reconfigure(settings.clone(), Instant::now());
            if caches == Caches::Emptied || watches.is_empty() {
                // Dropping the old set stops its watches.
                watches = start_watches(&shared, &settings, &mut clients);
                if *shared.has_synced.borrow() {
                    *shared.ready_while_relisting_until.lock() =
                        Some(Instant::now() + RELIST_GRACE);
                }
                if !has_webhook {
                    warn_of_missing_webhook(&settings);
                }
            }
            shared.has_work.notify_one();
        }
        tokio::select! {
            _ = updates.changed() => {}
            Some(_) = watches.join_next() => return,
        }
    }
}

/// `clients` are kept from one call to the next, so that new settings need no new connections.
fn start_watches(
    shared: &Arc<Shared>,
    settings: &Settings,
    clients: &mut Vec<Client>,
) -> JoinSet<()> {
    shared.metrics.watches_failing.clear();
    let mut watches = JoinSet::new();
    let sources: Vec<_> = shared.engine.lock().index().sources().cloned().collect();
    shared.fitness.reset_pod_watches(
        sources
            .iter()
            .filter(|state| watches_pods(&state.source))
            .count(),
    );
    let wanted_clients = if sources.len() > MAX_UNSHARED_WATCHES {
        sources.len().div_ceil(WATCHES_PER_CONNECTION)
    } else {
        0
    };
    // The main client was built from the same settings, so this does not fail. If it does, that client serves.
    clients.resize_with(wanted_clients, || {
        let client = shared.client.with_own_connections(Protocol::PreferHttp2);
        client.unwrap_or_else(|_| shared.client.clone())
    });
    for (position, state) in sources.iter().enumerate() {
        let client = clients
            .get(position / WATCHES_PER_CONNECTION)
            .unwrap_or(&shared.client)
            .clone();
        let collection = state.source.collection(settings);
        let handler = EngineHandler::new(shared, state);
        watches.spawn(async move { client.list_and_watch(&collection, handler).await });
    }
    if watches.is_empty() {
        tracing::warn!(
            fix = "take one out of excludeNamespaces",
            "every --namespace is excluded, so nothing is served"
        );
    }
    watches
}

fn watches_pods(source: &Source) -> bool {
    matches!(source.resource, Resource::Pods(_))
}

fn warn_of_missing_webhook(settings: &Settings) {
    for format in settings.served_formats() {
        if format.info().needs_webhook {
            tracing::warn!(
                format = format.info().name,
                fix = "serve the admission webhook: --webhook-address, or webhook.enabled in the chart",
                "this scheduler places an unmarked pod alone and at once, so gangs will be split"
            );
        }
    }
}

/// Passes one watch's events to the engine, and its health to the log and the metrics.
struct EngineHandler {
    shared: Arc<Shared>,
    id: SourceId,
    source: Source,
    resource: String,
    log: RetryLog,
    is_failing: bool,
    /// The log has said that the controller does without this resource.
    is_left_out: bool,
}

impl EngineHandler {
    fn new(shared: &Arc<Shared>, state: &SourceState) -> Self {
        let resource = state.source.resource.to_string();
        let subject = match &state.source.namespace {
            Some(namespace) => format!("{resource} in {namespace}"),
            None => resource.clone(),
        };
        let handler = Self {
            shared: shared.clone(),
            id: state.id,
            source: state.source.clone(),
            resource,
            log: RetryLog::new(subject),
            is_failing: false,
            is_left_out: false,
        };
        shared
            .metrics
            .watches_failing
            .get_or_create(&handler.labels())
            .set(0);
        handler
    }

    fn labels(&self) -> [(&'static str, String); 1] {
        [("resource", self.resource.clone())]
    }

    /// The gauge is changed and not set, because the watches of one resource in several namespaces share it.
    fn set_failing(&mut self, is_failing: bool) {
        let change = i64::from(is_failing) - i64::from(self.is_failing);
        self.is_failing = is_failing;
        if change != 0 && watches_pods(&self.source) {
            self.shared
                .fitness
                .record_pod_watch_change(is_failing, Instant::now());
        }
        self.shared
            .metrics
            .watches_failing
            .get_or_create(&self.labels())
            .inc_by(change);
    }
}

impl EventHandler for EngineHandler {
    fn on_event(&mut self, event: &WatchEvent) -> Result<Option<ResourceVersion>, DecodeError> {
        let now = Instant::now();
        let mut engine = self.shared.engine.lock();
        let wake_before = engine.next_wake(now);
        let result = engine.observe(self.id, event, now);
        // Most events change no record, and those must not cost a wake-up of the dispatcher.
        if engine.next_wake(now) != wake_before {
            self.shared.has_work.notify_one();
        }
        if let WatchEvent::ListEnded(_) = event {
            self.shared
                .metrics
                .lists
                .get_or_create(&self.labels())
                .inc();
            tracing::debug!(resource = self.resource, "listed");
            if !*self.shared.has_synced.borrow() && engine.index().is_synced() {
                self.shared.has_synced.send_replace(true);
                tracing::info!("caches are filled");
            }
        }
        result
    }

    fn on_health(&mut self, health: WatchHealth<'_>) {
        match health {
            WatchHealth::Watching => {
                self.set_failing(false);
                self.log.succeeded();
                if std::mem::take(&mut self.is_left_out) {
                    tracing::info!(resource = self.resource, "now watching");
                }
            }
            WatchHealth::Failing(error) if self.source.tolerates(error) => {
                self.set_failing(false);
                if !std::mem::replace(&mut self.is_left_out, true) {
                    tracing::info!(
                        resource = self.resource,
                        cause = error.to_string(),
                        "doing without this kind until it can be listed"
                    );
                }
            }
            WatchHealth::Failing(error) => {
                self.set_failing(true);
                self.log.failed(error, suggested_fix(error));
            }
            WatchHealth::SkippedObject(cause) => {
                self.shared.metrics.unreadable_objects.inc();
                tracing::warn!(
                    resource = self.resource,
                    cause = cause.0,
                    "skipped an object that cannot be read"
                );
            }
        }
    }
}
