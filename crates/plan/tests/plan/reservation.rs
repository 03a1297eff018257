//! What `minResources` covers, and when it is given up.

use crate::given::*;
use crate::stages::{later, scheduled, succeeded, two_stages};
use podgroup_formats::{Coscheduling, Koordinator};
use podgroup_plan::record::*;
use podgroup_plan::*;

fn reserved_cpu(given: &Given) -> Option<String> {
    let resources = given.desired().spec.min_resources;
    resources
        .get("cpu")
        .map(|amount| amount.to_string_for("cpu"))
}

#[test]
fn the_reservation_is_whole_from_the_first_pod() {
    let after_leader =
        |role| given(roles([Role::new("leader", 1), role], None), "").pods(1, in_role("leader"));
    let executors = Role {
        min: Some(0),
        reserve: 5,
        count: None,
        ..later("executor", 0, Start::OnceOthersRun)
    };
    let stages = || given(two_stages(), "").pods(1, in_role("init"));
    let first_of = |all: Vec<Role>| given(roles(all, None), "").pods(1, in_role("first"));
    let stating = |stated| {
        given(replicas(2), "2")
            .pods(1, pod())
            .with(|all| all.info.min_resources = Some(stated))
    };
    let short_of_a_pod = || {
        given(replicas(4), "4")
            .pods(3, scheduled(pod()))
            .pods(1, pod())
            .stored(4)
    };
    for (case, given, expected) in [
        (
            "a role without pods",
            after_leader(later("worker", 3, Start::Now)),
            Some("4"),
        ),
        (
            "a role that comes once others run",
            after_leader(later("worker", 3, Start::OnceOthersRun)),
            Some("4"),
        ),
        ("executors", after_leader(executors), Some("6")),
        ("the largest stage", stages(), Some("4")),
        (
            "two branches, of which one may be a stage ahead",
            first_of(
                [
                    Role::new("first", 1),
                    later("b", 8, Start::AfterOthersFinish),
                    Role {
                        after: vec![],
                        ..later("c", 8, Start::Now)
                    },
                    Role {
                        after: vec![2],
                        after_finished: vec![2],
                        ..later("d", 1, Start::AfterOthersFinish)
                    },
                ]
                .into(),
            ),
            Some("16"),
        ),
        (
            "a role that waits for one role to finish and for another to run",
            first_of(
                [
                    Role::new("first", 4),
                    Role {
                        after: vec![],
                        ..later("store", 1, Start::Now)
                    },
                    Role {
                        after: vec![0, 1],
                        after_finished: vec![0],
                        ..later("train", 4, Start::OnceOthersRun)
                    },
                ]
                .into(),
            ),
            Some("5"),
        ),
        (
            "only this stage, where nothing is held",
            stages().on(&Coscheduling),
            Some("2"),
        ),
        (
            "a stated value",
            stating(Ok(resources(&[("cpu", "7")]))),
            Some("7"),
        ),
        (
            "an unreadable one",
            stating(Err("it is not JSON".into())),
            Some("2"),
        ),
        (
            "a lone pod on coscheduling",
            given(replicas(1), "").on(&Coscheduling).pods(1, pod()),
            None,
        ),
        ("a gang that is short of a pod", short_of_a_pod(), Some("4")),
        (
            "the same gang, when it has to be admitted again",
            short_of_a_pod().with(|all| all.stored.as_mut().unwrap().awaits_admission = true),
            Some("1"),
        ),
    ] {
        assert_eq!(reserved_cpu(&given).as_deref(), expected, "{case}");
    }
    assert_eq!(
        stating(Err("it is not JSON".into())).reasons(),
        [EventReason::InvalidMinResources]
    );
}

#[test]
fn only_a_workload_that_has_ended_gives_up_its_quota() {
    let between_pods = || given(job(4, 4, 0), "4").stored(4).pods(1, succeeded(pod()));
    assert!(matches!(between_pods().plan().step, Step::DeleteAfter(_)));

    let ended = between_pods().with(|all| all.info.wants_no_pods = true);
    assert_eq!(reserved_cpu(&ended), None);
    assert!(matches!(ended.settled().plan().step, Step::DeleteAfter(_)));
}

#[test]
fn a_koordinator_gang_gets_a_match_policy_unless_it_has_one() {
    const KEY: &str = "gang.scheduling.koordinator.sh/match-policy";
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
