//! What a plan tells users.

use crate::given::*;
use crate::pods::*;
use crate::values::a_job;
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use podgroup_plan::*;

#[test]
fn a_gang_that_cannot_form_is_told_the_fix_for_its_kind() {
    let four_of = |desired_pods| given(desired_pods, "4").pods(1, pod());
    let uncapped =
        |all: &mut Given| (all.rolling, all.policy.cap_gang_during_rollout) = (Some(4), false);
    for (given, fix) in [
        (
            four_of(replicas(2)),
            "spec.replicas allows only 2; raise it, or lower scheduling.volcano.sh/group-min-member",
        ),
        (
            four_of(replicas(2)).with(uncapped),
            "set capGangDuringRollout: true",
        ),
        (
            four_of(DesiredPods::OrderedReady { count: 2 }),
            "allows 2, one at a time",
        ),
        (
            four_of(DesiredPods::OrderedReady { count: 4 }),
            "only when the one before is ready",
        ),
        (
            four_of(DesiredPods::DaemonSet { nodes: 2 }),
            "matching nodes allows only 2",
        ),
        (
            four_of(job(2, 2, 0)),
            "parallelism and completions allow only 2",
        ),
    ] {
        given.check_notes(&[fix]);
    }
}

#[test]
fn pods_that_are_left_in_too_large_a_group_are_told_only_if_they_wait() {
    let left = |count, pod| given(replicas(1), "").stored(3).pods(count, pod);
    left(2, orphan()).check_notes(&["the workload's new pods join another group"]);
    left(2, scheduled(orphan())).check_notes(&[]);
}

#[test]
fn a_workload_whose_pods_cannot_be_counted_is_never_told_that_it_has_too_few() {
    given(DesiredPods::Unknown, "4")
        .pods(1, pod())
        .check_notes(&[]);
    given(replicas(0), "4").pods(1, pod()).check_notes(&[]);
}

#[test]
fn a_role_without_a_scheduler_matters_only_if_the_gang_waits_for_it() {
    let with_template = |scheduler: &str, role| Role {
        template: Some(PodRequests {
            scheduler: scheduler.into(),
            ..PodRequests::default()
        }),
        ..role
    };
    let all = [
        with_template("volcano", Role::new("head", 1)),
        with_template("", Role::new("worker", 0)),
    ];
    given(roles(all, None), "")
        .pods(1, in_role("head"))
        .check_notes(&[]);
}

#[test]
fn many_pods_with_mistakes_give_few_notes() {
    let with_pods = |pod_of: &dyn Fn(&str) -> PodClass| {
        (0..30).fold(given(replicas(30), ""), |given, number| {
            given.pods(1, pod_of(&format!("x{number}")))
        })
    };
    let in_tier = |tier: &str, pod| {
        with_annotations(pod, &[("volcano.sh/network-topology-highest-tier", tier)])
    };
    assert_eq!(
        with_pods(&|size| of_size(size, pod())).reasons(),
        [EventReason::InvalidMinMember]
    );
    assert_eq!(
        with_pods(&|tier| in_tier(tier, of_size("1", pod())))
            .reasons()
            .len(),
        16
    );
}

#[test]
fn a_queue_that_is_not_used_is_named_with_its_fix() {
    let in_queue = |queue, pod| with_annotations(pod, &[(keys::QUEUE, queue)]);
    let twice = given(replicas(1), "")
        .pods(1, in_queue("a", pod()))
        .with(|all| all.info.queue = Some("b".into()));
    twice.check_notes(&["names the queue \"b\", but the queue comes from the pod's queue-name annotation; remove one of the two"]);
    twice
        .with(|all| all.policy.queue_from = vec![QueueSource::Pod])
        .check_notes(&["add \"operator\" to queueFrom"]);

    let roles = given(roles([Role::new("a", 1), Role::new("b", 1)], None), "");
    let disagreeing = roles
        .pods(1, in_queue("first", in_role("a")))
        .pods(1, in_queue("second", in_role("b")));
    disagreeing
        .check_notes(&["name the queue \"second\", but a gang has one queue, which is \"first\""]);
}

#[test]
fn only_a_capped_rollout_is_no_warning() {
    assert!(!EventReason::GangCapped.is_warning());
    assert!(EventReason::GangCannotForm.is_warning());
}

#[test]
fn reasons_read_as_the_ends_of_sentences() {
    let lowered = a_job()
        .on(&Kai)
        .asking(&[(keys::MIN_MEMBER, "4")])
        .pods(1, scheduled(pod()))
        .desired();
    assert_eq!(
        lowered.describe_size(),
        "the workload's group-min-member annotation; lowered so that the scheduler does not evict the running pods"
    );
    assert_eq!(CreateReason::NewGang.to_string(), "its pods have no group");
    assert_eq!(
        UpdateReason::Size(SizeReason::Default).to_string(),
        "the default"
    );
    assert_eq!(
        DeleteReason::Expired.to_string(),
        "it was idle for idleGroupTTL"
    );
    assert_eq!(GroupWrite::Delete.to_string(), "delete");
    assert!(
        SpareReason::OptedOut
            .to_string()
            .ends_with(keys::KEEP_PARTIAL)
    );
}

#[test]
fn a_users_text_is_cut_short_and_cannot_control_a_terminal() {
    assert_eq!(quoted("a\"\n"), r#""a\"\n""#);
    assert_eq!(
        quoted(&"é".repeat(81)),
        format!("\"{}\"...", "é".repeat(80))
    );
    assert_eq!(printable("é\u{1b}[2J\u{202e}"), r"é\u001b[2J\u202e");
}
