//! Gangs with roles, replicas and stages, made by their real operators.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use serde_json::json;

pub fn a_jobsets_second_stage_starts_whole(site: &Site) {
    site.serve(&["jobset"]);
    run_both_stages(site);
}

pub fn a_jobsets_second_stage_starts_whole_with_the_webhook(site: &Site) {
    site.serve_with(json!({"config": {"workloads": ["jobset"]}, "webhook": {"enabled": true}}));
    run_both_stages(site);
}

fn run_both_stages(site: &Site) {
    site.add_nodes(3, 1);
    site.submit(staged_jobset(site));
    site.await_running("init", 2);
    site.finish("init", "Succeeded");
    site.starts_whole_with_one_more_gpu("train", 4);
}

pub fn a_jobset_restarts_whole(site: &Site) {
    site.serve(&["jobset"]);
    site.add_nodes(4, 1);
    let jobs = with(
        replicated_job(site, "train", 2, 1),
        json!({"replicas": 2, "template": {"spec": {"backoffLimit": 0}}}),
    );
    site.submit(with(
        jobset(&[jobs]),
        json!({"spec": {"failurePolicy": {"maxRestarts": 1}}}),
    ));
    site.await_running("train", 4);
    let broken = &site.running("train")[0];
    site.cordon_node_of(broken);
    site.finish(name(broken), "Failed");
    until("only the second attempt's pods are live", || {
        let pods = site.live("train");
        pods.len() == 4
            && pods
                .iter()
                .all(|pod| pod["metadata"]["labels"]["jobset.sigs.k8s.io/restart-attempt"] == "1")
    });
    site.starts_whole_with_one_more_gpu("train", 4);
}

pub fn a_role_of_another_scheduler_is_not_waited_for(site: &Site) {
    site.serve(&["jobset"]);
    site.add_nodes(1, 1);
    let elsewhere =
        json!({"template": template(json!({"spec": {"schedulerName": "default-scheduler"}}))});
    site.submit(jobset(&[
        with(replicated_job(site, "driver", 1, 0), elsewhere),
        replicated_job(site, "train", 2, 1),
    ]));
    site.starts_whole_with_one_more_gpu("train", 2);
    site.space.await_warning("without the role \"driver\"");
}

pub fn leader_worker_replicas_start_whole(site: &Site) {
    site.serve(&["leaderworkerset"]);
    site.add_nodes(5, 1);
    site.submit(leader_worker_set(site, 2, 3));
    site.await_running("llm", 3);
    assert_eq!(site.scheduled_of("llm", 6), 3);
    site.add_nodes(1, 1);
    site.await_running("llm", 6);
}

pub fn a_replica_restarts_whole_after_a_clean_exit(site: &Site) {
    site.serve(&["leaderworkerset"]);
    site.add_nodes(2, 1);
    let worker = annotations(json!({crate::stand_ins::EXIT_CODE: "0"}));
    let group = json!({"spec": {"leaderWorkerTemplate": {"workerTemplate": worker}}});
    site.submit(with(leader_worker_set(site, 1, 2), group));
    site.await_running("llm", 2);
    let first_pods = site.running("llm");
    site.lose_node_of(&first_pods[0]);
    until("the replica has restarted", || {
        site.survivors(&first_pods).is_empty()
    });
    site.starts_whole_with_one_more_gpu("llm", 2);
}

pub fn the_training_operators_jobs_start_whole(site: &Site) {
    site.serve(&["kubeflow"]);
    site.add_nodes(2, 1);
    for (kind, roles) in [
        ("PyTorchJob", &[("Master", 1, 1), ("Worker", 2, 1)][..]),
        ("TFJob", &[("Chief", 1, 1), ("PS", 1, 1), ("Worker", 1, 1)]),
        ("XGBoostJob", &[("Master", 1, 1), ("Worker", 2, 1)]),
        ("JAXJob", &[("Worker", 3, 1)]),
        ("PaddleJob", &[("Master", 1, 1), ("Worker", 2, 1)]),
    ] {
        let job = site.submit(kubeflow_job(site, kind, roles));
        site.starts_whole_with_one_more_gpu("train", 3);
        site.cordon_node_of(&site.running("train")[0]);
        site.space.delete(&job);
        // The garbage collector may not know this kind yet.
        site.space
            .list(POD)
            .iter()
            .for_each(|pod| site.space.delete(pod));
        site.space
            .list(Kind("v1", "Service"))
            .iter()
            .for_each(|service| site.space.delete(service));
        until("the pods are gone", || site.space.list(POD).is_empty());
    }
}

pub fn mpijob_v1_starts_whole(site: &Site) {
    site.serve(&["kubeflow"]);
    site.add_nodes(1, 1);
    site.submit(kubeflow_job(
        site,
        "MPIJob",
        &[("Launcher", 1, 0), ("Worker", 2, 1)],
    ));
    site.starts_whole_with_one_more_gpu("train", 3);
}

pub fn an_elastic_job_waits_for_its_master(site: &Site) {
    site.serve(&["kubeflow"]);
    wait_for_master(site);
}

pub fn an_elastic_job_waits_for_its_master_with_the_webhook(site: &Site) {
    site.serve_with(json!({"config": {"workloads": ["kubeflow"]}, "webhook": {"enabled": true}}));
    wait_for_master(site);
}

fn wait_for_master(site: &Site) {
    site.add_nodes(2, 1);
    let job = kubeflow_job(site, "PyTorchJob", &[("Master", 1, 2), ("Worker", 4, 1)]);
    site.submit(with(
        job,
        json!({"spec": {"elasticPolicy": {"minReplicas": 2, "maxReplicas": 4}}}),
    ));
    assert_eq!(
        site.scheduled_of("train", 5),
        0,
        "workers started without their master"
    );
    site.add_nodes(1, 2);
    site.await_running("master", 1);
    site.await_running("worker", 2);
    site.keeps_running(&site.running("train"));
}

pub fn an_mpi_job_starts_whole(site: &Site) {
    site.serve(&["mpi"]);
    site.add_nodes(3, 1);
    site.submit(mpi_job(site));
    site.starts_whole_with_one_more_gpu("train", 5);
}

pub fn a_late_mpi_launcher_joins_its_workers(site: &Site) {
    site.serve(&["mpi"]);
    site.add_nodes(3, 1);
    let late = json!({"spec": {"launcherCreationPolicy": "WaitForWorkersReady"}});
    site.submit(with(with(mpi_job(site), late), site.add_queue(4)));
    site.starts_whole_with_one_more_gpu("worker", 4);
    site.await_running("launcher", 1);
}

pub fn a_ray_cluster_waits_for_each_groups_minimum(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(1, 1);
    site.submit(ray_cluster(
        site,
        &[
            worker_group(site, "cpu", 0, json!({"replicas": 4, "minReplicas": 0})),
            worker_group(site, "gpu", 1, json!({"replicas": 2, "minReplicas": 2})),
        ],
    ));
    site.starts_whole_with_one_more_gpu("ray", 7);
}

pub fn a_ray_cluster_starts_with_a_whole_replica(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(2, 1);
    let hosts = json!({"replicas": 2, "minReplicas": 1, "numOfHosts": 3});
    site.submit(ray_cluster(site, &[worker_group(site, "gpu", 1, hosts)]));
    assert_eq!(site.scheduled_of("ray", 7), 0);
    site.add_nodes(1, 1);
    site.await_running("worker", 3);
    let workers = site.running("worker");
    let mut replicas = workers
        .iter()
        .map(|pod| &pod["metadata"]["labels"]["ray.io/worker-group-replica-name"]);
    let first = replicas.next().unwrap();
    assert!(
        first.is_string() && replicas.all(|replica| replica == first),
        "the hosts are of different replicas"
    );
    site.keeps_running(&site.running("ray"));
}

pub fn a_ray_cluster_grows_by_whole_replicas(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(5, 1);
    let cluster_of = |replicas: u64| {
        let hosts = json!({"replicas": replicas, "minReplicas": 1, "numOfHosts": 3});
        ray_cluster(site, &[worker_group(site, "gpu", 1, hosts)])
    };
    let cluster = site.submit(cluster_of(1));
    site.await_running("worker", 3);
    site.space.patch(&cluster, cluster_of(2));
    assert_eq!(site.scheduled_of("worker", 6), 3);
    site.add_nodes(1, 1);
    site.await_running("worker", 6);
}

pub fn an_elastic_job_starts_with_its_first_worker(site: &Site) {
    site.serve(&["pytorchjob"]);
    site.submit(job_of_elastic_workers(site));
    assert_eq!(site.scheduled_of("worker", 4), 0);
    // The operator creates worker 0 again, which makes it the youngest.
    site.space.delete(&site.live("worker-0")[0]);
    assert_eq!(site.scheduled_of("worker", 4), 0);
    site.add_nodes(1, 2);
    site.await_running("worker", 2);
    assert_eq!(site.running("worker-0").len(), 1);
}

pub fn a_small_minimum_keeps_the_parameter_servers(site: &Site) {
    site.serve(&["tfjob"]);
    let job = kubeflow_job(
        site,
        "TFJob",
        &[("Chief", 1, 1), ("PS", 2, 1), ("Worker", 3, 1)],
    );
    site.submit(with(
        job,
        json!({"spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": 2}}}}),
    ));
    site.add_nodes(2, 1);
    assert_eq!(site.scheduled_of("train", 6), 0);
    site.add_nodes(1, 1);
    site.await_running("chief", 1);
    site.await_running("-ps-", 2);
}
