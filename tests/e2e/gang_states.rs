//! What the controller reports about waiting and broken gangs.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, stays, until};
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
