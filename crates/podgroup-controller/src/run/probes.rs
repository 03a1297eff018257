//! `/healthz`, `/readyz` and `/metrics`.

use super::Shared;
use crate::cli::Controller;
use crate::server::{self, Answer, plain};
use http::StatusCode;
use podgroup_engine::Lane;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tokio::task::JoinSet;

/// The two may have one address.
pub fn start(
    shared: &Arc<Shared>,
    flags: &Controller,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let health = flags.enable_healthz.0.then_some(&flags.healthz_address);
    let metrics = flags.enable_metrics.0.then_some(&flags.listen_address);
    for (flag, address) in [
        ("--healthz-address", health),
        ("--listen-address", metrics.filter(|_| metrics != health)),
    ] {
        let Some(listener) = address
            .map(|address| server::bind(flag, address))
            .transpose()?
        else {
            continue;
        };
        let (shared, has_metrics) = (shared.clone(), address == metrics);
        let handle = move |request: http::Request<_>| {
            std::future::ready(respond(&shared, request.uri().path(), has_metrics))
        };
        tasks.spawn(async move { _ = server::serve(listener, None, handle).await });
    }
    Ok(())
}

fn respond(shared: &Shared, path: &str, has_metrics: bool) -> Answer {
    match path {
        "/healthz" => plain(StatusCode::OK, "ok"),
        "/readyz" => match lack(shared) {
            Some(lack) => plain(
                StatusCode::SERVICE_UNAVAILABLE,
                &format!("waiting for {lack}"),
            ),
            None => plain(StatusCode::OK, "ok"),
        },
        "/metrics" if has_metrics => server::answer(
            StatusCode::OK,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
            scrape(shared),
        ),
        _ => plain(StatusCode::NOT_FOUND, "not found"),
    }
}

fn lack(shared: &Shared) -> Option<String> {
    let engine = shared.engine.lock();
    if shared.settings.borrow().is_none() {
        Some("a valid configuration".into())
    } else if !engine.index().is_synced() && shared.now() >= *shared.refill_deadline.lock() {
        let unsynced = engine.index().sources().filter(|(_, synced)| !synced);
        Some(
            unsynced
                .map(|(source, _)| source.resource.to_string())
                .collect::<Vec<_>>()
                .join(", "),
        )
    } else {
        (!shared.webhook_ready.load(Relaxed)).then(|| "the webhook's certificate".into())
    }
}

fn scrape(shared: &Shared) -> String {
    let metrics = &shared.metrics;
    metrics.ready.set(lack(shared).is_none().into());
    metrics.leader.set(shared.is_leading().into());
    let engine = shared.engine.lock();
    for (lane, name) in [(Lane::Live, "live"), (Lane::Sweep, "sweep")] {
        metrics
            .queue_depth
            .get_or_create(&[("lane", name)])
            .set(engine.queue_depth(lane) as i64);
    }
    let entries = || engine.index().entries().map(|(_, entry)| entry);
    metrics
        .groups
        .set(entries().filter(|entry| entry.has_group).count() as i64);
    metrics
        .pods_waiting
        .set(entries().map(|entry| entry.waiting_pods() as i64).sum());
    metrics
        .gangs_unformable
        .set(engine.gangs_that_cannot_form() as i64);
    metrics.render()
}
