//! A group's fields other than its size, and the fields that the controller must leave to others.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

#[test]
fn min_resources_count_sidecars_overhead_huge_pages_and_extended_resources() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    let overhead =
        json!({"handler": "vm", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}});
    let class =
        cluster().create(&Kind("node.k8s.io/v1", "RuntimeClass").named(&space.name, overhead));
    let init = |name: &str, cpu: &str| json!({"name": name, "image": "idle", "resources": {"requests": {"cpu": cpu}}});
    let limits = json!({"memory": "1Gi", "hugepages-2Mi": "64Mi", "nvidia.com/gpu": "1"});
    let pods = with(
        containers(json!({"requests": {"cpu": "1"}, "limits": limits})),
        json!({"spec": {
            "runtimeClassName": space.name,
            "initContainers": [with(init("mesh", "500m"), json!({"restartPolicy": "Always"})), init("fetch", "2")],
        }}),
    );
    let group = space.await_group(
        &space.submit(REPLICA_SET, "all", 2, with(gang(2), template(pods))),
        2,
    );
    cluster().delete(&class, json!({}));
    assert_eq!(
        group["spec"]["minResources"],
        json!({
            "pods": "2", "count/pods": "2", "cpu": "5500m", "requests.cpu": "5500m",
            "memory": "2288Mi", "requests.memory": "2288Mi", "limits.memory": "2288Mi",
            "hugepages-2Mi": "128Mi", "requests.hugepages-2Mi": "128Mi", "nvidia.com/gpu": "2", "requests.nvidia.com/gpu": "2",
        })
    );
}

#[test]
fn copied_keys_come_and_go_with_their_source_and_others_stay() {
    let space = Space::volcano();
    let _controller = Install::start(
        &space,
        json!({"config": {"copyLabelPrefixes": "team/", "copyAnnotationPrefixes": ["cost/"]}}),
    );
    let hints = json!({"volcano.sh/network-topology-mode": "Soft", "volcano.sh/network-topology-highest-tier": "-1", "cost/pod": "1"});
    let metadata = json!({"labels": {"team/name": "a", "other": "b"}, "annotations": {"volcano.sh/sla-waiting-time": "1h"}});
    let owner = space.submit(
        REPLICA_SET,
        "web",
        1,
        with(json!({"metadata": metadata}), template(annotations(hints))),
    );
    let group = space.await_group(&owner, 1);
    assert_eq!(
        (
            &group["metadata"]["labels"],
            &group["spec"]["networkTopology"]
        ),
        (&json!({"team/name": "a"}), &json!({"mode": "soft"}))
    );
    space.await_warning("highest-tier");

    let theirs = json!({"volcano.sh/job-allocated-hypernode": "rack", "cost/theirs": "2"});
    space.patch(
        &group,
        with(
            annotations(theirs.clone()),
            json!({"spec": {"queue": "moved"}, "status": {"phase": "Running"}}),
        ),
    );
    space.patch(
        &owner,
        json!({"metadata": {"labels": {"team/name": null}, "annotations": null}}),
    );
    space.patch(
        &space.await_pods(1)[0],
        annotations(
            json!({"volcano.sh/network-topology-mode": null, "volcano.sh/network-topology-highest-tier": null}),
        ),
    );
    space.await_field(name(&group), "/spec/networkTopology", Value::Null);
    let group = space.await_field(name(&group), "/metadata/labels", Value::Null);
    let ours = json!({"cost/pod": "1", keys::COPIED_ANNOTATIONS: "cost/pod", keys::WRITTEN_QUEUE: "", keys::SCHEDULER: "volcano"});
    assert_eq!(group["metadata"]["annotations"], with(theirs, ours));
    assert_eq!(
        (&group["spec"]["queue"], &group["status"]["phase"]),
        (&json!("moved"), &json!("Running"))
    );
}

#[test]
fn volcanos_healthy_group_and_a_paused_one_get_no_write() {
    let space = Space::volcano();
    let owner = space.submit(REPLICA_SET, "web", 1, json!({}));
    let resources = json!({"cpu": "0.1", "requests.cpu": "100m", "pods": 1, "count/pods": "1"});
    let spec = json!({"spec": {"minMember": 1, "minResources": resources}});
    let adopted = space.create(
        space
            .groups()
            .named(&group_of(&owner), with(owned_by(&owner), spec)),
    );
    let _controller = Install::start(&space, json!({}));
    assert_eq!(space.await_group(&owner, 1), adopted);

    let paused = space.patch(
        &adopted,
        with(
            annotations(json!({keys::PAUSED: "true"})),
            json!({"spec": {"minMember": 9}}),
        ),
    );
    space.patch(&owner, replicas(2));
    space.await_group(&owner, 2);
    space.patch(&owner, replicas(0));
    stays("it is untouched", || {
        space.list(space.groups()) == [paused.clone()]
    });
    space.patch(&paused, annotations(Value::Null));
    space.await_release(name(&paused));
}

#[test]
fn bad_input_is_named_and_holds_up_nobody() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    let refused =
        space.create(space.pod("refused", annotations(json!({keys::QUEUE: "Not A Queue"}))));
    space.submit(
        STATEFUL_SET,
        "ordered",
        3,
        with(gang(3), annotations(json!({keys::QUEUE: "ignored"}))),
    );
    let unreadable = space.submit(
        REPLICA_SET,
        "two",
        2,
        annotations(json!({keys::MIN_MEMBER: "two\u{1b}[31m"})),
    );
    assert_eq!(space.await_group(&unreadable, 2)["spec"]["minMember"], 1);
    for mention in [
        "spec.queue",
        "podManagementPolicy",
        "queueFrom",
        r"two\u{1b}",
    ] {
        space.await_warning(mention);
    }
    space.patch(&refused, annotations(json!({keys::QUEUE: "fixed"})));
    assert_eq!(space.await_group(&refused, 1)["spec"]["queue"], "fixed");
}

#[test]
fn kai_takes_its_queue_and_priority_as_its_own_grouper_does() {
    let space = Space::new(&podgroup_formats::Kai);
    let _controller = Install::start(&space, json!({}));
    let job = space.await_group(&space.submit(JOB, "train", 1, json!({})), 1);
    assert_eq!(
        job["spec"],
        json!({"minMember": 1, "queue": "default-queue", "priorityClassName": "train"})
    );
    space.submit(
        DEPLOYMENT,
        "serve",
        1,
        json!({"metadata": {"labels": {"kai.scheduler/queue": "team"}}}),
    );
    let pod = space
        .await_pods(2)
        .into_iter()
        .find(|pod| name(pod).starts_with("serve"))
        .unwrap();
    assert_eq!(
        space.await_group_of_pod(&pod)["spec"],
        json!({"minMember": 1, "queue": "team", "priorityClassName": "inference"})
    );
}

#[test]
fn kai_gets_no_two_groups_of_one_name() {
    let first = Space::new(&podgroup_formats::Kai);
    let second = Space::new(&podgroup_formats::Kai);
    let _controller = Install::start(&first, json!({"namespaces": [first.name, second.name]}));
    let group = first.await_group(&first.create(first.pod("original", json!({}))), 1);
    second.create(second.pod("copy", second.marked(name(&group))));
    second.await_warning("another namespace");
    assert!(second.list(second.groups()).is_empty());
}

#[test]
fn on_kai_a_copied_pod_gives_the_name_back_to_its_workload() {
    let first = Space::new(&podgroup_formats::Kai);
    let second = Space::new(&podgroup_formats::Kai);
    let _controller = Install::start(&first, json!({"namespaces": [first.name, second.name]}));
    let owner = first.submit(REPLICA_SET, "web", 0, json!({}));
    let copy = second.create(second.pod("copy", second.marked(&group_of(&owner))));
    second.await_group_of_pod(&copy);
    first.patch(&owner, replicas(1));
    first.await_group(&owner, 1);
    second.await_warning("another namespace");
    assert!(second.list(second.groups()).is_empty());
}

#[test]
fn a_writer_that_keeps_deleting_a_group_is_not_raced() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    let pod = space.create(space.pod("solo", json!({})));
    until("it says that the group is contested", || {
        space
            .list(space.groups())
            .iter()
            .for_each(|group| space.delete(group));
        space
            .list(EVENT)
            .iter()
            .any(|event| event["reason"] == "GroupContested")
    });
    space.await_group(&pod, 1);
}
