//! The little that the commands keep of one pod.

use crate::nodes::NodeConstraints;
use crate::scheduler_message::SchedulerMessage;
use crate::stored_group::GroupId;
use podgroup_formats::{Format, Instance};
use podgroup_plan::record::Phase;
use podgroup_plan::{Resources, Text, Usage};
use podgroup_watchers::NotServed;
use podgroup_wire::pod::PodCondition;
use podgroup_wire::{Pod, text};
use std::rc::Rc;

/// What a pod asks for. Identical pods share one.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodDemand {
    /// The value of the rule's role label.
    pub role: Option<Text>,
    pub usage: Usage,
    /// The part of `usage` that a node and a queue count.
    pub requests: Resources,
    pub priority_class: Option<Text>,
    /// `list` does not read these.
    pub constraints: NodeConstraints,
}

pub struct ObservedPod {
    pub name: String,
    pub scheduler: String,
    /// The group that the pod names or is about to join.
    pub group: Result<GroupId, NotServed>,
    pub is_marked: bool,
    /// The instances of the stored group's parts that the pod is in.
    pub instances: Vec<Instance>,
    pub phase: Phase,
    pub is_scheduled: bool,
    pub node: Option<Text>,
    pub demand: Rc<PodDemand>,
    pub times: PodTimes,
    pub gate: Option<String>,
    /// The scheduler's reason for not scheduling the pod.
    pub scheduler_message: Option<SchedulerMessage>,
}

/// All are in Unix seconds.
#[derive(Clone, Copy)]
pub struct PodTimes {
    pub created: i64,
    pub scheduled: i64,
    /// For a pod that has ended, this is about when it did.
    pub last_change: i64,
}

impl PodTimes {
    pub fn of(pod: &Pod) -> Self {
        let created = pod.metadata.created();
        let time_of =
            |condition: &PodCondition| Some(condition.last_transition_time.as_ref()?.seconds);
        Self {
            created,
            // A condition without a time has that of 1970.
            scheduled: scheduled_condition(pod)
                .and_then(time_of)
                .map_or(created, |time| time.max(created)),
            last_change: pod
                .status
                .conditions
                .iter()
                .filter_map(time_of)
                .fold(created, i64::max),
        }
    }
}

pub fn scheduler_message(pod: &Pod, format: &'static dyn Format) -> Option<SchedulerMessage> {
    let condition = scheduled_condition(pod).filter(|condition| condition.status == "False")?;
    let message = text(&condition.message);
    (!message.is_empty()).then(|| SchedulerMessage::new(format, message, Some(&pod.metadata.name)))
}

fn scheduled_condition(pod: &Pod) -> Option<&PodCondition> {
    pod.status
        .conditions
        .iter()
        .find(|condition| condition.r#type == "PodScheduled")
}
