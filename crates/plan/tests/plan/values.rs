//! Where a group's queue, priority and topology come from.

use crate::given::*;
use crate::pods::*;
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

pub fn annotated(annotations: &[(&str, &str)]) -> WorkloadInfo {
    let metadata = Metadata {
        annotations: map(annotations),
        ..Metadata::default()
    };
    WorkloadInfo {
        metadata,
        ..WorkloadInfo::default()
    }
}

pub fn a_job() -> Given {
    given(job(4, 4, 0), "").pods(1, pod())
}

fn queue(given: &Given) -> Option<String> {
    given.desired().spec.queue.map(|queue| queue.to_string())
}

/// Returns the values of the fields whose path has `part` in it.
pub fn fields(given: &Given, part: &str) -> String {
    let fields = given.desired().spec.fields;
    let matching = fields
        .iter()
        .filter(|(path, _)| path.to_string().contains(part));
    let values: Vec<_> = matching.map(|(_, value)| format!("{value:?}")).collect();
    values.join(" ")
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
fn only_a_waiting_group_follows_a_corrected_queue_and_only_out_of_ours() {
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

#[test]
fn an_owners_size_reaches_only_the_gang_that_it_describes() {
    let sized = || annotated(&[(keys::MIN_MEMBER, "3")]);
    let below = |owner| a_job().with(|all| all.owners = vec![owner]);
    let with_helper = || WorkloadInfo {
        helper: Some(Box::new(PodRequests::clone(&requests("10", &[])))),
        ..sized()
    };
    let cluster = given(roles([Role::new("a", 3)], None), "").pods(1, in_role("a"));
    for (case, given, size, cpu) in [
        ("a CronJob", below(sized()), 3, Some("3")),
        (
            "a rule for every Job",
            a_job().with(|all| all.info.size = Some(9)),
            4,
            Some("4"),
        ),
        (
            "an owner with pods of its own",
            below(WorkloadInfo {
                desired_pods: roles([Role::new("a", 3)], None),
                ..sized()
            }),
            1,
            Some("1"),
        ),
        ("a RayJob's submitter", below(with_helper()), 1, None),
        (
            "its cluster",
            cluster.with(|all| all.owners = vec![with_helper()]),
            3,
            Some("13"),
        ),
        (
            "a step",
            given(DesiredPods::Unknown, "3").pods(
                1,
                PodClass {
                    grouped_by: GroupedBy::Alone,
                    ..pod()
                },
            ),
            1,
            Some("1"),
        ),
    ] {
        let spec = given.desired().spec;
        let reserved = spec
            .min_resources
            .get("cpu")
            .map(|amount| amount.to_string_for("cpu"));
        assert_eq!(
            (spec.min_member, reserved.as_deref()),
            (size, cpu),
            "{case}"
        );
    }
    let on_template =
        given(job(4, 4, 0), "").pods(1, with_annotations(pod(), &[(keys::MIN_MEMBER, "4")]));
    assert_eq!(on_template.reasons(), [EventReason::MinMemberIgnored]);
}
