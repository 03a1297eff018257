//! Which of a gang's pods survive when an urgent pod needs a node.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::nodes::GPU;
use podgroup_e2e::objects::*;
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::time::Duration;

/// Waits until `count` pods run, and starts an urgent pod. Returns the names of the pods that survive it.
fn survivors_of_preemption(site: &Site, count: usize, urgent: Value) -> Vec<String> {
    site.await_running("", count);
    // The controller has to see the pods run before it can show the scheduler which of them are spare.
    assert_eq!(site.scheduled_of("", count), count);
    let before = site.running("");
    let pod = with(
        site.template(1),
        json!({"spec": {"priorityClassName": "urgent"}}),
    );
    site.submit(POD.named("urgent", with(pod, urgent)));
    site.await_running("urgent", 1);
    site.wait_for_mistakes();
    site.survivors(&before)
        .iter()
        .map(|pod| name(pod).into())
        .collect()
}

fn count_with(part: &str, names: &[String]) -> usize {
    names.iter().filter(|name| name.contains(part)).count()
}

/// Every pod has a GPU, so the head is as good a victim as any.
fn autoscaling_cluster(site: &Site, workers: Value, head: Value) -> Value {
    let cluster = ray_cluster(site, &[worker_group(site, "gpu", 1, workers)]);
    let head = json!({"spec": {"headGroupSpec": {"template": with(site.template(1), head)}}});
    with(cluster, head)
}

fn three_spare_workers() -> Value {
    json!({"replicas": 4, "minReplicas": 1})
}

pub fn a_ray_cluster_loses_a_spare_worker(site: &Site) {
    site.serve_in_own_queue(&["ray"]);
    site.add_nodes(5, 1);
    site.submit(autoscaling_cluster(site, three_spare_workers(), json!({})));
    let left = survivors_of_preemption(site, 5, json!({}));
    assert!(
        count_with("head", &left) == 1 && count_with("worker", &left) >= 1,
        "{left:?}"
    );
}

pub fn a_ray_cluster_loses_a_whole_spare_replica(site: &Site) {
    site.serve_in_own_queue(&["ray"]);
    site.add_nodes(5, 1);
    let hosts = json!({"replicas": 2, "minReplicas": 1, "numOfHosts": 2});
    site.submit(autoscaling_cluster(site, hosts, json!({})));
    let left = survivors_of_preemption(site, 5, json!({}));
    assert_eq!(
        [count_with("head", &left), count_with("worker", &left)],
        [1, 2],
        "{left:?}"
    );
    let running = site.running("worker");
    let kept = running
        .iter()
        .filter(|pod| left.contains(&name(pod).into()));
    let replicas: Vec<_> = kept
        .map(|pod| &pod["metadata"]["labels"]["ray.io/worker-group-replica-name"])
        .collect();
    assert_eq!(replicas[0], replicas[1]);
}

pub fn spark_loses_an_executor_and_keeps_its_driver(site: &Site) {
    site.serve_in_own_queue(&["spark"]);
    site.add_nodes(3, 1);
    // In a flat group the victim is chosen by chance, so one round would prove little.
    for round in 0..3 {
        let submit = |name: &str, role: &str| {
            let labels =
                json!({"spark-app-selector": format!("spark-{round}"), "spark-role": role});
            site.submit(POD.named(
                name,
                with(site.template(1), json!({"metadata": {"labels": labels}})),
            ))
        };
        submit("driver", "driver");
        site.await_running("driver", 1);
        // A pod's age counts in whole seconds.
        std::thread::sleep(Duration::from_secs(1));
        submit("executor-1", "executor");
        submit("executor-2", "executor");
        let left = survivors_of_preemption(site, 3, json!({}));
        assert_eq!(count_with("driver", &left), 1, "round {round}: {left:?}");
        site.space
            .list(POD)
            .iter()
            .for_each(|pod| site.space.delete(pod));
        site.space.await_pods(0);
    }
}

pub fn an_elastic_job_keeps_its_first_worker(site: &Site) {
    site.serve_in_own_queue(&["pytorchjob"]);
    site.add_nodes(4, 1);
    site.submit(job_of_elastic_workers(site));
    let left = survivors_of_preemption(site, 4, json!({}));
    assert!(
        left.len() >= 2 && count_with("worker-0", &left) == 1,
        "{left:?}"
    );
}

/// Starts a cluster whose head has the only node that the returned patch lets an urgent pod use.
fn start_with_head_in_the_way(site: &Site, head: Value, in_queue: Value) -> Value {
    site.serve_in_own_queue(&["ray"]);
    site.add_nodes(5, 1);
    site.submit(with(
        autoscaling_cluster(site, three_spare_workers(), head),
        in_queue,
    ));
    site.await_running("ray", 5);
    let node = &site.running("head")[0]["spec"]["nodeName"];
    json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}})
}

pub fn pod_by_pod_preemption_ignores_roles(site: &Site) {
    let on_its_node = start_with_head_in_the_way(site, json!({}), json!({}));
    let left = survivors_of_preemption(site, 5, on_its_node);
    assert_eq!(count_with("head", &left), 0, "{left:?}");
}

pub fn pod_by_pod_preemption_spares_a_head_that_is_not_preemptable(site: &Site) {
    let head = annotations(json!({"volcano.sh/preemptable": "false"}));
    let on_its_node = start_with_head_in_the_way(site, head, json!({}));
    let pod = with(
        site.template(1),
        json!({"spec": {"priorityClassName": "urgent"}}),
    );
    site.submit(POD.named("picky", with(pod, on_its_node)));
    assert_eq!(site.scheduled_of("picky", 1), 0);
    site.space.delete(&site.live("picky")[0]);
    let left = survivors_of_preemption(site, 5, json!({}));
    assert_eq!([count_with("head", &left), left.len()], [1, 4], "{left:?}");
}

pub fn pod_by_pod_reclaim_ignores_roles(site: &Site) {
    let deserving = |suffix: &str, gpus: u64| {
        let spec = json!({"reclaimable": true, "deserved": {"cpu": gpus.to_string(), GPU: gpus.to_string()}});
        annotations(json!({keys::QUEUE: site.add_queue_with(suffix, spec)}))
    };
    let (borrower, owner) = (deserving("-borrower", 2), deserving("-owner", 3));
    let on_its_node = start_with_head_in_the_way(site, json!({}), borrower);
    let left = survivors_of_preemption(site, 5, with(on_its_node, owner));
    assert_eq!(count_with("head", &left), 0, "{left:?}");
}
