//! The form of a KAI group that keeps spare replicas whole, and when a gang enters and leaves it.

use crate::given::*;
use crate::pods::*;
use crate::structure::*;
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use std::time::Duration;

const WHOLE: &str = "head 1, tpu needs 1, tpu--a 2, tpu--b 2";
const PLAIN: &str = "head 1, tpu--a 2, tpu--b 0";

fn replica(name: &str) -> PodClass {
    labelled(&format!("tpu--{name}"), in_replica(name))
}

/// The head and the replica `a` run, and the replica `b` waits.
fn with_spare(gang: Given) -> Given {
    let waiting = gang
        .pods(1, labelled("head", in_role("head")))
        .pods(2, replica("a"));
    (waiting
        .settled()
        .pods(2, replica("b"))
        .settled()
        .without_pods())
    .pods(1, labelled("head", scheduled(in_role("head"))))
    .pods(2, scheduled(replica("a")))
    .pods(2, replica("b"))
}

fn grace_period(gang: &Given) -> serde_json::Value {
    field(gang, GRACE_PERIOD)
}

#[test]
fn a_spare_replica_has_its_minimum_only_while_kai_cannot_evict_for_it() {
    let whole = with_spare(multi_host().on(&Kai));
    assert_eq!(
        (structure(&whole), grace_period(&whole)),
        (WHOLE.into(), "-1s".into())
    );

    let older = with_spare(on_older_kai(multi_host()));
    assert_eq!(
        (structure(&older), grace_period(&older)),
        (PLAIN.into(), ().into())
    );

    let hand_set = with_spare(on_older_kai(multi_host()))
        .with(|all| all.unsupported_fields.clear())
        .edited(|spec| {
            spec.metadata.annotations.clear();
            spec.fields
                .insert(GRACE_PERIOD, FieldValue::Text("5m".into()));
        });
    assert_ne!(grace_period(&hand_set), "-1s");
}

#[test]
fn a_spare_replica_is_hidden_from_kai_until_all_its_pods_name_it() {
    let gang = with_spare(multi_host().on(&Kai));
    assert_eq!(structure(&gang.clone().pods(1, replica("c"))), WHOLE);
    assert_eq!(
        structure(&gang.pods(2, replica("c"))),
        format!("{WHOLE}, tpu--c 2")
    );
}

#[test]
fn a_gang_that_runs_in_the_plain_form_keeps_it_until_it_gets_a_new_spare() {
    let released = with_spare(on_older_kai(multi_host()))
        .with(|all| all.unsupported_fields.clear())
        .edited(|spec| {
            drop(
                spec.metadata
                    .annotations
                    .remove(podgroup_plan::keys::UNSUPPORTED_FIELDS),
            )
        });
    assert_eq!(structure(&released), PLAIN);
    assert_eq!(
        structure(&released.pods(2, replica("c"))),
        format!("{WHOLE}, tpu--c 2")
    );
}

#[test]
fn a_gang_that_stays_below_its_minimum_is_left_to_kais_eviction() {
    let broken = |gang: Given, seconds| {
        let gang = with_spare(gang.on(&Kai)).settled();
        gang.with(|all| {
            all.members
                .retain(|pod, _| **pod != scheduled(replica("a")))
        })
        .pods(1, scheduled(replica("a")))
        .pods(1, replica("a"))
        .with(|all| all.broken_for = seconds)
    };
    let with_timeout =
        || multi_host().with(|all| all.policy.partial_gang_timeout = Some(Duration::from_secs(20)));
    let with_annotation =
        |value| with_timeout().asking(&[("kai.scheduler/staleness-grace-period", value)]);
    for (case, gang, expected_form, expected_period) in [
        (
            "within KAI's default",
            broken(multi_host(), 59),
            WHOLE,
            Some("-1s"),
        ),
        ("past it", broken(multi_host(), 60), PLAIN, None),
        (
            "past the timeout",
            broken(with_timeout(), 20),
            PLAIN,
            Some("20s"),
        ),
        (
            "within the annotation",
            broken(with_annotation("5m"), 299),
            WHOLE,
            Some("-1s"),
        ),
        (
            "past the annotation",
            broken(with_annotation("5m"), 300),
            PLAIN,
            Some("5m"),
        ),
        (
            "opted out",
            broken(with_annotation("-1s"), 9999),
            WHOLE,
            Some("-1s"),
        ),
    ] {
        assert_eq!(structure(&gang), expected_form, "{case}");
        assert_eq!(grace_period(&gang).as_str(), expected_period, "{case}");
    }
}
