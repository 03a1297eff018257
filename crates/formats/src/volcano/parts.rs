//! Reads the sub-groups and topology of a stored group.

use crate::parts::{count, items, text};
use crate::{Level, Part, PartMembers, Parts, Selector};
use serde_json::Value;

pub fn read(spec: &Value) -> Parts {
    let policies = items(&spec["subGroupPolicy"]).iter().filter_map(of_policy);
    let tasks = spec["minTaskMember"].as_object().into_iter().flatten();
    let tasks = tasks.map(|(name, minimum)| Part {
        name: name.clone(),
        members: PartMembers::Named { parent: None },
        size: count(minimum).unwrap_or(0),
        min_instances: 1,
        ..Part::default()
    });
    Parts::new(
        [with_topology_of(spec)]
            .into_iter()
            .chain(policies)
            .chain(tasks),
    )
}

fn of_policy(policy: &Value) -> Option<Part> {
    let split_by: Vec<_> = items(&policy["matchLabelKeys"])
        .iter()
        .filter_map(text)
        .collect();
    // Volcano ignores a policy that has no key.
    if split_by.is_empty() {
        return None;
    }
    let selector = Selector::from_json(&policy["labelSelector"]).unwrap_or_default();
    Some(Part {
        name: text(&policy["name"])?,
        members: PartMembers::Selected { selector, split_by },
        size: count(&policy["subGroupSize"]).unwrap_or(1),
        min_instances: count(&policy["minSubGroups"]).unwrap_or(0),
        ..with_topology_of(policy)
    })
}

fn with_topology_of(holder: &Value) -> Part {
    let topology = &holder["networkTopology"];
    let tier = topology["highestTierAllowed"].as_i64().map(Level::Tier);
    let level = tier.or_else(|| text(&topology["highestTierName"]).map(Level::TierName));
    let mut part = Part::default();
    if topology["mode"] == "soft" {
        part.preferred_level = level;
    } else {
        part.required_level = level;
    }
    part
}
