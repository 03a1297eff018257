//! Measures gangs that workload rules make. The benchmark creates the pods that the operators would.

use crate::Figures;
use crate::trial::{Trial, account, clear, launch, settle};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Space, cluster, in_parallel};
use serde_json::{Value, json};
use std::time::Instant;

pub const JOB_SET: Kind<'_> = Kind("jobset.x-k8s.io/v1alpha2", "JobSet");
pub const RAY_CLUSTER: Kind<'_> = Kind("ray.io/v1", "RayCluster");
const HOSTS_PER_REPLICA: usize = 4;

/// A settings file for the controller. `new` switches the `jobset` and `ray` rules on.
pub struct Settings(tempfile::NamedTempFile);

impl Settings {
    pub fn new() -> Self {
        Self::from_yaml("workloads: [jobset, ray]")
    }

    pub fn from_yaml(text: &str) -> Self {
        for kind in [JOB_SET, RAY_CLUSTER] {
            cluster().define(kind, "Namespaced", &[]);
        }
        let file = tempfile::NamedTempFile::new().expect("a temporary file can be made");
        std::fs::write(&file, text).expect("it can be written");
        Self(file)
    }

    pub fn flags(&self) -> [String; 1] {
        [format!("--config={}", self.0.path().display())]
    }
}

fn add_pod(space: &Space, number: usize, labels: Value, rest: Value) {
    space.create(space.pod(
        &format!("pod-{number}"),
        with(json!({"metadata": {"labels": labels}}), rest),
    ));
}

fn ray_cluster(space: &Space, name: &str, replicas: usize, hosts: usize) -> Value {
    let workers = json!({"groupName": "gpu", "replicas": replicas, "minReplicas": 1, "numOfHosts": hosts, "template": space.template(name)});
    let spec = json!({"enableInTreeAutoscaling": true, "headGroupSpec": {"template": space.template(name)}, "workerGroupSpecs": [workers]});
    space.create(RAY_CLUSTER.named(name, json!({"spec": spec})))
}

/// Half of the workloads are JobSets and half are RayClusters. Each has two roles of one pod.
pub fn many_gangs(command: &str, workloads: usize) -> Figures {
    measure(command, workloads * 2, |space| {
        in_parallel(workloads, |number| {
            let name = format!("gang-{number}");
            if number % 2 == 0 {
                let cluster = ray_cluster(space, &name, 1, 1);
                for (offset, role) in ["headgroup", "gpu"].into_iter().enumerate() {
                    add_pod(
                        space,
                        number * 2 + offset,
                        json!({"ray.io/group": role}),
                        owned_by(&cluster),
                    );
                }
                return;
            }
            let roles = ["leader", "worker"];
            let jobs = roles.map(|role| json!({"name": role, "template": {"spec": {"template": space.template(&name)}}}));
            space.create(JOB_SET.named(&name, json!({"spec": {"replicatedJobs": jobs}})));
            for (offset, role) in roles.into_iter().enumerate() {
                let labels = json!({"jobset.sigs.k8s.io/jobset-name": name, "jobset.sigs.k8s.io/replicatedjob-name": role});
                add_pod(space, number * 2 + offset, labels, json!({}));
            }
        });
    })
}

/// One RayCluster, whose workers form replicas of several hosts.
pub fn one_large_gang(command: &str, workers: usize) -> Figures {
    measure(command, workers + 1, |space| {
        let cluster = ray_cluster(
            space,
            "large",
            workers / HOSTS_PER_REPLICA,
            HOSTS_PER_REPLICA,
        );
        add_pod(
            space,
            workers,
            json!({"ray.io/group": "headgroup"}),
            owned_by(&cluster),
        );
        in_parallel(workers, |number| {
            let replica = format!("gpu-{}", number / HOSTS_PER_REPLICA);
            add_pod(
                space,
                number,
                json!({"ray.io/group": "gpu", "ray.io/worker-group-replica-name": replica}),
                owned_by(&cluster),
            );
        });
    })
}

/// One JobSet on KAI, each of whose replicas of two pods needs a rack, and so a sub-group of its own.
pub fn one_gang_of_leaves(command: &str, replicas: usize) -> Figures {
    let space = Space::new(&podgroup_formats::Kai);
    let settings = Settings::from_yaml(
        "{workloads: [jobset], schedulerNames: [kai-scheduler], topologyLevels: {rack: {kai: {topology: racks, level: example.com/rack}}}}",
    );
    let controller = launch(command, account(), &settings.flags()).ready();
    let job = json!({"name": "work", "replicas": replicas, "template": {"spec": {"parallelism": 2, "template": space.template("work")}}});
    let in_racks = annotations(json!({podgroup_plan::keys::REPLICA_REQUIRED_TOPOLOGY: "rack"}));
    space.create(with(
        JOB_SET.named("wide", json!({"spec": {"replicatedJobs": [job]}})),
        in_racks,
    ));
    let cpu = controller.cpu_seconds();
    for number in 0..2 * replicas {
        let labels = json!({
            "jobset.sigs.k8s.io/jobset-name": "wide", "jobset.sigs.k8s.io/replicatedjob-name": "work",
            "jobset.sigs.k8s.io/job-index": (number / 2).to_string(),
        });
        add_pod(&space, number, labels, json!({}));
    }
    settle();
    let leaves = space.list(space.groups())[0]["spec"]["subGroups"]
        .as_array()
        .map(Vec::len);
    assert_eq!(
        (leaves, space.placeable_pods().len()),
        (Some(replicas), 2 * replicas)
    );
    let figures = vec![
        ("CPU, s", controller.cpu_seconds() - cpu),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ];
    drop(controller);
    clear(&space);
    figures
}

fn measure(command: &str, pods: usize, submit: impl Fn(&Space)) -> Figures {
    let trial = Trial::new();
    let settings = Settings::new();
    let (controller, _) = trial.start(command, account(), &settings.flags());
    let cpu = controller.cpu_seconds();
    let started = Instant::now();
    submit(&trial.space);
    for number in 0..pods {
        trial.await_grouped(&format!("pod-{number}"));
    }
    vec![
        ("all grouped, s", started.elapsed().as_secs_f64()),
        ("CPU, s", controller.cpu_seconds() - cpu),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ]
}
