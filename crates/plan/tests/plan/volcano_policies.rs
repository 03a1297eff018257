//! The selectors of Volcano's sub-groups, and its tasks.

use crate::given::*;
use crate::pods::*;
use crate::structure::*;
use podgroup_formats::{Coscheduling, Volcano};
use podgroup_plan::record::*;
use podgroup_plan::*;
use serde_json::{Value, json};

/// Returns the requirement that selects the pods of each policy.
fn selectors(given: &Given) -> Vec<Value> {
    let policies = field(given, POLICY);
    let policies = policies.as_array().into_iter().flatten();
    policies
        .map(|policy| policy["labelSelector"]["matchExpressions"][0].clone())
        .collect()
}

fn beside_spare_pods(role: Role) -> Given {
    given(roles([role, needing(0, Role::new("spare", 4))], None), "").pods(1, in_role("spare"))
}

#[test]
fn a_selector_has_every_spelling_that_the_roles_pods_may_have() {
    let gang = beside_spare_pods(Role::new("Head", 2)).pods(1, in_role("HEAD"));
    assert_eq!(
        selectors(&gang),
        [json!({"key": "role", "operator": "In", "values": ["HEAD", "Head", "head"]})]
    );

    let rest = beside_spare_pods(Role::rest(Some(2)));
    assert_eq!(
        selectors(&rest),
        [json!({"key": "role", "operator": "NotIn", "values": ["spare"]})]
    );
    assert_eq!(field(&rest, POLICY)[0]["matchLabelKeys"], json!(["app"]));
}

#[test]
fn a_role_that_no_label_can_name_gets_no_policy() {
    for name in ["-head", "head-", "the head", &"h".repeat(64)] {
        assert_eq!(
            structure(&beside_spare_pods(Role::new(name, 1))),
            "flat",
            "{name}"
        );
    }
}

#[test]
fn without_a_role_label_only_the_role_of_all_pods_has_a_policy() {
    let gang = |name: &str| {
        let role = Role {
            replica_size: 2,
            ..needing(2, Role::new(name, 4))
        };
        given(roles([role], None), "")
            .pods(2, in_replica("a"))
            .with(|all| {
                if let DesiredPods::Roles(set) = &mut all.info.desired_pods {
                    set.labels.role = None;
                }
            })
    };
    assert_eq!(
        selectors(&gang("*")),
        [json!({"key": "replica", "operator": "Exists"})]
    );
    assert_eq!(structure(&gang("tpu")), "flat");
    gang("tpu").check_notes(&[]);
}

#[test]
fn replicas_are_sub_groups_while_they_can_be_whole_or_have_a_topology() {
    let hosts = |min| Role {
        replica_size: 2,
        ..needing(min, Role::new("tpu", 6))
    };
    let gang = |role| given(roles([role], None), "").pods(2, in_replica("a"));
    let in_racks =
        |given| crate::topology::with_levels(given, &[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")]);
    let after_success = |given: Given| given.pods(1, succeeded(in_replica("b")));
    for (case, given, expected) in [
        ("two are needed", gang(hosts(4)), "tpu 2x2"),
        ("a gang has at least one", gang(hosts(0)), "tpu 1x2"),
        (
            "a pod has finished",
            after_success(gang(hosts(4))),
            "tpu 1x5",
        ),
        (
            "only the status says so",
            gang(Role {
                finished: 1,
                ..hosts(4)
            }),
            "tpu 1x4",
        ),
        (
            "and they have a topology",
            after_success(in_racks(gang(hosts(4)))),
            "tpu 0x1",
        ),
        (
            "a part of one is of use",
            in_racks(gang(Role {
                is_divisible: true,
                ..hosts(1)
            })),
            "tpu 1x1",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
    }
}

#[test]
fn tasks_are_enforced_only_if_every_pod_is_in_its_own() {
    let with_master = |master| {
        elastic()
            .pods(1, in_role("worker"))
            .pods(1, master)
            .with(|all| all.unsupported_fields = vec![POLICY])
    };
    let master = || in_role("master");
    assert_eq!(
        structure(&with_master(scheduled(labelled("master", master())))),
        "master 1, worker 0"
    );
    assert_eq!(
        structure(&with_master(labelled("the-users-own", master()))),
        "flat"
    );
    assert_eq!(
        structure(&with_master(scheduled(master()))),
        "master 0, worker 0"
    );
    assert_eq!(
        structure(&with_master(succeeded(in_role("worker")))),
        "master 1, worker 0"
    );
}

#[test]
fn only_a_rules_pod_without_a_task_is_given_one() {
    assert!(Volcano.may_relabel(&in_role("worker")));
    assert!(Volcano.may_relabel(&scheduled(in_role("worker"))));
    assert!(!Volcano.may_relabel(&labelled("own", in_role("worker"))));
    assert!(!Volcano.may_relabel(&pod()));
    assert!(!Coscheduling.may_relabel(&in_role("worker")));
}
