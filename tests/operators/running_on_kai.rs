//! Changes that must not make KAI evict a running gang, or lose sight of its pods.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::{STATEFUL_SET, annotations, template, with};
use podgroup_e2e::until;
use podgroup_plan::keys;
use serde_json::{Value, json};

fn with_workers(site: &Site, fields: Value) -> Value {
    let cluster = ray_cluster(site, &[worker_group(site, "gpu", 1, fields)]);
    json!({"spec": cluster["spec"]})
}

pub fn a_rule_that_is_switched_off_leaves_the_queue_charged(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(8, 1);
    let in_queue = site.add_queue(4);
    let workers = |replicas| with_workers(site, json!({"replicas": replicas, "minReplicas": 1}));
    let mut ray = with(ray_cluster(site, &[]), workers(2));
    // Without the rule, only the pods can name the queue.
    let on_pods = annotations(json!({keys::QUEUE: site.space.name}));
    ray["spec"]["headGroupSpec"]["template"] = with(site.template(0), on_pods);
    let ray = site.submit(with(ray, in_queue.clone()));
    site.await_running("ray", 3);
    let pods = site.running("ray");

    site.configure(json!({"workloads": []}));
    until("the rule is off", || {
        site.only_group()["spec"]["minMember"] == 1
    });
    site.space.patch(
        &ray,
        json!({"spec": {"workerGroupSpecs": workers(3)["spec"]["workerGroupSpecs"]}}),
    );
    site.await_running("ray", 4);
    site.submit(with(gang_job(site, "next", 2), in_queue));
    assert_eq!(
        site.scheduled_of("next", 2),
        0,
        "the queue ran over its limit"
    );
    site.keeps_running(&pods);
}

pub fn larger_replicas_do_not_end_the_head(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(6, 1);
    let of_hosts = |hosts| {
        with_workers(
            site,
            json!({"replicas": 2, "minReplicas": 2, "numOfHosts": hosts}),
        )
    };
    // KubeRay pauses between its steps, for longer than the tests' usual grace period.
    let grace = annotations(json!({"kai.scheduler/staleness-grace-period": "10s"}));
    let ray = site.submit(with(with(ray_cluster(site, &[]), of_hosts(2)), grace));
    site.await_running("", 5);
    let head = site.running("head");

    site.space.patch(&ray, of_hosts(3));
    // KubeRay now takes each old replica for incomplete, and replaces one after the other.
    until("a larger replica runs", || {
        site.running("worker").len() >= 5
    });
    site.keeps_running(&head);
}

pub fn a_pod_that_kais_grouper_takes_over_is_scheduled(site: &Site) {
    site.serve(&["tfjob"]);
    let job = kubeflow_job(site, "TFJob", &[("Chief", 1, 1), ("Worker", 3, 1)]);
    let elastic = json!({"spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": 3}}}});
    site.submit(with(job, elastic));
    assert_eq!(site.scheduled_of("", 4), 0);
    assert!(site.only_group()["spec"]["subGroups"].is_array());

    // The grouper makes a flat group for a TFJob, and replaces only the pods' marks.
    let flat = json!({"spec": {"minMember": 4, "queue": "default-queue"}});
    site.space
        .create(site.space.groups().named(&site.space.name, flat));
    for pod in site.live("") {
        site.space.patch(&pod, site.space.marked(&site.space.name));
    }
    site.add_nodes(4, 1);
    site.await_running("", 4);
}

pub fn a_named_gang_that_loses_a_node_comes_back_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    let named = annotations(json!({keys::GANG: "service", keys::MIN_MEMBER: "3"}));
    for (part, pods) in [("lead", 1), ("work", 2)] {
        let pod = template(with(site.template(1), named.clone()));
        site.submit(site.space.workload(
            STATEFUL_SET,
            part,
            pods,
            with(pod, json!({"spec": {"podManagementPolicy": "Parallel"}})),
        ));
    }
    site.await_running("", 3);
    let first_pods = site.running("");
    site.lose_node_of(&site.running("lead")[0]);
    until("the gang has left its nodes", || {
        site.survivors(&first_pods).is_empty()
    });
    site.starts_whole_with_one_more_gpu("", 3);
}
