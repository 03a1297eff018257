//! Koordinator's match policy, and the repair of a group whose pods it has forgotten.

use crate::given::*;
use crate::pods::*;
use crate::reservation::reserved_cpu;
use crate::structure::new_labels;
use podgroup_formats::Koordinator;
use podgroup_plan::record::*;
use podgroup_plan::*;

const KEY: &str = "gang.scheduling.koordinator.sh/match-policy";

#[test]
fn a_koordinator_gang_gets_a_match_policy_unless_it_has_one() {
    let gang = |size| given(replicas(2), size).on(&Koordinator).pods(1, pod());
    let policy = |given: Given| given.desired().spec.metadata.annotations.remove(KEY);
    assert_eq!(policy(gang("2")).as_deref(), Some("waiting-and-running"));
    assert_eq!(policy(gang("1")), None);
    assert_eq!(policy(gang("2").pods(3, pod())), None, "it has a spare pod");
    assert_eq!(
        gang("2")
            .stored(2)
            .annotated(&[(KEY, "only-waiting")])
            .plan()
            .step,
        Step::UpToDate
    );
}

fn two() -> Given {
    given(replicas(2), "2").on(&Koordinator)
}

#[test]
fn an_idle_group_gets_the_policy_if_its_next_pods_may_be_a_gang() {
    let has_policy = |given: Given| {
        let desired = given
            .annotated(&[(keys::SCHEDULER, "volcano")])
            .plan()
            .desired;
        desired.is_some_and(|desired| desired.spec.metadata.lists(keys::COPIED_ANNOTATIONS, KEY))
    };
    let plain = || given(replicas(1), "").on(&Koordinator).stored(1);
    assert!(has_policy(two().stored(2)));
    assert!(has_policy(plain().pods(1, of_size("1", succeeded(pod())))));
    assert!(!has_policy(plain()));
}

#[test]
fn a_repaired_group_is_closed_until_each_pod_has_rejoined() {
    let closed = two()
        .pods(2, pod())
        .with(|all| all.was_lost = true)
        .settled();
    assert_eq!(closed.size(), MAX_PODS);
    assert_eq!(new_labels(&closed), [Some("rejoin group".into())]);

    let rejoined = PodClass {
        rejoined: Some("group".into()),
        ..pod()
    };
    let open = closed.without_pods().pods(2, rejoined);
    assert_eq!((open.size(), new_labels(&open)), (2, vec![]));
}

#[test]
fn only_a_lost_group_that_can_be_opened_again_starts_closed() {
    let lost = |all: &mut Given| all.was_lost = true;
    let may_only_create = |all: &mut Given| all.policy.group_writes = vec![GroupWrite::Create];
    assert_eq!(two().pods(2, scheduled(pod())).size(), MAX_PODS);
    assert_eq!(two().pods(2, pod()).size(), 2);
    assert_eq!(
        two().pods(2, pod()).with(lost).with(may_only_create).size(),
        2
    );
    assert_eq!(two().pods(2, orphan()).with(lost).size(), 2);
}

#[test]
fn a_lone_pod_is_reserved_for() {
    let lone = given(replicas(1), "").on(&Koordinator).pods(1, pod());
    assert_eq!(reserved_cpu(&lone).as_deref(), Some("1"));
}
