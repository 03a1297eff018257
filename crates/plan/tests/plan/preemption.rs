//! The shapes in which a scheduler can tell spare pods from those that a gang cannot do without.

use crate::given::*;
use crate::pods::*;
use crate::structure::*;
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use serde_json::json;

/// A head and four workers, of which the gang needs two.
fn autoscaled() -> Given {
    given(
        roles(
            [Role::new("head", 1), needing(2, Role::new("gpu", 4))],
            None,
        ),
        "",
    )
    .pods(1, scheduled(in_role("head")))
}

fn worker() -> PodClass {
    labelled("gpu", in_role("gpu"))
}

fn driver_and_executors() -> Given {
    let executors = Role {
        count: None,
        ..needing(0, later("executor", 0, Start::OnceOthersRun))
    };
    given(roles([Role::new("driver", 1), executors], None), "")
}

#[test]
fn a_task_takes_over_from_a_policy_while_the_roles_minimum_runs() {
    let running = |count| autoscaled().pods(count, scheduled(worker()));
    for (case, given, policies, count) in [
        (
            "it waits",
            autoscaled().pods(4, worker()),
            "head 1x1, gpu 1x2",
            0,
        ),
        ("its minimum runs", running(2), "head 1x1, gpu 0x2", 2),
        ("it has lost a pod", running(1), "head 1x1, gpu 1x2", 0),
        (
            "a pod has succeeded",
            running(2).pods(1, succeeded(worker())),
            "head 1x1, gpu 0x3",
            3,
        ),
        (
            "its pods run without labels",
            autoscaled().pods(4, scheduled(in_role("gpu"))),
            "head 1x1, gpu 1x2",
            0,
        ),
    ] {
        assert_eq!(structure(&given), policies, "{case}");
        assert_eq!(field(&given, TASKS), json!({"gpu": count}), "{case}");
    }
}

#[test]
fn running_pods_get_their_task_before_it_counts() {
    let gang = autoscaled().pods(4, scheduled(in_role("gpu")));
    assert_eq!(new_labels(&gang), [Some("gpu".into())]);
}

#[test]
fn a_role_keeps_its_policy_where_no_task_can_take_over() {
    let in_own_task = autoscaled().pods(4, scheduled(labelled("own", in_role("gpu"))));
    let without_field = autoscaled()
        .pods(4, scheduled(worker()))
        .with(|all| all.unsupported_fields = vec![TASKS]);
    for gang in [in_own_task, without_field] {
        assert_eq!(structure(&gang), "head 1x1, gpu 1x2");
        assert_eq!(field(&gang, TASKS), json!(null));
    }
}

#[test]
fn spare_replicas_need_no_task() {
    let gang = multi_host().pods(2, scheduled(in_replica("a")));
    assert_eq!(field(&gang, TASKS), json!(null));
}

#[test]
fn a_task_that_is_no_longer_needed_stays_without_a_minimum() {
    let stored = autoscaled().pods(4, scheduled(worker())).settled();
    let shrunk = stored
        .without_pods()
        .pods(2, scheduled(worker()))
        .with(|all| {
            all.info.desired_pods = roles([Role::new("head", 1), Role::new("gpu", 2)], None)
        });
    assert_eq!(structure(&shrunk), "gpu 0");
}

#[test]
fn a_driver_is_told_apart_from_the_spare_pods_that_it_creates() {
    let gang = || driver_and_executors().pods(1, in_role("driver"));
    assert_eq!(structure(&gang()), "driver 1");
    assert_eq!(structure(&gang().on(&Kai)), "driver 1, executor 0");
}

#[test]
fn a_group_that_cannot_tell_them_apart_still_starts_whole_and_needs_no_warning() {
    let gang = || driver_and_executors().pods(1, in_role("driver"));
    let on_old_crd = gang()
        .on(&Kai)
        .with(|all| all.unsupported_fields = vec![LEAVES]);
    for gang in [gang().on(&Coscheduling), on_old_crd] {
        assert_eq!(structure(&gang), "flat");
        gang.check_notes(&[]);
    }
}

#[test]
fn a_running_driver_stays_in_its_flat_group_on_kai() {
    let gang = driver_and_executors().pods(1, scheduled(in_role("driver")));
    assert_eq!(structure(&gang.on(&Kai)), "flat");
}
