//! Reads a KAI queue, and what the scheduler says of a gang that waits in it.

use crate::parts::text;
use crate::{QueueStatus, Refusal};
use podgroup_plan::{Quantity, Resources, Text};
use serde_json::Value;

/// Each of a queue's resources, its name in a pod, and the suffix for the unit that KAI counts it in.
const LIMITS: [(&str, &str, &str); 3] = [
    ("gpu", "nvidia.com/gpu", ""),
    ("cpu", "cpu", "m"),
    ("memory", "memory", "M"),
];

pub fn read(queue: &Value) -> QueueStatus {
    let spec = &queue["spec"];
    let mut limits = Resources::new();
    for (field, resource, unit) in LIMITS {
        // A limit of -1 means none.
        let limit = spec["resources"][field]["limit"]
            .as_f64()
            .filter(|limit| *limit >= 0.0);
        let quantity = limit.and_then(|limit| format!("{limit}{unit}").parse::<Quantity>().ok());
        limits.extend(quantity.map(|quantity| (resource.into(), quantity)));
    }
    QueueStatus {
        limits,
        parent: text(&spec["parentQueue"]).map(Text::from),
        ..QueueStatus::default()
    }
}

pub fn read_refusal(message: &str) -> Refusal<'_> {
    let over_quota = message.split_once("Non-preemptible workload is over quota");
    let queue = over_quota
        .and_then(|(_, details)| details.split_once(", but ")?.1.split_once(" quota is "));
    match queue {
        Some((queue, _)) => Refusal::OverQuota {
            queue,
            other_fix: "let it be preempted, with the label kai.scheduler/preemptibility=preemptible on the workload",
        },
        None if message.contains("has reached the allowable limit") => Refusal::QueueAtLimit,
        None => Refusal::Other(message),
    }
}
