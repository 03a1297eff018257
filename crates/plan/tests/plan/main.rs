#![cfg(test)]

mod compare;
mod eviction;
mod given;
mod hints;
mod idle;
mod kai_leaves;
mod kai_spares;
mod koordinator;
mod messages;
mod owners;
mod partial;
mod pods;
mod preemption;
mod queues;
mod records;
mod reservation;
mod sizes;
mod stages;
mod structure;
mod topology;
mod usage;
mod values;
mod volcano_policies;

use given::*;
use podgroup_plan::record::*;
use podgroup_plan::*;
use pods::*;
use std::sync::Arc;
use std::time::Duration;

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
