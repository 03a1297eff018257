//! `partialGangTimeout`: which gangs give their nodes up after a loss, and whether their workloads survive that.

use crate::site::Site;
use crate::stand_ins::EXIT_CODE;
use crate::workloads::*;
use http::Method;
use podgroup_e2e::objects::{
    DEPLOYMENT, Kind, STATEFUL_SET, annotations, gang, name, template, url, with,
};
use podgroup_e2e::{cluster, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

const RESTART_POLICIES: [Option<&str>; 5] = [
    None,
    Some("Always"),
    Some("OnFailure"),
    Some("Never"),
    Some("ExitCode"),
];

fn serve(site: &Site, workloads: &[&str]) {
    site.serve_config(json!({"workloads": workloads, "partialGangTimeout": "2s"}));
}

/// Waits until this many pods run, and every gang among them is recorded as whole. Returns the pods.
fn run_whole(site: &Site, count: usize) -> Vec<Value> {
    site.await_running("", count);
    until("each gang is recorded as whole", || {
        let groups = site.space.list(site.space.groups());
        let is_recorded =
            |group: &Value| group["metadata"]["annotations"][keys::RAN_WHOLE].is_string();
        groups
            .iter()
            .all(|group| is_recorded(group) || !name(group).starts_with("podgroup-"))
    });
    site.running("")
}

fn has_failed(site: &Site, workload: &Value) -> bool {
    let now = site.space.get(Kind::of(workload), name(workload)).unwrap();
    let mut conditions = now["status"]["conditions"].as_array().into_iter().flatten();
    now["status"]["jobDeploymentStatus"] == "Failed"
        || conditions
            .any(|condition| condition["type"] == "Failed" && condition["status"] == "True")
}

fn evict_by_hand(pod: &Value) {
    let eviction = Kind("policy/v1", "Eviction").named(name(pod), json!({}));
    cluster()
        .send(Method::POST, &(url(pod) + "/eviction"), &eviction)
        .unwrap();
}

/// Runs a workload on a full cluster, and takes the node of its last pod away.
fn frees_its_gpus_and_comes_back_whole(site: &Site, workload: Value, pods: usize, gpus: usize) {
    site.add_nodes(gpus, 1);
    let workload = site.submit(workload);
    let first_pods = run_whole(site, pods);
    site.lose_node_of(first_pods.last().unwrap());
    until("the gang has left its nodes", || {
        site.survivors(&first_pods).is_empty()
    });
    site.starts_whole_with_one_more_gpu("", pods);
    assert!(!has_failed(site, &workload));
}

pub fn a_job_comes_back_whole(site: &Site) {
    serve(site, &[]);
    frees_its_gpus_and_comes_back_whole(site, gang_job(site, "train", 3), 3, 3);
}

fn service(site: &Site, kind: Kind<'_>, spec: Value) -> Value {
    let rest = with(
        with(gang(3), template(site.template(1))),
        json!({"spec": spec}),
    );
    site.space.workload(kind, "serve", 3, rest)
}

pub fn a_deployment_comes_back_whole(site: &Site) {
    serve(site, &[]);
    frees_its_gpus_and_comes_back_whole(site, service(site, DEPLOYMENT, json!({})), 3, 3);
}

pub fn a_jobset_comes_back_whole(site: &Site) {
    serve(site, &["jobset"]);
    let jobs = [
        replicated_job(site, "a", 1, 1),
        replicated_job(site, "b", 2, 1),
    ];
    frees_its_gpus_and_comes_back_whole(site, jobset(&jobs), 3, 3);
}

fn replica_comes_back_whole(site: &Site, restart_policy: &str) {
    serve(site, &["leaderworkerset"]);
    let policy = json!({"spec": {"leaderWorkerTemplate": {"restartPolicy": restart_policy}}});
    frees_its_gpus_and_comes_back_whole(site, with(leader_worker_set(site, 1, 3), policy), 3, 3);
}

pub fn a_replica_without_a_restart_policy_comes_back_whole(site: &Site) {
    replica_comes_back_whole(site, "None");
}

pub fn a_replica_that_restarts_itself_comes_back_whole(site: &Site) {
    replica_comes_back_whole(site, "RecreateGroupOnPodRestart");
}

fn mpi_job_comes_back_whole(site: &Site, restart_policy: &str) {
    serve(site, &["mpi"]);
    let policy = json!({"restartPolicy": restart_policy});
    let policies = json!({"spec": {"mpiReplicaSpecs": {"Launcher": policy, "Worker": policy}}});
    frees_its_gpus_and_comes_back_whole(site, with(mpi_job(site), policies), 5, 4);
}

pub fn an_mpi_job_that_restarts_containers_comes_back_whole(site: &Site) {
    mpi_job_comes_back_whole(site, "OnFailure");
}

pub fn an_mpi_job_that_never_restarts_containers_comes_back_whole(site: &Site) {
    mpi_job_comes_back_whole(site, "Never");
}

fn fixed_ray_cluster(site: &Site, workers: u64) -> Value {
    let group = worker_group(
        site,
        "worker",
        1,
        json!({"replicas": workers, "minReplicas": 1}),
    );
    with(
        ray_cluster(site, &[group]),
        json!({"spec": {"enableInTreeAutoscaling": false}}),
    )
}

pub fn a_ray_cluster_comes_back_whole(site: &Site) {
    serve(site, &["ray"]);
    frees_its_gpus_and_comes_back_whole(site, fixed_ray_cluster(site, 2), 3, 2);
}

pub fn a_ray_cluster_that_outgrows_the_free_gpus_is_spared(site: &Site) {
    serve(site, &["ray"]);
    site.add_nodes(3, 1);
    let ray = site.submit(fixed_ray_cluster(site, 2));
    let pods = run_whole(site, 3);
    site.space
        .patch(&ray, json!({"spec": fixed_ray_cluster(site, 4)["spec"]}));
    site.space.await_pods(5);
    site.keeps_running(&pods);
}

pub fn a_stateful_set_whose_new_template_fits_nowhere_is_spared(site: &Site) {
    serve(site, &[]);
    site.add_nodes(3, 1);
    let set = site.submit(service(
        site,
        STATEFUL_SET,
        json!({"podManagementPolicy": "Parallel"}),
    ));
    let pods = run_whole(site, 3);
    site.space.patch(&set, template(site.template(2)));
    until("the rollout has begun", || site.survivors(&pods).len() == 2);
    site.keeps_running(&pods[..2]);
}

pub fn a_leader_whose_workers_fit_nowhere_is_spared(site: &Site) {
    serve(site, &["leaderworkerset"]);
    site.add_nodes(3, 1);
    let leader_first = json!({"spec": {"startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"restartPolicy": "None"}}});
    site.submit(with(leader_worker_set(site, 1, 3), leader_first));
    let pods = run_whole(site, 3);
    site.lose_node_of(&pods[2]);
    site.keeps_running(&pods[..2]);
}

pub fn a_rayjob_is_spared_and_would_have_failed(site: &Site) {
    serve(site, &["ray"]);
    site.add_nodes(2, 1);
    let spec = json!({"entrypoint": "train", "submissionMode": "SidecarMode", "rayClusterSpec": fixed_ray_cluster(site, 2)["spec"]});
    let job = site.submit(Kind("ray.io/v1", "RayJob").named("job", json!({"spec": spec})));
    let pods = run_whole(site, 3);
    until("the job runs", || {
        site.space.get(Kind::of(&job), "job").unwrap()["status"]["jobDeploymentStatus"] == "Running"
    });
    site.lose_node_of(&pods[2]);
    site.keeps_running(&pods[..2]);
    assert!(!has_failed(site, &job));

    pods[..2].iter().for_each(evict_by_hand);
    until("the job has failed", || has_failed(site, &job));
}

/// Returns a job of two pods, whose containers exit with 1 when they are stopped.
fn job_with_policy(site: &Site, kind: &str, restart_policy: Option<&str>) -> Value {
    let roles: &[_] = match kind {
        "JAXJob" => &[("Worker", 2, 1)],
        "MPIJob" => &[("Launcher", 1, 1), ("Worker", 1, 1)],
        "TFJob" => &[("Chief", 1, 1), ("Worker", 1, 1)],
        _ => &[("Master", 1, 1), ("Worker", 1, 1)],
    };
    let mut job = kubeflow_job(site, kind, roles);
    let policy_name = restart_policy.unwrap_or("default");
    job["metadata"]["name"] = format!("{kind}-{policy_name}").to_lowercase().into();
    let fields = job["spec"].as_object_mut().unwrap().values_mut();
    for role in fields.flat_map(|roles| roles.as_object_mut().unwrap().values_mut()) {
        let pods = annotations(json!({EXIT_CODE: "1"}));
        *role = with(
            role.take(),
            json!({"restartPolicy": restart_policy, "template": pods}),
        );
    }
    job
}

/// Lets each job lose its second pod. Checks that the controller evicts just the `expected` jobs, and that they run again.
/// Then it evicts the other jobs itself, to show that each of those would have failed.
fn only_jobs_that_survive_are_evicted(site: &Site, jobs: Vec<Value>, expected: &[&str]) {
    let pods_of = |job: &Value| site.running(&format!("{}-", name(job)));
    site.add_nodes(1, 2 * jobs.len() as u64);
    let jobs: Vec<_> = jobs.into_iter().map(|job| site.submit(job)).collect();
    site.cordon_node_of(&run_whole(site, 2 * jobs.len())[0]);

    let (mut evicted, mut spared) = (Vec::new(), Vec::new());
    for job in &jobs {
        let pods = pods_of(job);
        // The operator must not see the lost pod both Running and deleted, which would fail some jobs by itself.
        site.space.set_phase(&pods[1], "Unknown");
        site.space.delete(&pods[1]);
        let outcome = if expected.contains(&name(job)) {
            &mut evicted
        } else {
            &mut spared
        };
        outcome.push(pods[0].clone());
    }
    assert_eq!(evicted.len(), expected.len());
    until("the jobs that survive it are evicted", || {
        site.survivors(&evicted).is_empty()
    });
    site.keeps_running(&spared);
    assert!(!jobs.iter().any(|job| has_failed(site, job)));

    spared.iter().for_each(evict_by_hand);
    let (survivors, others): (Vec<_>, Vec<_>) =
        jobs.iter().partition(|job| expected.contains(&name(job)));
    // Under a limit of 0, the operator fails a job only if it misses the pod while that is terminating.
    for job in others.into_iter().filter(|job| name(job) != "limit-0") {
        until(&format!("{} has failed", name(job)), || {
            has_failed(site, job)
        });
    }
    site.add_nodes(1, 2 * jobs.len() as u64);
    for job in survivors {
        until(&format!("{} runs again", name(job)), || {
            pods_of(job).len() == 2
        });
        assert!(!has_failed(site, job));
    }
}

pub fn a_training_job_is_evicted_only_if_it_survives(site: &Site) {
    serve(
        site,
        &["pytorchjob", "tfjob", "xgboostjob", "jaxjob", "paddlejob"],
    );
    let mut jobs = Vec::new();
    for kind in ["PyTorchJob", "TFJob", "XGBoostJob", "JAXJob", "PaddleJob"] {
        jobs.extend(RESTART_POLICIES.map(|policy| job_with_policy(site, kind, policy)));
    }
    for limit in [0, 1] {
        let limited = json!({"metadata": {"name": format!("limit-{limit}")}, "spec": {"runPolicy": {"backoffLimit": limit}}});
        jobs.push(with(job_with_policy(site, "PyTorchJob", None), limited));
    }
    let expected = [
        "pytorchjob-default",
        "pytorchjob-always",
        "pytorchjob-onfailure",
        "limit-1",
        "jaxjob-always",
        "jaxjob-onfailure",
        "paddlejob-default",
        "paddlejob-always",
        "paddlejob-onfailure",
    ];
    only_jobs_that_survive_are_evicted(site, jobs, &expected);
}

pub fn mpijob_v1_is_evicted_only_if_it_survives(site: &Site) {
    serve(site, &["mpijob-v1"]);
    let jobs = RESTART_POLICIES.map(|policy| job_with_policy(site, "MPIJob", policy));
    only_jobs_that_survive_are_evicted(site, jobs.into(), &["mpijob-exitcode"]);
}

pub fn a_container_that_exits_with_0_completes_its_index(site: &Site) {
    serve(site, &[]);
    site.add_nodes(2, 1);
    let clean_exit = template(annotations(json!({EXIT_CODE: "0"})));
    let indexed = json!({"spec": {"completionMode": "Indexed", "podReplacementPolicy": "Failed"}});
    let job = site.submit(with(with(gang_job(site, "train", 2), indexed), clean_exit));
    let pods = run_whole(site, 2);
    site.cordon_node_of(&pods[1]);
    crate::stand_ins::report_phase(&pods[1], "Failed");
    until("the evicted pod's index counts as complete", || {
        site.space.get(Kind::of(&job), "train").unwrap()["status"]["completedIndexes"] == "0"
    });
}
