//! Gives the same manifests to KAI's own pod-grouper and to the controller, and compares which pods get nodes.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::{
    DEPLOYMENT, JOB, Kind, POD, STATEFUL_SET, annotations, template, with,
};
use podgroup_e2e::{in_repository, read_yaml};
use serde_json::{Value, json};

struct Case {
    /// The row's text in `docs/reference/kai.md`.
    name: &'static str,
    /// The number of one-GPU nodes in each rack.
    racks: &'static [usize],
    /// How many pods there are before any has a node.
    pods: usize,
    workload: fn(&Site) -> Value,
}

const fn case(
    name: &'static str,
    racks: &'static [usize],
    pods: usize,
    workload: fn(&Site) -> Value,
) -> Case {
    Case {
        name,
        racks,
        pods,
        workload,
    }
}

fn in_pairs() -> Value {
    annotations(json!({
        "kai.scheduler/topology": "racks",
        "kai.scheduler/segment-size": "2",
        "kai.scheduler/segment-topology-required-placement": "example.com/rack",
    }))
}

fn pytorch_in_pairs(site: &Site) -> Value {
    let job = kubeflow_job(site, "PyTorchJob", &[("Master", 1, 0), ("Worker", 4, 1)]);
    with(
        job,
        json!({"spec": {"pytorchReplicaSpecs": {"Worker": {"template": in_pairs()}}}}),
    )
}

fn leaders_in_pairs(site: &Site) -> Value {
    with(
        leader_worker_set(site, 1, 4),
        json!({"spec": {"leaderWorkerTemplate": {"workerTemplate": in_pairs()}}}),
    )
}

fn four_replicas(site: &Site, kind: Kind<'_>, spec: Value) -> Value {
    site.space
        .workload(kind, "serve", 4, with(template(site.template(1)), spec))
}

fn ray_hosts(site: &Site, min_replicas: u64) -> Value {
    ray_cluster(
        site,
        &[worker_group(
            site,
            "gpu",
            1,
            json!({"replicas": 2, "minReplicas": min_replicas, "numOfHosts": 2}),
        )],
    )
}

fn cron_job(site: &Site) -> Value {
    let cron_job = site.submit(Kind("batch/v1", "CronJob").named("nightly", json!({"spec": {"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": job_spec(site, 4, 1)}})));
    JOB.named(
        "nightly-1",
        with(
            job_spec(site, 4, 1),
            podgroup_e2e::objects::owned_by(&cron_job),
        ),
    )
}

fn ray_job(site: &Site) -> Value {
    let spec = json!({"entrypoint": "true", "submissionMode": "HTTPMode", "rayClusterSpec": ray_hosts(site, 2)["spec"]});
    Kind("ray.io/v1", "RayJob").named("tune", json!({"spec": spec}))
}

fn workflow(site: &Site) -> Value {
    let pod = site.template(1)["spec"].take();
    let step = |name| json!({"name": name, "template": "work"});
    let work = json!({"name": "work", "container": with(pod["containers"][0].clone(), json!({"command": ["true"]}))});
    let templates = json!([{"name": "all", "steps": [[step("a"), step("b")]]}, work]);
    let spec = json!({"entrypoint": "all", "schedulerName": pod["schedulerName"], "nodeSelector": pod["nodeSelector"], "templates": templates});
    Kind("argoproj.io/v1alpha1", "Workflow").named("flow", json!({"spec": spec}))
}

const CASES: &[Case] = &[
    case("A pod", &[1], 1, |site| POD.named("lone", site.template(1))),
    case("A Job of 4", &[3], 4, |site| {
        JOB.named("train", job_spec(site, 4, 1))
    }),
    case(
        "The same, with `batch-min-member: \"4\"`",
        &[3],
        4,
        |site| {
            JOB.named(
                "train",
                with(
                    job_spec(site, 4, 1),
                    annotations(json!({"kai.scheduler/batch-min-member": "4"})),
                ),
            )
        },
    ),
    case("A CronJob's Job of 4", &[3], 4, cron_job),
    case("A Deployment of 4", &[3], 4, |site| {
        four_replicas(site, DEPLOYMENT, json!({}))
    }),
    case("A `Parallel` StatefulSet of 4", &[3], 4, |site| {
        four_replicas(
            site,
            STATEFUL_SET,
            json!({"spec": {"podManagementPolicy": "Parallel"}}),
        )
    }),
    case("A JobSet with two Jobs of 2", &[3], 4, |site| {
        jobset(&["a", "b"].map(|name| replicated_job(site, name, 2, 1)))
    }),
    case("A TrainJob of 4", &[3], 4, |site| train_job(site, 4)),
    case(
        "A LeaderWorkerSet with two replicas of 2",
        &[3],
        4,
        |site| leader_worker_set(site, 2, 2),
    ),
    case(
        "One replica of 4, in segments of 2",
        &[3, 1],
        4,
        leaders_in_pairs,
    ),
    case("The same", &[3, 2], 4, leaders_in_pairs),
    case("A PyTorchJob of 4", &[3], 4, |site| {
        kubeflow_job(site, "PyTorchJob", &[("Master", 1, 1), ("Worker", 3, 1)])
    }),
    case(
        "One with 4 workers, in segments of 2",
        &[3, 1],
        5,
        pytorch_in_pairs,
    ),
    case("The same", &[3, 2], 5, pytorch_in_pairs),
    case(
        "An elastic one of 4 workers that needs 2",
        &[3],
        4,
        job_of_elastic_workers,
    ),
    case("A TFJob of 4", &[3], 4, |site| {
        kubeflow_job(site, "TFJob", &[("PS", 1, 1), ("Worker", 3, 1)])
    }),
    case(
        "One with 2 parameter servers and `minAvailable: 1`",
        &[1],
        4,
        |site| {
            let job = kubeflow_job(site, "TFJob", &[("PS", 2, 1), ("Worker", 2, 1)]);
            with(
                job,
                json!({"spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": 1}}}}),
            )
        },
    ),
    case("An XGBoostJob of 4", &[3], 4, |site| {
        kubeflow_job(site, "XGBoostJob", &[("Master", 1, 1), ("Worker", 3, 1)])
    }),
    case("A JAXJob of 4", &[3], 4, |site| {
        kubeflow_job(site, "JAXJob", &[("Worker", 4, 1)])
    }),
    case("An MPIJob with 4 workers", &[3], 5, mpi_job),
    case(
        "A RayCluster that needs two replicas of 2",
        &[3],
        5,
        |site| ray_hosts(site, 2),
    ),
    case("One that needs only one of them", &[3], 5, |site| {
        ray_hosts(site, 1)
    }),
    case("A RayJob that needs two replicas of 2", &[3], 5, ray_job),
    case("A Workflow with two parallel steps", &[1], 2, workflow),
    case("A PodCliqueSet with two cliques of 2", &[3], 4, |site| {
        pod_clique_set(site, 2)
    }),
    case("The same", &[4], 4, |site| pod_clique_set(site, 2)),
];

fn scheduled_pods(case: &Case, is_left_to_grouper: bool) -> usize {
    let site = Site::new(&podgroup_formats::Kai);
    if is_left_to_grouper {
        let namespace = Kind("v1", "Namespace").named(&site.space.name, json!({}));
        site.space.patch(
            &namespace,
            json!({"metadata": {"labels": {"grouper": "kai"}}}),
        );
    } else {
        let mut workloads = read_yaml("config/workloads.yaml")[0]["workloads"].take();
        workloads
            .as_array_mut()
            .unwrap()
            .retain(|name| !matches!(name.as_str(), Some("spark" | "flink" | "argo-rollouts")));
        site.serve_config(json!({"workloads": workloads}));
    }
    for (rack, nodes) in ["a", "b"].iter().zip(case.racks) {
        site.add_rack(rack, *nodes);
    }
    site.submit((case.workload)(&site));
    site.scheduled_of("", case.pods);
    site.scheduled_of("", case.pods)
}

pub fn kais_grouper_differs_as_the_manual_says(_: &Site) {
    let mut table = "| Workload | GPUs in each rack | Pods | KAI's grouper | This controller |\n| --- | --- | --- | --- | --- |\n".to_owned();
    for cases in CASES.chunks(7) {
        std::thread::scope(|scope| {
            let start = |case| {
                [true, false].map(|is_left_to_grouper| {
                    scope.spawn(move || scheduled_pods(case, is_left_to_grouper))
                })
            };
            let runs: Vec<_> = cases.iter().map(start).collect();
            for (case, runs) in cases.iter().zip(runs) {
                let [theirs, ours] = runs.map(|run| {
                    run.join()
                        .map_or("a failure".into(), |pods| pods.to_string())
                });
                let racks: Vec<_> = case.racks.iter().map(usize::to_string).collect();
                table += &format!(
                    "| {} | {} | {} | {theirs} | {ours} |\n",
                    case.name,
                    racks.join(", "),
                    case.pods
                );
            }
        });
    }
    let manual = std::fs::read_to_string(in_repository("docs/reference/kai.md")).unwrap();
    assert!(
        manual.contains(&table),
        "docs/reference/kai.md needs this table:\n{table}"
    );
}
