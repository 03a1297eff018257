//! The topology of a gang, of its roles and of their replicas.

use crate::given::*;
use crate::pods::*;
use crate::structure::{LEAVES, POLICY, field, structure};
use crate::values::{a_job, fields};
use podgroup_formats::{Coscheduling, Kai};
use podgroup_plan::record::*;
use podgroup_plan::*;
use serde_json::json;
use std::sync::Arc;

const MODE: &str = "volcano.sh/network-topology-mode";
const TIER: &str = "volcano.sh/network-topology-highest-tier";
const TIER_NAME: &str = "volcano.sh/network-topology-highest-tier-name";

pub fn with_levels(given: Given, annotations: &[(&str, &str)]) -> Given {
    let text = |text: &str| FieldValue::Text(text.into());
    let terms = [
        (
            "volcano".into(),
            LevelTerms::from([("tier".into(), FieldValue::Number(1))]),
        ),
        (
            "kai".into(),
            LevelTerms::from([
                ("topology".into(), text("racks")),
                ("level".into(), text("rack")),
            ]),
        ),
    ];
    given.with(|all| {
        all.policy
            .topology_levels
            .insert("rack".into(), terms.into());
        all.info.metadata.annotations.extend(map(annotations));
    })
}

#[test]
fn a_topology_is_written_or_warned_of() {
    let asking = |annotations| with_levels(a_job(), annotations);
    let on_pod = |annotations| {
        with_levels(a_job(), &[])
            .without_pods()
            .pods(1, with_annotations(pod(), annotations))
    };
    let rack = &[(keys::REQUIRED_TOPOLOGY, "rack")];
    let of_kai = &[
        ("kai.scheduler/topology", "racks"),
        ("kai.scheduler/topology-required-placement", "rack"),
    ];
    for (case, given, expected) in [
        (
            "a required level",
            asking(rack),
            Ok(r#"Number(1) Text("hard")"#),
        ),
        (
            "a preferred level",
            asking(&[(keys::PREFERRED_TOPOLOGY, "rack")]),
            Ok(r#"Number(1) Text("soft")"#),
        ),
        (
            "the same on KAI",
            asking(rack).on(&Kai),
            Ok(r#"Text("rack") Text("racks")"#),
        ),
        (
            "Volcano's key on the workload",
            asking(&[(TIER, "2")]),
            Ok(r#"Number(2) Text("hard")"#),
        ),
        (
            "KAI's keys on the pod",
            on_pod(of_kai).on(&Kai),
            Ok(r#"Text("rack") Text("racks")"#),
        ),
        (
            "a preference that cannot be expressed",
            asking(&[(keys::PREFERRED_TOPOLOGY, "rack")]).on(&Coscheduling),
            Ok(""),
        ),
        (
            "a requirement that cannot",
            asking(rack).on(&Coscheduling),
            Err("has no topology"),
        ),
        (
            "an unknown level",
            asking(&[(keys::REQUIRED_TOPOLOGY, "row")]),
            Err("use one of [rack]"),
        ),
        ("our key on the pod", on_pod(rack), Err("move it")),
        (
            "replicas that nothing tells apart",
            asking(&[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")]),
            Err("replicaLabel"),
        ),
    ] {
        let notes = given.plan().notes;
        match expected {
            Ok(values) => assert_eq!(
                (&*fields(&given, "opology"), notes),
                (values, vec![]),
                "{case}"
            ),
            Err(words) => assert!(
                notes.len() == 1 && notes[0].message.contains(words),
                "{case}: {notes:?}"
            ),
        }
    }
}

#[test]
fn a_field_that_was_set_by_hand_is_never_erased() {
    const NAME: FieldPath = FieldPath::nested("networkTopology", "highestTierName");
    let ours = with_levels(a_job(), &[(keys::REQUIRED_TOPOLOGY, "rack")]).settled();
    let withdrawn = ours.with(|all| all.info.metadata.annotations.clear());
    assert!(
        matches!(withdrawn.plan().step, Step::Update(change) if change.fields.values().eq(&[None, None]))
    );

    let by_hand = a_job().settled().with(|all| {
        let spec = Arc::make_mut(&mut all.stored.as_mut().unwrap().spec);
        spec.fields.insert(NAME, FieldValue::Text("row".into()));
        spec.fields.insert(
            FieldPath::nested("networkTopology", "mode"),
            FieldValue::Text("hard".into()),
        );
    });
    assert_eq!(by_hand.plan().step, Step::UpToDate);
    assert_eq!(
        with_levels(by_hand, &[(keys::REQUIRED_TOPOLOGY, "rack")])
            .plan()
            .step,
        Step::UpToDate
    );
}

#[test]
fn volcanos_own_keys_are_checked() {
    let (longest, too_long) = ("n".repeat(253), "n".repeat(254));
    let hard = r#"Text("hard")"#;
    for (annotations, written, warning) in [
        (vec![(MODE, "Soft")], r#"Text("soft")"#, None),
        (vec![(MODE, "HARD")], hard, None),
        (vec![(MODE, "firm")], hard, Some("\"firm\"")),
        (
            vec![(TIER_NAME, &longest)],
            &format!("Text({longest:?}) {hard}"),
            None,
        ),
        (vec![(TIER_NAME, &too_long)], hard, Some("a tier's name")),
        (vec![(TIER_NAME, "")], hard, Some("a tier's name")),
        (
            vec![(TIER_NAME, "rack"), (TIER, "1")],
            r#"Number(1) Text("hard")"#,
            Some("no tier number"),
        ),
    ] {
        let gang = a_job().asking(&annotations);
        assert_eq!(fields(&gang.clone().settled(), "opology"), written);
        gang.check_notes(warning.as_slice());
    }
}

#[test]
fn kais_topology_name_alone_asks_for_nothing_beside_a_segment_size() {
    const NAME: (&str, &str) = ("kai.scheduler/topology", "racks");
    let written = |annotations| fields(&a_job().on(&Kai).asking(annotations), "opology");
    assert_eq!(written(&[NAME]), r#"Text("racks")"#);
    assert_eq!(written(&[NAME, ("kai.scheduler/segment-size", "4")]), "");
}

#[test]
fn a_level_needs_terms_for_the_gangs_scheduler() {
    let gang = with_levels(a_job(), &[(keys::REQUIRED_TOPOLOGY, "rack")]).with(|all| {
        all.policy
            .topology_levels
            .get_mut("rack")
            .unwrap()
            .remove("volcano");
    });
    gang.check_notes(&["no entry for volcano"]);
}

#[test]
fn pods_and_owners_that_ask_for_different_topologies_are_told() {
    let in_tier = |tier, pod| with_annotations(pod, &[(TIER, tier)]);
    let workload = |tier| {
        given(replicas(1), "")
            .asking(&[(TIER, tier)])
            .pods(1, in_tier("1", pod()))
    };
    workload("1").check_notes(&[]);
    workload("2").check_notes(&["the workload and its pods ask for different topologies"]);
}

#[test]
fn the_pods_of_a_named_gang_speak_for_it() {
    let member = of_size(
        "1",
        with_annotations(pod(), &[(keys::REQUIRED_TOPOLOGY, "rack")]),
    );
    let gang = with_levels(given(replicas(1), ""), &[]).pods(1, member);
    assert_eq!(fields(&gang, "opology"), r#"Number(1) Text("hard")"#);
}

fn beside_head(role: Role) -> Given {
    with_levels(given(roles([Role::new("head", 1), role], None), ""), &[]).pods(1, in_role("head"))
}

#[test]
fn a_roles_topology_binds_that_role_alone() {
    let in_rack = || Role {
        topology: map(&[(keys::REQUIRED_TOPOLOGY, "rack")]),
        ..Role::new("tpu", 2)
    };
    let gang = beside_head(in_rack());
    assert_eq!(
        field(&gang, POLICY)[1]["networkTopology"],
        json!({"mode": "hard", "highestTierAllowed": 1})
    );
    assert_eq!(fields(&gang, "opology"), "");
    assert_eq!(
        structure(&beside_head(needing(0, in_rack()))),
        "head 1x1, tpu 0x1"
    );

    let own_keys = [
        ("kai.scheduler/topology", "racks"),
        ("kai.scheduler/topology-required-placement", "rack"),
    ];
    let on_kai = beside_head(Role {
        annotations: map(&own_keys),
        ..Role::new("tpu", 2)
    })
    .on(&Kai)
    .pods(2, with_annotations(in_role("tpu"), &own_keys));
    assert_eq!(
        field(&on_kai, LEAVES)[1]["topologyConstraint"]["requiredTopologyLevel"],
        "rack"
    );
    assert_eq!(fields(&on_kai, "opology"), "");
}

#[test]
fn a_roles_topology_that_the_group_cannot_hold_is_reported_until_its_pods_run() {
    let in_rack = Role {
        topology: map(&[(keys::REQUIRED_TOPOLOGY, "rack")]),
        ..Role::new("tpu", 2)
    };
    let flat = || beside_head(in_rack.clone()).on(&Kai).without_pods();
    flat()
        .pods(1, scheduled(in_role("tpu")))
        .check_notes(&["the topology of the role \"tpu\" is ignored"]);
    flat().pods(2, scheduled(in_role("tpu"))).check_notes(&[]);
}

#[test]
fn a_replicas_topology_needs_a_replica_of_several_pods() {
    let in_racks = |role| beside_head(role).asking(&[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")]);
    let hosts = in_racks(Role {
        replica_size: 2,
        ..Role::new("tpu", 4)
    });
    assert_eq!(structure(&hosts), "head 1x1, tpu 2x2");
    assert_eq!(
        field(&hosts, POLICY)[1]["networkTopology"]["highestTierAllowed"],
        1
    );
    assert_eq!(fields(&hosts, "opology"), "");
    hosts.check_notes(&[]);

    let with_followers = |count| Role {
        count,
        reserve: 4,
        ..Role::new("tpu", 0)
    };
    in_racks(with_followers(Some(1)))
        .check_notes(&["a replica has only one pod when it is placed"]);
    in_racks(with_followers(Some(4))).check_notes(&[]);
    in_racks(with_followers(None)).check_notes(&[]);
    beside_head(with_followers(Some(1))).check_notes(&[]);
}

#[test]
fn a_gang_that_is_one_replica_takes_the_replicas_topology() {
    let gang = with_levels(a_job(), &[(keys::REPLICA_REQUIRED_TOPOLOGY, "rack")])
        .with(|all| all.info.has_several_gangs = true);
    assert_eq!(fields(&gang, "opology"), r#"Number(1) Text("hard")"#);
    gang.check_notes(&[]);

    let of_one_gang = gang.with(|all| all.info.has_several_gangs = false);
    assert_eq!(fields(&of_one_gang, "opology"), "");
}

/// A head and two workers. Each role's pods have these annotations.
fn with_templates(head: &[(&str, &str)], workers: &[(&str, &str)]) -> Given {
    let with_template = |annotations, role| Role {
        template: Some(PodRequests::clone(&requests("1", annotations))),
        ..role
    };
    let both = [
        with_template(head, Role::new("head", 1)),
        with_template(workers, Role::new("tpu", 2)),
    ];
    with_levels(given(roles(both, None), ""), &[]).pods(1, with_annotations(in_role("head"), head))
}

#[test]
fn a_topology_on_one_roles_template_binds_that_role() {
    for asked in [(TIER, "1"), (keys::REQUIRED_TOPOLOGY, "rack")] {
        let gang = with_templates(&[], &[asked]);
        let policies = field(&gang, POLICY);
        assert_eq!(policies[0]["networkTopology"], json!(null));
        assert_eq!(policies[1]["networkTopology"]["highestTierAllowed"], 1);
        assert_eq!(fields(&gang, "opology"), "");
        gang.check_notes(&[]);
    }
    let on_kai = with_templates(&[], &[(keys::REQUIRED_TOPOLOGY, "rack")]).on(&Kai);
    assert_eq!(
        field(&on_kai, LEAVES)[1]["topologyConstraint"]["requiredTopologyLevel"],
        "rack"
    );
    assert_eq!(fields(&on_kai, "opology"), "");
}

#[test]
fn the_same_topology_on_every_template_binds_the_whole_gang() {
    for asked in [(TIER, "1"), (keys::REQUIRED_TOPOLOGY, "rack")] {
        let gang = with_templates(&[asked], &[asked]);
        assert_eq!(structure(&gang), "flat");
        assert_eq!(fields(&gang, "opology"), r#"Number(1) Text("hard")"#);
        gang.check_notes(&[]);
    }
}

#[test]
fn a_roles_topology_binds_the_whole_gang_where_the_group_cannot_hold_it() {
    let on_old_crd =
        with_templates(&[], &[(TIER, "1")]).with(|all| all.unsupported_fields = vec![POLICY]);
    assert_eq!(fields(&on_old_crd, "opology"), r#"Number(1) Text("hard")"#);
    on_old_crd.check_notes(&["the role \"tpu\" binds the whole gang"]);

    let running_flat = with_templates(&[], &[(keys::REQUIRED_TOPOLOGY, "rack")])
        .on(&Kai)
        .without_pods()
        .pods(1, scheduled(in_role("head")));
    assert_eq!(structure(&running_flat), "flat");
    assert_eq!(
        fields(&running_flat, "opology"),
        r#"Text("rack") Text("racks")"#
    );
    running_flat.check_notes(&[]);
}

#[test]
fn a_topology_whose_tier_name_the_crd_drops_is_removed_with_the_crds_default() {
    const NAME: FieldPath = FieldPath::nested("networkTopology", "highestTierName");
    const NUMBER: FieldPath = FieldPath::nested("networkTopology", "highestTierAllowed");
    let gang = (a_job().asking(&[(TIER_NAME, "block")]).settled())
        .edited(|spec| {
            spec.fields.remove(&NAME);
            spec.fields.insert(NUMBER, FieldValue::Number(1));
        })
        .with(|all| all.unsupported_fields = vec![NAME]);
    let Step::Update(change) = gang.plan().step else {
        panic!("the topology stays");
    };
    assert_eq!(
        change.fields_after(&gang.stored.as_ref().unwrap().spec.fields),
        Fields::new()
    );
    gang.check_notes(&["cannot store spec.networkTopology.highestTierName"]);
}

#[test]
fn kueues_topology_is_warned_of_where_nothing_keeps_the_pods_together() {
    let asking_kueue = || with_annotations(pod(), &[(keys::KUEUE_REQUIRED_TOPOLOGY, "rack")]);
    let job_of = |pod, annotations| {
        with_levels(a_job(), annotations)
            .without_pods()
            .pods(1, pod)
    };
    job_of(asking_kueue(), &[]).check_notes(&["has no effect on the PodGroup"]);
    job_of(asking_kueue(), &[(keys::REQUIRED_TOPOLOGY, "rack")]).check_notes(&[]);

    let mut admitted = asking_kueue();
    Arc::make_mut(&mut admitted.requests).metadata.labels = map(&[(keys::KUEUE_POD_SET, "main")]);
    job_of(admitted, &[]).check_notes(&[]);
}
