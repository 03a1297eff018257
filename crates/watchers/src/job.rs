//! Reads which pods a Job wants.

use crate::job_failures::{FailureLimits, PodFailurePolicy};
use podgroup_plan::record::{DesiredPods, JobProgress, WorkloadInfo};
use podgroup_wire::workload::PodTemplate;
use podgroup_wire::{DecodeError, Object, ObjectMeta};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    backoff_limit: Option<u32>,
    backoff_limit_per_index: Option<u32>,
    pod_failure_policy: Option<PodFailurePolicy>,
    pod_replacement_policy: Option<String>,
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    succeeded: u32,
    failed: u32,
    terminating: u32,
    failed_indexes: String,
    uncounted_terminated_pods: UncountedPods,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UncountedPods {
    succeeded: Vec<IgnoredAny>,
    failed: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

pub(crate) fn read(object: &Object) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let Job {
        metadata,
        spec,
        status,
    } = object.json()?;
    let requested_parallelism = spec.parallelism.unwrap_or(1);
    // A Job without `completions` starts no more pods once one has succeeded, so its first pods are all it runs.
    let completions = spec.completions.unwrap_or(requested_parallelism);
    let parallelism = requested_parallelism.min(completions);
    // Until the last wave, progress changes no plan. Leaving it out keeps the record, and spares the group a run.
    let settled = status.settled_completions().max(completions - parallelism);
    let limits = FailureLimits {
        backoff_limit: spec.backoff_limit,
        backoff_limit_per_index: spec.backoff_limit_per_index,
        policy: spec.pod_failure_policy,
    };
    let failures = status.failures(spec.pod_replacement_policy.as_deref());
    let info = WorkloadInfo {
        scheduler: spec.template.spec.scheduler_name.map(Into::into),
        wants_no_pods: status.has_finished() || parallelism == 0 || spec.suspend == Some(true),
        desired_pods: DesiredPods::Job(JobProgress {
            parallelism,
            completions,
            settled,
            has_successes: status.settled_completions() > 0,
            failure_budget: limits.budget(failures),
        }),
        ..WorkloadInfo::default()
    };
    Ok((metadata, info))
}

impl Status {
    /// Counts the completions that get no more pods, because they have succeeded or have failed for good.
    fn settled_completions(&self) -> u32 {
        let uncounted_successes = self.uncounted_terminated_pods.succeeded.len() as u32;
        self.succeeded
            .saturating_add(uncounted_successes)
            .saturating_add(count_indexes(&self.failed_indexes))
    }

    /// Counts the pods that have failed, and those that will count as failed once they have stopped.
    fn failures(&self, pod_replacement_policy: Option<&str>) -> u32 {
        let still_to_count = match pod_replacement_policy {
            // Such a Job counts a pod as failed as soon as it is terminating.
            Some("TerminatingOrFailed") => 0,
            _ => self.terminating,
        };
        let uncounted = self.uncounted_terminated_pods.failed.len() as u32;
        self.failed
            .saturating_add(uncounted)
            .saturating_add(still_to_count)
    }

    fn has_finished(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|condition| {
            matches!(&*condition.r#type, "Complete" | "Failed") && condition.status == "True"
        })
    }
}

/// Counts the indexes in a list such as `1,3-5`.
fn count_indexes(list: &str) -> u32 {
    let range_length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let first: u32 = first.parse().ok()?;
        let last: u32 = last.parse().ok()?;
        last.checked_sub(first)?.checked_add(1)
    };
    list.split(',')
        .filter_map(range_length)
        .fold(0, u32::saturating_add)
}
