use super::{Evidence, GangView, fit};
use crate::fixture::*;
use podgroup_formats::{Format, Level, Volcano};
use podgroup_plan::Resources;
use serde_json::{Value, json};

fn gpu_pod(name: &str, spec: &Value) -> Value {
    let container = json!({"resources": {"requests": {"cpu": "1", "nvidia.com/gpu": "1"}}});
    with(
        with(pod(name), json!({"spec": {"containers": [container]}})),
        json!({"spec": spec}),
    )
}

/// Estimates a gang of four GPU pods. Returns the need and the unusable nodes as one text.
fn estimate(group_spec: Value, pod_spec: Value, evidence: &Evidence) -> String {
    let mut objects = vec![
        replica_set(4, 4),
        with(group(4), json!({"spec": group_spec})),
    ];
    objects.extend(["a", "b", "c", "d"].map(|name| gpu_pod(name, &pod_spec)));
    let cluster = cluster_with(&objects);
    let view = GangView::all(&cluster).next().unwrap();
    fit::estimate(&view, evidence).map_or("fits".into(), |shortage| {
        format!(
            "{} / {}",
            shortage.need,
            shortage.unusable_nodes.unwrap_or_default()
        )
    })
}

#[test]
fn each_constraint_takes_nodes_away() {
    let taint =
        |effect| json!({"spec": {"taints": [{"key": "team", "value": "a", "effect": effect}]}});
    let affinity = |term: Value| {
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        json!({"affinity": {"nodeAffinity": required}})
    };
    let in_rack = |operator, rack| json!({"matchExpressions": [{"key": "rack", "operator": operator, "values": [rack]}]});
    let by_name =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]});
    let cases = [
        (json!({}), json!({}), "fits"),
        (
            json!({"spec": {"unschedulable": true}}),
            json!({}),
            "room for 3 / 1 node by a cordon",
        ),
        (
            taint("NoSchedule"),
            json!({}),
            "room for 3 / 1 node by the taint team",
        ),
        (taint("PreferNoSchedule"), json!({}), "fits"),
        (
            taint("NoExecute"),
            json!({"tolerations": [{"key": "team", "value": "a"}]}),
            "fits",
        ),
        (
            taint("NoExecute"),
            json!({"tolerations": [{"key": "team", "value": "b"}]}),
            "by the taint team",
        ),
        (
            taint("NoSchedule"),
            json!({"tolerations": [{"operator": "Exists"}]}),
            "fits",
        ),
        (
            json!({}),
            json!({"nodeSelector": {"rack": "2"}}),
            "room for 1 / 1 node by the nodeSelector",
        ),
        (
            json!({}),
            affinity(in_rack("NotIn", "2")),
            "room for 3 / 1 node by the node affinity",
        ),
        (json!({}), affinity(in_rack("Gt", "0")), "fits"),
        (
            json!({}),
            affinity(by_name),
            "room for 3 / 1 node by the node affinity",
        ),
        (
            json!({"status": {"allocatable": {"pods": "0"}}}),
            json!({}),
            "room for 3",
        ),
    ];
    for (second_node, pod_spec, expected) in cases {
        let evidence = Evidence {
            nodes: vec![
                node("n1", "1", 3, json!({})),
                node("n2", "2", 1, second_node),
            ],
            ..Evidence::default()
        };
        let estimate = estimate(json!({}), pod_spec, &evidence);
        assert!(estimate.contains(expected), "{estimate} lacks {expected}");
    }
}

#[test]
fn what_other_pods_hold_is_not_free_and_only_the_scarce_resource_is_named() {
    let used = Resources::from_iter([("nvidia.com/gpu".into(), "1".parse().unwrap())]);
    let evidence = Evidence {
        nodes: vec![node("n1", "1", 4, json!({}))],
        node_usage: Some([("n1".into(), used)].into()),
        ..Evidence::default()
    };
    assert_eq!(
        estimate(json!({}), json!({}), &evidence),
        "needs 4 pods of 1 nvidia.com/gpu; the nodes that they may use have room for 3 / "
    );
}

#[test]
fn a_required_topology_needs_one_domain_with_room() {
    let hyper_node = |name: &str, tier: i64, members: Value| json!({"metadata": {"name": name}, "spec": {"tier": tier, "members": members}});
    let child = |name| json!({"type": "HyperNode", "selector": {"exactMatch": {"name": name}}});
    let hyper_nodes = [
        hyper_node(
            "r1",
            1,
            json!([{"type": "Node", "selector": {"regexMatch": {"pattern": "1$"}}}]),
        ),
        hyper_node(
            "r2",
            1,
            json!([{"type": "Node", "selector": {"labelMatch": {"matchLabels": {"rack": "2"}}}}]),
        ),
        hyper_node("row", 2, json!([child("r1"), child("r2"), child("row")])),
    ];
    for (mode, tier, expected) in [
        (
            "hard",
            1,
            "in one HyperNode of tier 1; the best one has room for 3",
        ),
        ("soft", 1, "fits"),
        ("hard", 2, "fits"),
    ] {
        let nodes = vec![node("n1", "1", 3, json!({})), node("n2", "2", 2, json!({}))];
        let labelled: Vec<_> = nodes.iter().map(|node| node.labelled()).collect();
        let domains = Volcano
            .domains(&Level::Tier(tier), &hyper_nodes, &labelled)
            .unwrap();
        let evidence = Evidence {
            domains: [(Level::Tier(tier), domains)].into(),
            nodes,
            ..Evidence::default()
        };
        let topology = json!({"networkTopology": {"mode": mode, "highestTierAllowed": tier}});
        let estimate = estimate(topology, json!({}), &evidence);
        assert!(estimate.contains(expected), "{estimate} lacks {expected}");
    }
}
