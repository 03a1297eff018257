//! What counts as a difference, and the reason that is given for an update.

use crate::given::*;
use crate::pods::*;
use crate::structure::{POLICY, elastic};
use podgroup_formats::{Coscheduling, Volcano};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;
use std::time::Duration;

const PRIORITY: FieldPath = FieldPath::top_level("priorityClassName");
const TIER: &str = "volcano.sh/network-topology-highest-tier";

fn right() -> Given {
    given(replicas(2), "2").pods(2, pod()).settled()
}

#[track_caller]
fn change(given: &Given) -> Change {
    match given.plan().step {
        Step::Update(change) => change,
        other => panic!("{other:?}"),
    }
}

fn with_priority(spec: &mut GroupSpec) {
    spec.fields
        .insert(PRIORITY, FieldValue::Text("by-hand".into()));
}

#[test]
fn an_update_is_explained_by_its_most_important_difference() {
    use UpdateReason::*;
    let ended = given(job(2, 2, 2), "2")
        .stored(2)
        .pods(1, succeeded(pod()))
        .with(|all| all.info.wants_no_pods = true);
    let without_policy = elastic()
        .pods(1, in_role("worker"))
        .settled()
        .edited(|spec| {
            spec.fields.remove(&POLICY);
        });
    let ran_whole = right()
        .without_pods()
        .pods(2, scheduled(pod()))
        .with(|all| all.policy.partial_gang_timeout = Some(Duration::from_secs(60)));
    for (given, expected) in [
        (
            right().edited(|spec| spec.min_member = 1).with(|all| {
                all.info.queue = Some("other".into());
                all.policy.group_writes = vec![GroupWrite::Update];
            }),
            Queue,
        ),
        (
            right().edited(|spec| spec.min_member = 1),
            Size(SizeReason::WorkloadAnnotation),
        ),
        (ended, Released),
        (without_policy, Structure),
        (right().edited(|spec| spec.min_resources.clear()), Resources),
        (ran_whole, RanWhole),
        (right().edited(with_priority), Hints),
    ] {
        assert_eq!(given.desired().reason_for(&change(&given)), expected);
    }
}

#[test]
fn a_copy_goes_with_its_source_and_nothing_else_is_removed() {
    let copied = right()
        .asking(&[("volcano.sh/custom", "a")])
        .settled()
        .annotated(&[("volcano.sh/by-hand", "b")]);
    let withdrawn =
        copied.with(|all| all.info.metadata.annotations = map(&[(keys::MIN_MEMBER, "2")]));
    assert_eq!(
        change(&withdrawn).annotations,
        [
            (keys::COPIED_ANNOTATIONS.into(), None),
            ("volcano.sh/custom".into(), None)
        ]
        .into()
    );
}

#[test]
fn a_group_records_only_the_fields_and_the_queue_that_we_chose() {
    let record = |given: &Given, key| given.desired().spec.metadata.annotations.remove(key);
    let stated = right().with(|all| all.info.priority_class = Some("high".into()));
    assert_eq!(record(&stated, keys::OWNED_FIELDS), None);
    assert_eq!(
        record(&right().on(&Coscheduling), keys::WRITTEN_QUEUE),
        None
    );

    let hand_set = right().asking(&[(TIER, "1")]).settled().edited(|spec| {
        spec.fields.insert(POLICY, FieldValue::Number(1));
    });
    let outdated = hand_set.with(|all| all.lookup = Some(Lookup::Gone));
    assert_eq!(
        record(&outdated, keys::OWNED_FIELDS).as_deref(),
        Some("highestTierAllowed,mode")
    );
}

#[test]
fn pods_wait_for_a_new_topology_but_not_for_a_hint() {
    assert!(!right().asking(&[(TIER, "1")]).plan().may_mark_pods);
    assert!(
        right()
            .with(|all| all.info.priority_class = Some("high".into()))
            .plan()
            .may_mark_pods
    );
}

/// Returns the group as it is `seconds` after the third write in a row of `write`, which left `stored`.
fn after_three(given: Given, write: Write, stored: Option<Arc<GroupSpec>>, seconds: u64) -> Given {
    let age = Duration::from_secs(seconds);
    let mut record = History::default().record(write.clone(), stored.clone());
    for _ in 1..3 {
        let history = History {
            last_write: Some((&record, age)),
            ..History::default()
        };
        record = history.record(write.clone(), stored.clone());
    }
    given.with(|all| all.last_write = Some((record, Duration::ZERO)))
}

#[test]
fn only_a_write_that_restores_a_recent_one_is_contested() {
    let resized = || right().edited(|spec| spec.min_member = 1);
    let update = || Write::Update(change(&resized()));
    let stored = || Some(right().stored.unwrap().spec);
    let deleted = || right().with(|all| all.stored = None);
    for (case, given, is_contested) in [
        (
            "the same field",
            after_three(resized(), update(), stored(), 119),
            true,
        ),
        (
            "long ago",
            after_three(resized(), update(), stored(), 120),
            false,
        ),
        (
            "another field",
            after_three(right().edited(with_priority), update(), stored(), 0),
            true,
        ),
        (
            "its amounts",
            after_three(
                right().edited(|spec| spec.min_resources.clear()),
                update(),
                stored(),
                0,
            ),
            true,
        ),
        (
            "the whole group",
            after_three(deleted(), update(), stored(), 0),
            true,
        ),
        (
            "a change of the workload",
            after_three(
                right().asking(&[(keys::MIN_MEMBER, "1")]),
                update(),
                stored(),
                0,
            ),
            false,
        ),
    ] {
        assert_eq!(
            matches!(given.plan().step, Step::Blocked(Blocker::Contested(_))),
            is_contested,
            "{case}"
        );
    }
}

#[test]
fn a_change_that_is_not_stored_is_named() {
    let pruned = right()
        .on(&Volcano)
        .edited(with_priority)
        .edited(|spec| spec.min_member = 1);
    let stored = Some(pruned.stored.clone().unwrap().spec);
    let write = Write::Update(change(&pruned));
    after_three(pruned, write, stored, 0)
        .check_notes(&["our change to spec.minMember, spec.priorityClassName of"]);
}
