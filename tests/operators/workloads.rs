//! The workloads that the tests submit. Each pod asks for one GPU, unless a parameter says otherwise.

use crate::site::Site;
use podgroup_e2e::objects::{JOB, Kind, gang, with};
use serde_json::{Value, json};

pub fn job_spec(site: &Site, pods: u64, gpus: u64) -> Value {
    let template = with(
        site.template(gpus),
        json!({"spec": {"restartPolicy": "Never"}}),
    );
    json!({"spec": {"parallelism": pods, "completions": pods, "template": template}})
}

pub fn gang_job(site: &Site, name: &str, pods: u64) -> Value {
    JOB.named(name, with(job_spec(site, pods, 1), gang(pods)))
}

pub fn replicated_job(site: &Site, name: &str, pods: u64, gpus: u64) -> Value {
    json!({"name": name, "replicas": 1, "template": job_spec(site, pods, gpus)})
}

pub fn jobset(replicated_jobs: &[Value]) -> Value {
    Kind("jobset.x-k8s.io/v1alpha2", "JobSet")
        .named("set", json!({"spec": {"replicatedJobs": replicated_jobs}}))
}

/// Two initializers without a GPU, and then four trainers.
pub fn staged_jobset(site: &Site) -> Value {
    let after_init = json!({"dependsOn": [{"name": "init", "status": "Complete"}]});
    jobset(&[
        replicated_job(site, "init", 2, 0),
        with(replicated_job(site, "train", 4, 1), after_init),
    ])
}

pub fn leader_worker_set(site: &Site, replicas: u64, size: u64) -> Value {
    let group = json!({"size": size, "workerTemplate": site.template(1)});
    Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet").named(
        "llm",
        json!({"spec": {"replicas": replicas, "leaderWorkerTemplate": group}}),
    )
}

/// Returns a job of the training operator. Each role has a name, its replicas, and each pod's GPUs.
pub fn kubeflow_job(site: &Site, kind: &str, roles: &[(&str, u64, u64)]) -> Value {
    let (field, container) = match kind {
        "PyTorchJob" => ("pytorchReplicaSpecs", "pytorch"),
        "TFJob" => ("tfReplicaSpecs", "tensorflow"),
        "XGBoostJob" => ("xgbReplicaSpecs", "xgboost"),
        "JAXJob" => ("jaxReplicaSpecs", "jax"),
        "PaddleJob" => ("paddleReplicaSpecs", "paddle"),
        _ => ("mpiReplicaSpecs", "mpi"),
    };
    let mut job = Kind("kubeflow.org/v1", kind).named("train", json!({}));
    for &(role, replicas, gpus) in roles {
        let mut template = site.template(gpus);
        template["spec"]["containers"][0]["name"] = container.into();
        job["spec"][field][role] =
            json!({"replicas": replicas, "restartPolicy": "OnFailure", "template": template});
    }
    job
}

/// A launcher without a GPU, and four workers.
pub fn mpi_job(site: &Site) -> Value {
    let job = kubeflow_job(site, "MPIJob", &[("Launcher", 1, 0), ("Worker", 4, 1)]);
    with(job, json!({"apiVersion": "kubeflow.org/v2beta1"}))
}

pub fn worker_group(site: &Site, name: &str, gpus: u64, fields: Value) -> Value {
    with(
        json!({"groupName": name, "maxReplicas": 8, "template": site.template(gpus)}),
        fields,
    )
}

/// An autoscaling cluster whose head has no GPU.
pub fn ray_cluster(site: &Site, worker_groups: &[Value]) -> Value {
    Kind("ray.io/v1", "RayCluster").named(
        "ray",
        json!({"spec": {
            "enableInTreeAutoscaling": true,
            "headGroupSpec": {"template": site.template(0)},
            "workerGroupSpecs": worker_groups,
        }}),
    )
}

/// Four workers without a master, of which the job needs two.
pub fn job_of_elastic_workers(site: &Site) -> Value {
    let policy = json!({"rdzvBackend": "c10d", "minReplicas": 2, "maxReplicas": 4});
    with(
        kubeflow_job(site, "PyTorchJob", &[("Worker", 4, 1)]),
        json!({"spec": {"elasticPolicy": policy}}),
    )
}

/// Creates a runtime, and returns a TrainJob that uses it.
pub fn train_job(site: &Site, nodes: u64) -> Value {
    let mut pod = site.template(1);
    pod["spec"]["containers"][0]["name"] = "node".into();
    let job = json!({"metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}, "spec": {"template": pod}});
    site.submit(
        Kind("trainer.kubeflow.org/v1alpha1", "TrainingRuntime").named(
            "plain",
            json!({"spec": {
                "mlPolicy": {"numNodes": 1},
                "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
            }}),
        ),
    );
    let spec = json!({"runtimeRef": {"name": "plain", "kind": "TrainingRuntime"}, "trainer": {"numNodes": nodes}});
    Kind("trainer.kubeflow.org/v1alpha1", "TrainJob").named("tune", json!({"spec": spec}))
}

/// Grove's two cliques have `replicas` pods each, and need two.
pub fn pod_clique_set(site: &Site, replicas: u64) -> Value {
    let clique = |name| json!({"name": name, "spec": {"roleName": name, "replicas": replicas, "minAvailable": 2, "podSpec": site.template(1)["spec"]}});
    let template = json!({"cliques": [clique("prefill"), clique("decode")]});
    Kind("grove.io/v1alpha1", "PodCliqueSet").named(
        "llm",
        json!({"spec": {"replicas": 1, "template": template}}),
    )
}
