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

/// Four workers, of which the gang needs two. The first one is among them.
fn led_by_first_worker() -> Given {
    let leader = Role {
        is_leader: true,
        ..needing(1, Role::new(Role::LEADER, 1))
    };
    given(roles([leader, Role::new("Worker", 3)], Some(2)), "").pods(3, in_role("worker"))
}

#[test]
fn a_leader_has_its_own_minimum_although_its_label_names_another_role() {
    let gang = || led_by_first_worker().pods(1, leading(in_role("worker")));
    assert_eq!(structure(&gang()), "leader 1");
    assert_eq!(new_labels(&gang()), [Some("leader".into())]);
    gang().check_notes(&[]);
    assert_eq!(structure(&gang().on(&Kai)), "leader 1, worker 1");
    gang()
        .on(&Coscheduling)
        .check_notes(&["may start without the role \"leader\""]);
}

#[test]
fn a_leader_that_a_user_has_put_in_another_task_gets_a_warning() {
    let gang = led_by_first_worker().pods(1, labelled("own", leading(in_role("worker"))));
    assert_eq!(structure(&gang), "flat");
    gang.check_notes(&["may start without the role \"leader\""]);
}

#[test]
fn a_gang_without_roles_needs_its_leader_once_that_has_its_label() {
    let member = || of_size("1", pod());
    let gang = |driver| {
        given(DesiredPods::Unknown, "")
            .pods(1, driver)
            .pods(2, member())
    };
    let driver = || leading(member());
    for (driver, expected) in [
        (driver(), "leader 1"),
        (scheduled(driver()), "leader 0"),
        (scheduled(labelled("leader", driver())), "leader 1"),
        (succeeded(labelled("leader", driver())), "flat"),
    ] {
        assert_eq!(structure(&gang(driver)), expected);
    }
    assert_eq!(
        new_labels(&gang(scheduled(driver()))),
        [Some("leader".into())]
    );
    assert_eq!(structure(&gang(driver()).on(&Kai)), "flat");
}

#[test]
fn a_former_leader_loses_its_label_when_its_group_on_kai_is_flat() {
    let gang = given(roles([Role::new("Worker", 1)], None), "")
        .on(&Kai)
        .pods(1, labelled("leader", leading(in_role("worker"))));
    assert_eq!(new_labels(&gang), [None]);
}

#[test]
fn a_leader_whose_pods_are_all_refused_is_a_partial_gang() {
    use podgroup_plan::GangState::{Partial, Running, Waiting};
    let member = || of_size("1", pod());
    let driver = || scheduled(leading(member()));
    for (pods, state) in [
        (vec![driver()], Running),
        (vec![driver(), member()], Running),
        (vec![driver(), refused(member())], Partial),
        (
            vec![driver(), refused(member()), scheduled(member())],
            Running,
        ),
        (vec![refused(leading(member())), refused(member())], Waiting),
        (vec![scheduled(member()), refused(member())], Running),
    ] {
        let gang = pods
            .into_iter()
            .fold(given(DesiredPods::Unknown, ""), |gang, pod| {
                gang.pods(1, pod)
            });
        assert_eq!(gang.plan().progress.state(), state);
    }
}
