//! Minimums per role and whole replicas, as each format renders them.

use crate::given::*;
use crate::stages::{later, scheduled, succeeded, two_stages};
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

const POLICY: FieldPath = FieldPath::top_level("subGroupPolicy");
const TASKS: FieldPath = FieldPath::top_level("minTaskMember");
const LEAVES: FieldPath = FieldPath::top_level("subGroups");

/// A master and four workers, of which the gang needs three pods.
fn elastic() -> Given {
    let master = Role {
        min: Some(1),
        ..Role::new("Master", 1)
    };
    given(roles([master, Role::new("Worker", 4)], Some(3)), "")
}

/// A head and three replicas of two hosts, of which the gang needs one.
fn multi_host() -> Given {
    let hosts = Role {
        min: Some(2),
        replica_size: 2,
        ..Role::new("tpu", 6)
    };
    given(roles([Role::new("head", 1), hosts], None), "")
}

fn in_replica(name: &str) -> PodClass {
    let mut pod = in_role("tpu");
    if let GroupedBy::Rule { replica, .. } = &mut pod.grouped_by {
        *replica = Some(name.into());
    }
    pod
}

fn labelled(subgroup: &str, pod: PodClass) -> PodClass {
    PodClass {
        subgroup: Some(subgroup.into()),
        ..pod
    }
}

/// Returns the structure in short, such as `master 1x1` for a policy, or `master 1` for a leaf or a task.
fn structure(given: &Given) -> String {
    let show = |value: Option<&FieldValue>| match value {
        Some(FieldValue::Text(text)) => text.to_string(),
        Some(FieldValue::Number(number)) => number.to_string(),
        other => panic!("{other:?}"),
    };
    let show_item = |item: &FieldValue| {
        let name = show(item.get("name"));
        match item.get("minMember") {
            None => format!(
                "{name} {}x{}",
                show(item.get("minSubGroups")),
                show(item.get("subGroupSize"))
            ),
            minimum => format!("{name} {}", show(minimum)),
        }
    };
    let fields = given.desired().spec.fields;
    let items: Vec<_> = match [POLICY, TASKS, LEAVES]
        .iter()
        .find_map(|path| fields.get(path))
    {
        Some(FieldValue::List(items)) => items.iter().map(show_item).collect(),
        Some(FieldValue::Map(tasks)) => tasks
            .iter()
            .map(|(task, count)| format!("{task} {}", show(Some(count))))
            .collect(),
        _ => vec!["flat".into()],
    };
    items.join(", ")
}

fn new_labels(given: &Given) -> Vec<Option<String>> {
    let edits = given.plan().label_edits;
    edits
        .into_values()
        .map(|edit| match edit {
            LabelEdit::Subgroup(label) => label.map(|text| text.to_string()),
            LabelEdit::Rejoin(uid) => Some(format!("rejoin {uid}")),
        })
        .collect()
}

#[test]
fn structure_is_written_only_where_it_changes_the_outcome() {
    let two_roles = || roles([Role::new("a", 1), Role::new("b", 4)], None);
    let leader_first = roles(
        [Role::new("a", 1), later("b", 3, Start::OnceOthersRun)],
        None,
    );
    let twins = [
        Role {
            min: Some(1),
            ..Role::new("a", 2)
        },
        Role::new("A", 2),
    ];
    for (case, given, on_volcano, on_kai) in [
        (
            "every pod is needed",
            given(two_roles(), "").pods(1, in_role("a")),
            "flat",
            "flat",
        ),
        (
            "any three pods will do",
            given(two_roles(), "3").pods(1, in_role("a")),
            "flat",
            "flat",
        ),
        (
            "two roles of one name",
            given(roles(twins, None), "").pods(1, in_role("a")),
            "flat",
            "flat",
        ),
        (
            "an elastic job",
            elastic().pods(1, in_role("worker")),
            "master 1x1",
            "master 1, worker 2",
        ),
        (
            "an elastic job with pods in another group",
            elastic()
                .pods(1, in_role("worker"))
                .with(|all| all.pods_in_other_groups = 1),
            "flat",
            "flat",
        ),
        (
            "a later stage",
            given(two_stages(), "").pods(1, in_role("init")),
            "init 1x2, train 0x4",
            "flat",
        ),
        (
            "workers after their leader",
            given(leader_first, "").pods(1, in_role("a")),
            "a 1x1, b 0x3",
            "flat",
        ),
        (
            "replicas without pods",
            multi_host().pods(1, in_role("head")),
            "head 1x1, tpu 1x2",
            "head 1, tpu--not--created 2",
        ),
        (
            "replicas with pods",
            multi_host()
                .pods(1, in_replica("x"))
                .pods(2, in_replica("y")),
            "head 1x1, tpu 1x2",
            "head 1, tpu--x 0, tpu--y 2",
        ),
        (
            "replicas without their label",
            multi_host().pods(2, in_role("tpu")),
            "head 1x1, tpu 1x2",
            "head 1, tpu 2",
        ),
    ] {
        assert_eq!(structure(&given), on_volcano, "{case}");
        assert_eq!(structure(&given.clone().on(&Kai)), on_kai, "{case}");
        for given in [given.clone(), given.on(&Kai)] {
            assert_eq!(given.settled().plan().step, Step::UpToDate, "{case}");
        }
    }
}

#[test]
fn a_format_that_loses_structure_says_so_until_the_gang_runs() {
    let waiting = elastic().on(&Coscheduling).pods(1, in_role("worker"));
    assert_eq!(waiting.reasons(), [EventReason::GangNotWhole]);
    assert_eq!(waiting.pods(1, scheduled(in_role("master"))).reasons(), []);

    let spare_replicas = multi_host().pods(2, in_replica("x"));
    assert_eq!(spare_replicas.reasons(), []);
    assert_eq!(
        spare_replicas.on(&Kai).reasons(),
        [EventReason::GangNotWhole]
    );
}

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

#[test]
fn a_structure_that_was_set_by_hand_stays() {
    let mut gang = elastic().pods(1, in_role("worker")).settled();
    let spec = Arc::make_mut(&mut gang.stored.as_mut().unwrap().spec);
    spec.fields
        .insert(POLICY, FieldValue::List(vec![FieldValue::Number(1)]));
    assert!(
        matches!(gang.plan().step, Step::Update(_)),
        "an edit of our own field is undone"
    );

    let spec = Arc::make_mut(&mut gang.stored.as_mut().unwrap().spec);
    spec.metadata.annotations.remove(keys::OWNED_FIELDS);
    assert_eq!(gang.plan().step, Step::UpToDate);
}

#[test]
fn an_old_crd_gets_what_it_can_store_also_after_a_restart() {
    let old_crd = elastic()
        .pods(1, in_role("worker"))
        .with(|all| all.unsupported_fields = vec![POLICY]);
    assert_eq!(structure(&old_crd), "master 1, worker 0");

    let restarted = old_crd.settled().with(|all| all.unsupported_fields.clear());
    assert_eq!(restarted.plan().step, Step::UpToDate);
    assert_eq!(restarted.reasons(), [EventReason::GangNotWhole]);
    assert_eq!(new_labels(&restarted), [Some("worker".into())]);
}
