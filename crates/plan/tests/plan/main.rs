#![cfg(test)]

mod eviction;
mod given;
mod partial;
mod reservation;
mod stages;
mod structure;
mod values;

use given::*;
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;
use std::time::Duration;

fn in_phase(phase: Phase) -> PodClass {
    PodClass { phase, ..pod() }
}

fn scheduled() -> PodClass {
    PodClass {
        is_scheduled: true,
        ..pod()
    }
}

fn orphan() -> PodClass {
    PodClass {
        desired_group: GroupName::derived(["its own"]),
        workload: None,
        ..pod()
    }
}

#[test]
fn whether_the_group_exists() {
    let active = given(replicas(1), "1");
    let idle = given(replicas(0), "1");
    let expires = |seconds| Step::DeleteAfter(Duration::from_secs(seconds));
    let gone = |all: &mut Given| all.lookup = Some(Lookup::Gone);
    let unknown = active
        .clone()
        .stored(1)
        .with(|all| (all.lookup, all.idle_for) = (Some(Lookup::NotWatched), 60));
    for (case, given, expected) in [
        (
            "a live member needs it",
            active.clone().pods(1, pod()),
            Step::Create(CreateReason::NewGang),
        ),
        (
            "even under a late replicas: 0",
            idle.clone().pods(1, pod()).stored(1),
            Step::UpToDate,
        ),
        (
            "an owner that is not cached is read",
            active
                .clone()
                .pods(1, pod())
                .with(|all| all.lookup = Some(Lookup::NotCached)),
            Step::GetWorkload(owner()),
        ),
        (
            "not for pods whose owner is gone",
            active.clone().pods(1, pod()).with(gone),
            Step::Blocked(Blocker::WorkloadGone),
        ),
        (
            "nor while it is deleted",
            active
                .clone()
                .pods(1, pod())
                .with(|all| all.deleting = true),
            Step::Blocked(Blocker::WorkloadGone),
        ),
        (
            "but for an orphan among them",
            active.clone().pods(1, pod()).pods(1, orphan()).with(gone),
            Step::Create(CreateReason::NewGang),
        ),
        (
            "a terminating member keeps it",
            idle.clone().pods(1, in_phase(Phase::Terminating)).stored(1),
            Step::UpToDate,
        ),
        (
            "but does not bring it back",
            idle.clone().pods(1, in_phase(Phase::Terminating)),
            Step::UpToDate,
        ),
        (
            "unwanted and empty, it goes at once",
            idle.clone().stored(1),
            Step::Delete(DeleteReason::Unwanted),
        ),
        (
            "the garbage collector goes first",
            idle.clone().stored(1).with(gone),
            expires(60),
        ),
        (
            "nothing is done about a Volcano Job's",
            idle.clone()
                .stored(1)
                .with(|all| all.stored.as_mut().unwrap().writer = Writer::SchedulersJob),
            Step::UpToDate,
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
            Step::Delete(DeleteReason::Expired),
        ),
        (
            "an owner that wants pods keeps it a while",
            active.clone().stored(1),
            expires(60),
        ),
        (
            "an unknown scheduler's needs a list of pods",
            unknown.clone(),
            Step::ListPods,
        ),
        (
            "so does one marked for another",
            unknown.clone().annotated(&[(keys::SCHEDULER, "batch")]),
            Step::ListPods,
        ),
        (
            "our marker needs none",
            unknown.clone().annotated(&[(keys::SCHEDULER, "volcano")]),
            Step::Delete(DeleteReason::Expired),
        ),
        (
            "a pod that names it saves it",
            unknown
                .clone()
                .with(|all| all.pod_scan = Some(PodScan::Referenced)),
            Step::Blocked(Blocker::UsedByOtherScheduler),
        ),
        (
            "otherwise it goes",
            unknown.with(|all| all.pod_scan = Some(PodScan::Unreferenced)),
            Step::Delete(DeleteReason::Expired),
        ),
        (
            "a paused one stays",
            idle.clone().stored(1).annotated(&[(keys::PAUSED, "true")]),
            Step::Blocked(Blocker::Paused),
        ),
        (
            "groupWrites forbids it",
            idle.stored(1).with(|all| all.policy.group_writes.clear()),
            Step::Blocked(Blocker::Forbidden(GroupWrite::Delete)),
        ),
    ] {
        assert_eq!(given.plan().step, expected, "{case}");
    }
}

#[test]
fn min_member_the_reservation_and_the_event() {
    use EventReason::{GangCannotForm, GangCapped, InvalidMinMember};
    let gang = |count, size| given(replicas(count), size).pods(1, pod());
    let rolling = |count, deployment| gang(count, "4").with(|all| all.rolling = Some(deployment));
    let on_kai = |count, size, stored| {
        given(replicas(count), size)
            .with(|all| all.format = &Kai)
            .stored(stored)
    };
    let last_wave = || given(job(4, 6, 4), "4").stored(4);
    for (case, given, expected) in [
        ("the annotation", gang(4, " 3 "), (3, 3, None)),
        ("zero, on Volcano", gang(4, "0"), (0, 0, None)),
        (
            "zero, on coscheduling",
            gang(4, "0").with(|all| all.format = &Coscheduling),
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
            gang(4, "4").with(|all| all.pods_in_other_groups = 3),
            (1, 1, None),
        ),
        (
            "never below one",
            gang(9, "2").with(|all| all.pods_in_other_groups = 5),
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
            given(DesiredPods::OrderedReady { count: 3 }, "3").pods(1, pod()),
            (3, 1, Some(GangCannotForm)),
        ),
        (
            "one at a time, and formed",
            given(DesiredPods::OrderedReady { count: 3 }, "3").pods(3, scheduled()),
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
            last_wave().pods(2, scheduled()),
            (2, 2, None),
        ),
        (
            "a rollout on a full cluster",
            rolling(2, 4).with(|all| all.given_up = 1),
            (1, 1, Some(GangCapped)),
        ),
        (
            "the end of that rollout",
            rolling(4, 4).with(|all| all.given_up = 3),
            (3, 3, Some(GangCapped)),
        ),
        (
            "KAI, raised before placing",
            on_kai(4, "4", 2).pods(4, pod()),
            (4, 4, None),
        ),
        (
            "KAI, raised while running",
            on_kai(4, "4", 2).pods(3, scheduled()).pods(1, pod()),
            (3, 3, None),
        ),
        (
            "KAI, scaled down",
            on_kai(2, "4", 4).pods(4, scheduled()),
            (2, 2, None),
        ),
        (
            "KAI, a last wave that runs",
            last_wave()
                .with(|all| all.format = &Kai)
                .pods(2, scheduled()),
            (2, 2, None),
        ),
        (
            "KAI, replacing a pod",
            on_kai(4, "4", 4).pods(3, scheduled()),
            (4, 4, None),
        ),
    ] {
        let Plan { desired, notes, .. } = given.plan();
        let (size, reserved) = desired
            .map(|desired| (desired.spec.min_member, desired.reserved_pods))
            .unwrap();
        assert_eq!(
            (size, reserved, notes.first().map(|note| note.reason)),
            expected,
            "{case}"
        );
    }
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
        grouped_by: given::in_role(name).grouped_by,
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
fn pods_join_only_a_group_that_is_not_too_small() {
    let gang = || {
        given(replicas(3), "3").pods(
            3,
            PodClass {
                mark: Mark::Missing,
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
        plans.map(|given| given.plan().may_mark_pods),
        [false, false, true, true, true]
    );
}

#[test]
fn volcano_hints_are_inherited_and_those_of_the_pod_win() {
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
                requests: requests("1", &on_pod),
                ..pod()
            },
        )
        .with(|all| all.info.metadata.annotations.extend(map(&on_owner)))
        .plan();
    let spec = plan.desired.unwrap().spec;
    let record = (
        keys::COPIED_ANNOTATIONS,
        "volcano.sh/custom,volcano.sh/jdb-min-available",
    );
    assert_eq!(
        spec.metadata.annotations,
        map(&[
            on_pod[0],
            on_owner[1],
            record,
            (keys::SCHEDULER, "volcano"),
            (keys::WRITTEN_QUEUE, ""),
            (keys::OWNED_FIELDS, "highestTierAllowed,mode")
        ])
    );
    assert_eq!(
        spec.fields.into_values().collect::<Vec<_>>(),
        [FieldValue::Number(2), FieldValue::Text("hard".into())]
    );
    assert_eq!(
        (spec.queue, plan.notes[0].reason),
        (None, EventReason::QueueIgnored)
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

#[test]
fn earlier_requests_can_hold_a_step_back() {
    let missing = || given(replicas(2), "2").pods(2, pod());
    let too_small = || missing().stored(1);
    let Step::Update(change) = too_small().plan().step else {
        panic!("a group that is too small is not updated")
    };
    let after =
        |given: Given, write: Write, times: u32, stored: Option<Arc<GroupSpec>>, millis: u64| {
            let mut record = History::default().record(write.clone(), stored.clone());
            for _ in 1..times {
                let history = History {
                    last_write: Some((&record, Duration::ZERO)),
                    ..History::default()
                };
                record = history.record(write.clone(), stored.clone());
            }
            given.with(|all| all.last_write = Some((record, Duration::from_millis(millis))))
        };
    let update = || Write::Update(change.clone());
    let unchanged_spec = too_small().stored.map(|group| group.spec);
    let contested = |millis| Step::Blocked(Blocker::Contested(Duration::from_millis(millis)));
    let create = || Step::Create(CreateReason::NewGang);
    for (case, given, step, may_mark_pods) in [
        (
            "an unknown result",
            missing().stored(2).with(|all| all.needs_reread = true),
            Step::GetGroup,
            false,
        ),
        (
            "an unknown namespace",
            missing().with(|all| all.namespace_queue = NamespaceQueue::Unknown),
            Step::Blocked(Blocker::NamespaceNotCached),
            false,
        ),
        (
            "two repairs",
            after(missing(), Write::Repair, 2, None, 0),
            create(),
            false,
        ),
        (
            "three repairs",
            after(missing(), Write::Repair, 3, None, 50),
            contested(200),
            false,
        ),
        (
            "three repairs, a while ago",
            after(missing(), Write::Repair, 3, None, 250),
            create(),
            false,
        ),
        (
            "very many repairs",
            after(missing(), Write::Repair, 99, None, 0),
            contested(30_000),
            false,
        ),
        (
            "an update that is undone",
            after(too_small(), update(), 4, None, 0),
            contested(500),
            false,
        ),
        (
            "an update that is not stored",
            after(too_small(), update(), 1, unchanged_spec, 0),
            Step::Blocked(Blocker::NotPersisted),
            true,
        ),
    ] {
        let plan = given.plan();
        assert_eq!(
            (plan.step, plan.may_mark_pods),
            (step, may_mark_pods),
            "{case}"
        );
    }
}

#[test]
fn a_named_gang_is_sized_by_its_current_run() {
    let member = |owner: &str, size: &str, created, finished: Option<i64>, phase| PodClass {
        phase,
        workload: Some(Reference {
            name: owner.into(),
            ..given::owner()
        }),
        grouped_by: GroupedBy::GangName {
            created,
            finished,
            pod: owner.into(),
            gang: "g".into(),
            size: Some(size.into()),
        },
        ..pod()
    };
    let live = |owner, created| member(owner, "4", created, None, Phase::Live);
    let succeeded = |owner, finished| member(owner, "4", 10, Some(finished), Phase::Succeeded);
    let failed = |owner, size| member(owner, size, 10, Some(60), Phase::Failed);
    let gang = || given(DesiredPods::Unknown, "1").with(|all| all.format = &Coscheduling);
    for (case, given, expected) in [
        (
            "an earlier run's successes",
            gang().pods(4, succeeded("a", 50)).pods(1, live("b", 50)),
            4,
        ),
        (
            "a larger run's failures",
            gang().pods(8, failed("a", "8")).pods(1, live("b", 70)),
            4,
        ),
        (
            "successes beside a live pod",
            gang().pods(3, succeeded("a", 50)).pods(1, live("b", 11)),
            1,
        ),
        (
            "a replacement",
            gang().pods(3, succeeded("a", 50)).pods(1, live("a", 70)),
            1,
        ),
        (
            "another owner's replacement",
            gang()
                .pods(3, succeeded("a", 50))
                .pods(1, failed("b", "4"))
                .pods(1, live("b", 70)),
            1,
        ),
        (
            "a pod that only names the group",
            gang()
                .pods(1, succeeded("a", 50))
                .pods(3, live("a", 10))
                .pods(1, orphan()),
            3,
        ),
        (
            "an owner's second wave",
            gang().pods(4, succeeded("a", 50)).pods(4, live("a", 70)),
            4,
        ),
    ] {
        assert_eq!(given.desired().spec.min_member, expected, "{case}");
    }
}
