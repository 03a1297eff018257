//! Where a group's size and priority come from.

use crate::given::*;
use crate::pods::*;
use podgroup_plan::record::*;
use podgroup_plan::*;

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
