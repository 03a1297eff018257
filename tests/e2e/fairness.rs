//! One object or one namespace never stalls the rest.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Install, Process, Proxy, Space, in_parallel, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

/// Starts a controller for all these namespaces, whose requests pass through `rule`.
fn serve(
    spaces: &[&Space],
    config: Value,
    rule: impl FnMut(&str) -> Action + Send + 'static,
) -> (Process, Proxy, Install) {
    let names: Vec<_> = spaces.iter().map(|space| &space.name).collect();
    let install = Install::prepare(spaces[0], json!({"namespaces": names, "config": config}));
    let proxy = Proxy::new(&install.account());
    proxy.set(rule);
    (
        install.spawn_through(proxy.client(), &[]).ready(),
        proxy,
        install,
    )
}

fn create_pods(space: &Space, count: usize, rest: &Value) {
    in_parallel(count, |number| {
        drop(space.create(space.pod(&format!("pod-{number}"), rest.clone())))
    });
}

fn is_create_in(space: &str, request: &str) -> bool {
    request.starts_with("POST") && request.ends_with(&format!("{space}/podgroups"))
}

#[test]
fn namespaces_whose_writes_hang_leave_workers_for_another() {
    let [first, second, innocent] = [(); 3].map(|()| Space::volcano());
    for space in [&first, &second] {
        create_pods(space, 40, &json!({}));
    }
    let hung = [first.name.clone(), second.name.clone()];
    let (controller, proxy, _install) =
        serve(&[&first, &second, &innocent], json!({}), move |request| {
            if hung.iter().any(|space| is_create_in(space, request)) {
                Action::Hang
            } else {
                Action::Pass
            }
        });
    until("the workers are busy", || {
        proxy
            .requests()
            .iter()
            .filter(|request| request.starts_with("POST"))
            .count()
            >= 24
    });
    innocent.await_group(&innocent.create(innocent.pod("lone", json!({}))), 1);
    // No hung request has had to time out for this.
    assert!(!controller.log().contains("no answer for"));
}

#[test]
fn a_webhooks_429_holds_up_only_the_group_that_it_refused() {
    let [limited, innocent] = [(); 2].map(|()| Space::volcano());
    let name = limited.name.clone();
    let (_controller, proxy, _install) = serve(&[&limited, &innocent], json!({}), move |request| {
        if is_create_in(&name, request) {
            Action::Throttle("admission webhook \"quota\" denied the request")
        } else {
            Action::Pass
        }
    });
    let attempts = || {
        proxy
            .requests()
            .iter()
            .filter(|request| is_create_in(&limited.name, request))
            .count()
    };
    limited.create(limited.pod("refused", json!({})));
    until("it is refused", || attempts() > 0);
    innocent.await_group(&innocent.create(innocent.pod("lone", json!({}))), 1);
    assert_eq!(
        attempts(),
        1,
        "the other namespace waited as long as the refused group"
    );
}

#[test]
fn a_flood_of_refusals_is_retried_slowly_and_loses_no_warning() {
    const PODS: usize = 330;
    let [flood, innocent] = [(); 2].map(|()| Space::volcano());
    create_pods(
        &flood,
        PODS,
        &annotations(json!({"scheduling.volcano.sh/queue-name": "Not A Queue"})),
    );
    let started = std::time::Instant::now();
    let (controller, proxy, _install) = serve(&[&flood, &innocent], json!({}), |_| Action::Pass);
    let warnings = || {
        flood
            .list(EVENT)
            .iter()
            .filter(|event| event["reason"] == "WriteRefused")
            .count()
    };
    until("the flood has begun", || warnings() > 0);
    innocent.submit(
        REPLICA_SET,
        "web",
        1,
        annotations(json!({keys::MIN_MEMBER: "four"})),
    );
    innocent.await_warning("four");
    until("every refused pod has its Warning", || warnings() == PODS);

    // Each group is tried once, and once more for a Warning that had no room. The rest are five a second.
    let attempts = proxy
        .requests()
        .iter()
        .filter(|request| is_create_in(&flood.name, request))
        .count();
    let allowed = 2 * PODS + 5 * (1 + started.elapsed().as_secs() as usize);
    assert!(attempts <= allowed, "{attempts} creates");
    assert_eq!(controller.metric("events_dropped_total"), 0.0);
}

#[test]
fn a_failing_list_of_pods_backs_off_for_the_whole_namespace() {
    let space = Space::volcano();
    for number in 0..20 {
        let name = format!("podgroup-00000000-0000-0000-0000-{number:012}");
        space.create(
            space
                .groups()
                .named(&name, json!({"spec": {"minMember": 1}})),
        );
    }
    let is_scan = |request: &str| request.contains("/pods?limit=5000");
    let started = std::time::Instant::now();
    let (_controller, proxy, _install) =
        serve(&[&space], json!({"idleGroupTTL": "1s"}), move |request| {
            if is_scan(request) {
                Action::Fail(500)
            } else {
                Action::Pass
            }
        });
    let scans = || {
        proxy
            .requests()
            .iter()
            .filter(|request| is_scan(request))
            .count()
    };
    until("it has tried twice", || scans() >= 2);
    stays("it lists at most once a second", || {
        scans() as u64 <= 1 + started.elapsed().as_secs()
    });
    proxy.heal();
    until("the groups are deleted", || {
        space.list(space.groups()).is_empty()
    });
}

#[test]
fn a_gang_of_many_different_pods_gets_all_its_marks_and_its_whole_reservation() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    create_pods(
        &space,
        250,
        &annotations(json!({keys::GANG: "large", keys::MIN_MEMBER: "250"})),
    );
    until("all are in the group", || {
        space.placeable_pods().len() == 250
    });
    space.await_field(
        name(&space.list(space.groups())[0]),
        "/spec/minResources/cpu",
        json!("25"),
    );
}

#[test]
fn a_pod_with_too_many_resources_gets_a_group_and_a_warning() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    let limits: serde_json::Map<_, _> = (0..500)
        .map(|number| (format!("example.com/r{number}"), json!("1")))
        .collect();
    let sidecar = json!({"name": "side", "image": "none", "restartPolicy": "Always", "resources": {"limits": limits}});
    let pod = space.create(space.pod("wide", json!({"spec": {"initContainers": [sidecar]}})));
    assert_eq!(
        space.await_group(&pod, 1)["spec"]["minResources"]["cpu"],
        "100m"
    );
    space.await_warning("more than 64");
}

#[test]
fn the_watches_of_many_namespaces_share_connections() {
    let spaces: Vec<_> = (0..12).map(|_| Space::volcano()).collect();
    let names: Vec<_> = spaces.iter().map(|space| &space.name).collect();
    let install = Install::prepare(&spaces[0], json!({"namespaces": names}));
    let controller = install.spawn(&[]).ready();
    let last = &spaces[11];
    last.await_group(&last.create(last.pod("lone", json!({}))), 1);
    assert!(controller.metric("lists_total") >= 84.0);
    until("it has far fewer sockets than watches", || {
        controller.sockets() < 24
    });
}

#[test]
fn a_writer_that_changes_two_fields_by_turns_is_noticed() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    let owner = space.submit(REPLICA_SET, "web", 2, gang(2));
    let group = space.await_group(&owner, 2);
    for edit in [
        json!({"minMember": 9}),
        json!({"minResources": {"cpu": "9"}}),
    ]
    .iter()
    .cycle()
    .take(6)
    {
        space.patch(&group, json!({"spec": edit}));
        space.await_field(name(&group), "/spec", group["spec"].clone());
    }
    assert!(
        space
            .list(EVENT)
            .iter()
            .any(|event| event["reason"] == "GroupContested")
    );
}
