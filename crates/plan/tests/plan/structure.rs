//! Minimums per role and whole replicas, as each format renders them.

use crate::given::*;
use crate::pods::*;
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

pub const POLICY: FieldPath = FieldPath::top_level("subGroupPolicy");
pub const TASKS: FieldPath = FieldPath::top_level("minTaskMember");
pub const GRACE_PERIOD: FieldPath = FieldPath::top_level("stalenessGracePeriod");
pub const LEAVES: FieldPath = FieldPath::top_level("subGroups");

/// A master and four workers, of which the gang needs three pods.
pub fn elastic() -> Given {
    let master = Role {
        min: Some(1),
        ..Role::new("Master", 1)
    };
    given(roles([master, Role::new("Worker", 4)], Some(3)), "")
}

/// A head and three replicas of two hosts, of which the gang needs one.
pub fn multi_host() -> Given {
    let hosts = Role {
        min: Some(2),
        replica_size: 2,
        ..Role::new("tpu", 6)
    };
    given(roles([Role::new("head", 1), hosts], None), "")
}

/// Returns the structure in short, such as `master 1x1` for a policy, or `master 1` for a leaf or a task.
pub fn structure(given: &Given) -> String {
    let show = |value: Option<&FieldValue>| match value {
        Some(FieldValue::Text(text)) => text.to_string(),
        Some(FieldValue::Number(number)) => number.to_string(),
        other => panic!("{other:?}"),
    };
    let show_item = |item: &FieldValue| {
        let name = show(item.get("name"));
        match item.get("minMember") {
            None if item.get("minSubGroup").is_some() => {
                format!("{name} needs {}", show(item.get("minSubGroup")))
            }
            None if item.get("subGroupSize").is_none() => name,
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

pub fn new_labels(given: &Given) -> Vec<Option<String>> {
    let edits = given.plan().label_edits;
    edits
        .into_values()
        .map(|edit| match edit {
            LabelEdit::Subgroup(label) => label.map(|text| text.to_string()),
            LabelEdit::Segment { prefix, .. } => Some(format!("{prefix}N")),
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
            "head 1, tpu needs 1, tpu--not--created 2",
        ),
        (
            "replicas with pods",
            multi_host()
                .pods(1, in_replica("x"))
                .pods(2, in_replica("y")),
            "head 1x1, tpu 1x2",
            "head 1, tpu needs 1, tpu--y 2",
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
    assert_eq!(spare_replicas.clone().on(&Kai).reasons(), []);
    assert_eq!(
        on_older_kai(spare_replicas).reasons(),
        [EventReason::GangNotWhole]
    );
}

/// The CRD of KAI before v0.17 has no grace period, so spare replicas have no minimum.
pub fn on_older_kai(given: Given) -> Given {
    given
        .on(&Kai)
        .with(|all| all.unsupported_fields.push(GRACE_PERIOD))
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

pub fn field(given: &Given, path: FieldPath) -> serde_json::Value {
    serde_json::json!(given.desired().spec.fields.get(&path))
}

#[test]
fn replicas_are_kept_whole_only_where_some_may_be_spare() {
    let hosts = |count, min| Role {
        count,
        min,
        replica_size: 2,
        ..Role::new("tpu", 0)
    };
    let gang = |role, size| given(roles([role], None), size).pods(2, in_replica("a"));
    for (case, given, expected) in [
        ("all are needed", gang(hosts(Some(4), None), ""), "flat"),
        (
            "the role has a minimum",
            gang(hosts(Some(4), Some(4)), ""),
            "tpu 2x2",
        ),
        (
            "the gang has a size",
            gang(hosts(Some(4), None), "2"),
            "tpu 0x2",
        ),
        ("more may come", gang(hosts(None, None), ""), "tpu 1x2"),
        (
            "the gang is switched off",
            gang(hosts(Some(4), Some(2)), "1"),
            "flat",
        ),
        (
            "a role of single pods",
            gang(needing(2, Role::new("tpu", 4)), ""),
            "flat",
        ),
    ] {
        assert_eq!(structure(&given), expected, "{case}");
    }
}

#[test]
fn a_lost_need_is_reported_only_while_it_puts_the_gang_at_risk() {
    let after_leader = |count, starts| {
        given(
            roles([Role::new("a", 1), later("b", count, starts)], None),
            "",
        )
        .on(&Coscheduling)
        .pods(1, scheduled(in_role("a")))
    };
    let workers = || after_leader(2, Start::OnceOthersRun);
    workers().check_notes(&["the role \"b\" one by one"]);
    workers().pods(2, scheduled(in_role("b"))).check_notes(&[]);
    after_leader(1, Start::OnceOthersRun).check_notes(&[]);
    after_leader(2, Start::AfterOthersFinish).check_notes(&[]);

    let three = [
        Role::new("a", 1),
        later("single", 1, Start::OnceOthersRun),
        later("stage", 2, Start::AfterOthersFinish),
    ];
    given(roles(three, None), "")
        .on(&Coscheduling)
        .pods(1, in_role("a"))
        .check_notes(&[]);

    let hosts = |count| {
        multi_host()
            .on(&Coscheduling)
            .pods(1, scheduled(in_role("head")))
            .pods(count, scheduled(in_replica("a")))
    };
    hosts(4).check_notes(&["the role \"tpu\" may get part of one"]);
    hosts(6).check_notes(&[]);
}

#[test]
fn a_field_that_is_switched_off_is_done_without_and_is_not_recorded() {
    let without =
        |given: Given, path| given.with(|all| all.policy.disabled_group_fields = vec![path]);
    let with_tasks = without(elastic().pods(1, in_role("master")), POLICY);
    assert_eq!(structure(&with_tasks), "master 1, worker 0");
    assert_eq!(
        with_tasks
            .desired()
            .spec
            .metadata
            .annotation(keys::UNSUPPORTED_FIELDS),
        None
    );
    with_tasks.check_notes(&[]);

    without(multi_host().pods(1, in_role("head")), POLICY)
        .check_notes(&["or remove subGroupPolicy from disabledGroupFields"]);

    let on_kai = || elastic().on(&Kai).pods(1, in_role("master"));
    assert_eq!(structure(&without(on_kai(), LEAVES)), "flat");
    assert_eq!(structure(&without(on_kai(), POLICY)), structure(&on_kai()));
    let running = (on_kai().settled().without_pods())
        .pods(1, scheduled(labelled("master", in_role("master"))))
        .pods(2, scheduled(labelled("worker", in_role("worker"))));
    assert_eq!(structure(&without(running, LEAVES)), "master 1, worker 2");
}
