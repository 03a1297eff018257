//! The names by which users, schedulers and the API server know each format.

use podgroup_formats::*;
use podgroup_plan::PlanFormat;
use serde_json::json;

#[test]
fn a_scheduler_gets_its_own_format_and_an_unknown_one_gets_volcanos() {
    for (scheduler, name, field, key) in [
        (
            "volcano",
            "volcano",
            "annotations",
            "scheduling.k8s.io/group-name",
        ),
        (
            "batch",
            "volcano",
            "annotations",
            "scheduling.k8s.io/group-name",
        ),
        ("kai-scheduler", "kai", "annotations", "pod-group-name"),
        (
            "koord-scheduler",
            "koordinator",
            "labels",
            "pod-group.scheduling.sigs.k8s.io",
        ),
        (
            "scheduler-plugins-scheduler",
            "coscheduling",
            "labels",
            "scheduling.x-k8s.io/pod-group",
        ),
    ] {
        let format = default_for(scheduler);
        let mark = format.info().keys.mark;
        assert_eq!(Some(format), by_name(name));
        assert_eq!(format!("{format:?}"), name);
        assert_eq!((mark.metadata_field(), mark.key()), (field, key));
    }
    assert_eq!(by_name("yunikorn"), None);
    assert_ne!(by_name("kai"), by_name("volcano"));
    assert!(by_name("kai") < by_name("volcano"));
}

#[test]
fn only_volcano_and_kai_have_queues_and_topologies() {
    assert_eq!(
        ALL.map(|format| (format.queue_api_version(), format.topology_resource())),
        [
            (
                Some("scheduling.volcano.sh/v1beta1"),
                Some(("topology.volcano.sh/v1alpha1", "hypernodes"))
            ),
            (None, None),
            (None, None),
            (
                Some("scheduling.run.ai/v2"),
                Some(("kai.scheduler/v1alpha1", "topologies"))
            ),
        ]
    );
}

#[test]
fn gangs_that_a_scheduler_forms_itself_are_recognised() {
    assert!(Volcano.is_of_own_job("batch.volcano.sh/v1alpha1"));
    assert!(!Volcano.is_of_own_job("batch/v1"));
    assert!(!Kai.is_of_own_job("batch.volcano.sh/v1alpha1"));

    let info = Koordinator.info();
    let keys: Vec<_> = info
        .own_gang_keys
        .iter()
        .map(|key| (key.metadata_field(), key.key()))
        .collect();
    assert_eq!(
        keys,
        [
            ("annotations", "gang.scheduling.koordinator.sh/name"),
            ("labels", "pod-group.scheduling.sigs.k8s.io/name")
        ]
    );
    assert!(
        info.key_prefixes
            .contains(&"gang.scheduling.koordinator.sh/match-policy")
    );
}

#[test]
fn a_topology_level_needs_complete_terms_and_prints_as_it_was_written() {
    let level = |json| serde_json::from_value::<TopologyLevel>(json).unwrap();
    for valid in [
        json!({"volcano": {"tier": 2}}),
        json!({"volcano": {"tierName": "rack"}, "kai": {"topology": "site", "level": "rack"}}),
    ] {
        let valid = level(valid);
        assert_eq!(
            TopologyLevel::from_terms(&valid.terms().unwrap()),
            Some(valid)
        );
    }
    for (invalid, fix) in [
        (json!({}), "an entry for"),
        (json!({"volcano": {"tierName": ""}}), "either a tier or"),
        (
            json!({"volcano": {"tier": 1, "tierName": "rack"}}),
            "either a tier or",
        ),
        (
            json!({"kai": {"topology": "site", "level": ""}}),
            "both a topology and",
        ),
    ] {
        assert!(level(invalid).terms().unwrap_err().contains(fix), "{fix}");
    }
}
