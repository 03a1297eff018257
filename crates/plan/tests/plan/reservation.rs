//! What `minResources` covers, and when it is given up.

use crate::given::*;
use crate::pods::*;
use podgroup_formats::Coscheduling;
use podgroup_plan::record::*;
use podgroup_plan::*;

pub fn reserved_cpu(given: &Given) -> Option<String> {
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
fn which_pods_are_reserved_for() {
    let of = |cpu: &str| PodClass {
        requests: requests(cpu, &[]),
        ..pod()
    };
    let unlike = || given(replicas(2), "2").pods(1, pod()).pods(1, of("5"));
    let role = |name: &str, count, min| Role {
        min: Some(min),
        ..Role::new(name, count)
    };
    let in_role = |name: &str, cpu| PodClass {
        grouped_by: crate::pods::in_role(name).grouped_by,
        ..of(cpu)
    };
    let roles = |size| {
        let desired_pods = roles(
            [role("Head", 1, 1), role("small", 4, 1), role("large", 2, 2)],
            None,
        );
        given(desired_pods, size)
            .pods(1, in_role("head", "100"))
            .pods(1, in_role("small", "1"))
            .pods(1, in_role("large", "10"))
    };
    let named = |created, cpu| PodClass {
        grouped_by: GroupedBy::GangName {
            role: None,
            created,
            finished: None,
            pod: "a".into(),
            gang: "g".into(),
            size: Some("2".into()),
        },
        ..of(cpu)
    };
    let new_revision = unlike().stored(2).pods(
        1,
        PodClass {
            revision: Some("new".into()),
            ..of("2")
        },
    );
    for (case, given, cpu) in [
        ("the largest of unlike pods", unlike(), "10"),
        ("unless the group fits another", unlike().stored(2), "2"),
        (
            "the newest revision",
            new_revision.with(|all| all.info.newest_revision = Some("new".into())),
            "4",
        ),
        (
            "the newest generation",
            unlike().pods(
                1,
                PodClass {
                    template_generation: 2,
                    ..of("3")
                },
            ),
            "6",
        ),
        (
            "never a finished pod",
            given(replicas(2), "2").pods(1, pod()).pods(
                1,
                PodClass {
                    phase: Phase::Failed,
                    ..of("5")
                },
            ),
            "2",
        ),
        ("each role's minimum", roles("4"), "121"),
        ("then the rest, in order", roles("6"), "123"),
        (
            "a named gang's first pods",
            given(replicas(9), "9")
                .pods(1, named(3, "100"))
                .pods(1, named(1, "1"))
                .pods(1, named(2, "10")),
            "11",
        ),
    ] {
        assert_eq!(
            given
                .desired()
                .spec
                .min_resources
                .get("cpu")
                .copied()
                .unwrap(),
            cpu.parse().unwrap(),
            "{case}"
        );
    }
}

#[test]
fn stages_that_have_begun_or_that_follow_from_others_are_reserved_for_as_they_overlap() {
    let after = |earlier, name, count, starts| Role {
        after: vec![earlier],
        after_finished: Vec::from_iter((starts == Start::AfterOthersFinish).then_some(earlier)),
        ..later(name, count, starts)
    };
    let chain = [
        Role::new("a", 4),
        after(0, "b", 1, Start::AfterOthersFinish),
        after(1, "c", 4, Start::AfterOthersFinish),
    ];
    let gang = |all: &[Role]| given(roles(all, None), "").pods(1, in_role("a"));
    assert_eq!(reserved_cpu(&gang(&chain)).as_deref(), Some("4"));

    let awaits_both = Role {
        after: vec![0, 1],
        after_finished: vec![0],
        ..later("c", 4, Start::OnceOthersRun)
    };
    let begun =
        gang(&[Role::new("a", 4), later("b", 1, Start::Now), awaits_both]).pods(1, in_role("c"));
    assert_eq!(reserved_cpu(&begun).as_deref(), Some("9"));
}

#[test]
fn pods_that_have_left_their_rules_gang_are_reserved_for_by_themselves() {
    let left = PodClass {
        desired_group: orphan().desired_group,
        ..in_role("a")
    };
    let gang = given(
        roles(
            [Role::new("a", 2), later("b", 5, Start::OnceOthersRun)],
            None,
        ),
        "",
    )
    .pods(1, left);
    assert_eq!(reserved_cpu(&gang).as_deref(), Some("1"));
}

#[test]
fn only_a_workload_that_has_ended_gives_up_its_quota() {
    let between_pods = || given(job(4, 4, 0), "4").stored(4).pods(1, succeeded(pod()));
    assert!(matches!(between_pods().plan().step, Step::DeleteAfter(_)));

    let ended = between_pods().with(|all| all.info.wants_no_pods = true);
    assert_eq!(reserved_cpu(&ended), None);
    assert!(matches!(ended.settled().plan().step, Step::DeleteAfter(_)));
}

/// A running driver whose group was admitted for it and for two executors of one CPU.
fn admitted_before_executors(unreadable: Option<&str>) -> Given {
    let executors = Role {
        count: None,
        reserve: 2,
        unreadable_amount: unreadable.map(Text::from),
        ..needing(0, later("executor", 0, Start::OnceOthersRun))
    };
    given(roles([Role::new("driver", 1), executors], None), "")
        .pods(1, scheduled(in_role("driver")))
        .settled()
}

fn executor_of(cpu: &str) -> PodClass {
    PodClass {
        requests: requests(cpu, &[]),
        ..in_role("executor")
    }
}

#[test]
fn a_first_pod_that_differs_from_its_estimate_by_more_than_a_tenth_is_reported() {
    let first = |pod| admitted_before_executors(None).pods(1, pod);
    for (gang, warning) in [
        (
            first(executor_of("3")),
            Some("asks for 3 of \"cpu\", but the group was admitted with 1 for it"),
        ),
        (
            first(executor_of("3")),
            Some("group-min-resources, with 7 of that resource"),
        ),
        (first(executor_of("899m")), Some("asks for 899m")),
        (first(executor_of("900m")), None),
        (first(executor_of("1100m")), None),
        (first(executor_of("3")).settled(), None),
        (first(scheduled(executor_of("3"))), None),
        (
            first(executor_of("3"))
                .with(|all| all.stored.as_mut().unwrap().awaits_admission = true),
            None,
        ),
        (
            first(executor_of("3"))
                .with(|all| all.info.min_resources = Some(Ok(resources(&[("cpu", "7")])))),
            None,
        ),
    ] {
        gang.check_notes(warning.as_slice());
    }
}

#[test]
fn an_amount_that_cannot_be_read_is_reported_where_it_would_be_reserved() {
    let gang = || admitted_before_executors(Some("spec.executor.memory is \"lots\""));
    gang().check_notes(&["spec.executor.memory is \"lots\""]);
    gang().on(&podgroup_formats::Kai).check_notes(&[]);
}
