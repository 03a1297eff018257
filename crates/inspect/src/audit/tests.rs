use super::findings::{find_all, wasted_quota_by_queue};
use super::problem::Problem;
use crate::diagnosis::Evidence;
use crate::fixture::*;
use podgroup_formats::{Format, Level, Volcano};
use podgroup_plan::keys;
use serde_json::json;

#[test]
fn each_problem_is_found_and_nothing_else() {
    use Problem::*;
    let in_phase = |group, phase: &str| with(group, json!({"status": {"phase": phase}}));
    let foreign = || with(group(2), json!({"metadata": {"name": "theirs"}}));
    let in_foreign = || with(pod("a"), annotated(MARK, "theirs"));
    let succeeded = || with(pod("a"), json!({"status": {"phase": "Succeeded"}}));
    let unserved = with(pod("a"), json!({"spec": {"schedulerName": "batch"}}));
    let paused = with(group(1), annotated(keys::PAUSED, "true"));
    let cases = [
        (
            "a healthy gang",
            vec![replica_set(1, 1), group(1), pod("a")],
            vec![],
        ),
        (
            "a missing group",
            vec![replica_set(1, 1), pod("a")],
            vec![StrandedPods],
        ),
        (
            "an unmarked pod",
            vec![replica_set(1, 1), group(1), unmarked_pod("a")],
            vec![StrandedPods],
        ),
        ("a pod whose owner was deleted", vec![pod("a")], vec![]),
        (
            "a pod that opted out",
            vec![
                replica_set(1, 1),
                with(unmarked_pod("a"), annotated(keys::SKIP, "true")),
            ],
            vec![],
        ),
        (
            "an empty group",
            vec![replica_set(0, 1), group(1)],
            vec![HoldsQuotaWithoutPods],
        ),
        (
            "an idle group that has given up its reservation",
            vec![
                replica_set(1, 1),
                with(group(1), json!({"spec": {"minResources": null}})),
            ],
            vec![],
        ),
        (
            "a finished gang",
            vec![replica_set(1, 1), group(1), succeeded()],
            vec![],
        ),
        (
            "a finished gang that is still admitted",
            vec![
                replica_set(1, 1),
                in_phase(group(1), "Inqueue"),
                succeeded(),
            ],
            vec![HoldsQuotaWithoutPods],
        ),
        (
            "a group of another scheduler's pod",
            vec![replica_set(1, 1), group(1), unserved],
            vec![],
        ),
        (
            "an operator's group before its pods",
            vec![in_phase(foreign(), "Pending")],
            vec![],
        ),
        (
            "an operator's group with too few pods",
            vec![replica_set(1, 1), foreign(), in_foreign()],
            vec![GangCannotForm],
        ),
        (
            "an outdated size",
            vec![replica_set(1, 1), group(2), pod("a")],
            vec![WrongSize],
        ),
        (
            "a gang above the replicas",
            vec![replica_set(1, 2), group(2), pod("a")],
            vec![WrongSize, GangCannotForm],
        ),
        (
            "a gang that has lost a pod",
            vec![
                replica_set(2, 2),
                group(2),
                with(pod("a"), json!({"spec": {"nodeName": "n1"}})),
            ],
            vec![PartlyPlaced],
        ),
        (
            "an admitted gang whose other pod never came",
            vec![replica_set(2, 2), in_phase(group(2), "Inqueue"), pod("a")],
            vec![ShortOfPods],
        ),
        (
            "an admitted gang whose pods are still coming",
            vec![
                replica_set(2, 2),
                in_phase(group(2), "Inqueue"),
                with(
                    pod("a"),
                    json!({"metadata": {"creationTimestamp": "2026-01-01T00:59:30Z"}}),
                ),
            ],
            vec![],
        ),
        (
            "a paused group",
            vec![replica_set(1, 1), paused, pod("a")],
            vec![Paused],
        ),
    ];
    for (case, objects, expected) in cases {
        let found: Vec<_> = find_all(&cluster_with(&objects), &Evidence::default())
            .iter()
            .map(|finding| finding.problem)
            .collect();
        assert_eq!(found, expected, "{case}");
    }
}

#[test]
fn wasted_quota_is_added_up_by_queue() {
    let named = |name: &str| with(group(2), json!({"metadata": {"name": name}}));
    let totals = wasted_quota_by_queue(&find_all(
        &cluster_with(&[named("a"), named("b")]),
        &Evidence::default(),
    ));
    assert_eq!(
        totals["default"].get("cpu").copied().unwrap(),
        "4".parse().unwrap()
    );
}

fn problems(objects: &[serde_json::Value], evidence: &Evidence) -> Vec<Problem> {
    let findings = find_all(&cluster_with(objects), evidence);
    findings.iter().map(|finding| finding.problem).collect()
}

#[test]
fn a_queue_that_can_never_start_the_gang_is_found() {
    let gang = [replica_set(2, 2), group(2), pod("a"), pod("b")];
    let id = || (&Volcano as &dyn Format, "default".into());
    for (queue, expected) in [
        (json!({"spec": {"capability": {"cpu": "2"}}}), vec![]),
        (
            json!({"spec": {"capability": {"cpu": "1"}}}),
            vec![Problem::ReservationTooLarge],
        ),
        (
            json!({"status": {"state": "Closed"}}),
            vec![Problem::QueueClosed],
        ),
    ] {
        let mut evidence = Evidence::default();
        evidence.add_queue(id(), Volcano.queue_status(&queue));
        assert_eq!(problems(&gang, &evidence), expected, "{queue}");
    }
    let evidence = Evidence {
        missing_queues: [id()].into(),
        ..Evidence::default()
    };
    assert_eq!(problems(&gang, &evidence), [Problem::QueueMissing]);
}

#[test]
fn a_replica_across_two_racks_is_found_and_two_replicas_in_two_racks_are_not() {
    let policy = json!({"name": "workers", "matchLabelKeys": ["replica"], "networkTopology": {"highestTierAllowed": 1}});
    let group = with(group(2), json!({"spec": {"subGroupPolicy": [policy]}}));
    let on = |node: &str, replica: &str| {
        with(
            pod(node),
            json!({"metadata": {"labels": {"replica": replica}}, "spec": {"nodeName": node}}),
        )
    };
    let racks = [("n1".into(), "a".into()), ("n2".into(), "b".into())].into();
    let evidence = Evidence {
        nodes: vec![node("n1", "a", 1, json!({})), node("n2", "b", 1, json!({}))],
        domains: [(Level::Tier(1), racks)].into(),
        ..Evidence::default()
    };
    for (second_replica, expected) in [("0", vec![Problem::TopologyBroken]), ("1", vec![])] {
        let objects = [
            replica_set(2, 2),
            group.clone(),
            on("n1", "0"),
            on("n2", second_replica),
        ];
        assert_eq!(problems(&objects, &evidence), expected);
    }
}
