//! Runs one watch for each source that the settings need.

use super::Shared;
use crate::logging::Waiting;
use podgroup_config::Settings;
use podgroup_index::wire::Unreadable;
use podgroup_index::{Event, Source};
use podgroup_watch::{Health, Sink, Target, advice};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;

const REFILL_GRACE: Duration = Duration::from_secs(60);

pub async fn follow(shared: Arc<Shared>, has_webhook: bool) {
    let mut updates = shared.settings.subscribe();
    let mut watches = JoinSet::new();
    loop {
        let latest = updates.borrow_and_update().clone();
        if let Some(settings) = latest {
            let keeps_records = shared
                .engine
                .lock()
                .reconfigure(settings.clone(), shared.now());
            if !keeps_records || watches.is_empty() {
                // Before anything else runs, since the old watches' positions mean other sources now.
                watches.abort_all();
                watches = start(&shared, &settings);
                if *shared.synced.borrow() {
                    *shared.refill_deadline.lock() = shared.now() + REFILL_GRACE;
                }
                if !has_webhook {
                    warn_of_late_marks(&settings);
                }
            }
            shared.work.notify_one();
        }
        tokio::select! {
            _ = updates.changed() => {}
            Some(_) = watches.join_next() => return,
        }
    }
}

fn start(shared: &Arc<Shared>, settings: &Settings) -> JoinSet<()> {
    shared.metrics.watches_failing.clear();
    let mut watches = JoinSet::new();
    for (position, (source, _)) in shared.engine.lock().index().sources().enumerate() {
        let (api, target, sink) = (
            shared.api.clone(),
            Target::of(source, settings),
            IntoEngine::new(shared, position, source),
        );
        watches.spawn(async move { api.keep_in_step(&target, sink).await });
    }
    if watches.is_empty() {
        tracing::warn!(
            fix = "take one out of excludeNamespaces",
            "every --namespace is excluded, so nothing is served"
        );
    }
    watches
}

fn warn_of_late_marks(settings: &Settings) {
    for format in settings
        .served_formats()
        .iter()
        .filter(|format| format.contract().needs_mark_at_birth)
    {
        tracing::warn!(
            format = format.contract().name,
            fix = "serve the admission webhook: --webhook-address, or webhook.enabled in the chart",
            "this scheduler places an unmarked pod alone and at once, so gangs will be split"
        );
    }
}

struct IntoEngine {
    shared: Arc<Shared>,
    position: usize,
    label: [(&'static str, String); 1],
    waiting: Waiting,
    is_failing: bool,
}

impl IntoEngine {
    fn new(shared: &Arc<Shared>, position: usize, source: &Source) -> Self {
        let label = [("resource", source.resource.to_string())];
        shared.metrics.watches_failing.get_or_create(&label).set(0);
        let scope = source
            .namespace
            .as_ref()
            .map(|name| format!(" in {name}"))
            .unwrap_or_default();
        let waiting = Waiting::new(format!("{}{scope}", source.resource));
        Self {
            shared: shared.clone(),
            position,
            label,
            waiting,
            is_failing: false,
        }
    }

    fn set_failing(&mut self, is_failing: bool) {
        let change =
            i64::from(is_failing) - i64::from(std::mem::replace(&mut self.is_failing, is_failing));
        self.shared
            .metrics
            .watches_failing
            .get_or_create(&self.label)
            .inc_by(change);
    }
}

impl Sink for IntoEngine {
    fn event(&mut self, event: &Event) -> Result<Option<u64>, Unreadable> {
        let shared = &self.shared;
        let mut engine = shared.engine.lock();
        let due = engine.next_wake();
        let version = engine.observe(self.position, event, shared.now());
        let has_new_work = engine.next_wake() != due;
        if has_new_work {
            shared.work.notify_one();
        }
        if let Event::ListEnded(_) = event {
            shared.metrics.lists.get_or_create(&self.label).inc();
            tracing::debug!(resource = self.label[0].1, "listed");
            if engine.index().is_synced() && !shared.synced.send_replace(true) {
                tracing::info!("caches are filled");
            }
        }
        version
    }

    fn health(&mut self, health: Health<'_>) {
        match health {
            Health::Watching => {
                self.set_failing(false);
                self.waiting.over();
            }
            Health::Failing(failure) => {
                self.set_failing(true);
                self.waiting.because(failure, advice(failure));
            }
            Health::Skipped(cause) => {
                self.shared.metrics.unreadable_objects.inc();
                tracing::warn!(
                    resource = self.label[0].1,
                    cause = cause.0,
                    "skipped an object that cannot be read"
                );
            }
        }
    }
}
