#![cfg(test)]

use podgroup_config::Settings;
use podgroup_index::{Index, SourceId};
use podgroup_plan::{PodScan, Step};
use podgroup_watchers::{Grouping, usage_of};
use podgroup_wire::{Object, Pod, WatchEvent};
use serde_json::{Value, json};

const OWNER: &str = "00000000-0000-0000-0000-000000000001";

fn source(index: &Index, resource: &str) -> SourceId {
    let found = index
        .sources()
        .find(|state| state.source.resource.to_string() == resource);
    found.expect("the default settings watch it").id
}

fn pod(name: &str, version: u64) -> Value {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Other", "name": "a", "uid": OWNER, "controller": true});
    json!({"metadata": {"name": name, "namespace": "team", "uid": name, "resourceVersion": version.to_string(), "ownerReferences": [owner]}})
}

fn after(events: impl IntoIterator<Item = WatchEvent>) -> Index {
    let mut index = Index::new(Settings::default().into());
    events
        .into_iter()
        .for_each(|event| _ = index.observe(source(&index, "pods"), &event).unwrap());
    index
}

fn unmarked(index: &Index) -> Vec<String> {
    let no_edits = podgroup_plan::LabelEdits::new();
    index
        .entries()
        .flat_map(|(key, _)| index.pods_to_mark(key, &no_edits, None))
        .map(|pod| pod.name.to_string())
        .collect()
}

#[test]
fn a_list_that_starts_again_still_finds_what_has_gone() {
    let listed = |name| WatchEvent::Listed((&pod(name, 1)).into());
    let first = [
        WatchEvent::ListStarted,
        listed("a"),
        listed("b"),
        listed("c"),
        WatchEvent::ListEnded(1),
    ];
    let index = after(first.into_iter().chain([
        WatchEvent::ListStarted,
        listed("a"),
        WatchEvent::ListStarted,
        listed("b"),
        WatchEvent::ListEnded(2),
    ]));
    assert_eq!(unmarked(&index), ["b"]);
}

#[test]
fn a_change_that_no_record_holds_makes_no_group_dirty() {
    let mut index = after([WatchEvent::Applied((&pod("a", 1)).into())]);
    assert_eq!(index.take_dirty().len(), 1);
    let mut noisy = pod("a", 2);
    noisy["status"] = json!({"message": "pulling"});
    noisy["metadata"]["annotations"] = json!({"large": "x".repeat(1000)});
    index
        .observe(
            source(&index, "pods"),
            &WatchEvent::Applied((&noisy).into()),
        )
        .unwrap();
    assert_eq!(index.take_dirty(), []);
}

#[test]
fn like_pods_share_one_class() {
    let index = after(
        (0..1000).map(|number| WatchEvent::Applied((&pod(&format!("pod-{number}"), 1)).into())),
    );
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
    let mut index = after([WatchEvent::Applied((&pod("a", 10)).into())]);
    let key = index.take_dirty().remove(0);
    index.assume_marked(&key, &"a".into(), None, 12);
    index
        .observe(
            source(&index, "pods"),
            &WatchEvent::Applied((&pod("a", 11)).into()),
        )
        .unwrap();
    assert!(unmarked(&index).is_empty());
    for event in [
        WatchEvent::ListStarted,
        WatchEvent::Listed((&pod("a", 3)).into()),
        WatchEvent::ListEnded(3),
    ] {
        index.observe(source(&index, "pods"), &event).unwrap();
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
            usage_of(&pod.decode::<Pod>().unwrap())
                .unwrap()
                .total
                .requests
                .get("cpu")
                .copied()
                .unwrap(),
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
            Grouping::of(
                &settings,
                &pod.metadata().unwrap(),
                podgroup_formats::ALL[0].info()
            )
            .group
            .to_string(),
            name
        );
    }
}

/// A group as the first release stores it.
#[test]
fn the_bookkeeping_annotations_of_a_stored_group_are_understood() {
    let mut index = after([WatchEvent::Applied((&pod("a", 1)).into())]);
    let annotations = json!({
        "podgroup-controller/scheduler": "volcano", "podgroup-controller/copied-annotations": "a/one,a/two",
        "podgroup-controller/copied-labels": "b/one", "a/one": "1", "a/two": "2", "a/theirs": "3",
    });
    let metadata = json!({"name": format!("podgroup-{OWNER}"), "namespace": "team", "annotations": annotations, "labels": {"b/one": "1"}});
    index
        .observe(
            source(&index, "podgroups.scheduling.volcano.sh"),
            &WatchEvent::Applied((&json!({"metadata": metadata})).into()),
        )
        .unwrap();
    let key = index.take_dirty().remove(0);
    let Step::Update(change) = index
        .plan_from_lists(&key, PodScan::Unreferenced)
        .unwrap()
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

#[test]
fn a_rules_result_is_reused_until_a_field_that_it_reads_changes() {
    let rule = b"workloadRules: [{name: mine, apiVersion: example.com/v1, kind: Other, size: object.spec.size}]";
    let mut index = Index::new(Settings::default().with_file(rule).unwrap().into());
    let reference = podgroup_plan::record::Reference {
        api_version: "example.com/v1".into(),
        kind: "Other".into(),
        name: "a".into(),
        uid: None,
    };
    let mut input_after = |size: u32, message: &str| {
        let object = json!({"metadata": {"name": "a", "namespace": "team", "uid": OWNER}, "spec": {"size": size}, "status": {"message": message}});
        index
            .observe(
                source(&index, "others.example.com"),
                &WatchEvent::Applied((&object).into()),
            )
            .unwrap();
        index
            .cached_workload(&"team".into(), &reference)
            .unwrap()
            .rule_input
            .clone()
            .unwrap()
    };
    let first = input_after(2, "starting");
    assert!(std::sync::Arc::ptr_eq(&first, &input_after(2, "running")));
    assert_ne!(first, input_after(3, "running"));
}

#[test]
fn an_outage_pauses_plans_until_each_watch_that_saw_it_has_listed_again() {
    const PODS: &str = "pods";
    const GROUPS: &str = "podgroups.scheduling.volcano.sh";
    let list = |index: &mut Index, id: SourceId| {
        for event in [WatchEvent::ListStarted, WatchEvent::ListEnded(2)] {
            index.observe(id, &event).unwrap();
        }
    };
    for order in [[PODS, GROUPS], [GROUPS, PODS]] {
        let mut index = after([WatchEvent::Applied((&pod("a", 1)).into())]);
        let key = index.take_dirty().remove(0);
        let all: Vec<_> = index.sources().map(|state| state.id).collect();
        for id in all {
            list(&mut index, id);
        }
        let [pods, groups] = [PODS, GROUPS].map(|resource| source(&index, resource));

        for resource in order {
            let id = source(&index, resource);
            index.observe(id, &WatchEvent::MayBeRestored).unwrap();
        }
        list(&mut index, pods);
        assert!(!index.is_synced_for(&key), "{order:?}");
        list(&mut index, groups);
        assert!(index.is_synced_for(&key), "{order:?}");
    }
}

#[test]
fn a_stopped_pod_is_made_again_although_it_names_its_workload_only_in_a_label() {
    let settings = Settings::default()
        .with_file(b"workloads: [jobset]")
        .unwrap();
    let mut index = Index::new(settings.into());
    let mut stopped = pod("a", 1);
    stopped["metadata"]["ownerReferences"] = json!([]);
    stopped["metadata"]["labels"] = json!({"jobset.sigs.k8s.io/jobset-name": "set"});
    stopped["metadata"]["annotations"] =
        json!({"scheduling.k8s.io/group-name": format!("podgroup-{OWNER}")});
    stopped["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    stopped["status"] = json!({"phase": "Succeeded"});
    index
        .observe(
            source(&index, "pods"),
            &WatchEvent::Applied((&stopped).into()),
        )
        .unwrap();
    let members = index.entries().flat_map(|(_, entry)| entry.members.keys());
    assert_eq!(Vec::from_iter(members.map(|pod| pod.is_replaced)), [true]);
}
