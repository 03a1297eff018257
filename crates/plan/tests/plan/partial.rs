//! A gang's state, and the eviction of one that stays `Partial`.

use crate::given::*;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

fn scheduled(pod: PodClass) -> PodClass {
    PodClass {
        is_scheduled: true,
        ..pod
    }
}

fn in_phase(phase: Phase) -> PodClass {
    PodClass { phase, ..pod() }
}

/// Returns a gang of four that has had only three nodes for longer than the timeout.
fn broken(desired_pods: DesiredPods, member: PodClass) -> Given {
    let gang = given(desired_pods, "4")
        .pods(3, scheduled(member.clone()))
        .pods(1, member);
    gang.settled().with(|all| {
        all.policy.partial_gang_timeout = Some(TIMEOUT);
        all.partial_for = 61;
    })
}

fn owned_by(api_version: &str, kind: &str) -> PodClass {
    let workload = Reference {
        api_version: api_version.into(),
        kind: kind.into(),
        ..owner()
    };
    PodClass {
        workload: Some(workload),
        ..pod()
    }
}

#[test]
fn the_state_follows_every_minimum() {
    use GangState::*;
    let elastic = || {
        let master = Role {
            min: Some(1),
            ..Role::new("master", 1)
        };
        given(roles([master, Role::new("worker", 4)], Some(3)), "")
    };
    let leader_first = || {
        let workers = Role {
            starts: Start::OnceOthersRun,
            after: vec![0],
            ..Role::new("worker", 2)
        };
        given(roles([Role::new("leader", 1), workers], None), "")
            .pods(1, scheduled(in_role("leader")))
    };
    let exclusive = || {
        given(
            roles(
                [Role {
                    reserve: 4,
                    ..Role::new("slice", 1)
                }],
                None,
            ),
            "",
        )
    };
    let four = || given(replicas(4), "4");
    for (case, gang, expected) in [
        ("no live pod", four().pods(1, in_phase(Phase::Failed)), Idle),
        ("no node", four().pods(4, pod()), Waiting),
        ("a lost pod", four().pods(3, scheduled(pod())), Partial),
        (
            "spare pods",
            given(replicas(4), "2")
                .pods(2, scheduled(pod()))
                .pods(2, pod()),
            Running,
        ),
        (
            "the last pod of a Job",
            given(job(4, 4, 3), "4").pods(1, scheduled(pod())),
            Running,
        ),
        (
            "no master",
            elastic()
                .pods(1, in_role("master"))
                .pods(4, scheduled(in_role("worker"))),
            Partial,
        ),
        (
            "a master",
            elastic()
                .pods(1, scheduled(in_role("master")))
                .pods(2, scheduled(in_role("worker"))),
            Running,
        ),
        ("workers that are still to come", leader_first(), Running),
        (
            "workers that wait",
            leader_first().pods(2, in_role("worker")),
            Partial,
        ),
        (
            "followers that wait",
            exclusive()
                .pods(3, scheduled(in_role("slice")))
                .pods(1, in_role("slice")),
            Partial,
        ),
    ] {
        assert_eq!(gang.plan().progress.state(), expected, "{case}");
    }
}

#[test]
fn eviction_waits_for_the_timeout_and_then_backs_off() {
    let gang = || broken(replicas(4), pod());
    let after = |seconds| Eviction::After(Duration::from_secs(seconds));
    let evicted = |age, times_in_a_row| {
        let age = Duration::from_secs(age);
        gang().with(|all| {
            all.last_eviction = Some(LastEviction {
                age,
                times_in_a_row,
            })
        })
    };
    for (gang, expected) in [
        (gang(), Eviction::Due),
        (
            gang().with(|all| all.policy.partial_gang_timeout = None),
            Eviction::NotNeeded,
        ),
        (gang().pods(4, scheduled(pod())), Eviction::NotNeeded),
        (gang().with(|all| all.partial_for = 20), after(40)),
        (evicted(100, 1), after(20)),
        (evicted(120, 1), Eviction::Due),
        (evicted(100, 2), after(140)),
        (evicted(100, 99), after(3500)),
    ] {
        assert_eq!(gang.plan().eviction, expected);
    }
}

#[test]
fn every_doubt_spares_the_gang() {
    use SpareReason::*;
    let gang = || broken(replicas(4), pod());
    let of_job = |evictions_left| {
        let progress = JobProgress {
            parallelism: 4,
            completions: 8,
            settled: 4,
            has_successes: false,
            failure_budget: FailureBudget {
                pods: evictions_left,
                per_index: 1,
            },
        };
        broken(DesiredPods::Job(progress), owned_by("batch/v1", "Job"))
    };
    let of_rule = || broken(roles([Role::new("worker", 4)], None), in_role("worker"));
    let keep = || map(&[(keys::MIN_MEMBER, "4"), (keys::KEEP_PARTIAL, "yes")]);
    for (gang, expected) in [
        (gang().on(&podgroup_formats::Kai), Some(SchedulerEvicts)),
        (gang().annotated(&[(keys::PAUSED, "true")]), Some(Paused)),
        (
            gang().with(|all| all.policy.group_writes.clear()),
            Some(Paused),
        ),
        (
            gang().with(|all| all.info.metadata.annotations = keep()),
            Some(OptedOut),
        ),
        (gang().stored(5), Some(GroupNotSettled)),
        (
            gang().with(|all| all.deleting = true),
            Some(GroupNotSettled),
        ),
        (
            of_job(6).pods(1, in_phase(Phase::Succeeded)).settled(),
            Some(Finishing),
        ),
        (
            gang().with(|all| all.rolling = Some(4)).settled(),
            Some(Rolling),
        ),
        (
            gang().with(|all| all.info.newest_revision = Some("new".into())),
            Some(Rolling),
        ),
        (
            broken(DesiredPods::OrderedReady { count: 4 }, pod()),
            Some(CannotStartAgain),
        ),
        (
            broken(DesiredPods::Unknown, owned_by("example.com/v1", "Run")),
            Some(PodsNotRecreated),
        ),
        (of_rule(), Some(PodsNotRecreated)),
        (
            of_rule().with(|all| all.info.recreates_pods = Some(true)),
            None,
        ),
        (of_job(2), Some(JobWouldFail)),
        (of_job(3), None),
    ] {
        assert_eq!(
            gang.plan().eviction,
            expected.map_or(Eviction::Due, Eviction::Spared)
        );
    }
}
