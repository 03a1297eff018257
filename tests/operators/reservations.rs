//! What a gang holds of its queue, before and after it runs.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use serde_json::json;

pub fn leaders_leave_room_for_their_workers(site: &Site) {
    site.serve(&["leaderworkerset"]);
    site.add_nodes(3, 1);
    let leader_first = json!({"spec": {"startupPolicy": "LeaderReady"}});
    site.submit(with(
        with(leader_worker_set(site, 2, 3), leader_first),
        site.add_queue(3),
    ));
    until("one replica runs whole", || {
        ["llm-0", "llm-1"]
            .iter()
            .any(|replica| site.running(replica).len() == 3)
    });
}

pub fn a_gang_too_large_for_its_queue_does_not_block_it(site: &Site) {
    site.serve(&["leaderworkerset"]);
    site.add_nodes(6, 1);
    let in_queue = site.add_queue(3);
    let small_leader =
        json!({"spec": {"leaderWorkerTemplate": {"leaderTemplate": site.template(0)}}});
    site.submit(with(
        with(leader_worker_set(site, 3, 5), small_leader),
        in_queue.clone(),
    ));
    assert_eq!(site.scheduled_of("llm", 15), 0);
    site.submit(with(gang_job(site, "small", 1), in_queue));
    site.await_running("small", 1);
}

pub fn a_finished_job_frees_its_queue(site: &Site) {
    // The group outlasts the test, so only giving up its reservation can free the queue.
    site.serve_with(json!({"config": {"workloads": ["mpi"], "idleGroupTTL": "1h"}}));
    site.add_nodes(8, 1);
    let in_queue = site.add_queue(4);
    let cleans_up = json!({"spec": {"runPolicy": {"cleanPodPolicy": "Running"}}});
    site.submit(with(with(mpi_job(site), cleans_up), in_queue.clone()));
    site.await_running("train", 5);
    site.finish("launcher", "Succeeded");
    assert_eq!(site.scheduled_of("train", 0), 0);
    site.submit(with(gang_job(site, "next", 4), in_queue));
    site.await_running("next", 4);
}

pub fn a_deleted_ray_cluster_frees_its_queue_for_its_clean_up(site: &Site) {
    // The group outlasts the test unless the controller sees that the cluster will get no more pods.
    site.serve_with(json!({"config": {"workloads": ["ray"], "idleGroupTTL": "1h"}}));
    site.add_nodes(1, 1);
    let queue = site.add_queue_with("", json!({"capability": {"cpu": "2"}}));
    let workers = worker_group(site, "cpu", 0, json!({"replicas": 1, "minReplicas": 1}));
    let cluster = site.submit(with(ray_cluster(site, &[workers]), json!({
        "metadata": {"labels": {"volcano.sh/queue-name": queue}},
        "spec": {"enableInTreeAutoscaling": false, "gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}},
    })));
    site.await_running("ray", 2);
    site.space.delete(&cluster);
    site.await_running("redis-cleanup", 1);
}
