//! A group that has no live member.

use crate::given::*;
use crate::pods::*;
use crate::reservation::reserved_cpu;
use podgroup_formats::{Coscheduling, Kai, Koordinator, Volcano};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::time::Duration;

fn ours(given: Given, size: u32) -> Given {
    given
        .stored(size)
        .annotated(&[(keys::SCHEDULER, "volcano")])
}

/// Returns the size that the group is updated to, if it is updated.
fn new_size(given: &Given) -> Option<u32> {
    Some(given.plan().desired?.spec.min_member)
}

#[test]
fn the_size_rises_only_for_a_gang_that_is_expected() {
    let three = || ours(given(replicas(3), "3"), 1);
    for (case, given, expected) in [
        ("a workload without pods", three(), Some(3)),
        (
            "on coscheduling",
            ours(three().on(&Coscheduling), 1),
            Some(3),
        ),
        (
            "a rule's workload",
            ours(given(roles([Role::new("a", 2)], None), ""), 1),
            Some(2),
        ),
        (
            "one that is suspended",
            ours(three().on(&Kai), 1)
                .pods(1, succeeded(pod()))
                .with(|all| all.info.wants_no_pods = true),
            None,
        ),
        (
            "one that is being deleted",
            three().with(|all| all.deleting = true),
            None,
        ),
        (
            "pods that have left it",
            three().pods(1, succeeded(orphan())),
            None,
        ),
        (
            "single pods",
            ours(given(job(1, 9, 0), ""), 1).pods(2, succeeded(pod())),
            None,
        ),
        (
            "a named gang, whose next size is unknown",
            ours(three().on(&Coscheduling), 1).pods(1, of_size("4", succeeded(pod()))),
            Some(MAX_PODS),
        ),
    ] {
        assert_eq!(new_size(&given), expected, "{case}");
    }
}

#[test]
fn quota_is_given_up_by_a_write_only_where_volcano_would_go_on_charging() {
    let ended = |size| ours(given(replicas(2), ""), size).with(|all| all.info.wants_no_pods = true);
    let (failed, stopping) = (in_phase(Phase::Failed), in_phase(Phase::Terminating));
    let unwatched = |given: Given| {
        given.with(|all| (all.lookup, all.info.wants_no_pods) = (Some(Lookup::NotWatched), false))
    };
    let named = PodClass {
        phase: Phase::Failed,
        ..of_size("2", pod())
    };
    for (case, given, is_released) in [
        (
            "a gang that has ended",
            ended(2).pods(1, failed.clone()),
            true,
        ),
        (
            "a single pod that has ended",
            ended(1).pods(1, failed.clone()),
            false,
        ),
        ("a single pod that is gone", unwatched(ended(1)), true),
        (
            "a gang that is being stopped",
            ended(2).pods(1, stopping.clone()),
            false,
        ),
        (
            "one that has ended and is being cleaned up",
            ended(2).pods(1, stopping).pods(1, failed),
            true,
        ),
        (
            "a named gang",
            ours(given(replicas(2), ""), 2).pods(1, named),
            true,
        ),
    ] {
        let is_updated = matches!(given.plan().step, Step::Update(_));
        assert_eq!(
            is_updated && reserved_cpu(&given).is_none(),
            is_released,
            "{case}"
        );
    }
}

#[test]
fn an_ownerless_group_goes_at_once_only_if_it_is_ours_and_has_no_name() {
    let ownerless = |annotations| {
        let group = given(replicas(1), "")
            .on(&Kai)
            .stored(1)
            .annotated(annotations);
        group
            .with(|all| all.stored.as_mut().unwrap().owner = None)
            .plan()
    };
    let ttl = Some(Duration::from_secs(60));
    assert_eq!(
        ownerless(&[(keys::SCHEDULER, "volcano")]).step,
        Step::Delete(DeleteReason::Unwanted)
    );
    assert_eq!(
        ownerless(&[(keys::SCHEDULER, "volcano"), (keys::GANG, "g")]).expires_in,
        ttl
    );
    assert_eq!(ownerless(&[]).expires_in, ttl);
}

#[test]
fn a_templates_scheduler_is_trusted_only_while_no_pod_is_wanted() {
    let expired = |count| {
        given(replicas(count), "")
            .stored(1)
            .with(|all| all.idle_for = 60)
    };
    assert_eq!(expired(1).plan().step, Step::ListPods);
    assert_eq!(
        expired(0)
            .with(|all| all.info.scheduler = Some("other".into()))
            .plan()
            .step,
        Step::ListPods
    );
}

#[test]
fn a_group_without_a_known_workload_is_judged_by_its_stored_size() {
    let stored = |format| {
        given(replicas(9), "9")
            .on(format)
            .stored(4)
            .pods(1, succeeded(pod()))
    };
    for format in [&Volcano as &dyn PlanFormat, &Coscheduling, &Koordinator] {
        let progress = stored(format)
            .with(|all| all.info.wants_no_pods = true)
            .plan()
            .progress;
        assert_eq!((progress.size, progress.counts.succeeded), (3, 1));
    }
    let closed = stored(&Koordinator).edited(|spec| spec.min_member = MAX_PODS);
    assert_eq!(closed.plan().progress.size, 1);

    let of_volcano_job = stored(&Volcano)
        .pods(2, scheduled(pod()))
        .with(|all| all.stored.as_mut().unwrap().writer = Writer::SchedulersJob);
    assert_eq!(of_volcano_job.plan().progress.state(), GangState::Partial);
}

#[test]
fn a_workload_that_only_a_finalizer_keeps_holds_no_quota() {
    let deleted = given(replicas(3), "3")
        .stored(3)
        .with(|all| all.deleting = true);
    assert_eq!(deleted.plan().step, Step::Delete(DeleteReason::Unwanted));
    assert_eq!(
        reserved_cpu(&deleted.pods(1, in_phase(Phase::Failed))),
        None
    );
}

#[test]
fn a_named_gangs_group_is_closed_on_coscheduling_although_no_pod_is_left() {
    let emptied = given(DesiredPods::Unknown, "")
        .on(&podgroup_formats::Coscheduling)
        .stored(1)
        .annotated(&[(keys::GANG, "nightly"), (keys::SCHEDULER, "volcano")])
        .with(|all| {
            all.lookup = Some(Lookup::NotWatched);
            all.stored.as_mut().unwrap().owner = None;
        });
    assert_eq!(emptied.size(), MAX_PODS);
}
