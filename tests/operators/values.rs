//! Priorities and topologies, from wherever users already write them.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::nodes::GPU;
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use podgroup_plan::keys;
use serde_json::json;

pub fn a_gang_has_the_priority_of_its_highest_role(site: &Site) {
    site.serve_in_own_queue(&["pytorchjob"]);
    site.submit(with(
        gang_job(site, "low", 2),
        template(json!({"spec": {"priorityClassName": "train"}})),
    ));
    let urgent = json!({"spec": {"pytorchReplicaSpecs": {"Worker": {"template": {"spec": {"priorityClassName": "urgent"}}}}}});
    site.scheduled_of("low", 2);
    site.submit(with(
        kubeflow_job(site, "PyTorchJob", &[("Master", 1, 0), ("Worker", 2, 1)]),
        urgent,
    ));
    site.scheduled_of("train", 3);
    site.add_nodes(1, 2);
    site.await_running("train", 3);
}

pub fn a_rayjobs_labels_reach_its_cluster(site: &Site) {
    site.serve(&["ray"]);
    site.add_nodes(3, 1);
    site.add_queue(2);
    let cluster = ray_cluster(
        site,
        &[worker_group(
            site,
            "gpu",
            1,
            json!({"replicas": 3, "minReplicas": 3}),
        )],
    );
    site.submit(Kind("ray.io/v1", "RayJob").named("tune", json!({
        "metadata": {"labels": {"volcano.sh/queue-name": site.space.name, "ray.io/priority-class-name": "urgent"}},
        "spec": {"entrypoint": "python tune.py", "rayClusterSpec": cluster["spec"]},
    })));
    assert_eq!(
        site.scheduled_of("tune", 4),
        0,
        "three GPUs ran in a queue of two"
    );
    let spec = &site.only_group()["spec"];
    assert_eq!(
        [&spec["queue"], &spec["priorityClassName"]],
        [&site.space.name, "urgent"]
    );
}

pub fn each_ray_replica_stays_in_one_rack(site: &Site) {
    let rack =
        json!({"volcano": {"tier": 1}, "kai": {"topology": "racks", "level": "example.com/rack"}});
    site.serve_with(json!({"config": {"workloads": ["ray"], "topologyLevels": {"rack": rack}}}));
    for (rack, nodes) in [("a", 1), ("b", 1), ("c", 2)] {
        site.add_rack(rack, nodes);
    }
    let hosts = worker_group(
        site,
        "gpu",
        1,
        json!({"replicas": 2, "minReplicas": 2, "numOfHosts": 2}),
    );
    site.submit(with(
        ray_cluster(site, &[hosts]),
        annotations(json!({keys::REPLICA_REQUIRED_TOPOLOGY: "rack"})),
    ));
    assert_eq!(site.scheduled_of("ray", 5), 0);
    site.add_rack("d", 2);
    site.await_running("worker", 4);
    assert_eq!(site.racks_of("worker"), ["c", "d"]);
}

pub fn a_trainjobs_values_reach_its_jobset(site: &Site) {
    let rack = json!({"volcano": {"tierName": "rack"}, "kai": {"topology": "racks", "level": "example.com/rack"}});
    site.serve_with(
        json!({"config": {"workloads": ["trainjob"], "topologyLevels": {"rack": rack}}}),
    );
    site.add_rack("a", 2);
    site.add_rack("b", 2);
    let train_job = with(
        train_job(site, 3),
        json!({"metadata": {"annotations": {keys::REQUIRED_TOPOLOGY: "rack"}}}),
    );
    site.submit(with(train_job, site.add_queue(3)));
    assert_eq!(site.scheduled_of("tune", 3), 0);
    site.add_rack("c", 3);
    site.await_running("tune", 3);
    assert_eq!(site.racks_of("tune"), ["c"]);
    assert_eq!(site.only_group()["spec"]["queue"], site.space.name);
}

pub fn a_cpu_step_does_not_wait_for_its_siblings_gpu(site: &Site) {
    site.serve(&["argo"]);
    site.add_nodes(1, 0);
    let step = |name: &str, gpus: u64| {
        let container = json!({"image": "example.com/idle:1", "command": ["true"], "resources": {"requests": {"cpu": "1"}, "limits": {GPU: gpus}}});
        json!({"name": name, "container": container})
    };
    let pod = &site.template(0)["spec"];
    let both = json!({"name": "both", "steps": [[{"name": "fit", "template": "fit"}, {"name": "clean", "template": "clean"}]]});
    let workflow = Kind("argoproj.io/v1alpha1", "Workflow").named("flow", json!({"spec": {
        "entrypoint": "both", "schedulerName": pod["schedulerName"], "nodeSelector": pod["nodeSelector"],
        "templates": [both, step("fit", 1), step("clean", 0)],
    }}));
    site.submit(with(workflow, site.add_queue(1)));
    site.await_running("clean", 1);
    until("each step has a group in the Workflow's queue", || {
        let groups = site.space.list(site.space.groups());
        groups.len() == 2
            && groups
                .iter()
                .all(|group| group["spec"]["queue"] == site.space.name)
    });
    site.add_nodes(1, 1);
    site.await_running("fit", 1);
}

pub fn a_rack_for_the_workers_does_not_bind_their_leader(site: &Site) {
    let rack =
        json!({"volcano": {"tier": 1}, "kai": {"topology": "racks", "level": "example.com/rack"}});
    site.serve_config(json!({"workloads": ["leaderworkerset"], "topologyLevels": {"rack": rack}}));
    for (rack, nodes) in [("a", 1), ("b", 1)] {
        site.add_rack(rack, nodes);
    }
    let in_rack_a =
        json!({"spec": {"nodeSelector": {"example.com/rack": format!("a-{}", site.space.name)}}});
    let templates = json!({"spec": {"leaderWorkerTemplate": {
        "leaderTemplate": with(site.template(0), in_rack_a),
        "workerTemplate": annotations(json!({keys::REQUIRED_TOPOLOGY: "rack"})),
    }}});
    site.submit(with(leader_worker_set(site, 1, 3), templates));
    assert_eq!(site.scheduled_of("llm", 3), 0);
    site.add_rack("c", 2);
    site.await_running("llm", 3);
    assert_eq!(site.racks_of("llm-0-"), ["c"]);
}

/// Before v1.14, Volcano's CRD drops the name and fills in tier 1.
pub fn a_tiers_name_never_becomes_a_lower_tier(site: &Site) {
    site.serve_config(json!({"topologyLevels": {"block": {"volcano": {"tierName": "block"}}}}));
    site.add_rack("a", 1);
    site.add_rack("b", 1);
    site.add_block(&["a", "b"]);
    site.submit(with(
        gang_job(site, "train", 2),
        annotations(json!({keys::REQUIRED_TOPOLOGY: "block"})),
    ));
    site.await_running("train", 2);
    if site.only_group()["spec"]["networkTopology"].is_null() {
        site.space
            .await_warning("cannot store spec.networkTopology.highestTierName");
    }
}
