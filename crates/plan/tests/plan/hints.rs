//! The settings that a group takes from its pods and their owners.

use crate::given::*;
use crate::pods::*;
use crate::values::{a_job, fields};
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

#[test]
fn the_priority_is_the_operators_or_else_the_highest() {
    let in_class = |role, class: &str, priority| PodClass {
        requests: Arc::new(PodRequests {
            priority_class: Some(class.into()),
            priority: Some(priority),
            ..PodRequests::default()
        }),
        ..in_role(role)
    };
    for format in [&podgroup_formats::Volcano as &dyn PlanFormat, &Kai] {
        let gang = given(roles([Role::new("a", 1), Role::new("b", 1)], None), "").on(format);
        let gang = gang
            .pods(1, in_class("a", "usual", 1))
            .pods(1, in_class("b", "high", 9));
        assert_eq!(fields(&gang, "priority"), r#"Text("high")"#);
        let stated = gang.with(|all| all.info.priority_class = Some("stated".into()));
        assert_eq!(fields(&stated, "priority"), r#"Text("stated")"#);
    }
}

#[test]
fn volcano_hints_are_inherited_and_those_of_the_pod_win() {
    let on_pod = [
        ("volcano.sh/jdb-min-available", "1"),
        ("volcano.sh/jdb-max-unavailable", "9"),
        ("volcano.sh/network-topology-highest-tier", "2"),
    ];
    let on_owner = [
        ("volcano.sh/jdb-min-available", "2"),
        ("volcano.sh/custom", "a"),
        ("volcano.sh/forward-cluster", "b"),
        (keys::QUEUE, "c"),
    ];
    let plan = given(replicas(1), "1")
        .pods(
            1,
            PodClass {
                requests: requests("1", &on_pod),
                ..pod()
            },
        )
        .with(|all| all.info.metadata.annotations.extend(map(&on_owner)))
        .plan();
    let spec = plan.desired.unwrap().spec;
    let record = (
        keys::COPIED_ANNOTATIONS,
        "volcano.sh/custom,volcano.sh/jdb-min-available",
    );
    assert_eq!(
        spec.metadata.annotations,
        map(&[
            on_pod[0],
            on_owner[1],
            record,
            (keys::SCHEDULER, "volcano"),
            (keys::WRITTEN_QUEUE, ""),
            (keys::OWNED_FIELDS, "highestTierAllowed,mode")
        ])
    );
    assert_eq!(
        spec.fields.into_values().collect::<Vec<_>>(),
        [FieldValue::Number(2), FieldValue::Text("hard".into())]
    );
    assert_eq!(
        (spec.queue, plan.notes[0].reason),
        (None, EventReason::QueueIgnored)
    );
}

#[test]
fn on_kai_only_a_deployment_serves_inference() {
    let rolled_by = |kind| a_job().on(&Kai).with(|all| all.rolled_by = Some(kind));
    assert_eq!(
        fields(&rolled_by("Deployment"), "priority"),
        r#"Text("inference")"#
    );
    assert_eq!(
        fields(&rolled_by("Rollout"), "priority"),
        r#"Text("train")"#
    );
}

#[test]
fn a_value_that_kai_cannot_read_is_never_written() {
    for (key, field, valid, invalid) in [
        (
            "kai.scheduler/preemptibility",
            "preemptibility",
            "preemptible",
            "yes",
        ),
        (
            "kai.scheduler/preemption-delay",
            "preemptionDelay",
            "500ns",
            "-1s",
        ),
        (
            "kai.scheduler/staleness-grace-period",
            "stalenessGracePeriod",
            "-1s",
            "1d",
        ),
    ] {
        let stating = |value| {
            a_job()
                .on(&Kai)
                .asking(&[(key, value)])
                .with(|all| all.info.metadata.labels = map(&[(key, value)]))
        };
        assert_eq!(fields(&stating(valid), field), format!("Text({valid:?})"));
        assert_eq!(fields(&stating(invalid), field), "");
        stating(invalid).check_notes(&[&format!("{key} is {invalid:?}, which is ignored")]);
    }
}

#[test]
fn the_settings_copy_keys_by_prefix_but_never_our_own_or_kubectls() {
    let metadata = map(&[
        ("kubectl.kubernetes.io/last-applied-configuration", "{}"),
        (keys::KEEP_PARTIAL, "true"),
        ("product", "a"),
        ("team", "b"),
    ]);
    let gang = a_job().with(|all| {
        all.info.metadata = Metadata {
            labels: metadata.clone(),
            annotations: metadata,
        };
        all.policy.copy_label_prefixes = vec!["team".into()];
        all.policy.copy_annotation_prefixes = vec!["p".into(), "kubectl".into()];
    });
    let copied = gang.desired().spec.metadata;
    assert_eq!(copied.labels, map(&[("team", "b")]));
    assert_eq!(copied.annotation(keys::COPIED_ANNOTATIONS), Some("product"));
    assert_eq!(copied.annotation(keys::KEEP_PARTIAL), None);
}

#[test]
fn a_template_stands_in_for_a_role_that_will_join_and_has_no_pod_yet() {
    let with_worker = |annotations: &[(&str, &str)]| {
        let worker = Role {
            template: Some(PodRequests::clone(&requests("1", annotations))),
            ..Role::new("worker", 1)
        };
        let gang = given(roles([Role::new("head", 1), worker], None), "").pods(1, in_role("head"));
        gang.desired().spec.queue
    };
    assert_eq!(
        with_worker(&[(keys::QUEUE, "gpus")]).as_deref(),
        Some("gpus")
    );
    assert_eq!(
        with_worker(&[(keys::QUEUE, "gpus"), (keys::SKIP, "true")]),
        None
    );
}
