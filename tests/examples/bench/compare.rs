//! Measures the everyday cases and their floors. A floor is the time that the same work takes with no controller.

use crate::trial::{Trial, account, requests, settle};
use crate::{Figures, percentile};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Process, Space, block_on, cluster, in_parallel};
use podgroup_wire::Encoding;
use serde_json::{Value, json};
use std::time::Instant;

pub const PODS_PER_OWNER: usize = 10;
const TEAMS: usize = 20;

/// Returns a realistic pod template, with a sidecar and volumes. Its pods are about 7 KB of JSON when stored.
pub fn typical(scheduler: &str) -> Value {
    let list = |count: usize, item: fn(usize) -> Value| Vec::from_iter((0..count).map(item));
    let five_keys = |prefix: &str, value: &str| {
        let keys = (0..5).map(|n| format!("example.com/{prefix}-{n}"));
        Value::from_iter(keys.map(|key| (key, value)))
    };
    let main = json!({
        "name": "main", "image": "idle",
        "args": list(10, |n| format!("--option-{n}=value-{n}").into()),
        "env": list(20, |n| json!({"name": format!("SETTING_NUMBER_{n}"), "value": format!("some-configured-value-{n}")})),
        "volumeMounts": list(3, |n| json!({"name": format!("data-{n}"), "mountPath": format!("/mnt/data-{n}")})),
        "resources": {"requests": {"cpu": "500m", "memory": "960Mi"}, "limits": {"nvidia.com/gpu": "1"}},
    });
    let sidecar =
        json!({"name": "proxy", "image": "idle", "resources": {"requests": {"memory": "64Mi"}}});
    json!({
        "metadata": {"labels": five_keys("label", "value"), "annotations": five_keys("note", &"x".repeat(40))},
        "spec": {
            "schedulerName": scheduler, "containers": [main, sidecar],
            "volumes": list(3, |n| json!({"name": format!("data-{n}"), "emptyDir": {}})),
        },
    })
}

pub fn add_workload(space: &Space, number: usize, scheduler: &str, is_grouped: bool) {
    add_workload_with_cpu(space, number, scheduler, is_grouped, "500m");
}

fn add_workload_with_cpu(
    space: &Space,
    number: usize,
    scheduler: &str,
    is_grouped: bool,
    cpu: &str,
) {
    let mut pod = typical(scheduler);
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
    let owner = space.submit(
        REPLICA_SET,
        &format!("app-{number}"),
        PODS_PER_OWNER as u64,
        template(pod.clone()),
    );
    pod = with(pod, owned_by(&owner));
    if is_grouped {
        let resources = json!({
            "pods": "1", "count/pods": "1", "cpu": cpu, "requests.cpu": cpu, "memory": "1Gi", "requests.memory": "1Gi",
            "nvidia.com/gpu": "1", "requests.nvidia.com/gpu": "1",
        });
        space.create(space.groups().named(
            &group_of(&owner),
            with(
                owned_by(&owner),
                json!({"spec": {"minMember": 1, "minResources": resources}}),
            ),
        ));
        pod = with(pod, space.marked(&group_of(&owner)));
    }
    (0..PODS_PER_OWNER)
        .for_each(|n| drop(space.create(space.pod(&format!("app-{number}-{n}"), pod.clone()))));
}

fn pod_name(number: usize) -> String {
    format!(
        "app-{}-{}",
        number / PODS_PER_OWNER,
        number % PODS_PER_OWNER
    )
}

pub fn lone(command: &str) -> Figures {
    let trial = Trial::new();
    let _controller = trial.start(command, account(), &[]);
    vec![(
        "median wait, ms",
        percentile((0..100).map(|_| trial.lone_pod()).collect(), 50),
    )]
}

fn submit(space: &Space, pods: usize) {
    in_parallel(pods / PODS_PER_OWNER, |number| {
        add_workload(space, number, "volcano", false)
    });
}

pub fn submit_alone(pods: usize) -> Figures {
    let trial = Trial::new();
    let started = Instant::now();
    submit(&trial.space, pods);
    vec![("all grouped, s", started.elapsed().as_secs_f64())]
}

pub fn burst(command: &str, pods: usize) -> Figures {
    let trial = Trial::new();
    burst_under(&trial, &trial.start(command, account(), &[]).0, pods)
}

pub fn burst_under(trial: &Trial, controller: &Process, pods: usize) -> Figures {
    let cpu = controller.cpu_seconds();
    let earlier = requests();
    let started = Instant::now();
    submit(&trial.space, pods);
    let times: Vec<_> = (0..pods / PODS_PER_OWNER * PODS_PER_OWNER)
        .map(|number| trial.await_grouped(&pod_name(number)))
        .collect();
    settle();
    vec![
        (
            "all grouped, s",
            percentile(
                times
                    .iter()
                    .map(|(_, grouped)| (*grouped - started).as_secs_f64())
                    .collect(),
                100,
            ),
        ),
        (
            "p99 wait, ms",
            percentile(
                times
                    .iter()
                    .map(|(appeared, grouped)| (*grouped - *appeared).as_secs_f64() * 1000.0)
                    .collect(),
                99,
            ),
        ),
        ("CPU, s", controller.cpu_seconds() - cpu),
        ("requests", requests() - earlier),
    ]
}

/// Fills the cluster. Half of the pods use the gang scheduler, and already have their groups.
pub fn fill(pods: usize) -> Vec<Space> {
    fill_with(pods, |team, number| {
        let is_served = number % 2 == 0;
        let scheduler = if is_served {
            "volcano"
        } else {
            "default-scheduler"
        };
        add_workload(team, number, scheduler, is_served);
    })
}

/// Fills the cluster so that nothing is filtered out, and no two owners' records can be shared.
pub fn fill_with_unlike_owners(pods: usize) -> Vec<Space> {
    fill_with(pods, |team, number| {
        add_workload_with_cpu(team, number, "volcano", true, &format!("{}m", 500 + number))
    })
}

fn fill_with(pods: usize, add_owner: impl Fn(&Space, usize) + Sync) -> Vec<Space> {
    let teams: Vec<_> = (0..TEAMS).map(|_| Space::volcano()).collect();
    in_parallel(pods / PODS_PER_OWNER, |number| {
        if number % 500 == 0 {
            eprintln!(
                "filling the cluster: {} of {pods} pods",
                number * PODS_PER_OWNER
            );
        }
        add_owner(&teams[number % TEAMS], number);
    });
    teams
}

pub fn restart(command: &str, teams: &[Space], pods: usize) -> Figures {
    let trial = Trial::new();
    let earlier = requests();
    let (controller, first) = trial.start(command, account(), &[]);
    settle();
    let cpu = controller.cpu_seconds();
    let sent = requests() - earlier;
    in_parallel(pods.min(5000) / PODS_PER_OWNER * PODS_PER_OWNER, |number| {
        let url = POD
            .collection(Some(&teams[number / PODS_PER_OWNER % TEAMS].name))
            .object_url(&pod_name(number))
            + "/status";
        cluster()
            .send(
                http::Method::PATCH,
                &url,
                &json!({"status": {"message": trial.space.name}}),
            )
            .expect("the pod exists");
    });
    settle();
    vec![
        ("waiting pod grouped, s", first),
        ("CPU, s", cpu),
        ("requests", sent),
        ("CPU for status updates, s", controller.cpu_seconds() - cpu),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ]
}

pub fn download_alone() -> Figures {
    let seconds = |encoding| {
        let pods = POD
            .collection(None)
            .with_field("spec.schedulerName", "volcano")
            .encoded_as(encoding);
        let started = Instant::now();
        block_on(cluster().api.list(&pods, drop)).expect("pods can be listed");
        started.elapsed().as_secs_f64()
    };
    vec![
        ("waiting pod grouped, s", seconds(Encoding::Protobuf)),
        ("the same pods as JSON, s", seconds(Encoding::Json)),
    ]
}
