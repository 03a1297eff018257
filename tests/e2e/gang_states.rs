//! What the controller reports about waiting and broken gangs, and `partialGangTimeout`.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, eventually, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

/// Submits a gang of three, of which two pods get a node. Returns those two.
fn partial_gang(space: &Space, name: &str, rest: Value) -> Vec<Value> {
    let gpu = template(containers(json!({"limits": {"nvidia.com/gpu": "2"}})));
    let workload = space.submit(REPLICA_SET, name, 3, with(with(gang(3), gpu), rest));
    space.await_group(&workload, 3);
    let mut pods = space.live_pods();
    pods.retain(|pod| pod["metadata"]["labels"]["app"] == name);
    pods.truncate(2);
    for pod in &pods {
        space.set_phase(pod, "Running");
    }
    pods
}

fn live_among(space: &Space, pods: &[Value]) -> usize {
    let live = space.live_pods();
    let is_live = |pod: &&Value| live.iter().any(|other| name(other) == name(pod));
    pods.iter().filter(is_live).count()
}

#[test]
fn the_metrics_follow_a_gang_from_partial_to_running() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let controller = install.spawn(&[]).ready();
    let scheduled = partial_gang(&space, "train", json!({}));
    let gangs = |state| controller.metric_where("gangs", &[("queue", "default"), ("state", state)]);
    until("the gang is Partial", || gangs("Partial") == 1.0);
    until("it holds four GPUs", || {
        controller.metric("partial_gang_accelerators") == 4.0
    });
    stays("nothing is evicted by default", || {
        live_among(&space, &scheduled) == 2
    });
    assert_eq!(controller.metric("gang_placement_seconds_count"), 0.0);

    for pod in space.live_pods() {
        space.set_phase(&pod, "Running");
    }
    until("the gang is Running", || gangs("Running") == 1.0);
    assert_eq!(controller.metric("partial_gang_accelerators"), 0.0);
    assert_eq!(controller.metric("gang_placement_seconds_count"), 1.0);
    assert_eq!(controller.metric("pod_grouping_seconds_count"), 3.0);
}

#[test]
fn a_partial_gang_is_evicted_unless_it_has_opted_out() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({"config": {"partialGangTimeout": "2s"}}));
    let kept = partial_gang(
        &space,
        "kept",
        annotations(json!({keys::KEEP_PARTIAL: "true"})),
    );
    let broken = partial_gang(&space, "broken", json!({}));
    until("the broken gang is evicted", || {
        live_among(&space, &broken) == 0
    });
    space.await_warning("evicted the pod");
    stays("the other gang keeps its pods", || {
        live_among(&space, &kept) == 2
    });
}

#[test]
fn a_disruption_budget_holds_and_the_workload_is_told() {
    let space = Space::volcano();
    let budget = json!({"spec": {"maxUnavailable": 0, "selector": {}}});
    let budget = space.create(Kind("policy/v1", "PodDisruptionBudget").named("all", budget));
    // The throwaway control plane runs no disruption controller, which would write this.
    let status = json!({"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 3, "expectedPods": 3});
    eventually("the budget has a status", || {
        let url = url(&budget) + "/status";
        cluster()
            .send(http::Method::PATCH, &url, &json!({"status": status}))
            .ok()
    });
    let _controller = Install::start(&space, json!({"config": {"partialGangTimeout": "1s"}}));
    let scheduled = partial_gang(&space, "train", json!({}));
    space.await_warning("disruption budget");
    assert_eq!(live_among(&space, &scheduled), 2);

    space.delete(&budget);
    until("a later round evicts the gang", || {
        live_among(&space, &scheduled) == 0
    });
}

#[test]
fn a_dry_run_evicts_nothing() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({"config": {"partialGangTimeout": "1h"}}));
    let patient = install.spawn(&[]).ready();
    let scheduled = partial_gang(&space, "train", json!({}));
    drop(patient);
    install.configure(json!({"partialGangTimeout": "100ms"}));
    let dry_run = install.spawn(&["--dry-run"]).ready();
    stays("the pods are kept", || live_among(&space, &scheduled) == 2);
    until("the gang is Partial", || {
        dry_run.metric_where("gangs", &[("state", "Partial")]) == 1.0
    });
}

#[test]
fn a_pod_that_names_a_missing_hand_written_group_is_warned() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    space.create(space.groups().named("present", json!({})));
    space.create(space.pod("found", space.marked("present")));
    space.create(space.pod("lost", space.marked("absent")));
    space.await_warning("\"absent\", which does not exist");
    let events = space.list(EVENT);
    assert!(
        events
            .iter()
            .all(|event| event["involvedObject"]["name"] != "found")
    );
}
