//! Turns the engine's reports into log lines, metrics and events.

use super::shared::Shared;
use crate::metrics::Metrics;
use podgroup_engine::{Action, Engine, Report, Request};
use podgroup_plan::{CreateReason, printable};
use podgroup_wire::ApiError;
use serde_json::Value;
use tracing::{debug, info, warn};

/// A tenant can make a write as large as an object may be.
const MAX_DIFF_BYTES: usize = 8 << 10;

pub fn publish(shared: &Shared, engine: &mut Engine) {
    let metrics = &shared.metrics;
    for report in engine.take_reports() {
        match report {
            Report::Dequeued { waited } => metrics.queue_wait.observe(waited.as_secs_f64()),
            Report::Reconciled(result) => {
                metrics
                    .reconciles
                    .get_or_create(&[("result", result.as_str())])
                    .inc();
            }
            Report::PodGrouped { created } => metrics.pod_grouping.observe(seconds_since(created)),
            Report::GangScheduled { first_pod_created } => metrics
                .gang_scheduling
                .observe(seconds_since(first_pod_created)),
            Report::Eviction(result) => {
                metrics
                    .evictions
                    .get_or_create(&[("result", result.as_str())])
                    .inc();
            }
            Report::Event {
                group,
                regarding,
                note,
            } => {
                if shared
                    .events
                    .record(group.namespace.clone(), regarding, note)
                    .is_err()
                {
                    engine.defer_events(&group);
                }
            }
            Report::DryRun(request) => log_write(&request, diff(&request), "dry run, would write"),
            Report::Wrote(request) => {
                count_write(metrics, &request.action);
                // The reason says enough about a create, a delete or a mark.
                let is_update = matches!(request.action, Action::UpdateGroup { .. });
                log_write(
                    &request,
                    if is_update { diff(&request) } else { None },
                    "wrote",
                );
            }
            Report::Failed(request, error) => log_failure(&request, &error),
        }
    }
}

/// The API server's clock may be ahead of ours.
fn seconds_since(unix_time: i64) -> f64 {
    let now = jiff::Timestamp::now().as_duration().as_secs_f64();
    (now - unix_time as f64).max(0.0)
}

fn count_write(metrics: &Metrics, action: &Action) {
    match action {
        Action::CreateGroup { reason, .. } => {
            metrics.groups_created.inc();
            if *reason == CreateReason::Repair {
                metrics.groups_repaired.inc();
            }
        }
        Action::DeleteGroup { .. } => {
            metrics.groups_released.inc();
        }
        _ => {}
    }
}

fn log_write(Request { key, action }: &Request, diff: Option<String>, message: &'static str) {
    let (pod, why) = match action {
        Action::CreateGroup { reason, .. } => (None, reason.to_string()),
        Action::UpdateGroup { reason, .. } => (None, reason.to_string()),
        Action::DeleteGroup { reason, .. } => (None, reason.to_string()),
        Action::MarkPod {
            name,
            unmarked_since,
            ..
        } => {
            let why = match unmarked_since {
                Some(_) => "it names no group",
                None => "its labels do not fit its group",
            };
            (Some(&**name), why.into())
        }
        Action::EvictPod { name, .. } => (
            Some(&**name),
            "its gang has lost pods that found no node for all of partialGangTimeout".into(),
        ),
        Action::GetWorkload { .. }
        | Action::GetOwner { .. }
        | Action::GetGroup { .. }
        | Action::ListPods
        | Action::ListMembers { .. } => return,
    };
    let diff = diff.map(|diff| {
        tracing::field::display(printable(&diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)]))
    });
    let action = action.kind().as_str();
    let namespace = &*key.namespace;
    info!(action, namespace, group = %key.name, pod, why, diff, "{message}");
}

fn log_failure(Request { key, action }: &Request, error: &ApiError) {
    // Losing a race is routine, and a refused write gets a Warning event of its own.
    let is_routine =
        error.is_not_found() || error.is_conflict() || (error.is_refusal() && action.is_write());
    let action = action.kind().as_str();
    let namespace = &*key.namespace;
    let cause = error.to_string();
    if is_routine {
        debug!(action, namespace, group = %key.name, cause, "request failed, and will be decided again");
    } else {
        warn!(action, namespace, group = %key.name, cause, "request failed, and will be decided again");
    }
}

/// Describes a write as `-OLD +NEW`.
fn diff(Request { key, action }: &Request) -> Option<String> {
    match action {
        Action::CreateGroup { body, .. } => Some(format!("+{body}")),
        Action::UpdateGroup { body, before, .. } => {
            Some(format!("-{before} +{}", without_preconditions(body)))
        }
        Action::DeleteGroup { .. } => Some(format!("-{}", key.name)),
        Action::MarkPod { body, .. } => Some(format!("+{}", without_preconditions(body))),
        _ => None,
    }
}

fn without_preconditions(patch: &Value) -> Value {
    let mut fields = patch.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.remove("uid");
        metadata.remove("resourceVersion");
        if metadata.is_empty() {
            fields.remove("metadata");
        }
    }
    fields.into()
}
