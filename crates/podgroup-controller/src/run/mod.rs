//! Runs the controller: connects the engine to the API server, the clock and the operator.
//!
//! All of it shares one thread. The work is waiting for the server, and a second thread would only add wake-ups.

mod configuration;
mod dispatch;
mod events;
mod leader;
mod probes;
mod reports;
mod sources;
mod throttle;

pub use configuration::{CONFIG_KEY, read_file, settings_from};

use crate::cli::{Common, Controller};
use crate::metrics::Metrics;
use crate::{logging, server, webhook};
use parking_lot::Mutex;
use podgroup_config::Settings;
use podgroup_engine::{Engine, Options};
use podgroup_watch::Api;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

/// What the controller's tasks share.
struct Shared {
    api: Api,
    metrics: Arc<Metrics>,
    engine: Mutex<Engine>,
    events: events::Events,
    /// The last good settings, or none before the first.
    settings: watch::Sender<Option<Arc<Settings>>>,
    /// Writing is allowed before this time on our clock.
    leads_until: watch::Sender<Duration>,
    /// The engine may have requests to send.
    work: Notify,
    /// The caches have been filled at least once.
    synced: watch::Sender<bool>,
    /// Until then, caches that a changed configuration has emptied count as filled. Otherwise every replica would
    /// turn unready at once, and take the webhook with it.
    refill_deadline: Mutex<Duration>,
    /// The webhook is off, or has its certificate.
    webhook_ready: Arc<AtomicBool>,
    started: Instant,
}

impl Shared {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// May end early when `time` is far off.
    async fn sleep_until(&self, time: Duration) {
        tokio::time::sleep_until(self.started + time.min(self.now() + Duration::from_secs(3600)))
            .await;
    }

    fn is_leading(&self) -> bool {
        self.now() < *self.leads_until.borrow()
    }
}

pub async fn run(common: Common, flags: Controller) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    logging::init(flags.log_format, flags.verbosity);
    let dry_run = flags.dry_run.0;
    let timing = (flags.election.leader_elect.0 && !dry_run)
        .then(|| flags.election.timing())
        .transpose()?;
    let metrics = Arc::new(Metrics::new());
    let requests = metrics.api_requests.clone();
    let api = Api::new(&common.connection()?, move |method, code| {
        requests
            .get_or_create(&[("method", method.to_string()), ("code", code.to_string())])
            .inc();
    })
    .await?;

    let mut tasks = JoinSet::new();
    let options = Options {
        dry_run,
        ..Options::new(flags.worker_threads_for_podgroup.into())
    };
    let has_webhook = flags.webhook.webhook_address.is_some();
    let shared = Arc::new(Shared {
        engine: Mutex::new(Engine::new(Arc::new(common.settings()), options)),
        events: events::Events::start(&api, &metrics, dry_run, &mut tasks),
        settings: watch::Sender::new(None),
        leads_until: watch::Sender::new(if timing.is_some() {
            Duration::ZERO
        } else {
            Duration::MAX
        }),
        work: Notify::new(),
        synced: watch::Sender::new(false),
        refill_deadline: Mutex::default(),
        webhook_ready: Arc::new(AtomicBool::new(!has_webhook)),
        started: Instant::now(),
        api,
        metrics,
    });
    probes::start(&shared, &flags, &mut tasks)?;
    if let Some(address) = &flags.webhook.webhook_address {
        let admitter =
            webhook::Admitter::new(shared.settings.subscribe(), shared.metrics.clone(), dry_run);
        let certificates = webhook::start(server::bind("--webhook-address", address)?, admitter)?;
        let ready = shared.webhook_ready.clone();
        tasks.spawn(certificates.keep_current(
            flags.webhook.clone(),
            shared.api.clone(),
            shared.metrics.clone(),
            ready,
            dry_run,
        ));
    }
    tracing::info!(version = env!("CARGO_PKG_VERSION"), dry_run, "starting");
    tasks.spawn(configuration::follow(shared.clone(), common));
    tasks.spawn(sources::follow(shared.clone(), has_webhook));

    let mut candidate =
        timing.map(|timing| leader::Candidate::new(shared.clone(), &flags.election, timing));
    let mut dispatcher =
        dispatch::Dispatcher::new(shared.clone(), flags.kube_api_qps, flags.kube_api_burst);
    let campaign = async {
        match &mut candidate {
            Some(candidate) => candidate.campaign().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = campaign => {}
        result = dispatcher.run() => result?,
        // None of them ends unless it has failed, and a controller that lacks one must not look healthy.
        ended = tasks.join_next() => anyhow::bail!("an internal task ended, so the controller stops: {ended:?}"),
    }
    tracing::info!("stopping");
    // A write whose fate is unknown could land after the next leader's, so then the Lease is left to expire.
    if dispatcher.drain().await
        && let Some(candidate) = &mut candidate
    {
        candidate.release().await;
    }
    Ok(())
}
