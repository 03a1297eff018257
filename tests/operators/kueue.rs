//! Workloads that Kueue admits, preempts and admits again.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::nodes::GPU;
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use serde_json::{Value, json};

const API: &str = "kueue.x-k8s.io/v1beta2";

pub fn kueue_readmits_a_job_whole(site: &Site) {
    site.serve_in_own_queue(&[]);
    is_admitted_preempted_and_readmitted(site, gang_job(site, "train", 3), "train", 3);
}

pub fn kueue_readmits_a_jobset_whole(site: &Site) {
    site.serve_in_own_queue(&["jobset"]);
    let set = jobset(&[
        replicated_job(site, "lead", 1, 1),
        replicated_job(site, "work", 2, 1),
    ]);
    is_admitted_preempted_and_readmitted(site, set, "set-", 3);
}

pub fn kueue_readmits_a_rayjob_whole(site: &Site) {
    site.serve_in_own_queue(&["ray"]);
    let workers = worker_group(site, "gpu", 1, json!({"replicas": 3, "minReplicas": 3}));
    let cluster = with(
        ray_cluster(site, &[workers])["spec"].take(),
        json!({"enableInTreeAutoscaling": false}),
    );
    let spec = json!({"entrypoint": "python tune.py", "submissionMode": "SidecarMode", "shutdownAfterJobFinishes": true, "rayClusterSpec": cluster});
    let job = Kind("ray.io/v1", "RayJob").named("tune", json!({"spec": spec}));
    is_admitted_preempted_and_readmitted(site, job, "tune", 4);
}

/// The workload needs three GPUs, which is all the quota of Kueue's queue.
fn is_admitted_preempted_and_readmitted(site: &Site, workload: Value, part: &str, pods: usize) {
    let in_queue = add_queue(site, 3);
    site.add_nodes(2, 1);
    site.submit(with(workload, in_queue.clone()));
    site.starts_whole_with_one_more_gpu(part, pods);
    let with_gpu = site
        .running(part)
        .into_iter()
        .rfind(|pod| !name(pod).contains("head"));

    let is_urgent = template(json!({"spec": {"priorityClassName": "urgent"}}));
    site.submit(with(with(gang_job(site, "urgent", 3), is_urgent), in_queue));
    site.await_running("urgent", 3);
    until("the preempted workload has no group", || {
        site.space.list(site.space.groups()).len() == 1
    });

    site.cordon_node_of(&with_gpu.unwrap());
    site.finish("urgent", "Succeeded");
    site.starts_whole_with_one_more_gpu(part, pods);
}

/// Returns the patch that hands a workload to Kueue. Kueue's webhook would suspend it in the same way.
fn add_queue(site: &Site, gpus: u64) -> Value {
    let name = &site.space.name;
    let quotas = json!([{"name": "cpu", "nominalQuota": "100"}, {"name": "memory", "nominalQuota": "100Gi"}, {"name": GPU, "nominalQuota": gpus}]);
    site.add_to_cluster(Kind(API, "ResourceFlavor").named(name, json!({})));
    site.add_to_cluster(Kind(API, "ClusterQueue").named(name, json!({"spec": {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu", "memory", GPU], "flavors": [{"name": name, "resources": quotas}]}],
    }})));
    site.submit(Kind(API, "LocalQueue").named("team", json!({"spec": {"clusterQueue": name}})));
    json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}, "spec": {"suspend": true}})
}
