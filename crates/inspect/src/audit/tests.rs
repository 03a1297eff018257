use super::findings::{Problem, find_all, wasted_quota_by_queue};
use crate::fixture::*;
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
            "a paused group",
            vec![replica_set(1, 1), paused, pod("a")],
            vec![Paused],
        ),
    ];
    for (case, objects, expected) in cases {
        let found: Vec<_> = find_all(&cluster_with(&objects))
            .iter()
            .map(|finding| finding.problem)
            .collect();
        assert_eq!(found, expected, "{case}");
    }
}

#[test]
fn wasted_quota_is_added_up_by_queue() {
    let named = |name: &str| with(group(2), json!({"metadata": {"name": name}}));
    let totals = wasted_quota_by_queue(&find_all(&cluster_with(&[named("a"), named("b")])));
    assert_eq!(totals["default"]["cpu"], "4".parse().unwrap());
}
