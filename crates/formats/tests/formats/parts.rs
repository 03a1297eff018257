//! The sub-groups of a stored group, whoever wrote it.

use podgroup_formats::*;
use serde_json::json;

/// Returns a line for each part, such as `hosts 2x4 in rack`.
fn describe(parts: &Parts) -> Vec<String> {
    let describe_part = |part: &Part| {
        let required = part
            .required_level
            .iter()
            .map(|level| format!(" in {level}"));
        let preferred = part
            .preferred_level
            .iter()
            .map(|level| format!(" near {level}"));
        let levels: String = required.chain(preferred).collect();
        format!("{} {}x{}{levels}", part.name, part.min_instances, part.size)
    };
    parts.all().iter().map(describe_part).collect()
}

fn instances(
    parts: &Parts,
    labels: &[(&'static str, &'static str)],
    subgroup: Option<&str>,
) -> Vec<String> {
    let label = |key: &str| Some(labels.iter().find(|label| label.0 == key)?.1);
    let name =
        |instance: &Instance| format!("{}:{}", parts.all()[instance.part].name, instance.key);
    parts
        .instances_of(&label, subgroup)
        .iter()
        .map(name)
        .collect()
}

#[test]
fn volcano_selects_pods_by_their_labels_or_their_task() {
    let parts = Volcano.parts(&json!({
        "networkTopology": {"mode": "soft", "highestTierAllowed": 2},
        "subGroupPolicy": [
            {
                "name": "hosts", "labelSelector": {"matchLabels": {"role": "host"}}, "matchLabelKeys": ["replica"],
                "minSubGroups": 2, "subGroupSize": 4, "networkTopology": {"highestTierName": "rack"},
            },
            {"name": "without-a-key", "matchLabelKeys": [""]},
        ],
        "minTaskMember": {"head": 3},
    }));
    assert_eq!(
        describe(&parts),
        [
            " 0x0 near HyperNode of tier 2",
            "hosts 2x4 in rack",
            "head 1x3"
        ]
    );
    assert_eq!(
        instances(&parts, &[("role", "host"), ("replica", "a")], None),
        [":", "hosts:a"]
    );
    assert_eq!(instances(&parts, &[("role", "host")], None), [":"]);
    assert_eq!(
        instances(&parts, &[("role", "head"), ("replica", "a")], Some("head")),
        [":", "head:"]
    );
}

#[test]
fn a_pod_on_kai_is_in_its_leaf_and_in_all_above_it() {
    let constraint = json!({"topology": "site", "requiredTopologyLevel": "row", "preferredTopologyLevel": "rack"});
    let parts = Kai.parts(&json!({"subGroups": [
        {"name": "hosts", "topologyConstraint": constraint},
        {"name": "a", "parent": "hosts", "minMember": 4},
        {"name": "ring", "parent": "ring"},
    ]}));
    assert_eq!(
        describe(&parts),
        ["hosts 1x0 in row near rack", "a 1x4", "ring 1x0"]
    );
    assert_eq!(instances(&parts, &[], Some("a")), ["a:", "hosts:"]);
    assert!(instances(&parts, &[], Some("ring")).len() < 100);
}
