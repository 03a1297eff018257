//! What schedulers report about groups and queues, in terms that are the same for all of them.
//!
//! Only the commands read these. The controller decides nothing from a status.

use podgroup_plan::{Resources, Text};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct GroupStatus {
    /// The scheduler's own word for the group's state. It is only for display.
    pub phase: Option<String>,
    pub admission: Admission,
    /// The resources that count against the queue once the group is admitted.
    pub charged: Resources,
    /// The scheduler's latest reason for not scheduling the gang.
    pub unschedulable: Option<String>,
}

/// How far a group has come in its queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Admission {
    /// The scheduler has not said.
    #[default]
    Unknown,
    /// The group has not been admitted, and holds no quota.
    Pending,
    /// The group holds quota for pods that do not run yet.
    Reserved,
    Running,
    Finished,
}

impl Admission {
    pub fn holds_quota(self) -> bool {
        matches!(self, Self::Reserved | Self::Running)
    }
}

#[derive(Clone, Debug, Default)]
pub struct QueueStatus {
    /// The scheduler's own word for the queue's state. It is only for display.
    pub state: Option<String>,
    pub closed: Option<ClosedQueue>,
    /// The most that the queue's groups may hold together.
    pub limits: Resources,
    /// What the queue keeps from the queues beside it, even while it is empty.
    pub guarantee: Resources,
    /// The queue above. Its limits apply too, and it can run no pods itself.
    pub parent: Option<Text>,
    /// The scheduler follows `parent` only under a setting that no object shows.
    pub may_ignore_parent: bool,
}

/// What a scheduler's message about a waiting gang means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal<'a> {
    /// The message only counts the pods that wait.
    WithoutCause,
    /// The gang's queue, or one above it, is at its limit.
    QueueAtLimit,
    /// The gang cannot be preempted, so it has to fit in the quota that this queue is sure of.
    OverQuota {
        queue: &'a str,
        other_fix: &'static str,
    },
    /// This is the part of the message that has the cause.
    Other(&'a str),
}

/// A queue that admits no group.
#[derive(Clone, Debug)]
pub struct ClosedQueue {
    pub state: String,
    pub command_to_open: String,
}

/// Returns `status.phase` as it is written.
pub(crate) fn phase(group: &Value) -> Option<String> {
    group["status"]["phase"].as_str().map(Into::into)
}

/// Returns the message of the last condition in a list that calls the gang unschedulable.
pub(crate) fn last_unschedulable_message(conditions: &Value) -> Option<String> {
    conditions.as_array()?.iter().rev().find_map(|condition| {
        let is_unschedulable = condition["type"].as_str()?.starts_with("Unschedulable")
            && condition["status"] != "False";
        let message = condition["message"].as_str()?;
        (is_unschedulable && !message.is_empty()).then(|| message.into())
    })
}
