//! Reads the sub-groups and topology of a stored group, and the domains of a Topology.

use crate::parts::{count, items, text};
use crate::{Domains, LabelledNode, Level, Part, PartMembers, Parts};
use serde_json::Value;
use std::collections::BTreeMap;

pub fn read(spec: &Value) -> Parts {
    let subgroups = items(&spec["subGroups"]);
    let mut spare_children: BTreeMap<&str, i64> = BTreeMap::new();
    for subgroup in subgroups {
        if let (Some(name), Some(needed)) =
            (subgroup["name"].as_str(), count(&subgroup["minSubGroup"]))
        {
            spare_children.insert(name, -i64::from(needed));
        }
    }
    for parent in subgroups
        .iter()
        .filter_map(|subgroup| subgroup["parent"].as_str())
    {
        spare_children.entry(parent).and_modify(|spare| *spare += 1);
    }
    let subgroups = subgroups.iter().filter_map(|subgroup| {
        // Any child may be one of those that its parent can do without.
        let spare_siblings = subgroup["parent"]
            .as_str()
            .and_then(|parent| spare_children.get(parent));
        Some(Part {
            name: text(&subgroup["name"])?,
            members: PartMembers::Named {
                parent: text(&subgroup["parent"]),
            },
            size: count(&subgroup["minMember"]).unwrap_or(0),
            min_instances: spare_siblings.is_none_or(|spare| *spare <= 0).into(),
            ..with_topology_of(subgroup)
        })
    });
    Parts::new([with_topology_of(spec)].into_iter().chain(subgroups))
}

fn with_topology_of(holder: &Value) -> Part {
    let constraint = &holder["topologyConstraint"];
    let level_in = |field: &str| {
        Some(Level::OfTopology {
            topology: text(&constraint["topology"])?,
            level: text(&constraint[field])?,
        })
    };
    Part {
        required_level: level_in("requiredTopologyLevel"),
        preferred_level: level_in("preferredTopologyLevel"),
        ..Part::default()
    }
}

/// A domain is named by the node's labels from the Topology's first level down to this one.
pub fn domains(level: &Level, topologies: &[Value], nodes: &[LabelledNode<'_>]) -> Option<Domains> {
    let Level::OfTopology { topology, level } = level else {
        return None;
    };
    let topology = topologies
        .iter()
        .find(|each| each["metadata"]["name"] == **topology)?;
    let levels = items(&topology["spec"]["levels"]);
    let depth = levels
        .iter()
        .position(|each| each["nodeLabel"] == **level || each["alias"] == **level)?;
    let domain_of = |node: &LabelledNode<'_>| {
        let value_at =
            |level: &Value| Some(node.labels.get(level["nodeLabel"].as_str()?)?.as_str());
        let values: Vec<_> = levels[..=depth]
            .iter()
            .map(value_at)
            .collect::<Option<_>>()?;
        Some((node.name.into(), values.join("/")))
    };
    Some(nodes.iter().filter_map(domain_of).collect())
}
