//! Shows with hand-written groups, and without the controller, what a scheduler cannot do.
//!
//! When one of these tests fails, the scheduler has learnt something that the controller should use.

use crate::site::Site;
use podgroup_e2e::objects::{POD, name, with};
use podgroup_e2e::until;
use serde_json::{Value, json};

fn add_group(site: &Site, spec: Value) -> Value {
    let spec = with(
        json!({"queue": "default-queue", "priorityClassName": "train"}),
        spec,
    );
    site.submit(
        site.space
            .groups()
            .named(&site.space.name, json!({"spec": spec})),
    )
}

fn add_pod(site: &Site, group: &Value, pod: &str, subgroup: Option<&str>) {
    let label = json!({"metadata": {"labels": {"kai.scheduler/subgroup-name": subgroup}}});
    site.submit(POD.named(
        pod,
        with(
            with(site.template(1), site.space.marked(name(group))),
            label,
        ),
    ));
}

/// There is room for three pods, and each of the two replicas has two.
fn start_two_replicas(site: &Site, spec: Value) {
    site.add_nodes(3, 1);
    let group = add_group(site, spec);
    for (pod, replica) in [("a-0", "a"), ("a-1", "a"), ("b-0", "b"), ("b-1", "b")] {
        add_pod(site, &group, pod, Some(replica));
    }
}

pub fn a_spare_replica_without_a_minimum_is_split(site: &Site) {
    start_two_replicas(
        site,
        json!({"subGroups": [{"name": "a", "minMember": 2}, {"name": "b", "minMember": 0}]}),
    );
    site.await_running("", 3);
}

pub fn a_spare_replica_with_a_minimum_gets_the_gang_evicted(site: &Site) {
    let replicas = json!([{"name": "a", "minMember": 2}, {"name": "b", "minMember": 2}]);
    start_two_replicas(site, json!({"minSubGroup": 1, "subGroups": replicas}));
    site.await_running("", 2);
    until("the running replica is evicted", || {
        site.live("").len() <= 2
    });
}

pub fn a_size_that_includes_later_pods_keeps_the_leader_waiting(site: &Site) {
    site.add_nodes(3, 1);
    let group = add_group(site, json!({"minMember": 3}));
    add_pod(site, &group, "leader", None);
    assert_eq!(site.scheduled_of("leader", 1), 0);
}
