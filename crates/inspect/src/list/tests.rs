use super::rows::{self, Row};
use crate::diagnosis::Evidence;
use crate::fixture::*;
use podgroup_plan::GangState;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn rows_of(objects: &[Value]) -> Vec<Row> {
    rows::of_cluster(&cluster_with(objects), &Evidence::default())
}

/// Returns a pod of another writer's group. It was created, and perhaps scheduled, so many minutes past midnight.
fn member(group: &str, name: &str, created: u32, scheduled: Option<u32>) -> Value {
    let time = |minute| format!("2026-01-01T00:{minute:02}:00Z");
    let pod = with(
        pod(name),
        json!({"metadata": {"creationTimestamp": time(created), "annotations": {MARK: group}}}),
    );
    let Some(minute) = scheduled else {
        return pod;
    };
    let condition =
        json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": time(minute)});
    with(
        pod,
        json!({"spec": {"nodeName": "node"}, "status": {"conditions": [condition]}}),
    )
}

fn foreign(name: &str, size: u32) -> Value {
    with(group(size), json!({"metadata": {"name": name}}))
}

#[test]
fn the_longest_wait_comes_first_and_each_state_has_its_own_start() {
    let rows = rows_of(&[
        foreign("idle", 1),
        foreign("running", 2),
        member("running", "r1", 0, Some(1)),
        member("running", "r2", 0, Some(2)),
        member("running", "spare", 8, Some(9)),
        foreign("waiting", 2),
        member("waiting", "w1", 7, None),
        member("waiting", "w2", 6, None),
        foreign("partial", 2),
        member("partial", "p1", 0, Some(1)),
        member("partial", "replacement", 5, None),
    ]);
    let shown: Vec<_> = rows
        .iter()
        .map(|row| {
            format!(
                "{} {}/{} {}",
                row.state,
                row.placed,
                row.size,
                &row.since[14..16]
            )
        })
        .collect();
    assert_eq!(
        shown,
        [
            "Partial 1/2 05",
            "Waiting 0/2 06",
            "Running 3/2 02",
            "Idle 0/1 00"
        ]
    );
    let totals = rows::totals_by_queue(&rows.iter().collect::<Vec<_>>());
    assert_eq!(
        (
            totals.len(),
            totals[0].waiting,
            totals[0].longest_wait_seconds
        ),
        (1, 1, Some(55 * 60))
    );
}

#[test]
fn another_writers_sub_group_minimum_counts() {
    let master = |pod| {
        with(
            pod,
            json!({"metadata": {"labels": {"volcano.sh/task-spec": "master"}}}),
        )
    };
    let group = with(
        foreign("theirs", 1),
        json!({"spec": {"minTaskMember": {"master": 1}}}),
    );
    for (scheduled, expected) in [(None, GangState::Partial), (Some(1), GangState::Running)] {
        let objects = [
            group.clone(),
            member("theirs", "worker", 0, Some(1)),
            master(member("theirs", "m", 0, scheduled)),
        ];
        assert_eq!(rows_of(&objects)[0].state, expected);
    }
}

#[test]
fn a_watch_shows_a_gang_that_arrives_changes_or_leaves_and_nothing_else() {
    let waiting = [foreign("a", 1), member("a", "pod", 0, None)];
    let running = [foreign("a", 1), member("a", "pod", 0, Some(1))];
    let mut known = BTreeMap::new();
    let mut states_after = |objects: &[Value]| {
        let changed = rows::changes(&mut known, rows_of(objects), |row| {
            row.state == GangState::Waiting
        });
        changed.iter().map(|row| row.state).collect::<Vec<_>>()
    };
    assert_eq!(states_after(&waiting), [GangState::Waiting]);
    assert_eq!(states_after(&waiting), []);
    assert_eq!(states_after(&running), [GangState::Running]);
    assert_eq!(states_after(&[]), []);
    assert_eq!(states_after(&waiting), [GangState::Waiting]);
    assert_eq!(states_after(&[]), [GangState::Idle]);
}
