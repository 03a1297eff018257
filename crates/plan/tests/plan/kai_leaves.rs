//! The leaves of a KAI group, which no write may take from running pods.

use crate::given::*;
use crate::pods::*;
use crate::structure::*;
use podgroup_formats::{Format, Kai, Volcano};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

#[test]
fn kai_never_gets_a_reason_to_evict_a_running_gang() {
    let running = |role: &str| labelled(role, scheduled(in_role(role)));
    let waiting = || {
        elastic()
            .on(&Kai)
            .pods(1, in_role("master"))
            .settled()
            .without_pods()
    };
    let with_master = || waiting().pods(1, running("master"));
    let larger = |all: &mut Given| all.info.metadata.annotations = map(&[(keys::MIN_MEMBER, "5")]);
    let gone = |all: &mut Given| all.lookup = Some(Lookup::Gone);
    for (case, given, expected) in [
        (
            "a flat group stays flat",
            waiting().pods(3, scheduled(in_role("worker"))),
            "flat",
        ),
        (
            "a larger size",
            with_master().pods(3, running("worker")).with(larger),
            "master 1, worker 3",
        ),
        (
            "a pod that is being replaced",
            with_master().pods(1, running("worker")),
            "master 1, worker 2",
        ),
        (
            "a worker's success",
            with_master()
                .pods(1, running("worker"))
                .pods(1, succeeded(in_role("worker"))),
            "master 1, worker 1",
        ),
        (
            "the master's success",
            waiting()
                .pods(1, succeeded(in_role("master")))
                .pods(2, running("worker")),
            "worker 2",
        ),
        (
            "a workload that is gone",
            waiting().pods(1, running("worker")).with(gone),
            "master 0, worker 1",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
    }
}

/// Returns the gang with a head and one running replica, in a group that was written for just those.
fn running_on_kai() -> Given {
    multi_host()
        .on(&Kai)
        .pods(1, labelled("head", scheduled(in_role("head"))))
        .pods(2, labelled("tpu--a", scheduled(in_replica("a"))))
        .settled()
}

/// Makes the gang what it is once its rule has been switched off.
fn without_rule(all: &mut Given) {
    all.lookup = Some(Lookup::NotWatched);
    let by_owner = |(pod, count): (Arc<PodClass>, u32)| {
        let pod = PodClass {
            grouped_by: GroupedBy::Owner,
            ..PodClass::clone(&pod)
        };
        (Arc::new(pod), count)
    };
    let members = std::mem::take(&mut all.members);
    all.members = members.into_iter().map(by_owner).collect();
}

#[test]
fn on_kai_no_write_takes_a_leaf_from_its_pods_or_raises_it_over_them() {
    let refused = |all: &mut Given| all.unsupported_fields = vec![LEAVES];
    let two_larger_replicas = |all: &mut Given| {
        if let DesiredPods::Roles(set) = &mut all.info.desired_pods {
            set.roles[0].min = Some(1);
            (set.roles[1].replica_size, set.roles[1].min) = (3, Some(6));
        }
    };
    let replica_b = labelled("tpu--b", scheduled(in_replica("b")));
    let two_replicas = running_on_kai()
        .with(two_larger_replicas)
        .pods(2, replica_b.clone())
        .settled();
    let waiting = multi_host()
        .on(&Kai)
        .pods(1, labelled("head", in_role("head")))
        .pods(2, labelled("tpu--a", in_replica("a")));
    for (case, given, expected) in [
        (
            "the rule is off",
            running_on_kai().with(without_rule),
            "head 1, tpu--a 2",
        ),
        (
            "the rule is off, and the pods still wait",
            waiting.settled().with(without_rule),
            "head 1, tpu--a 2",
        ),
        (
            "the rule is off, and a new pod comes",
            running_on_kai().with(without_rule).pods(1, pod()),
            "head 1, no--role 0, tpu--a 2",
        ),
        (
            "the rule is off, and the group was deleted",
            running_on_kai()
                .with(without_rule)
                .with(|all| all.stored = None),
            "head 0, tpu--a 0",
        ),
        (
            "a pod runs without a label",
            running_on_kai().pods(1, scheduled(in_role("head"))),
            "default 0, head 1, tpu--a 2",
        ),
        (
            "replicas grow, and the first old one is replaced",
            two_replicas
                .with(|all| all.members.retain(|pod, _| **pod != replica_b))
                .pods(3, in_replica("c")),
            "head 1, tpu--a 2, tpu--c 2",
        ),
        (
            "the CRD refuses a spare replica's leaf",
            running_on_kai().pods(2, in_replica("b")).with(refused),
            "head 1, tpu--a 2",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
        assert_eq!(given.settled().plan().step, Step::UpToDate, "{case}");
    }
    let newcomer = running_on_kai().with(without_rule).pods(1, pod());
    assert!(new_labels(&newcomer).contains(&Some("no--role".into())));
}

#[test]
fn pods_name_only_the_leaves_that_the_stored_group_will_have() {
    let gang = || elastic().on(&Kai).pods(1, in_role("worker"));
    assert_eq!(new_labels(&gang().settled()), [Some("worker".into())]);
    assert_eq!(
        new_labels(&gang().stored(3).annotated(&[(keys::PAUSED, "true")])),
        []
    );
    assert!(!gang().stored(3).plan().may_mark_pods);

    let flat = |label| {
        given(roles([Role::new("worker", 2)], None), "")
            .on(&Kai)
            .pods(1, labelled(label, in_role("worker")))
    };
    assert_eq!(new_labels(&flat("worker")), [None]);
    assert_eq!(new_labels(&flat("the-users-own")), []);
}

/// Stores a group of ours that has these leaves.
fn with_leaves(given: Given, leaves: &[(&str, i64)]) -> Given {
    let leaf = |&(name, minimum): &(&str, i64)| {
        FieldValue::Map(
            [
                ("name".into(), FieldValue::Text(name.into())),
                ("minMember".into(), FieldValue::Number(minimum)),
            ]
            .into(),
        )
    };
    let leaves = FieldValue::List(leaves.iter().map(leaf).collect());
    given
        .on(&Kai)
        .stored(1)
        .annotated(&[(keys::OWNED_FIELDS, "subGroups")])
        .edited(|spec| {
            spec.fields.insert(LEAVES, leaves);
        })
}

fn running_in(leaf: &str, pod: PodClass) -> PodClass {
    labelled(leaf, scheduled(pod))
}

/// A role of replicas, and nothing else.
fn hosts(count: u32, min: u32, replica_size: u32) -> Role {
    Role {
        replica_size,
        ..needing(min, Role::new("tpu", count))
    }
}

fn of_one_role(role: Role) -> Given {
    given(roles([role], None), "").on(&Kai)
}

#[test]
fn a_roles_minimum_is_spread_over_its_replicas() {
    let in_leaf = |replica: &str| running_in(&format!("tpu--{replica}"), in_replica(replica));
    let divisible = Role {
        is_divisible: true,
        ..hosts(8, 3, 4)
    };
    let in_racks = |role| {
        crate::topology::with_levels(
            of_one_role(role),
            &[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")],
        )
    };
    for (case, given, expected) in [
        (
            "a replica that is still being created",
            on_older_kai(of_one_role(hosts(4, 2, 2))).pods(1, in_replica("a")),
            "tpu--a 2",
        ),
        (
            "a part of a replica that is of use",
            in_racks(divisible).pods(4, in_replica("a")),
            "tpu--a 3",
        ),
        (
            "a replica that has lost a pod for good",
            on_older_kai(of_one_role(hosts(6, 2, 2)))
                .pods(1, in_replica("a"))
                .pods(1, succeeded(in_replica("a"))),
            "tpu--a 1, tpu--not--created 1",
        ),
        (
            "enough pods that run, in parts of replicas",
            with_leaves(of_one_role(hosts(4, 2, 2)), &[("tpu--a", 2), ("tpu--b", 0)])
                .pods(1, in_leaf("a"))
                .pods(1, in_leaf("b")),
            "tpu--a 1, tpu--b 1",
        ),
        (
            "replicas that no longer need leaves of their own",
            with_leaves(of_one_role(Role::new("tpu", 2)), &[("tpu--a", 2)]).pods(2, in_leaf("a")),
            "tpu--a 2",
        ),
        (
            "pods that have run since before replicas had leaves",
            with_leaves(of_one_role(hosts(4, 2, 2)), &[("tpu", 2)])
                .pods(1, running_in("tpu", in_replica("a")))
                .pods(1, running_in("tpu", in_replica("b"))),
            "tpu 2, tpu--a 0, tpu--b 0",
        ),
        (
            "a shortfall, which goes to a running replica first",
            with_leaves(of_one_role(hosts(9, 6, 3)), &[("tpu--b", 2), ("tpu--c", 2)])
                .pods(1, in_leaf("b"))
                .pods(3, in_replica("a")),
            "tpu--a 2, tpu--b 2",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
    }
}

#[test]
fn a_role_keeps_its_one_leaf_beside_the_replicas_of_another() {
    let head = PodClass {
        grouped_by: GroupedBy::Rule {
            role: Some("head".into()),
            max_size: None,
            replica: Some("h".into()),
            job: None,
        },
        ..pod()
    };
    let gang = with_leaves(multi_host(), &[("head", 1), ("tpu--a", 2)])
        .pods(1, running_in("head", head))
        .pods(2, running_in("tpu--a", in_replica("a")));
    assert_eq!(structure(&gang), "head 1, tpu--a 2");
}

#[test]
fn pods_without_a_role_get_a_leaf_that_nothing_waits_for() {
    let gang = elastic()
        .on(&Kai)
        .pods(1, in_role("worker"))
        .pods(1, in_role("viewer"));
    assert_eq!(structure(&gang), "master 1, no--role 0, worker 2");

    let runs_without_role = running_on_kai()
        .with(without_rule)
        .pods(1, labelled("no--role", pod()));
    assert_eq!(
        structure(&runs_without_role),
        "head 1, no--role 0, tpu--a 2"
    );
}

#[test]
fn an_old_crd_gets_only_leaves_and_minimums_that_it_has_accepted() {
    let spare = |name| needing(0, Role::new(name, 3));
    let all = [
        Role::new("lost", 1),
        spare("runs"),
        spare("spare"),
        spare("was-needed"),
    ];
    let gang = with_leaves(
        given(roles(all, None), ""),
        &[("lost", 1), ("runs", 2), ("spare", 0), ("was-needed", 2)],
    )
    .pods(1, running_in("runs", in_role("runs")))
    .with(|all| all.unsupported_fields = vec![LEAVES]);
    assert_eq!(structure(&gang), "lost 1, runs 1, spare 0");
}

#[test]
fn a_waiting_pods_label_gets_a_leaf_only_if_a_lost_rule_may_have_set_it() {
    let unwatched = |all: &mut Given| all.lookup = Some(Lookup::NotWatched);
    let gang = || given(DesiredPods::Unknown, "").on(&Kai);
    let born_marked = || labelled("head", pod());
    let unmarked = PodClass {
        mark: Mark::Missing,
        ..born_marked()
    };
    for (case, given, expected) in [
        (
            "no group yet",
            gang().with(unwatched).pods(1, born_marked()),
            "head 0",
        ),
        (
            "a group with other leaves",
            with_leaves(gang(), &[("tpu", 1)])
                .with(unwatched)
                .pods(1, born_marked()),
            "head 0",
        ),
        (
            "a flat group",
            gang().stored(1).with(unwatched).pods(1, born_marked()),
            "flat",
        ),
        (
            "a workload that needs no rule",
            gang().pods(1, born_marked()),
            "flat",
        ),
        (
            "a pod that the webhook has not seen",
            gang().with(unwatched).pods(1, unmarked.clone()),
            "flat",
        ),
        (
            "such a pod, whose leaf exists",
            with_leaves(gang(), &[("head", 1)]).pods(1, unmarked),
            "head 1",
        ),
        (
            "a rule that can relabel it",
            with_leaves(
                given(roles([Role::new("head", 1)], None), ""),
                &[("head", 1)],
            )
            .pods(1, labelled("head", in_role("head"))),
            "flat",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
    }
}

#[test]
fn a_label_stays_while_its_pod_runs_or_its_role_cannot_be_read() {
    let gang = || {
        elastic()
            .on(&Kai)
            .pods(1, in_role("worker"))
            .settled()
            .without_pods()
    };
    let unread = |all: &mut Given| all.lookup = Some(Lookup::NotCached);
    let with_no_role = || gang().pods(1, in_role("viewer")).settled().without_pods();
    assert_eq!(
        new_labels(&gang().pods(1, running_in("master", in_role("worker")))),
        []
    );
    assert_eq!(
        new_labels(
            &gang()
                .pods(1, in_role("viewer"))
                .pods(1, succeeded(in_role("worker")))
        ),
        [Some("no--role".into())]
    );
    assert_eq!(
        new_labels(
            &with_no_role()
                .pods(1, labelled("worker", in_role("worker")))
                .with(unread)
        ),
        []
    );
    assert_eq!(
        new_labels(&with_no_role().pods(1, in_role("worker")).with(unread)),
        [Some("no--role".into())]
    );
}

#[test]
fn our_labels_are_told_from_a_users() {
    assert!(Kai.has_our_subgroup_label(&labelled("worker", in_role("Worker"))));
    assert!(Kai.has_our_subgroup_label(&labelled("no--role", pod())));
    assert!(!Kai.has_our_subgroup_label(&labelled("the-users-own", in_role("worker"))));
    assert!(!Kai.has_our_subgroup_label(&in_role("worker")));
    assert!(!Volcano.has_our_subgroup_label(&labelled("worker", in_role("worker"))));
}

#[test]
fn a_role_with_a_topology_is_the_parent_of_its_replicas() {
    let in_row = Role {
        topology: map(&[(keys::REQUIRED_TOPOLOGY, "rack")]),
        ..hosts(4, 2, 2)
    };
    let gang = crate::topology::with_levels(of_one_role(in_row), &[]).pods(2, in_replica("a"));
    assert_eq!(
        field(&gang, LEAVES),
        serde_json::json!([
            {"name": "tpu", "minSubGroup": 1, "topologyConstraint": {"topology": "racks", "requiredTopologyLevel": "rack"}},
            {"name": "tpu--a", "minMember": 2, "parent": "tpu"},
        ])
    );
}

#[test]
fn a_parent_that_a_running_pod_names_becomes_a_leaf_and_lets_its_children_go() {
    let in_rack = |name: &str| Role {
        name: name.into(),
        topology: map(&[(keys::REQUIRED_TOPOLOGY, "rack")]),
        ..hosts(4, 2, 2)
    };
    let of_cpu = PodClass {
        grouped_by: GroupedBy::Rule {
            role: Some("cpu".into()),
            max_size: None,
            replica: Some("a".into()),
            job: None,
        },
        ..pod()
    };
    let two_roles = given(roles([in_rack("cpu"), in_rack("tpu")], None), "").on(&Kai);
    let gang = crate::topology::with_levels(two_roles, &[])
        .pods(2, of_cpu)
        .pods(2, in_replica("a"))
        .settled();
    let outdated = gang.with(|all| all.lookup = Some(Lookup::Gone));
    let leaves = field(
        &outdated.pods(1, running_in("tpu", in_replica("b"))),
        LEAVES,
    );
    let parents: Vec<_> = leaves
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|leaf| leaf["parent"].as_str())
        .collect();
    assert_eq!(parents, ["cpu"]);
}

#[test]
fn a_pod_that_was_labelled_while_its_rule_was_off_loses_that_label_in_a_flat_group() {
    let gang = of_one_role(hosts(1, 1, 1)).pods(1, labelled("no--role", in_role("tpu")));
    assert_eq!(
        (structure(&gang), new_labels(&gang)),
        ("flat".into(), vec![None])
    );
}

#[test]
fn pods_are_labelled_without_a_write_until_the_last_replica_has_one() {
    let first = of_one_role(hosts(6, 6, 2));
    let first = crate::topology::with_levels(first, &[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")]);
    let second = first
        .pods(2, labelled("tpu--a", in_replica("a")))
        .settled()
        .pods(2, in_replica("b"));
    assert_eq!(
        (second.plan().step, new_labels(&second)),
        (Step::UpToDate, vec![Some("tpu--b".into())])
    );
    assert_eq!(structure(&second), "tpu--a 2, tpu--not--created 4");
    assert_eq!(
        structure(&second.pods(1, in_replica("c"))),
        "tpu--a 2, tpu--b 2, tpu--c 2"
    );
}

#[test]
fn a_group_that_etcd_cannot_store_gets_a_warning() {
    let reasons_with = |replicas: u32| {
        let gang = of_one_role(hosts(2 * replicas, 2 * replicas, 2));
        let gang = crate::topology::with_levels(gang, &[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")]);
        (0..replicas)
            .fold(gang, |gang, number| {
                gang.pods(2, in_replica(&number.to_string()))
            })
            .reasons()
    };
    assert_eq!(
        [13_000, 15_000].map(reasons_with),
        [vec![], vec![EventReason::GroupTooLarge]]
    );
}
