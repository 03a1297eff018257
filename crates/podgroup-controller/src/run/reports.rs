//! Turns the engine's reports into log lines, metrics and events.

use super::Shared;
use podgroup_engine::{Op, Report, Request};
use tracing::{debug, info, warn};

pub fn publish(shared: &Shared, report: Report) {
    let metrics = &shared.metrics;
    match report {
        Report::Dequeued { waited } => metrics.queue_wait.observe(waited.as_secs_f64()),
        Report::Reconciled { result } => {
            _ = metrics
                .reconciles
                .get_or_create(&[("result", result)])
                .inc()
        }
        Report::PodGrouped { created } => {
            let now = jiff::Timestamp::now().as_duration().as_secs_f64();
            metrics
                .pod_grouping
                .observe((now - created as f64).max(0.0));
        }
        Report::Notice {
            namespace,
            about,
            notice,
        } => shared.events.publish(namespace, about, notice),
        Report::Rehearsed(request) => log_write(&request, true),
        Report::Wrote(request) => {
            match request.op {
                Op::Create { is_repair, .. } => {
                    metrics.groups_created.inc();
                    metrics.groups_repaired.inc_by(is_repair.into());
                }
                Op::Delete { .. } => _ = metrics.groups_released.inc(),
                _ => {}
            }
            log_write(&request, false);
        }
        Report::Failed(Request { key, op }, failure) => {
            let (action, namespace, cause) = (op.describe(), &*key.namespace, failure.to_string());
            // Losing a race is routine, and a refusal has its own Warning.
            if matches!(failure.code, 404 | 409) || (failure.is_refusal() && op.is_write()) {
                debug!(action, namespace, group = %key.name, cause, "request failed, and will be decided again");
            } else {
                warn!(action, namespace, group = %key.name, cause, "request failed, and will be decided again");
            }
        }
    }
}

fn log_write(Request { key, op }: &Request, is_rehearsal: bool) {
    let (pod, why, diff) = match op {
        Op::Create { body, why, .. } => (None, *why, is_rehearsal.then(|| format!("+{body}"))),
        Op::Update { body, before, why } => (
            None,
            *why,
            Some(format!("-{before} +{}", without_preconditions(body))),
        ),
        Op::Delete { why, .. } => (None, *why, is_rehearsal.then(|| format!("-{}", key.name))),
        Op::Mark { body, pod, .. } => (
            Some(&**pod),
            "it names no group",
            is_rehearsal.then(|| format!("+{}", without_preconditions(body))),
        ),
        _ => return,
    };
    let diff = diff.map(|diff| tracing::field::display(crate::inspect::printable(&diff)));
    let (action, namespace) = (op.describe(), &*key.namespace);
    if is_rehearsal {
        info!(action, namespace, group = %key.name, pod, why, diff, "dry run, would write");
    } else {
        info!(action, namespace, group = %key.name, pod, why, diff, "wrote");
    }
}

fn without_preconditions(patch: &serde_json::Value) -> serde_json::Value {
    let mut patch = patch.clone();
    if let Some(fields) = patch.as_object_mut() {
        if let Some(metadata) = fields
            .get_mut("metadata")
            .and_then(|metadata| metadata.as_object_mut())
        {
            metadata.retain(|key, _| key != "uid" && key != "resourceVersion");
        }
        fields.retain(|_, part| part.as_object().is_none_or(|part| !part.is_empty()));
    }
    patch
}
