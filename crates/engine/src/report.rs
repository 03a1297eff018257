//! What the engine tells the outside world. The binary turns these into log lines, metrics and events.

use crate::Request;
use podgroup_plan::EventNote;
use podgroup_plan::record::Reference;
use podgroup_queue::Outcome;
use podgroup_watchers::GroupKey;
use podgroup_wire::ApiError;
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Report {
    Dequeued {
        waited: Duration,
    },
    Reconciled(ReconcileResult),
    /// This write took effect.
    Wrote(Request),
    /// This write would have been sent, but for `--dry-run`.
    DryRun(Request),
    /// This request failed. The same failure is reported once, however often it repeats.
    Failed(Request, ApiError),
    /// A pod that was created at this Unix time now names a group that exists.
    PodGrouped {
        created: i64,
    },
    /// A gang that was waiting now runs. Its first pod was created at this Unix time.
    GangScheduled {
        first_pod_created: i64,
    },
    /// A round of evictions is done with one pod.
    Eviction(EvictionResult),
    Event {
        group: GroupKey,
        regarding: Reference,
        note: EventNote,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum ReconcileResult {
    /// There was nothing to send.
    Settled,
    /// The requests succeeded.
    Progressed,
    /// A request lost a race, or was refused.
    Retried,
    Failed,
}

impl ReconcileResult {
    /// Returns the value of the metric's `result` label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Settled => "settled",
            Self::Progressed => "progressed",
            Self::Retried => "retried",
            Self::Failed => "failed",
        }
    }
}

impl From<Outcome> for ReconcileResult {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done | Outcome::DoneUntil(_) => Self::Settled,
            Outcome::Again => Self::Progressed,
            Outcome::Stale => Self::Retried,
            Outcome::Failed => Self::Failed,
        }
    }
}

/// What a round has achieved for one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvictionResult {
    Evicted,
    /// A disruption budget, an admission webhook or a missing permission has stopped the eviction.
    Refused,
    /// The API server kept answering with an error, or not at all.
    Failed,
}

impl EvictionResult {
    pub const ALL: [Self; 3] = [Self::Evicted, Self::Refused, Self::Failed];

    /// Returns the value of the metric's `result` label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Evicted => "evicted",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}
