//! What pods use.

use crate::given::*;
use crate::pods::*;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

#[test]
fn pod_level_resources_replace_the_containers_and_overhead_adds_only_to_limits_that_exist() {
    let requests = |pairs| Requirements {
        requests: resources(pairs),
        ..Requirements::default()
    };
    let containers = [Container::Regular(requests(&[
        ("cpu", "1"),
        ("a.com/gpu", "1"),
        ("kubernetes.io/odd", "1"),
    ]))];
    let pod_level = Requirements {
        requests: resources(&[("cpu", "2"), ("a.com/gpu", "9")]),
        limits: resources(&[("cpu", "4")]),
    };
    let usage = Usage::of_pod(
        containers.into_iter(),
        pod_level,
        resources(&[("cpu", "1"), ("memory", "1Ki")]),
    );
    let plain = [("cpu", "3"), ("memory", "1Ki"), ("a.com/gpu", "1")];
    let quota = [
        ("requests.cpu", "3"),
        ("requests.memory", "1Ki"),
        ("requests.a.com/gpu", "1"),
        ("limits.cpu", "5"),
        ("pods", "1"),
        ("count/pods", "1"),
    ];
    assert_eq!(
        (usage.node_resources(), usage.quota_resources()),
        (resources(&plain), resources(&[&plain[..], &quota].concat()))
    );
}

fn asking_for(requests: Resources) -> Requirements {
    Requirements {
        requests,
        ..Requirements::default()
    }
}

fn pod_with(containers: impl IntoIterator<Item = Container>) -> Usage {
    Usage::of_pod(
        containers.into_iter(),
        Requirements::default(),
        Resources::new(),
    )
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it() {
    let cpu = |amount| asking_for(resources(&[("cpu", amount)]));
    let usage = pod_with([
        Container::Sidecar(cpu("1")),
        Container::Init(cpu("8")),
        Container::Sidecar(cpu("2")),
        Container::Regular(cpu("4")),
    ]);
    assert_eq!(usage.node_resources(), resources(&[("cpu", "9")]));
}

#[test]
fn huge_pages_are_reserved_and_only_whole_devices_are_accelerators() {
    let all = resources(&[
        ("hugepages-2Mi", "1Gi"),
        ("amd.com/gpu", "1"),
        ("nvidia.com/gpu", "2"),
        ("rdma/hca", "4"),
    ]);
    assert_eq!(
        pod_with([Container::Regular(asking_for(all.clone()))]).node_resources(),
        all
    );
    assert_eq!(count_accelerators(&all), Quantity::whole(3));
}

#[test]
fn no_pods_use_nothing() {
    assert_eq!(
        Usage::of_first([(&pod().requests.usage, 5)], 0).quota_resources(),
        Resources::new()
    );
}

#[test]
fn past_the_limit_of_kinds_only_the_standard_resources_are_reserved() {
    let with_kinds = |count| {
        let mut all = resources(&[("cpu", "1")]);
        all.extend(
            (1..count).map(|number| (format!("a.com/r{number}").into(), Quantity::whole(1))),
        );
        pod_with([Container::Regular(asking_for(all))])
    };
    let gang = |usage| {
        given(replicas(1), "").pods(
            1,
            PodClass {
                requests: Arc::new(PodRequests {
                    usage,
                    ..PodRequests::default()
                }),
                ..pod()
            },
        )
    };
    gang(with_kinds(64)).check_notes(&[]);
    gang(with_kinds(65)).check_notes(&["more than 64 kinds"]);

    let mut total = Usage::of_first([(&with_kinds(65), 1)], 1);
    total.add(&with_kinds(2), 1);
    assert_eq!(total.node_resources(), resources(&[("cpu", "2")]));
    assert!(Usage::is_always_counted("cpu") && !Usage::is_always_counted("a.com/r1"));
}
