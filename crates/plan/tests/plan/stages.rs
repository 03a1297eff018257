//! Finished pods, later stages, and roles that will never join.

use crate::given::*;
use crate::pods::*;
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;

#[test]
fn a_finished_pod_never_stands_in_and_is_never_waited_for() {
    let stages = |annotation| given(two_stages(), annotation);
    let three_jobs = |finished, progress: [DesiredPods; 2]| {
        let work = Role {
            finished,
            ..Role::new("work", 6)
        };
        let jobs = [job_named("a"), job_named("b")].into_iter().zip(progress);
        given(roles([work], None), "").with(|all| all.jobs = jobs.collect())
    };
    // The sizes are those on Volcano, which counts Succeeded pods, and on coscheduling, which does not.
    for (case, given, expected) in [
        ("a first stage", stages("").pods(1, in_role("init")), [2, 2]),
        (
            "a first stage below the annotation",
            stages("4").pods(1, in_role("init")),
            [2, 2],
        ),
        (
            "a second stage",
            stages("")
                .pods(2, succeeded(in_role("init")))
                .pods(1, in_role("train")),
            [6, 4],
        ),
        (
            "a second stage after a clean-up",
            stages("").pods(1, in_role("train")),
            [4, 4],
        ),
        (
            "a Job's second wave, before its status shows it",
            given(job(4, 8, 4), "4")
                .pods(4, succeeded(pod()))
                .pods(1, pod()),
            [8, 4],
        ),
        (
            "a Job's last wave, before its status shows it",
            given(job(4, 6, 2), "4")
                .pods(4, succeeded(pod()))
                .pods(1, pod()),
            [6, 2],
        ),
        (
            "a Job that is no gang",
            given(job(4, 8, 4), "")
                .pods(4, succeeded(pod()))
                .pods(1, pod()),
            [1, 1],
        ),
        (
            "a finished Job whose pods are gone",
            three_jobs(2, [job(2, 2, 2), job(2, 2, 0)]).pods(1, below_job("b")),
            [4, 4],
        ),
        (
            "a finished Job whose pods remain",
            three_jobs(2, [job(2, 2, 2), job(2, 2, 0)])
                .pods(2, succeeded(below_job("a")))
                .pods(1, below_job("b")),
            [6, 4],
        ),
        (
            "a Job with completions left",
            three_jobs(0, [job(2, 4, 2), job(2, 3, 2)])
                .pods(2, succeeded(below_job("a")))
                .pods(1, below_job("b")),
            [7, 5],
        ),
        (
            "the pods of an earlier attempt's Job",
            three_jobs(0, [job(2, 2, 0), job(2, 2, 0)])
                .pods(2, succeeded(below_job("gone")))
                .pods(1, below_job("b")),
            [8, 6],
        ),
    ] {
        let on_coscheduling = given.clone().on(&Coscheduling);
        let sizes = [&given, &on_coscheduling].map(|given| given.desired().spec.min_member);
        assert_eq!(sizes, expected, "{case}");
        assert_eq!(given.reasons(), [], "{case}");
    }
}

#[test]
fn a_running_gang_costs_no_write_for_each_success_unless_it_would_be_evicted() {
    let after_one_success = |format| {
        let whole = given(job(4, 4, 0), "4")
            .on(format)
            .pods(4, scheduled(pod()))
            .settled();
        whole
            .without_pods()
            .pods(3, scheduled(pod()))
            .pods(1, succeeded(pod()))
    };
    assert_eq!(
        after_one_success(&podgroup_formats::Volcano).plan().step,
        Step::UpToDate
    );
    assert_eq!(after_one_success(&Coscheduling).plan().step, Step::UpToDate);
    assert_eq!(after_one_success(&Kai).desired().spec.min_member, 3);

    let next_pod_waits = after_one_success(&Kai)
        .pods(1, pod())
        .with(|all| all.info.desired_pods = job(4, 8, 4));
    assert_eq!(next_pod_waits.desired().spec.min_member, 3);
}

#[test]
fn the_size_rises_before_the_next_stage_has_a_pod() {
    let between_stages = |format| {
        let first = given(two_stages(), "")
            .on(format)
            .pods(2, in_role("init"))
            .settled();
        first.without_pods().pods(2, succeeded(in_role("init")))
    };
    assert_eq!(
        between_stages(&podgroup_formats::Volcano)
            .desired()
            .spec
            .min_member,
        6
    );
    assert_eq!(between_stages(&Kai).desired().spec.min_member, 4);

    let may_only_delete =
        between_stages(&Kai).with(|all| all.policy.group_writes = vec![GroupWrite::Delete]);
    assert!(matches!(may_only_delete.plan().step, Step::DeleteAfter(_)));
}

#[test]
fn a_role_that_cannot_join_is_not_waited_for() {
    use EventReason::{GangCannotForm, RoleLeftOut};
    let template = |scheduler: &str, annotations| PodRequests {
        scheduler: scheduler.into(),
        ..PodRequests::clone(&requests("1", annotations))
    };
    let with_launcher = |launcher, workers_scheduler| {
        let role = |name, count, template| Role {
            template: Some(template),
            ..Role::new(name, count)
        };
        let workers = role("worker", 2, template(workers_scheduler, &[]));
        given(roles([role("launcher", 1, launcher), workers], None), "").pods(1, in_role("worker"))
    };
    let own_group = [("scheduling.k8s.io/group-name", "mine")];
    for (case, given, size, reasons) in [
        (
            "the same scheduler",
            with_launcher(template("volcano", &[]), "volcano"),
            3,
            vec![],
        ),
        (
            "another scheduler",
            with_launcher(template("other", &[]), "volcano"),
            2,
            vec![RoleLeftOut],
        ),
        (
            "a webhook that changes both",
            with_launcher(template("other", &[]), "other"),
            3,
            vec![],
        ),
        (
            "a webhook that sets both",
            with_launcher(template("", &[]), ""),
            3,
            vec![],
        ),
        (
            "no scheduler",
            with_launcher(template("", &[]), "volcano"),
            3,
            vec![GangCannotForm],
        ),
        (
            "a pod that joins all the same",
            with_launcher(template("other", &[]), "volcano").pods(1, in_role("launcher")),
            3,
            vec![],
        ),
        (
            "the skip annotation",
            with_launcher(template("volcano", &[(keys::SKIP, "true")]), "volcano"),
            2,
            vec![RoleLeftOut],
        ),
        (
            "a group of its own",
            with_launcher(template("volcano", &own_group), "volcano")
                .with(|all| all.pods_in_other_groups = 1),
            2,
            vec![RoleLeftOut],
        ),
    ] {
        assert_eq!(
            (given.desired().spec.min_member, given.reasons()),
            (size, reasons),
            "{case}"
        );
    }
}

#[test]
fn kais_size_annotation_counts_a_jobsets_replicated_jobs() {
    let member = PodClass {
        workload: Some(Reference {
            kind: "JobSet".into(),
            ..owner()
        }),
        ..in_role("driver")
    };
    let three_roles = [
        Role::new("driver", 1),
        Role::new("worker", 8),
        Role::new("extra", 5),
    ];
    let jobset = given(roles(three_roles, None), "")
        .on(&Kai)
        .pods(1, member)
        .with(|all| {
            all.info.metadata.annotations = map(&[("kai.scheduler/batch-min-member", "2")]);
        });
    assert_eq!(jobset.size(), 9);
    assert_eq!(
        jobset.plan().progress.size_field.as_deref(),
        Some("kai.scheduler/batch-min-member")
    );
}

#[test]
fn a_pod_that_its_operator_makes_again_is_not_done_when_it_exits_with_0() {
    let stopped = PodClass {
        is_replaced: true,
        ..succeeded(in_role("worker"))
    };
    let replica = given(
        roles([Role::new("leader", 1), Role::new("worker", 1)], None),
        "",
    )
    .pods(1, stopped)
    .pods(1, in_role("leader"));
    assert_eq!(replica.clone().on(&Kai).desired().spec.min_member, 2);
    // Volcano counts the old pod for as long as it exists.
    assert_eq!(replica.desired().spec.min_member, 3);
}

#[test]
fn a_jobs_second_wave_in_a_named_gang_is_a_gang() {
    let member = |pod| in_named_gang(job_named("waves"), pod);
    let second_wave = given(job(4, 8, 4), "")
        .with(|all| all.jobs = vec![(job_named("waves"), job(4, 8, 4))])
        .pods(4, member(succeeded(pod())))
        .pods(1, member(pod()));
    assert_eq!(second_wave.desired().spec.min_member, 8);
    assert_eq!(second_wave.on(&Kai).desired().spec.min_member, 4);
}

#[test]
fn a_named_gang_on_kai_that_loses_a_pod_keeps_its_size_and_is_partial() {
    let member = |pod| in_named_gang(owner(), pod);
    let whole = given(replicas(4), "")
        .on(&Kai)
        .pods(4, member(scheduled(pod())));
    let short = whole
        .settled()
        .without_pods()
        .pods(3, member(scheduled(pod())));
    for gang in [short.clone(), short.pods(1, member(pod()))] {
        assert_eq!(gang.desired().spec.min_member, 4);
        assert_eq!(gang.plan().progress.state(), GangState::Partial);
    }
}

#[test]
fn a_size_that_includes_the_pods_that_follow_is_lowered_to_the_first_ones() {
    let exclusive = Role {
        reserve: 8,
        ..Role::new("slice", 2)
    };
    let jobset = given(roles([exclusive], None), "8").pods(1, in_role("slice"));
    assert_eq!(jobset.desired().spec.min_member, 2);
    assert!(!jobset.reasons().contains(&EventReason::GangCannotForm));
}
