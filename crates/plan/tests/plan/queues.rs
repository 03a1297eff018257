//! Where a group's queue comes from, and when the group moves to another.

use crate::given::*;
use crate::pods::*;
use crate::values::{a_job, annotated};
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

fn queue(given: &Given) -> Option<String> {
    given.desired().spec.queue.map(|queue| queue.to_string())
}

#[test]
fn the_queue_comes_from_the_first_place_that_names_one() {
    use QueueSource::{Namespace, Owner, Pod};
    let in_spec = || a_job().with(|all| all.info.queue = Some("spec".into()));
    let looking_at = |given: Given, sources: &[QueueSource]| {
        given.with(|all| all.policy.queue_from = sources.to_vec())
    };
    let below_cron_job =
        || a_job().with(|all| all.owners = vec![annotated(&[(keys::QUEUE, "cron")])]);
    let in_queue = |pod, queue| with_annotations(pod, &[(keys::QUEUE, queue)]);
    let two_roles = || given(roles([Role::new("a", 1), Role::new("b", 1)], None), "");
    let of_project = |given: Given| {
        given
            .on(&Kai)
            .with(|all| all.info.metadata.labels = map(&[("project", "vision")]))
    };
    for (case, given, expected, reasons) in [
        ("the operator's field", in_spec(), Some("spec"), vec![]),
        (
            "a pod before it",
            in_spec().without_pods().pods(1, in_queue(pod(), "pod")),
            Some("pod"),
            vec![EventReason::QueueIgnored],
        ),
        (
            "queueFrom is strict",
            looking_at(in_spec(), &[Pod, Namespace]),
            None,
            vec![EventReason::QueueIgnored],
        ),
        (
            "owner includes the field",
            looking_at(in_spec(), &[Owner]),
            Some("spec"),
            vec![],
        ),
        (
            "an owner further up",
            looking_at(below_cron_job(), &[Owner]),
            Some("cron"),
            vec![],
        ),
        (
            "which the default does not read",
            below_cron_job(),
            None,
            vec![EventReason::QueueIgnored],
        ),
        (
            "any role",
            two_roles()
                .pods(1, in_role("a"))
                .pods(1, in_queue(in_role("b"), "b")),
            Some("b"),
            vec![],
        ),
        (
            "roles that disagree",
            two_roles()
                .pods(1, in_queue(in_role("a"), "z"))
                .pods(1, in_queue(in_role("b"), "b")),
            Some("z"),
            vec![EventReason::MembersDisagree],
        ),
        ("KAI's project", of_project(a_job()), Some("vision"), vec![]),
        (
            "which comes after queueFrom",
            of_project(in_spec()),
            Some("spec"),
            vec![],
        ),
    ] {
        assert_eq!(
            (queue(&given).as_deref(), given.reasons()),
            (expected, reasons),
            "{case}"
        );
    }
}

#[test]
fn a_waiting_group_follows_a_corrected_queue_but_only_out_of_ours() {
    let corrected = |first: Option<&str>| {
        let stored = a_job()
            .with(|all| all.info.queue = first.map(Text::from))
            .settled();
        stored.with(|all| all.info.queue = Some("right".into()))
    };
    let stored_as = |given: Given, queue: &str| {
        given.with(|all| {
            Arc::make_mut(&mut all.stored.as_mut().unwrap().spec).queue = Some(queue.into())
        })
    };
    for (case, given, expected) in [
        ("a typo", corrected(Some("wrong")), "right"),
        (
            "the CRD's default",
            stored_as(corrected(None), "default"),
            "right",
        ),
        (
            "a running gang",
            corrected(Some("wrong")).pods(1, scheduled(pod())),
            "wrong",
        ),
        (
            "a hand edit",
            stored_as(corrected(Some("wrong")), "by-hand"),
            "by-hand",
        ),
        (
            "a group without our record",
            stored_as(corrected(None).stored(1), "default"),
            "default",
        ),
    ] {
        assert_eq!(queue(&given).as_deref(), Some(expected), "{case}");
    }
    assert!(!corrected(Some("wrong")).plan().may_mark_pods);
}

fn naming(queue: &str) -> PodClass {
    with_annotations(pod(), &[(keys::QUEUE, queue)])
}

/// A workload whose group was created in the queue `old`, and that has no pods now.
fn from_old_queue(format: &'static dyn PlanFormat) -> Given {
    let before = given(replicas(2), "").on(format).pods(2, naming("old"));
    before.settled().without_pods()
}

#[test]
fn a_waiting_group_is_created_again_where_a_patch_would_go_unnoticed() {
    let waiting = |format| from_old_queue(format).pods(2, naming("new"));
    let on_volcano = || waiting(&podgroup_formats::Volcano);
    assert_eq!(
        on_volcano().plan().step,
        Step::Delete(DeleteReason::QueueChanged)
    );

    let may_not_delete = on_volcano()
        .with(|all| all.policy.group_writes = vec![GroupWrite::Create, GroupWrite::Update]);
    let with_own_topology = on_volcano().edited(|spec| {
        let mode = FieldPath::nested("networkTopology", "mode");
        spec.fields.insert(mode, FieldValue::Text("soft".into()));
    });
    for gang in [waiting(&Kai), may_not_delete, with_own_topology] {
        assert!(
            matches!(gang.plan().step, Step::Update(change) if change.queue == Some(Some("new".into())))
        );
    }
}

#[test]
fn a_running_group_follows_its_pods_or_says_how_to_move_it() {
    let volcano: &'static dyn PlanFormat = &podgroup_formats::Volcano;
    let rolled = |format| from_old_queue(format).pods(2, scheduled(naming("new")));
    let rolling = |format| {
        from_old_queue(format)
            .pods(1, scheduled(naming("old")))
            .pods(1, scheduled(naming("new")))
    };
    let running = |format| from_old_queue(format).pods(2, scheduled(pod()));
    let by_owner =
        |queue: &'static str| running(&Kai).with(|all| all.info.queue = Some(queue.into()));
    let moved_by_hand = from_old_queue(volcano)
        .pods(2, scheduled(naming("old")))
        .edited(|spec| spec.queue = Some("by-hand".into()));
    for (gang, expected, command) in [
        (rolled(&Kai), "new", None),
        (
            rolled(volcano),
            "old",
            Some("kubectl delete podgroups.scheduling.volcano.sh podgroup-"),
        ),
        (
            by_owner("new"),
            "old",
            Some(r#"-n team --type=merge -p '{"spec":{"queue":"new"}}'"#),
        ),
        (by_owner("'; reboot"), "old", None),
        (rolling(&Kai), "old", None),
        (rolling(volcano), "old", None),
        (
            running(&Kai).with(|all| all.policy.default_queue = Some("new".into())),
            "old",
            None,
        ),
        (moved_by_hand, "by-hand", None),
    ] {
        assert_eq!(queue(&gang).as_deref(), Some(expected), "{command:?}");
        gang.check_notes(command.as_slice());
    }
}

fn labelled_on_kai(key: &str) -> Given {
    a_job()
        .on(&Kai)
        .with(|all| all.info.metadata.labels = map(&[(key, "labelled")]))
}

#[test]
fn kais_labels_count_only_if_workloads_may_choose() {
    use QueueSource::{Namespace, Operator};
    let looking_at = |key, sources: &[QueueSource], namespace_queue| {
        labelled_on_kai(key).with(|all| {
            all.policy.queue_from = sources.to_vec();
            all.namespace_queue = namespace_queue;
        })
    };
    let (label, tenant) = ("kai.scheduler/queue", NamespaceQueue::Named("tenant"));
    let warning = Some("lets no workload choose");
    for (gang, expected, warning) in [
        (looking_at(label, &[Namespace], tenant), "tenant", warning),
        (
            looking_at(label, &[Namespace, Operator], tenant),
            "labelled",
            None,
        ),
        (looking_at("project", &[Namespace], tenant), "tenant", None),
        (
            looking_at("project", &[Namespace], NamespaceQueue::None),
            "default-queue",
            warning,
        ),
    ] {
        assert_eq!(queue(&gang).as_deref(), Some(expected));
        gang.check_notes(warning.as_slice());
    }
}

#[test]
fn kais_queue_label_can_be_renamed() {
    for (label, setting, expected, warning) in [
        (
            "runai/queue",
            None,
            "default-queue",
            Some("set queueLabelKey: runai/queue"),
        ),
        ("runai/queue", Some("runai/queue"), "labelled", None),
        (
            "example.com/queue",
            Some("example.com/queue"),
            "labelled",
            None,
        ),
        (
            "kai.scheduler/queue",
            Some("runai/queue"),
            "default-queue",
            Some("only the runai/queue label is read"),
        ),
    ] {
        let gang =
            labelled_on_kai(label).with(|all| all.policy.queue_label_key = setting.map(Text::from));
        assert_eq!(queue(&gang).as_deref(), Some(expected));
        gang.check_notes(warning.as_slice());
    }
}
