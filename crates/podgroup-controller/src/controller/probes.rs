//! Serves `/healthz`, `/readyz` and `/metrics`, on a thread of their own.
//!
//! While the engine is busy, they answer with what it last said.

use super::shared::Shared;
use crate::cli::ControllerFlags;
use anyhow::Context;
use http::StatusCode;
use parking_lot::Mutex;
use podgroup_engine::{Engine, Lane};
use podgroup_server::{Response, response, text_response};
use podgroup_webhook::CertificateStore;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const WAIT_FOR_ENGINE: Duration = Duration::from_millis(100);

/// Listens on the address that `flag` gave.
pub fn listen(flag: &str, address: &str) -> anyhow::Result<TcpListener> {
    podgroup_server::bind(address).with_context(|| {
        format!("cannot listen on {address:?}; give {flag} a free HOST:PORT or :PORT")
    })
}

/// Starts the servers that the flags enable. If the probes and the metrics have the same address, they share one.
pub fn start(
    shared: &Arc<Shared>,
    webhook_certificates: Option<Arc<CertificateStore>>,
    flags: &ControllerFlags,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let runtime = super::thread::start_runtime("probes")?;
    let unsynced = Arc::new(Mutex::new(Some("the first lists".into())));
    let mut serve = |listener, serves_metrics| {
        let probes = Probes {
            shared: shared.clone(),
            webhook_certificates: webhook_certificates.clone(),
            serves_metrics,
            unsynced: unsynced.clone(),
        };
        let handle = move |request: http::Request<_>| {
            std::future::ready(probes.respond(request.uri().path()))
        };
        let server = async move {
            let Err(error) = podgroup_server::serve(listener, None, handle).await;
            tracing::error!(
                cause = error.to_string(),
                "cannot serve the probes or the metrics"
            );
        };
        tasks.spawn_on(server, &runtime);
    };
    let metrics_serve_probes =
        flags.enable_metrics.0 && flags.healthz_address == flags.listen_address;
    if flags.enable_healthz.0 && !metrics_serve_probes {
        serve(listen("--healthz-address", &flags.healthz_address)?, false);
    }
    if flags.enable_metrics.0 {
        serve(listen("--listen-address", &flags.listen_address)?, true);
    }
    Ok(())
}

#[derive(Clone)]
struct Probes {
    shared: Arc<Shared>,
    webhook_certificates: Option<Arc<CertificateStore>>,
    serves_metrics: bool,
    /// The resources that had not synced when the engine was last asked.
    unsynced: Arc<Mutex<Option<String>>>,
}

impl Probes {
    fn respond(&self, path: &str) -> Response {
        match path {
            "/healthz" if self.shared.fitness.is_stalled(Instant::now()) => {
                text_response(StatusCode::SERVICE_UNAVAILABLE, "the main loop is stalled")
            }
            "/healthz" => text_response(StatusCode::OK, "ok"),
            "/readyz" => match self.awaited() {
                Some(awaited) => text_response(
                    StatusCode::SERVICE_UNAVAILABLE,
                    &format!("waiting for {awaited}"),
                ),
                None => text_response(StatusCode::OK, "ok"),
            },
            "/metrics" if self.serves_metrics => {
                self.update_gauges();
                response(StatusCode::OK, OPEN_METRICS, self.shared.metrics.render())
            }
            _ => text_response(StatusCode::NOT_FOUND, "not found"),
        }
    }

    /// Returns what this replica is waiting for, or `None` if it is ready.
    fn awaited(&self) -> Option<String> {
        if self.shared.settings.borrow().is_none() {
            return Some("a valid configuration".into());
        }
        if let Some(engine) = self.shared.engine.try_lock_for(WAIT_FOR_ENGINE) {
            *self.unsynced.lock() = unsynced_resources(&engine);
        }
        let grace_period_end = *self.shared.ready_while_relisting_until.lock();
        let is_in_grace_period = grace_period_end.is_some_and(|until| Instant::now() < until);
        if !is_in_grace_period && let Some(resources) = self.unsynced.lock().clone() {
            return Some(resources);
        }
        if self
            .webhook_certificates
            .as_ref()
            .is_some_and(|store| !store.has_certificate())
        {
            return Some("the webhook's certificate".into());
        }
        None
    }

    /// These gauges are worked out for each scrape, so that no event has to keep them up to date.
    fn update_gauges(&self) {
        let metrics = &self.shared.metrics;
        metrics.ready.set(self.awaited().is_none().into());
        metrics.leader.set(self.shared.is_leader().into());
        let Some(engine) = self.shared.engine.try_lock_for(WAIT_FOR_ENGINE) else {
            return;
        };
        metrics
            .caches_current
            .set(engine.index().is_current().into());
        for (lane, label) in [(Lane::Live, "live"), (Lane::Resync, "sweep")] {
            metrics
                .queue_depth
                .get_or_create(&[("lane", label)])
                .set(engine.queue_depth(lane) as i64);
        }
        metrics
            .gangs
            .update(engine.gangs(), jiff::Timestamp::now().as_second());
        let entries = || engine.index().entries().map(|(_, entry)| entry);
        metrics
            .groups
            .set(entries().filter(|entry| entry.has_group()).count() as i64);
        metrics
            .pods_waiting
            .set(entries().map(|entry| entry.waiting_pods() as i64).sum());
        metrics
            .gangs_unformable
            .set(engine.gangs_that_cannot_form() as i64);
    }
}

/// Returns `None` if the engine has all that it needs.
fn unsynced_resources(engine: &Engine) -> Option<String> {
    if engine.index().is_synced() {
        return None;
    }
    let unsynced = engine.index().sources().filter(|state| !state.is_synced);
    let mut resources: Vec<_> = unsynced
        .map(|state| state.source.resource.to_string())
        .collect();
    resources.dedup();
    Some(resources.join(", "))
}
