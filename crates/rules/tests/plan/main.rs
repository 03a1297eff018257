#![cfg(test)]

mod given;

use given::*;
use podgroup_formats::{COSCHEDULING, Kai};
use podgroup_rules::record::*;
use podgroup_rules::*;
use std::time::Duration;

fn in_phase(phase: Phase) -> PodClass {
    PodClass { phase, ..pod() }
}

fn placed() -> PodClass {
    PodClass {
        placed: true,
        ..pod()
    }
}

fn orphan() -> PodClass {
    PodClass {
        home: GroupName::derived(["its own"]),
        workload: None,
        ..pod()
    }
}

#[test]
fn whether_the_group_exists() {
    let (active, idle) = (given(replicas(1), "1"), given(replicas(0), "1"));
    let expires = |seconds| Step::Expire(Duration::from_secs(seconds));
    let gone = |all: &mut Given| all.lookup = Some(Lookup::Gone);
    let unknown = active
        .clone()
        .stored(1)
        .with(|all| (all.lookup, all.idle_for) = (Some(Lookup::Unwatched), 60));
    for (case, given, expected) in [
        (
            "a live member needs it",
            active.clone().pods(1, pod()),
            Step::Create,
        ),
        (
            "even under a late replicas: 0",
            idle.clone().pods(1, pod()).stored(1),
            Step::Rest,
        ),
        (
            "an owner that is not cached is read",
            active
                .clone()
                .pods(1, pod())
                .with(|all| all.lookup = Some(Lookup::Unread)),
            Step::Read(owner()),
        ),
        (
            "not for pods whose owner is gone",
            active.clone().pods(1, pod()).with(gone),
            Step::Hold(Hold::WorkloadGone),
        ),
        (
            "nor while it is deleted",
            active
                .clone()
                .pods(1, pod())
                .with(|all| all.deleting = true),
            Step::Hold(Hold::WorkloadGone),
        ),
        (
            "but for an orphan among them",
            active.clone().pods(1, pod()).pods(1, orphan()).with(gone),
            Step::Create,
        ),
        (
            "a terminating member keeps it",
            idle.clone().pods(1, in_phase(Phase::Terminating)).stored(1),
            Step::Rest,
        ),
        (
            "but does not bring it back",
            idle.clone().pods(1, in_phase(Phase::Terminating)),
            Step::Rest,
        ),
        (
            "unwanted and empty, it goes at once",
            idle.clone().stored(1),
            Step::Delete(Release::Unwanted),
        ),
        (
            "the garbage collector goes first",
            idle.clone().stored(1).with(gone),
            expires(60),
        ),
        (
            "finished members keep it a while",
            idle.clone()
                .pods(1, in_phase(Phase::Succeeded))
                .stored(1)
                .with(|all| all.idle_for = 20),
            expires(40),
        ),
        (
            "but not for ever",
            idle.clone()
                .pods(1, in_phase(Phase::Failed))
                .stored(1)
                .with(|all| all.idle_for = 60),
            Step::Delete(Release::Expired),
        ),
        (
            "an owner that wants pods keeps it a while",
            active.clone().stored(1),
            expires(60),
        ),
        (
            "an unknown scheduler's needs a look",
            unknown.clone(),
            Step::Look,
        ),
        (
            "so does one marked for another",
            unknown.clone().annotated(&[(keys::SCHEDULER, "batch")]),
            Step::Look,
        ),
        (
            "our marker needs none",
            unknown.clone().annotated(&[(keys::SCHEDULER, "volcano")]),
            Step::Delete(Release::Expired),
        ),
        (
            "a pod that names it saves it",
            unknown.clone().with(|all| all.look = Some(Look::Named)),
            Step::Hold(Hold::UsedByOthers),
        ),
        (
            "otherwise it goes",
            unknown.with(|all| all.look = Some(Look::Unnamed)),
            Step::Delete(Release::Expired),
        ),
        (
            "a paused one stays",
            idle.clone().stored(1).annotated(&[(keys::PAUSED, "true")]),
            Step::Hold(Hold::Paused),
        ),
        (
            "groupWrites forbids it",
            idle.stored(1).with(|all| all.policy.group_writes.clear()),
            Step::Hold(Hold::Forbidden(GroupWrite::Delete)),
        ),
    ] {
        assert_eq!(given.plan().step, expected, "{case}");
    }
}

#[test]
fn min_member_the_reservation_and_the_notice() {
    use Reason::{GangCannotForm, GangCapped, InvalidMinMember};
    let gang = |count, size| given(replicas(count), size).pods(1, pod());
    let rolling = |count, deployment| gang(count, "4").with(|all| all.rolling = Some(deployment));
    let on_kai = |count, size, stored| {
        given(replicas(count), size)
            .with(|all| all.format = &Kai)
            .stored(stored)
    };
    let last_wave = || {
        given(
            Demand::Waves {
                parallel: 4,
                remaining: 2,
            },
            "4",
        )
        .stored(4)
    };
    for (case, given, expected) in [
        ("the annotation", gang(4, " 3 "), (3, 3, None)),
        ("zero, on Volcano", gang(4, "0"), (0, 0, None)),
        (
            "zero, on coscheduling",
            gang(4, "0").with(|all| all.format = &COSCHEDULING),
            (1, 1, None),
        ),
        ("a word", gang(4, "two"), (1, 1, Some(InvalidMinMember))),
        (
            "a negative number",
            gang(4, "-1"),
            (1, 1, Some(InvalidMinMember)),
        ),
        (
            "too large a number",
            gang(4, "2147483648"),
            (1, 1, Some(InvalidMinMember)),
        ),
        (
            "no inheritance",
            gang(4, "3").with(|all| all.policy.inherit_owner_annotations = false),
            (1, 1, None),
        ),
        (
            "pods elsewhere",
            gang(4, "4").with(|all| all.elsewhere = 3),
            (1, 1, None),
        ),
        (
            "never below one",
            gang(9, "2").with(|all| all.elsewhere = 5),
            (1, 1, None),
        ),
        (
            "orphans keep the stored size",
            given(replicas(1), "1").pods(3, orphan()).stored(3),
            (3, 3, None),
        ),
        (
            "above the replicas",
            gang(2, "4"),
            (4, 2, Some(GangCannotForm)),
        ),
        (
            "one at a time",
            given(Demand::OneAtATime { count: 3 }, "3").pods(1, pod()),
            (3, 1, Some(GangCannotForm)),
        ),
        (
            "one at a time, and formed",
            given(Demand::OneAtATime { count: 3 }, "3").pods(3, placed()),
            (3, 3, None),
        ),
        ("a rollout", rolling(1, 4), (1, 1, Some(GangCapped))),
        (
            "a rollout that is too small",
            rolling(1, 3),
            (4, 1, Some(GangCannotForm)),
        ),
        (
            "a rollout without the cap",
            rolling(1, 4).with(|all| all.policy.cap_gang_during_rollout = false),
            (4, 1, Some(GangCannotForm)),
        ),
        ("a last wave", last_wave().pods(2, pod()), (2, 2, None)),
        (
            "a last wave that runs",
            last_wave().pods(2, placed()),
            (4, 4, None),
        ),
        (
            "KAI, raised before placing",
            on_kai(4, "4", 2).pods(4, pod()),
            (4, 4, None),
        ),
        (
            "KAI, raised while running",
            on_kai(4, "4", 2).pods(3, placed()).pods(1, pod()),
            (3, 3, None),
        ),
        (
            "KAI, scaled down",
            on_kai(2, "4", 4).pods(4, placed()),
            (2, 2, None),
        ),
        (
            "KAI, replacing a pod",
            on_kai(4, "4", 4).pods(3, placed()),
            (4, 4, None),
        ),
    ] {
        let Plan {
            desired, notices, ..
        } = given.plan();
        let (size, reserved) = desired
            .map(|desired| (desired.content.min_member, desired.reserved_pods))
            .unwrap();
        assert_eq!(
            (size, reserved, notices.first().map(|notice| notice.reason)),
            expected,
            "{case}"
        );
    }
}

#[test]
fn which_pods_are_reserved_for() {
    let of = |cpu: &str| PodClass {
        shape: shape(cpu, &[]),
        ..pod()
    };
    let unlike = || given(replicas(2), "2").pods(1, pod()).pods(1, of("5"));
    let role = |name: &str, count, min| Role {
        name: name.into(),
        count,
        min,
    };
    let in_role = |name: &str, cpu| PodClass {
        origin: Origin::Rule {
            role: Some(name.into()),
            max_size: None,
        },
        ..of(cpu)
    };
    let roles = |size| {
        let demand = Demand::Roles {
            roles: vec![role("Head", 1, 1), role("small", 4, 1), role("large", 2, 2)],
            size: None,
        };
        given(demand, size)
            .pods(1, in_role("head", "100"))
            .pods(1, in_role("small", "1"))
            .pods(1, in_role("large", "10"))
    };
    let named = |created, cpu| PodClass {
        origin: Origin::Named {
            created,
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
            new_revision.with(|all| all.facts.newest_revision = Some("new".into())),
            "4",
        ),
        (
            "the newest generation",
            unlike().pods(
                1,
                PodClass {
                    generation: 2,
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
            given.desired().content.min_resources["cpu"],
            cpu.parse().unwrap(),
            "{case}"
        );
    }
}

#[test]
fn pods_join_only_a_group_that_is_not_too_small() {
    let gang = || {
        given(replicas(3), "3").pods(
            3,
            PodClass {
                membership: Membership::Unmarked,
                ..pod()
            },
        )
    };
    let plans = [
        gang(),
        gang().stored(2),
        gang().stored(3),
        gang().stored(4),
        gang().stored(2).annotated(&[(keys::PAUSED, "true")]),
    ];
    assert_eq!(
        plans.map(|given| given.plan().admit),
        [false, false, true, true, true]
    );
}

#[test]
fn volcano_s_hints_are_inherited_and_the_pod_s_win() {
    let on_pod = [
        ("volcano.sh/jdb-min-available", "1"),
        ("volcano.sh/jdb-max-unavailable", "9"),
        ("volcano.sh/network-topology-highest-tier", "2"),
    ];
    let on_owner = [
        ("volcano.sh/jdb-min-available", "2"),
        ("volcano.sh/custom", "a"),
        ("volcano.sh/forward-cluster", "b"),
        (keys::QUEUE, "c"),
    ];
    let plan = given(replicas(1), "1")
        .pods(
            1,
            PodClass {
                shape: shape("1", &on_pod),
                ..pod()
            },
        )
        .with(|all| all.facts.metadata.annotations.extend(map(&on_owner)))
        .plan();
    let content = plan.desired.unwrap().content;
    let record = (
        keys::COPIED_ANNOTATIONS,
        "volcano.sh/custom,volcano.sh/jdb-min-available",
    );
    assert_eq!(
        content.metadata.annotations,
        map(&[on_pod[0], on_owner[1], record, (keys::SCHEDULER, "volcano")])
    );
    assert_eq!(
        content.fields.into_values().collect::<Vec<_>>(),
        [Scalar::Number(2), Scalar::Text("hard".into())]
    );
    assert_eq!(
        (content.queue, plan.notices[0].reason),
        (None, Reason::QueueIgnored)
    );
}

#[test]
fn pod_level_resources_replace_the_containers_and_overhead_adds_only_to_limits_that_exist() {
    let requests = |pairs| Requirements {
        requests: resources(pairs),
        ..Requirements::default()
    };
    let containers = [Container::Regular(requests(&[
        ("cpu", "1"),
        ("a.com/gpu", "1"),
        ("kubernetes.io/odd", "1"),
    ]))];
    let pod_level = Requirements {
        requests: resources(&[("cpu", "2"), ("a.com/gpu", "9")]),
        limits: resources(&[("cpu", "4")]),
    };
    let usage = Usage::of_pod(
        containers.into_iter(),
        pod_level,
        resources(&[("cpu", "1"), ("memory", "1Ki")]),
    );
    let plain = [("cpu", "3"), ("memory", "1Ki"), ("a.com/gpu", "1")];
    let quota = [
        ("requests.cpu", "3"),
        ("requests.memory", "1Ki"),
        ("requests.a.com/gpu", "1"),
        ("limits.cpu", "5"),
        ("pods", "1"),
        ("count/pods", "1"),
    ];
    assert_eq!(
        (usage.node_resources(), usage.quota_resources()),
        (resources(&plain), resources(&[&plain[..], &quota].concat()))
    );
}
