//! The image as the chart installs it, among real kubelets.

#![cfg(test)]

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, eventually, stays, until};
use serde_json::{Value, json};

fn install(space: &Space, values: Value) -> Install {
    assert!(
        std::env::var_os("PODGROUP_TEST_IMAGE").is_some(),
        "run hack/e2e-kind"
    );
    Install::start(space, with(json!({"replicas": 2}), values))
}

/// Submits gangs for as long as `disruption` runs. Returns their pods once all are in full groups.
fn burst_during(space: &Space, disruption: impl FnOnce() + Send) -> Vec<Value> {
    let mut gangs = 0;
    std::thread::scope(|scope| {
        let disruption = scope.spawn(disruption);
        while gangs < 5 || !disruption.is_finished() {
            space.submit(REPLICA_SET, &format!("burst-{gangs}"), 3, gang(3));
            gangs += 1;
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
    });
    eventually("every gang is full", || {
        Some(space.placeable_pods()).filter(|pods| pods.len() == gangs * 3)
    })
}

#[test]
#[ignore = "needs kind: run hack/e2e-kind"]
fn a_jobs_group_lasts_while_its_pods_really_run() {
    let space = Space::volcano();
    let controller = install(&space, json!({"config": {"idleGroupTTL": "1h"}}));
    // The controller's own image is the only one that every node has. Here it prints its version and exits.
    let image = std::env::var("PODGROUP_TEST_IMAGE").unwrap();
    let pods =
        json!({"spec": {"containers": [{"name": "main", "image": image, "args": ["--version"]}]}});
    let job = space.submit(JOB, "train", 2, with(gang(2), template(pods)));
    space.await_group(&job, 2);
    let node = cluster().list(Kind("v1", "Node"), None).unwrap().remove(0);
    for pod in space.placeable_pods() {
        let binding =
            Kind("v1", "Binding").named(name(&pod), json!({"target": {"name": name(&node)}}));
        cluster()
            .send(http::Method::POST, &(url(&pod) + "/binding"), &binding)
            .unwrap();
    }
    until("the Job completes", || {
        space.get(JOB, "train").unwrap()["status"]["completionTime"].is_string()
    });
    stays("its group is kept", || {
        space.list(space.groups()).len() == 1
    });
    controller.configure(json!({"idleGroupTTL": "1s"}));
    space.await_release(&group_of(&job));
}

#[test]
#[ignore = "needs kind: run hack/e2e-kind"]
fn a_killed_leader_an_upgrade_and_an_uninstall_cost_no_group() {
    let space = Space::volcano();
    let mut controller = install(&space, json!({}));
    let first = controller.leader();
    burst_during(&space, || {
        controller.home.delete(
            &controller
                .home
                .get(POD, first.split('_').next().unwrap())
                .unwrap(),
        );
        until("another replica leads", || controller.leader() != first);
        controller.upgrade(json!({"logFormat": "json"}));
    });
    let groups = space.list(space.groups());
    drop(controller);
    stays("the groups stay", || space.list(space.groups()) == groups);
}

#[test]
#[ignore = "needs kind: run hack/e2e-kind"]
fn the_webhook_lasts_through_an_upgrade_and_fails_as_each_format_needs() {
    let space = Space::new(&podgroup_formats::Coscheduling);
    let volcano = Space::volcano();
    let config = json!({"schedulerNames": ["scheduler-plugins-scheduler", "volcano"]});
    let mut controller = install(
        &space,
        json!({"namespaces": [space.name, volcano.name], "webhook": {"enabled": true}, "config": config}),
    );
    controller.await_webhook(&space);
    let certificate = |install: &Install| {
        install
            .home
            .get(Kind("v1", "Secret"), "podgroup-controller")
            .unwrap()["data"]
            .clone()
    };
    let before = certificate(&controller);
    let pods = burst_during(&space, || controller.upgrade(json!({"logFormat": "json"})));
    let was_patched = |pod: &Value| {
        pod["metadata"]["managedFields"]
            .to_string()
            .contains("\"podgroup-controller\"")
    };
    assert!(!pods.iter().any(was_patched) && certificate(&controller) == before);

    controller.upgrade(json!({"replicas": 0}));
    until("every replica is down", || {
        controller.home.list(POD).is_empty()
    });
    assert!(
        cluster()
            .try_create(&space.put_in(space.pod("refused", json!({}))))
            .is_err()
    );
    space.create(space.pod("unserved", json!({"spec": {"schedulerName": "other"}})));
    let late = volcano.submit(REPLICA_SET, "late", 1, json!({}));
    assert_eq!(volcano.mark(&volcano.await_pods(1)[0]), None);
    controller.upgrade(json!({"replicas": 2}));
    volcano.await_group(&late, 1);
    controller.await_webhook(&space);
}
