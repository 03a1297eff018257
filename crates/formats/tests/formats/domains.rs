//! Which nodes a scheduler takes to be close together.

use podgroup_formats::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Returns the domains of three nodes in one row, as in `n1=left n2=left`. The last node has a rack of its own.
fn domains(format: &dyn Format, level: Level, objects: &[Value]) -> Option<String> {
    let in_rack =
        |rack: &str| BTreeMap::from([("row".into(), "r".into()), ("rack".into(), rack.into())]);
    let labels = [
        ("n1", in_rack("1")),
        ("n2", in_rack("1")),
        ("n3", in_rack("2")),
    ];
    let nodes: Vec<_> = labels
        .iter()
        .map(|(name, labels)| LabelledNode { name, labels })
        .collect();
    let domains = format.domains(&level, objects, &nodes)?;
    let items: Vec<_> = domains
        .iter()
        .map(|(node, domain)| format!("{node}={domain}"))
        .collect();
    Some(items.join(" "))
}

#[test]
fn a_node_on_volcano_is_in_the_highest_allowed_hypernode_above_it() {
    let hyper_node = |name, tier, tier_name, kind, selectors: &[Value]| {
        let members: Vec<_> = selectors
            .iter()
            .map(|selector| json!({"type": kind, "selector": selector}))
            .collect();
        json!({"metadata": {"name": name}, "spec": {"tier": tier, "tierName": tier_name, "members": members}})
    };
    let named = |name| json!({"exactMatch": {"name": name}});
    let all = [
        hyper_node(
            "left",
            1,
            "rack",
            "Node",
            &[named("n1"), json!({"regexMatch": {"pattern": "2$"}})],
        ),
        hyper_node(
            "right",
            1,
            "rack",
            "Node",
            &[
                json!({"labelMatch": {"matchLabels": {"rack": "2"}}}),
                json!({"labelMatch": {}}),
            ],
        ),
        hyper_node(
            "spine",
            2,
            "row",
            "HyperNode",
            &[named("left"), named("right"), named("spine")],
        ),
    ];
    for (level, expected) in [
        (Level::Tier(1), Some("n1=left n2=left n3=right")),
        (
            Level::TierName("row".into()),
            Some("n1=spine n2=spine n3=spine"),
        ),
        (
            Level::Tier(3),
            Some("n1=the cluster n2=the cluster n3=the cluster"),
        ),
        (Level::TierName("hall".into()), None),
    ] {
        assert_eq!(domains(&Volcano, level, &all).as_deref(), expected);
    }
    assert_eq!(domains(&Coscheduling, Level::Tier(1), &all), None);
}

#[test]
fn a_domain_on_kai_is_named_by_every_level_down_to_it() {
    let levels = json!([{"nodeLabel": "row"}, {"nodeLabel": "rack", "alias": "cabinet"}]);
    let site = [json!({"metadata": {"name": "site"}, "spec": {"levels": levels}})];
    for (topology, level, expected) in [
        ("site", "row", Some("n1=r n2=r n3=r")),
        ("site", "cabinet", Some("n1=r/1 n2=r/1 n3=r/2")),
        ("site", "hall", None),
        ("other", "row", None),
    ] {
        let level = Level::OfTopology {
            topology: topology.into(),
            level: level.into(),
        };
        assert_eq!(domains(&Kai, level, &site).as_deref(), expected);
    }
}
