//! Runs the controller: starts each of its tasks, and stops them in a safe order.
//!
//! | File | Its task |
//! | --- | --- |
//! | `settings.rs` | Follows the ConfigMap or the file |
//! | `watches.rs` | Runs the watches, and passes their events to the engine |
//! | `dispatch.rs`, `send.rs` | Take the engine's requests, and send them |
//! | `leader.rs` | Takes and renews the Lease, while `fitness.rs` says that this replica can work |
//! | `reports.rs`, `events/` | Turn the engine's reports into log lines, metrics and events |
//! | `probes.rs` | Serves `/healthz`, `/readyz` and `/metrics` |

mod dispatch;
mod event_sender;
mod events;
mod fitness;
mod leader;
mod probes;
mod reports;
mod send;
mod settings;
mod shared;
mod thread;
mod watches;

use crate::cli::{CommonFlags, ControllerFlags};
use crate::logging;
use crate::metrics::Metrics;
use dispatch::{Dispatcher, Drained};
use events::EventRecorder;
use leader::Campaign;
use podgroup_client::Client;
use podgroup_engine::{Engine, Options, Throttle};
use podgroup_webhook::{CertificateStore, Handler};
use podgroup_wire::Object;
use shared::{Leadership, Shared};
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

/// If the engine stays busy for longer, the webhook answers without a sub-group, and a patch adds it later.
const WEBHOOK_WAIT_FOR_ENGINE: Duration = Duration::from_millis(5);

pub async fn run(common: CommonFlags, flags: ControllerFlags) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    logging::init(flags.log_format, flags.verbosity);
    let dry_run = flags.dry_run.0;
    let uses_lease = flags.election.leader_elect.0 && !dry_run;
    let timing = if uses_lease {
        Some(flags.election.timing()?)
    } else {
        None
    };

    let mut tasks = JoinSet::new();
    let metrics = Arc::new(Metrics::new());
    let client = connect(&common, &metrics).await?;
    let options = Options {
        dry_run,
        throttle: Throttle::new(flags.kube_api_qps, flags.kube_api_burst),
        ..Options::new(flags.worker_threads_for_podgroup.into())
    };
    let engine = Engine::new(Arc::new(common.settings()), options);
    let events = EventRecorder::new(dry_run);
    let leadership = if uses_lease {
        Leadership::Standby
    } else {
        Leadership::Permanent
    };
    let shared = Arc::new(Shared::new(client, metrics, engine, events, leadership));

    let certificates = start_webhook(&shared, &flags, &mut tasks)?;
    let has_webhook = certificates.is_some();
    probes::start(&shared, certificates, &flags, &mut tasks)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), dry_run, "starting");
    tasks.spawn(settings::follow(
        shared.clone(),
        common.settings(),
        common.settings_source(),
    ));
    tasks.spawn(event_sender::run(shared.clone()));
    tasks.spawn(watches::run(shared.clone(), has_webhook));

    let start_campaign = |timing| Campaign::start(shared.clone(), &flags.election, timing);
    let mut campaign = timing.map(start_campaign).transpose()?;
    let mut dispatcher = Dispatcher::new(shared.clone());
    let election_failed = async {
        match &mut campaign {
            Some(campaign) => campaign.failed().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = election_failed => anyhow::bail!("the leader election failed, so the controller stops"),
        result = dispatcher.run() => result?,
        // A task ends only if it has failed. A controller that lacks one must not go on looking healthy.
        ended = tasks.join_next() => anyhow::bail!("an internal task ended, so the controller stops: {ended:?}"),
    }

    tracing::info!("stopping");
    // An unanswered write could land after the next leader's first one. In that case the Lease is left to expire.
    if dispatcher.drain().await == Drained::AllAnswered
        && let Some(campaign) = campaign
    {
        campaign.release().await;
    }
    Ok(())
}

async fn connect(common: &CommonFlags, metrics: &Metrics) -> anyhow::Result<Client> {
    let requests = metrics.api_requests.clone();
    let count_request = move |method: &http::Method, status: Option<http::StatusCode>| {
        let code = status.map_or(0, |status| status.as_u16());
        requests
            .get_or_create(&[("method", method.to_string()), ("code", code.to_string())])
            .inc();
    };
    Client::with_observer(&common.connection()?, Arc::new(count_request)).await
}

/// Returns the webhook's certificates, or `None` if the webhook is off.
fn start_webhook(
    shared: &Arc<Shared>,
    flags: &ControllerFlags,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<Option<Arc<CertificateStore>>> {
    let (Some(address), Some(source)) = (
        &flags.webhook.webhook_address,
        flags.webhook.certificate_source(),
    ) else {
        return Ok(None);
    };
    let dry_run = flags.dry_run.0;
    let listener = probes::listen("--webhook-address", address)?;
    let state = shared.clone();
    let find_subgroup = move |scheduler: &str, pod: &Object| {
        let mut engine = state.engine.try_lock_for(WEBHOOK_WAIT_FOR_ENGINE)?;
        engine.subgroup_for_new_pod(scheduler, pod)
    };
    let handler = Handler::new(
        shared.settings.subscribe(),
        Box::new(find_subgroup),
        shared.metrics.webhook_requests.clone(),
        dry_run,
    );
    let certificates = Arc::new(CertificateStore::new(
        shared.metrics.certificate_expiry.clone(),
    ));
    podgroup_webhook::start(listener, handler, certificates.clone())?;
    tasks.spawn(
        certificates
            .clone()
            .keep_current(source, shared.client.clone(), dry_run),
    );
    Ok(Some(certificates))
}
