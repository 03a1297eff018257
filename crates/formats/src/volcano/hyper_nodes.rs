//! Works out from a cluster's HyperNodes which nodes are in the same domain.

use crate::parts::{items, text};
use crate::{Domains, LabelledNode, Level, Selector};
use regex::Regex;
use serde_json::Value;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Returns `None` if the HyperNodes do not say what the level is.
pub fn domains(
    level: &Level,
    hyper_nodes: &[Value],
    nodes: &[LabelledNode<'_>],
) -> Option<Domains> {
    let tier_of = |hyper_node: &Value| hyper_node["spec"]["tier"].as_i64();
    let highest_allowed = match level {
        Level::Tier(tier) => *tier,
        Level::TierName(name) => tier_of(
            hyper_nodes
                .iter()
                .find(|each| each["spec"]["tierName"] == **name)?,
        )?,
        Level::OfTopology { .. } => return None,
    };
    // Above the highest tier, Volcano has one HyperNode of its own for the whole cluster.
    if highest_allowed > hyper_nodes.iter().filter_map(tier_of).max()? {
        return Some(
            nodes
                .iter()
                .map(|node| (node.name.into(), "the cluster".into()))
                .collect(),
        );
    }
    let by_name: BTreeMap<&str, &Value> = hyper_nodes
        .iter()
        .filter_map(|each| Some((each["metadata"]["name"].as_str()?, each)))
        .collect();
    let mut allowed: Vec<_> = by_name
        .iter()
        .filter(|(_, each)| tier_of(each).is_some_and(|tier| tier <= highest_allowed))
        .collect();
    allowed.sort_by_key(|(_, each)| Reverse(tier_of(each)));

    // Each HyperNode is visited once, from the topmost allowed one above it.
    let mut visited = BTreeSet::new();
    let mut domains = Domains::new();
    for (&domain, _) in allowed {
        let mut to_visit = vec![domain];
        while let Some(name) = to_visit.pop() {
            let Some(hyper_node) = by_name.get(name).filter(|_| visited.insert(name)) else {
                continue;
            };
            for member in items(&hyper_node["spec"]["members"]) {
                if member["type"] == "HyperNode" {
                    to_visit.extend(member["selector"]["exactMatch"]["name"].as_str());
                } else {
                    let selected = selected_nodes(&member["selector"], nodes);
                    domains.extend(selected.into_iter().map(|node| (node, domain.into())));
                }
            }
        }
    }
    Some(domains)
}

fn selected_nodes(selector: &Value, nodes: &[LabelledNode<'_>]) -> Vec<String> {
    if let Some(name) = text(&selector["exactMatch"]["name"]) {
        return vec![name];
    }
    let pattern = selector["regexMatch"]["pattern"]
        .as_str()
        .and_then(|pattern| Regex::new(pattern).ok());
    let by_labels =
        Selector::from_json(&selector["labelMatch"]).filter(|selector| !selector.0.is_empty());
    let is_selected = |node: &&LabelledNode<'_>| {
        let label = |key: &str| node.labels.get(key).map(String::as_str);
        pattern
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(node.name))
            || by_labels
                .as_ref()
                .is_some_and(|selector| selector.matches(&label))
    };
    nodes
        .iter()
        .filter(is_selected)
        .map(|node| node.name.into())
        .collect()
}
