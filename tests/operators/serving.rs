//! Inference services: DisaggregatedSet with the LeaderWorkerSet operator, and RoleBasedGroup with its own.

use crate::site::Site;
use podgroup_e2e::objects::{Kind, annotations, gang, name, with};
use podgroup_e2e::{read_yaml, until};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const ROLE: &str = "disaggregatedset.x-k8s.io/role";
const REPLICA: &str = "leaderworkerset.sigs.k8s.io/group-index";

fn role(site: &Site, name: &str, replicas: u64, size: u64) -> Value {
    let group = json!({"size": size, "workerTemplate": site.template(1)});
    json!({"name": name, "spec": {"replicas": replicas, "leaderWorkerTemplate": group}})
}

fn service(roles: &[Value]) -> Value {
    Kind("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet")
        .named("llm", json!({"spec": {"roles": roles}}))
}

/// Prefill and decode have two replicas of two pods each, with `change` merged into both.
fn two_by_two(site: &Site, change: Value) -> Value {
    service(&["prefill", "decode"].map(|name| with(role(site, name, 2, 2), change.clone())))
}

fn serve(site: &Site) {
    site.serve(&["leaderworkerset", "disaggregatedset"]);
}

/// Returns the role of each replica that has running pods, and their number, as in `decode 2, prefill 2`.
fn running_replicas(site: &Site, role_label: &str, replica_label: &str) -> String {
    let mut counts = BTreeMap::new();
    for pod in site.running("") {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str().unwrap().to_owned();
        *counts
            .entry((label(role_label), label(replica_label)))
            .or_insert(0) += 1;
    }
    let replicas = counts
        .iter()
        .map(|((role, _), pods)| format!("{role} {pods}"));
    replicas.collect::<Vec<_>>().join(", ")
}

fn starts_replica_by_replica(site: &Site, labels: [&str; 2]) {
    site.add_nodes(3, 1);
    assert_eq!(site.scheduled_of("", 8), 0);
    site.add_nodes(2, 1);
    site.await_running("", 4);
    site.keeps_running(&site.running(""));
    assert_eq!(
        running_replicas(site, labels[0], labels[1]),
        "decode 2, prefill 2"
    );
    site.add_nodes(3, 1);
    site.await_running("", 8);
}

pub fn a_service_starts_replica_by_replica(site: &Site) {
    serve(site);
    site.submit(two_by_two(site, json!({})));
    starts_replica_by_replica(site, [ROLE, REPLICA]);
}

pub fn a_service_starts_replica_by_replica_with_the_webhook(site: &Site) {
    site.serve_with(
        json!({"config": {"workloads": ["disaggregatedset"]}, "webhook": {"enabled": true}}),
    );
    site.submit(two_by_two(site, json!({})));
    starts_replica_by_replica(site, [ROLE, REPLICA]);
}

pub fn a_service_keeps_a_group_for_each_replica(site: &Site) {
    serve(site);
    site.add_nodes(3, 1);
    site.submit(two_by_two(site, json!({})));
    site.await_running("", 2);
    assert_eq!(site.scheduled_of("", 8), 2);
    assert_eq!(
        site.space
            .list(site.space.groups())
            .iter()
            .filter(|group| name(group).starts_with("podgroup-"))
            .count(),
        4
    );
}

pub fn a_service_waits_for_a_raised_minimum(site: &Site) {
    serve(site);
    site.add_nodes(5, 1);
    site.submit(service(&[
        role(site, "prefill", 2, 2),
        with(role(site, "decode", 2, 2), gang(4)),
    ]));
    assert_eq!(site.scheduled_of("", 8), 0);
    site.add_nodes(1, 1);
    site.await_running("", 6);
    assert_eq!(
        running_replicas(site, ROLE, REPLICA),
        "decode 2, decode 2, prefill 2"
    );
}

pub fn a_service_with_small_leaders_fits_a_queue_of_its_minimum(site: &Site) {
    serve(site);
    site.add_nodes(8, 1);
    let leaders = json!({"spec": {"leaderWorkerTemplate": {"leaderTemplate": site.template(0)}}});
    site.submit(with(two_by_two(site, leaders), site.add_queue(2)));
    site.await_running("", 4);
    assert_eq!(site.scheduled_of("", 8), 4);
}

pub fn a_service_whose_leaders_come_first_starts(site: &Site) {
    serve(site);
    site.add_nodes(1, 1);
    site.submit(two_by_two(
        site,
        json!({"spec": {"replicas": 1, "startupPolicy": "LeaderReady"}}),
    ));
    assert_eq!(site.scheduled_of("", 2), 0);
    site.add_nodes(3, 1);
    site.await_running("", 4);
}

pub fn a_service_outlives_one_of_two_replicas(site: &Site) {
    serve(site);
    site.add_nodes(8, 1);
    site.submit(two_by_two(site, json!({})));
    site.await_running("", 8);
    let mut others = site.running("");
    others.retain(|pod| !name(pod).contains("prefill-0"));
    site.lose_node_of(&site.running("prefill-0-1")[0]);
    site.keeps_running(&others);
    assert_eq!(
        running_replicas(site, ROLE, REPLICA),
        "decode 2, decode 2, prefill 2"
    );
}

pub fn a_service_that_has_lost_a_role_frees_its_nodes(site: &Site) {
    site.serve_config(json!({"workloads": ["disaggregatedset"], "partialGangTimeout": "15s"}));
    site.add_nodes(4, 1);
    site.submit(two_by_two(site, json!({})));
    site.await_running("", 4);
    site.wait_for_mistakes();
    site.wait_for_mistakes();
    let decode = site.running("decode");
    site.lose_node_of(&site.running("prefill")[0]);
    site.wait_for_mistakes();
    assert_eq!(
        site.survivors(&decode).len(),
        2,
        "it had no time to recover"
    );
    until("decode is evicted", || site.survivors(&decode).is_empty());
    site.add_nodes(1, 1);
    site.await_running("", 4);
    site.keeps_running(&site.running(""));
    assert_eq!(running_replicas(site, ROLE, REPLICA), "decode 2, prefill 2");
}

pub fn a_service_rolls_on_a_full_cluster(site: &Site) {
    serve(site);
    site.add_nodes(8, 1);
    let at_version = |version: &str| {
        let steps = json!({"type": "RollingUpdate", "rollingUpdateConfiguration": {"maxSurge": 0, "maxUnavailable": 1}});
        let template = annotations(json!({"version": version}));
        let spec = json!({"spec": {"rolloutStrategy": steps, "leaderWorkerTemplate": {"workerTemplate": template}}});
        // The rollout's first step has only one replica of each role, which is below this minimum.
        two_by_two(site, with(spec, gang(4)))
    };
    let set = site.submit(at_version("1"));
    site.await_running("", 8);
    let old = site.running("");
    site.space.patch(&set, at_version("2"));
    until("half has rolled", || site.survivors(&old).len() <= 4);
    until("all has rolled", || site.survivors(&old).is_empty());
    site.await_running("", 8);
}

pub fn an_old_revision_keeps_its_own_roles_and_sizes(site: &Site) {
    serve(site);
    site.add_nodes(4, 1);
    // The operator takes longer than the tests' usual grace period to restart a replica.
    let grace = annotations(json!({"kai.scheduler/staleness-grace-period": "60s"}));
    let set = site.submit(with(
        service(&["prefill", "decode"].map(|name| role(site, name, 1, 2))),
        grace,
    ));
    site.await_running("", 4);
    let (prefill, decode) = (site.running("prefill"), site.running("decode"));
    site.space.patch(
        &set,
        service(&["prefill", "decode", "encode"].map(|name| role(site, name, 1, 3))),
    );
    assert_eq!(site.scheduled_of("", 13), 4);
    site.space.delete(&prefill[0]);
    until("both old pods have gone", || {
        site.survivors(&prefill).is_empty()
    });
    site.await_running("prefill", 2);
    site.keeps_running(&decode);
}

pub fn a_role_based_group_starts_instance_by_instance(site: &Site) {
    site.serve_config(read_yaml("config/rules/rolebasedgroup.yaml").remove(0));
    let role = |name| json!({"name": name, "replicas": 2, "leaderWorkerPattern": {"size": 2, "template": site.template(1)}});
    let spec = json!({"spec": {"roles": [role("prefill"), role("decode")]}});
    site.submit(Kind("workloads.x-k8s.io/v1alpha2", "RoleBasedGroup").named("llm", spec));
    starts_replica_by_replica(
        site,
        [
            "rbg.workloads.x-k8s.io/role-name",
            "rbg.workloads.x-k8s.io/role-instance-name",
        ],
    );
}
