//! Reads a KAI queue.

use crate::QueueStatus;
use crate::parts::text;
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
