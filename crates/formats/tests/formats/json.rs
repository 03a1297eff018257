//! PodGroups as the API server stores them.

use crate::resources;
use podgroup_formats::{Volcano, json};
use podgroup_plan::record::{GroupSpec, Metadata, Reference};
use podgroup_plan::{Change, DesiredGroup, GroupName, PlanFormat, QueueReason, keys};
use serde_json::{Value, json};

const UID: &str = "0a000000-0000-0000-0000-000000000001";

/// Reads a group that records each of its topology fields as ours.
fn read(spec: &Value) -> GroupSpec {
    let metadata = Metadata {
        annotations: [(keys::OWNED_FIELDS.into(), "highestTierAllowed,mode".into())].into(),
        ..Metadata::default()
    };
    json::read_spec(&Volcano, spec, metadata)
}

#[test]
fn a_group_is_created_as_it_is_read() {
    let stored = json!({
        "minMember": 4, "queue": "research", "minResources": {"cpu": "1500m", "memory": "2Gi"},
        "priorityClassName": "high", "networkTopology": {"mode": "hard", "highestTierAllowed": 1},
        "subGroupPolicy": [{"name": "head", "matchLabelKeys": ["role"]}],
    });
    let mut spec = read(&stored);
    spec.metadata.labels.insert("team".into(), "vision".into());
    let desired = DesiredGroup {
        broken_gang_may_wait: None,
        segments: Default::default(),
        spec,
        owner: Some(Reference {
            api_version: "batch/v1".into(),
            kind: "Job".into(),
            name: "train".into(),
            uid: Some(UID.into()),
        }),
        size_reasons: Vec::new(),
        queue_reason: QueueReason::StoredGroup,
        reserved_pods: 4,
        may_start_in_part: false,
    };
    assert_eq!(
        json::new_group(&Volcano, "team", GroupName::of_owner(&UID.into()), &desired),
        json!({
            "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup",
            "metadata": {
                "name": format!("podgroup-{UID}"), "namespace": "team",
                "labels": {"team": "vision"}, "annotations": {keys::OWNED_FIELDS: "highestTierAllowed,mode"},
                "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": UID, "controller": true}],
            },
            "spec": stored,
        })
    );
}

#[test]
fn a_patch_has_only_what_changes_and_leaves_no_empty_topology() {
    let stored = read(
        &json!({"minMember": 4, "networkTopology": {"mode": "hard", "highestTierAllowed": 1}}),
    );
    let patch_to = |desired| {
        let change = Change::between(Volcano.info(), &stored, &read(&desired)).unwrap();
        json::merge_patch(&change, &change.fields_after(&stored.fields))
    };
    assert_eq!(
        patch_to(json!({"minMember": 4, "networkTopology": {"mode": "hard"}})),
        json!({"spec": {"networkTopology": {"highestTierAllowed": null}}})
    );
    assert_eq!(
        patch_to(json!({"minMember": 2, "priorityClassName": "high"})),
        json!({"spec": {"minMember": 2, "priorityClassName": "high", "networkTopology": null}})
    );
}

#[test]
fn an_empty_value_is_absent() {
    let empty = json!({"priorityClassName": "", "subGroupPolicy": [], "minTaskMember": {}});
    assert_eq!(read(&empty).fields, [].into());
    assert!(!json::has_structure(&Volcano, &empty));
    assert!(json::has_structure(
        &Volcano,
        &json!({"minTaskMember": {"head": 1}})
    ));
}

#[test]
fn an_unreadable_amount_is_one_that_no_plan_wants() {
    assert_eq!(
        json::read_resources(&json!({"cpu": 2, "memory": "1Gi", "pods": "many"})),
        resources(&[("cpu", "2"), ("memory", "1Gi"), ("pods", "-1")])
    );
}
