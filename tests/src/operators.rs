//! Makes a workload's pods with the labels and owners that its operator gives them.

use crate::objects::{JOB, Kind, POD, name, owned_by, with};
use crate::{Space, cluster, read_yaml};
use serde_json::{Value, json};

pub const KINDS: [Kind<'_>; 21] = [
    Kind("jobset.x-k8s.io/v1alpha2", "JobSet"),
    Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"),
    Kind("kubeflow.org/v1", "PyTorchJob"),
    Kind("kubeflow.org/v1", "TFJob"),
    Kind("kubeflow.org/v1", "XGBoostJob"),
    Kind("kubeflow.org/v1", "JAXJob"),
    Kind("kubeflow.org/v1", "PaddleJob"),
    Kind("kubeflow.org/v1", "MPIJob"),
    Kind("kubeflow.org/v2beta1", "MPIJob"),
    Kind("ray.io/v1", "RayCluster"),
    Kind("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
    Kind("example.com/v1", "Simulation"),
    Kind("ray.io/v1", "RayJob"),
    Kind("ray.io/v1", "RayService"),
    Kind("trainer.kubeflow.org/v1alpha1", "TrainJob"),
    Kind("flink.apache.org/v1beta1", "FlinkDeployment"),
    Kind("argoproj.io/v1alpha1", "Workflow"),
    Kind("argoproj.io/v1alpha1", "Rollout"),
    Kind("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet"),
    Kind("scheduler.grove.io/v1alpha1", "PodGang"),
    Kind("grove.io/v1alpha1", "PodCliqueSet"),
];

/// Installs a CRD for each of [`KINDS`], and returns Helm values that switch all their rules on.
pub fn all_rules() -> Value {
    KINDS.iter().for_each(|kind| {
        cluster().define(
            *kind,
            "Namespaced",
            if kind.1 == "MPIJob" {
                &["v1", "v2beta1"]
            } else {
                &[]
            },
        )
    });
    json!({"config": read_yaml("config/workloads.yaml")[0]})
}

/// Returns the first object of `config/examples/NAME.yaml`, changed to use the namespace's scheduler.
pub fn example(space: &Space, name: &str) -> Value {
    let text = read_yaml(&format!("config/examples/{name}.yaml"))[0].to_string();
    serde_json::from_str(&text.replace(
        "\"volcano\"",
        &format!("\"{}\"", space.format.info().default_scheduler),
    ))
    .unwrap()
}

/// Creates the pods that exist before any is scheduled. It does nothing for a kind whose real controller runs here.
pub fn operate(space: &Space, workload: &Value) {
    let spec = &workload["spec"];
    let own_name = name(workload);
    let count = |value: &Value| value.as_u64().unwrap_or(1);
    let pods = |role: &str, count: u64, template: &Value, labels: Value, owner: &Value| {
        for number in 0..count {
            let pod = with(
                POD.named(
                    &format!("{own_name}-{role}-{number}").to_lowercase(),
                    template.clone(),
                ),
                owned_by(owner),
            );
            let mut labels = labels.clone();
            if labels["training.kubeflow.org/replica-type"].is_string() {
                labels["training.kubeflow.org/replica-index"] = number.to_string().into();
            }
            space.create(with(pod, json!({"metadata": {"labels": labels}})));
        }
    };
    let job = |role: &str, job: &Value, labels: Value| {
        let labelled = json!({"spec": {"template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never"}}}});
        space.create(with(
            with(
                JOB.named(&format!("{own_name}-{role}"), job.clone()),
                owned_by(workload),
            ),
            labelled,
        ));
    };
    match Kind::of(workload) {
        Kind(_, "JobSet") => {
            let is_staged = spec["startupPolicy"]["startupPolicyOrder"] == "InOrder";
            for each in spec["replicatedJobs"]
                .as_array()
                .unwrap()
                .iter()
                .take(if is_staged { 1 } else { usize::MAX })
            {
                let labels = json!({"jobset.sigs.k8s.io/jobset-name": own_name, "jobset.sigs.k8s.io/replicatedjob-name": each["name"]});
                for number in 0..count(&each["replicas"]) {
                    job(
                        &format!("{}-{number}", each["name"].as_str().unwrap()),
                        &each["template"],
                        labels.clone(),
                    );
                }
            }
        }
        Kind(_, "LeaderWorkerSet") => {
            let group = &spec["leaderWorkerTemplate"];
            let size = if spec["startupPolicy"] == "LeaderReady" {
                1
            } else {
                count(&group["size"])
            };
            for (replica, worker) in (0..count(&spec["replicas"]))
                .flat_map(|replica| (0..size).map(move |worker| (replica, worker)))
            {
                let labels = json!({
                    "leaderworkerset.sigs.k8s.io/name": own_name, "leaderworkerset.sigs.k8s.io/template-revision-hash": "a",
                    "leaderworkerset.sigs.k8s.io/group-index": replica.to_string(),
                    "leaderworkerset.sigs.k8s.io/worker-index": worker.to_string(),
                });
                let template = &group[if worker == 0 {
                    "leaderTemplate"
                } else {
                    "workerTemplate"
                }];
                pods(
                    &format!("{replica}-{worker}"),
                    1,
                    template,
                    labels,
                    workload,
                );
            }
        }
        Kind(_, "DisaggregatedSet") => {
            for role in spec["roles"].as_array().unwrap() {
                let group = &role["spec"]["leaderWorkerTemplate"];
                let size = count(&group["size"]);
                for index in 0..count(&role["spec"]["replicas"]) * size {
                    let labels = json!({
                        "disaggregatedset.x-k8s.io/name": own_name, "disaggregatedset.x-k8s.io/role": role["name"],
                        "disaggregatedset.x-k8s.io/slice": "0", "disaggregatedset.x-k8s.io/revision": "a",
                        "leaderworkerset.sigs.k8s.io/group-index": (index / size).to_string(),
                        "leaderworkerset.sigs.k8s.io/worker-index": (index % size).to_string(),
                    });
                    let name = format!("{}-{index}", role["name"].as_str().unwrap());
                    pods(&name, 1, &group["workerTemplate"], labels, workload);
                }
            }
        }
        Kind("kubeflow.org/v2beta1", _) => {
            let labels = |role: &str| {
                json!({
                    "training.kubeflow.org/operator-name": "mpi-operator", "training.kubeflow.org/job-name": own_name,
                    "training.kubeflow.org/job-role": role,
                })
            };
            let launcher = &spec["mpiReplicaSpecs"]["Launcher"];
            let workers = &spec["mpiReplicaSpecs"]["Worker"];
            pods(
                "worker",
                count(&workers["replicas"]),
                &workers["template"],
                labels("worker"),
                workload,
            );
            if spec["launcherCreationPolicy"] != "WaitForWorkersReady" {
                job(
                    "launcher",
                    &json!({"spec": {"template": launcher["template"]}}),
                    labels("launcher"),
                );
            }
        }
        Kind("kubeflow.org/v1", kind) => {
            let (_, roles) = spec
                .as_object()
                .unwrap()
                .iter()
                .find(|(key, _)| key.ends_with("ReplicaSpecs"))
                .unwrap();
            for (role, each) in roles.as_object().unwrap() {
                let labels = json!({
                    "training.kubeflow.org/operator-name": format!("{}-controller", kind.to_lowercase()),
                    "training.kubeflow.org/job-name": own_name, "training.kubeflow.org/replica-type": role.to_lowercase(),
                });
                pods(
                    role,
                    count(&each["replicas"]),
                    &each["template"],
                    labels,
                    workload,
                );
            }
        }
        Kind(_, "RayCluster") => {
            let labels = |group: &Value| json!({"ray.io/cluster": own_name, "ray.io/group": group});
            let sized = |name: &str, cpu: &str, memory: &str| json!({"name": name, "image": "ray", "resources": {"limits": {"cpu": cpu, "memory": memory}}});
            let mut head = spec["headGroupSpec"]["template"].clone();
            if spec["enableInTreeAutoscaling"] == true {
                let containers = head["spec"]["containers"].as_array_mut().unwrap();
                containers.push(sized("autoscaler", "500m", "512Mi"));
            }
            let waits_for_head =
                json!({"spec": {"initContainers": [sized("wait-gcs-ready", "200m", "256Mi")]}});
            pods("head", 1, &head, labels(&json!("headgroup")), workload);
            for group in spec["workerGroupSpecs"].as_array().unwrap() {
                pods(
                    group["groupName"].as_str().unwrap(),
                    count(&group["replicas"]),
                    &with(group["template"].clone(), waits_for_head.clone()),
                    labels(&group["groupName"]),
                    workload,
                );
            }
        }
        Kind(_, "Simulation") => {
            for (role, count) in [("coordinator", 1), ("solver", count(&spec["solvers"]))] {
                pods(
                    role,
                    count,
                    &spec[role],
                    json!({"example.com/role": role}),
                    workload,
                );
            }
        }
        _ => {}
    }
}
