//! Reads a Volcano queue, and what the scheduler says of a gang that waits in it.

use crate::json::read_resources;
use crate::parts::text;
use crate::{ClosedQueue, QueueStatus, Refusal};
use podgroup_plan::Text;
use serde_json::Value;

/// Every other queue is below this one, which stands for the whole cluster.
const ROOT: &str = "root";

pub fn read(queue: &Value) -> QueueStatus {
    let name = queue["metadata"]["name"].as_str().unwrap_or_default();
    let spec = &queue["spec"];
    let state = queue["status"]["state"].as_str();
    let closed = state
        .filter(|state| *state != "Open")
        .map(|state| ClosedQueue {
            state: state.into(),
            command_to_open: format!("vcctl queue operate --action open --name {name}"),
        });
    QueueStatus {
        state: state.map(Into::into),
        closed,
        limits: read_resources(&spec["capability"]),
        // Some versions add up the other queues' guarantees in the root's.
        guarantee: read_resources(if name == ROOT {
            &Value::Null
        } else {
            &spec["guarantee"]["resource"]
        }),
        parent: text(&spec["parent"])
            .filter(|parent| parent != ROOT)
            .map(Text::from),
        // Only the `capacity` plug-in follows it, and only with `enableHierarchy`.
        may_ignore_parent: true,
    }
}

pub fn read_refusal(message: &str) -> Refusal<'_> {
    // The cause follows a summary of the whole gang, and the name of the pod that found no node.
    if let Some((_, origin)) = message.split_once("Origin reason is") {
        return Refusal::Other(origin.split_once(": ").map_or(origin, |(_, cause)| cause));
    }
    let only_counts = [
        "pod group is not ready",
        "pod group is ready",
        "tasks in gang unschedulable",
        "can possibly be assigned",
    ];
    if only_counts.iter().any(|words| message.contains(words)) {
        Refusal::WithoutCause
    } else if message.starts_with("queue resource quota insufficient") {
        Refusal::QueueAtLimit
    } else {
        Refusal::Other(message)
    }
}
