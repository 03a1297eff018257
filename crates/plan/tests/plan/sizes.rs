//! Where a size comes from, and what adjusts it.

use crate::given::*;
use crate::pods::*;
use crate::reservation::reserved_cpu;
use crate::structure::structure;
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;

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
            given(DesiredPods::OrderedReady { count: 3 }, "3").pods(3, scheduled(pod())),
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
            last_wave().pods(2, scheduled(pod())),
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
            on_kai(4, "4", 2).pods(3, scheduled(pod())).pods(1, pod()),
            (3, 3, None),
        ),
        (
            "KAI, scaled down",
            on_kai(2, "4", 4).pods(4, scheduled(pod())),
            (2, 2, None),
        ),
        (
            "KAI, a last wave that runs",
            last_wave()
                .with(|all| all.format = &Kai)
                .pods(2, scheduled(pod())),
            (2, 2, None),
        ),
        (
            "KAI, replacing a pod",
            on_kai(4, "4", 4).pods(3, scheduled(pod())),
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
fn a_named_gang_is_sized_by_its_current_run() {
    let member = |owner: &str, size: &str, created, finished: Option<i64>, phase| PodClass {
        phase,
        workload: Some(Reference {
            name: owner.into(),
            ..crate::given::owner()
        }),
        grouped_by: GroupedBy::GangName {
            role: None,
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

const KAI_SIZE: &str = "kai.scheduler/batch-min-member";

#[test]
fn a_size_names_its_source_and_each_adjustment() {
    use SizeReason::*;
    let on_kai = |size| given(replicas(4), size).on(&Kai);
    let second_wave = given(job(4, 8, 4), "4")
        .pods(4, succeeded(pod()))
        .pods(4, pod());
    for (given, reasons, field) in [
        (
            on_kai("3").pods(3, scheduled(pod())),
            vec![WorkloadAnnotation],
            Some(keys::MIN_MEMBER),
        ),
        (
            on_kai("").asking(&[(KAI_SIZE, "3")]).pods(3, pod()),
            vec![SchedulerAnnotation(KAI_SIZE)],
            Some(KAI_SIZE),
        ),
        (
            on_kai("3").pods(2, scheduled(pod())),
            vec![WorkloadAnnotation, AvoidsEviction],
            Some(keys::MIN_MEMBER),
        ),
        (
            second_wave,
            vec![WorkloadAnnotation, FinishedPodsCount],
            Some(keys::MIN_MEMBER),
        ),
        (given(replicas(4), "").pods(1, pod()), vec![Default], None),
    ] {
        assert_eq!(given.desired().size_reasons, reasons);
        assert_eq!(given.plan().progress.size_field.as_deref(), field);
    }
    assert_eq!(
        on_kai("").asking(&[(KAI_SIZE, "3")]).pods(1, pod()).size(),
        3
    );
}

#[test]
fn pods_are_a_gang_of_the_size_that_they_were_created_for() {
    let created_for_three = |size| {
        let grouped_by = GroupedBy::Rule {
            role: Some("leader".into()),
            max_size: Some(3),
            replica: None,
            job: None,
        };
        given(
            roles([Role::new("leader", 1), Role::new("worker", 7)], size),
            "",
        )
        .pods(
            1,
            PodClass {
                grouped_by,
                ..pod()
            },
        )
    };
    assert_eq!(created_for_three(None).size(), 3);
    assert_eq!(created_for_three(Some(8)).size(), 3);
}

#[test]
fn kais_size_annotation_on_a_role_counts_the_pods_of_each_replica() {
    let stating = |pods| {
        let role = Role {
            replica_size: 4,
            replica_topology: map(&[(KAI_SIZE, pods)]),
            ..Role::new("work", 12)
        };
        given(roles([role], None), "")
            .on(&Kai)
            .pods(1, in_role("work"))
    };
    assert_eq!(stating("2").size(), 6);
    assert_eq!(stating("").size(), 12);
    assert_eq!(stating("two").reasons(), [EventReason::InvalidHint]);
}

#[test]
fn a_rollout_caps_only_a_gang_that_could_not_start_otherwise() {
    let rolling = |count, given_up| {
        given(replicas(count), "4").with(|all| (all.rolling, all.given_up) = (Some(6), given_up))
    };
    for (case, given, size, reasons) in [
        (
            "pods that all run",
            rolling(3, 1).pods(3, scheduled(pod())),
            3,
            vec![EventReason::GangCapped],
        ),
        (
            "nothing has been given up",
            rolling(3, 0).pods(3, pod()),
            3,
            vec![EventReason::GangCapped],
        ),
        ("a whole gang", rolling(4, 0).pods(4, pod()), 4, vec![]),
        (
            "pods that are about to go",
            rolling(0, 0).stored(2).pods(2, scheduled(pod())),
            2,
            vec![EventReason::GangCapped],
        ),
    ] {
        assert_eq!((given.size(), given.reasons()), (size, reasons), "{case}");
    }
}

#[test]
fn a_size_that_does_no_harm_stays_but_a_wrong_reservation_does_not() {
    let running = || {
        given(job(4, 8, 4), "4")
            .pods(4, succeeded(pod()))
            .pods(4, scheduled(pod()))
            .stored(4)
    };
    assert_eq!(running().plan().step, Step::UpToDate);
    assert_eq!(
        reserved_cpu(&running().edited(|spec| spec.min_resources.clear())).as_deref(),
        Some("4")
    );
}

#[test]
fn pods_that_have_finished_lower_a_stated_size_by_what_their_role_no_longer_needs() {
    let all = [needing(2, Role::new("ps", 2)), Role::new("worker", 6)];
    let gang = given(roles(all, Some(4)), "")
        .on(&Coscheduling)
        .pods(1, succeeded(in_role("ps")))
        .pods(1, in_role("worker"));
    assert_eq!(gang.size(), 3);
}

#[test]
fn the_jobs_of_a_role_are_counted_beside_the_workloads_status() {
    let work = Role {
        finished: 2,
        ..Role::new("work", 6)
    };
    let in_last_wave = given(roles([work], None), "")
        .with(|all| all.jobs = vec![(job_named("b"), job(2, 3, 2))])
        .pods(1, below_job("b"));
    assert_eq!(in_last_wave.size(), 3);

    let of_uncached_job = given(roles([Role::rest(None)], None), "").pods(3, below_job("new"));
    assert_eq!(of_uncached_job.size(), 3);
}

#[test]
fn a_stage_whose_pods_have_come_is_waited_for() {
    let early = given(two_stages(), "")
        .pods(2, in_role("init"))
        .pods(1, in_role("train"));
    assert_eq!(early.size(), 6);
}

#[test]
fn a_role_that_is_left_out_is_neither_reserved_for_nor_given_a_sub_group() {
    let skipped = Role {
        template: Some(PodRequests::clone(&requests(
            "100",
            &[(keys::SKIP, "true")],
        ))),
        ..Role::new("skipped", 2)
    };
    let gang = given(
        roles(
            [
                skipped,
                Role::new("head", 1),
                needing(1, Role::new("worker", 3)),
            ],
            None,
        ),
        "",
    )
    .pods(1, in_role("head"));
    assert_eq!(reserved_cpu(&gang).as_deref(), Some("1"));
    assert_eq!(structure(&gang.on(&Kai)), "head 1, worker 1");
}

#[test]
fn a_named_gang_on_kai_shrinks_only_once_each_owner_has_all_that_it_wants() {
    let member = || of_size("4", scheduled(pod()));
    let bare = |pod| PodClass {
        workload: None,
        ..pod
    };
    let three_of = |count, member| {
        given(replicas(count), "")
            .on(&Kai)
            .stored(4)
            .pods(3, member)
    };
    let failed = PodClass {
        phase: Phase::Failed,
        ..of_size("4", pod())
    };
    for (case, given, size, awaits_pods) in [
        ("a pod will be replaced", three_of(4, member()), 4, true),
        ("the owner was scaled down", three_of(3, member()), 3, false),
        (
            "the owner was suspended",
            three_of(4, member()).with(|all| all.info.wants_no_pods = true),
            3,
            false,
        ),
        (
            "bare pods, of which more may come",
            three_of(3, bare(member())),
            4,
            true,
        ),
        (
            "a bare pod of an earlier run",
            three_of(3, member()).pods(1, bare(failed.clone())),
            3,
            false,
        ),
        (
            "an owner whose only pod has failed",
            three_of(3, member()).pods(
                1,
                PodClass {
                    workload: Some(job_named("x")),
                    ..failed
                },
            ),
            4,
            true,
        ),
    ] {
        assert_eq!(
            (given.size(), given.plan().awaits_pods),
            (size, awaits_pods),
            "{case}"
        );
    }
}

#[test]
fn a_new_workloads_first_roles_are_those_that_get_its_group_created() {
    let stage = |count| {
        [
            Role::new("init", count),
            later("train", 4, Start::AfterOthersFinish),
        ]
    };
    assert_eq!(first_roles(&stage(2), |_| false), [0]);
    assert_eq!(first_roles(&stage(0), |_| false), [0, 1]);
    assert_eq!(first_roles(&stage(2), |role| role == 0), [0, 1]);

    let [init, train] = stage(2);
    let beside = |count| [init.clone(), train.clone(), Role::new("store", count)];
    assert_eq!(first_roles(&beside(1), |role| role == 0), [0, 2]);
    assert_eq!(first_roles(&beside(0), |role| role == 0), [0, 1, 2]);
}

#[test]
fn a_workloads_own_size_never_spares_a_pod_that_a_role_needs() {
    let all = [
        needing(1, Role::new("chief", 1)),
        needing(4, Role::new("ps", 4)),
        Role::new("worker", 8),
        needing(1, later("late", 1, Start::OnceOthersRun)),
    ];
    let gang = |size| {
        given(roles(all.clone(), Some(size)), "")
            .on(&Kai)
            .pods(1, in_role("chief"))
    };
    assert_eq!(structure(&gang(3)), "chief 1, late 0, ps 4, worker 0");
    assert_eq!(structure(&gang(7)), "chief 1, late 0, ps 4, worker 2");
    assert_eq!(
        gang(3).desired().size_reasons,
        [SizeReason::WorkloadMinimum, SizeReason::RoleMinimums]
    );
    assert_eq!(
        gang(5).desired().size_reasons,
        [SizeReason::WorkloadMinimum]
    );
}
