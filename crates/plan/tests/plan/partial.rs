//! A gang's state.

use crate::given::*;
use crate::pods::*;
use podgroup_plan::record::*;
use podgroup_plan::*;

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
fn a_shortfall_names_a_role_only_if_the_total_is_met() {
    let gang = |workers| {
        crate::structure::elastic()
            .pods(workers, scheduled(in_role("worker")))
            .plan()
            .progress
    };
    assert_eq!(
        gang(2).describe_shortfall(),
        "2 of the gang's 3 pods have a node"
    );
    assert_eq!(
        gang(3).describe_shortfall(),
        "0 of the 1 pods that the role \"Master\" needs have a node"
    );
}

#[test]
fn the_states_keep_the_names_that_scripts_read() {
    assert_eq!(
        GangState::ALL.map(|state| state.to_string()),
        ["Waiting", "Partial", "Running", "Idle"]
    );
    assert_eq!(
        GangState::ALL.map(GangState::lacks_nodes),
        [true, true, false, false]
    );
}
