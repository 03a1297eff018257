#![cfg(test)]

use podgroup_config::Settings;
use podgroup_index::read::assign;
use podgroup_index::wire::{Object, Pod};
use podgroup_index::{Event, Index};
use podgroup_rules::{Step, plan};
use serde_json::{Value, json};
use std::time::Duration;

const OWNER: &str = "00000000-0000-0000-0000-000000000001";
const PODS: usize = 0;
const GROUPS: usize = 1;

fn pod(name: &str, version: u64) -> Value {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Other", "name": "a", "uid": OWNER, "controller": true});
    json!({"metadata": {"name": name, "namespace": "team", "uid": name, "resourceVersion": version.to_string(), "ownerReferences": [owner]}})
}

fn after(events: impl IntoIterator<Item = Event>) -> Index {
    let mut index = Index::new(Settings::default().into());
    events
        .into_iter()
        .for_each(|event| _ = index.observe(PODS, &event).unwrap());
    index
}

fn unmarked(index: &Index) -> Vec<String> {
    index
        .entries()
        .flat_map(|(key, _)| index.unmarked(key, None))
        .map(|pod| pod.name.to_string())
        .collect()
}

#[test]
fn a_list_that_starts_again_still_finds_what_has_gone() {
    let listed = |name| Event::Listed((&pod(name, 1)).into());
    let first = [
        Event::ListStarted,
        listed("a"),
        listed("b"),
        listed("c"),
        Event::ListEnded(1),
    ];
    let index = after(first.into_iter().chain([
        Event::ListStarted,
        listed("a"),
        Event::ListStarted,
        listed("b"),
        Event::ListEnded(2),
    ]));
    assert_eq!(unmarked(&index), ["b"]);
}

#[test]
fn a_change_that_no_record_holds_touches_no_key() {
    let mut index = after([Event::Changed((&pod("a", 1)).into())]);
    assert_eq!(index.take_touched().len(), 1);
    let mut noisy = pod("a", 2);
    (noisy["status"], noisy["metadata"]["annotations"]) = (
        json!({"message": "pulling"}),
        json!({"large": "x".repeat(1000)}),
    );
    index
        .observe(PODS, &Event::Changed((&noisy).into()))
        .unwrap();
    assert_eq!(index.take_touched(), []);
}

#[test]
fn like_pods_share_one_class() {
    let index =
        after((0..1000).map(|number| Event::Changed((&pod(&format!("pod-{number}"), 1)).into())));
    assert_eq!(
        index
            .entries()
            .flat_map(|(_, entry)| entry.members.values())
            .collect::<Vec<_>>(),
        [&1000]
    );
}

#[test]
fn a_late_event_does_not_undo_our_write_but_a_list_after_a_restore_does() {
    let mut index = after([Event::Changed((&pod("a", 10)).into())]);
    let key = index.take_touched().remove(0);
    index.learn_mark(&key, &"a".into(), 12).unwrap();
    index
        .observe(PODS, &Event::Changed((&pod("a", 11)).into()))
        .unwrap();
    assert!(unmarked(&index).is_empty());
    for event in [
        Event::ListStarted,
        Event::Listed((&pod("a", 3)).into()),
        Event::ListEnded(3),
    ] {
        index.observe(PODS, &event).unwrap();
    }
    assert_eq!(unmarked(&index), ["a"]);
}

#[test]
fn a_pod_counts_as_the_most_that_it_has_while_it_is_resized() {
    let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
    let infeasible = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
    for (asked, conditions, expected) in [
        ("1", json!([]), "2"),
        ("3", json!([]), "3"),
        ("3", infeasible, "2"),
    ] {
        let status = json!({"conditions": conditions, "containerStatuses": [{"name": "main", "resources": cpu("2")}]});
        let pod = Object::from(
            &json!({"spec": {"containers": [{"name": "main", "resources": cpu(asked)}]}, "status": status}),
        );
        assert_eq!(
            pod.decode::<Pod>().unwrap().usage().unwrap().total.requests["cpu"],
            expected.parse().unwrap()
        );
    }
}

/// Pods keep these names, so a release that derived others would split running gangs.
#[test]
fn derived_names_never_change() {
    let settings = Settings::default()
        .with_file(b"workloads: [jobset]")
        .unwrap();
    for (map, key, name) in [
        (
            "annotations",
            "podgroup-controller/gang",
            "podgroup-1bad8210-e9b5-5d7f-abeb-55310cf3fd4a",
        ),
        (
            "labels",
            "jobset.sigs.k8s.io/jobset-name",
            "podgroup-f2ef6c4d-e063-50bc-8c98-bd2632fd1931",
        ),
    ] {
        let pod = Object::from(&json!({"metadata": {"namespace": "team", map: {key: "train"}}}));
        assert_eq!(
            assign(&settings, &pod.metadata().unwrap()).home.to_string(),
            name
        );
    }
}

/// A group as the first release stores it.
#[test]
fn the_markers_of_a_stored_group_are_understood() {
    let mut index = after([Event::Changed((&pod("a", 1)).into())]);
    let annotations = json!({
        "podgroup-controller/scheduler": "volcano", "podgroup-controller/copied-annotations": "a/one,a/two",
        "podgroup-controller/copied-labels": "b/one", "a/one": "1", "a/two": "2", "a/theirs": "3",
    });
    let metadata = json!({"name": format!("podgroup-{OWNER}"), "namespace": "team", "annotations": annotations, "labels": {"b/one": "1"}});
    index
        .observe(
            GROUPS,
            &Event::Changed((&json!({"metadata": metadata})).into()),
        )
        .unwrap();
    let key = index.take_touched().remove(0);
    let Step::Update(change) = plan(
        &index.snapshot(&key, Duration::ZERO).unwrap(),
        &index.settings().policy,
    )
    .step
    else {
        panic!()
    };
    let removed: Vec<_> = change
        .annotations
        .keys()
        .chain(change.labels.keys())
        .filter(|key| !key.starts_with("podgroup"))
        .map(|key| &**key)
        .collect();
    assert_eq!(removed, ["a/one", "a/two", "b/one"]);
}
