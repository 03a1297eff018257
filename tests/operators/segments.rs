//! Every N pods of a role share a rack, for each kind whose pods have an index.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::{JOB, Kind, STATEFUL_SET, annotations, gang, template, with};
use podgroup_e2e::read_yaml;
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const INDEX_LABELS: [&str; 5] = [
    "leaderworkerset.sigs.k8s.io/worker-index",
    "training.kubeflow.org/replica-index",
    "batch.kubernetes.io/job-completion-index",
    "ray.io/worker-group-replica-index",
    "apps.kubernetes.io/pod-index",
];

fn settings(workloads: &[&str]) -> Value {
    let mut levels = read_yaml("config/how-to/settings.yaml")[0]["topologyLevels"].take();
    levels["block"] = json!({"volcano": {"tier": 2}});
    json!({"workloads": workloads, "topologyLevels": levels})
}

fn serve(site: &Site, workloads: &[&str]) {
    site.serve_config(settings(workloads));
}

fn in_pairs() -> Value {
    annotations(json!({keys::SEGMENT_SIZE: "2", keys::SEGMENT_REQUIRED_TOPOLOGY: "rack"}))
}

/// Returns the racks of each segment's running pods, as in `["a", "b+c"]`, in alphabetical order.
pub fn racks_of_segments(site: &Site, part: &str, size: u64) -> Vec<String> {
    racks_by(site, part, |index| index / size)
}

fn racks_by(site: &Site, part: &str, segment_of: impl Fn(u64) -> u64) -> Vec<String> {
    let mut racks: BTreeMap<u64, BTreeSet<String>> = BTreeMap::new();
    for pod in site.running(part) {
        let labels = &pod["metadata"]["labels"];
        let index = INDEX_LABELS
            .iter()
            .find_map(|key| labels[key].as_str())
            .unwrap();
        let rack = pod["spec"]["nodeName"]
            .as_str()
            .unwrap()
            .split('-')
            .next()
            .unwrap();
        racks
            .entry(segment_of(index.parse().unwrap()))
            .or_default()
            .insert(rack.into());
    }
    let mut racks: Vec<_> = racks
        .into_values()
        .map(|racks| Vec::from_iter(racks).join("+"))
        .collect();
    racks.sort();
    racks
}

/// Four pods named *part* have GPUs at first, but only one pair has a rack.
fn starts_in_two_racks(site: &Site, workload: Value, part: &str, segment_of: impl Fn(u64) -> u64) {
    site.add_rack("a", 3);
    site.add_rack("b", 1);
    site.submit(workload);
    assert_eq!(site.scheduled_of(part, 4), 0);
    site.add_rack("c", 2);
    site.await_running(part, 4);
    assert_eq!(racks_by(site, part, segment_of), ["a", "c"]);
}

fn indexed_job(site: &Site, pods: u64) -> Value {
    with(
        job_spec(site, pods, 1),
        json!({"spec": {"completionMode": "Indexed"}}),
    )
}

pub fn an_indexed_job_has_segments(site: &Site) {
    serve(site, &[]);
    keeps_an_indexed_job_in_pairs(site);
}

pub fn an_indexed_job_has_segments_with_the_webhook(site: &Site) {
    site.serve_with(json!({"config": settings(&[]), "webhook": {"enabled": true}}));
    keeps_an_indexed_job_in_pairs(site);
}

fn keeps_an_indexed_job_in_pairs(site: &Site) {
    let job = JOB.named(
        "train",
        with(with(indexed_job(site, 4), gang(4)), template(in_pairs())),
    );
    starts_in_two_racks(site, job, "train", |index| index / 2);

    // The new pod has room only in the rack of its partner.
    site.add_rack("d", 2);
    site.space.delete(&site.running("train-3")[0]);
    site.await_running("train", 4);
    assert_eq!(racks_of_segments(site, "train", 2), ["a", "c"]);
}

pub fn a_stateful_set_grows_by_segments(site: &Site) {
    serve(site, &[]);
    site.add_rack("a", 3);
    site.add_rack("b", 1);
    let spec = json!({"spec": {"podManagementPolicy": "Parallel", "ordinals": {"start": 1}, "template": site.template(1)}});
    site.submit(
        site.space
            .workload(STATEFUL_SET, "store", 4, with(spec, in_pairs())),
    );
    site.await_running("store", 2);
    site.keeps_running(&site.running("store"));
    assert_eq!(racks_by(site, "store", |index| (index - 1) / 2), ["a"]);
    site.add_rack("c", 2);
    site.await_running("store", 4);
    assert_eq!(racks_by(site, "store", |index| (index - 1) / 2), ["a", "c"]);
}

pub fn a_jobset_has_segments_in_each_job(site: &Site) {
    serve(site, &["jobset"]);
    for (rack, nodes) in [("a", 3), ("b", 3), ("c", 2)] {
        site.add_rack(rack, nodes);
    }
    let jobs = with(replicated_job(site, "train", 4, 1), json!({"replicas": 2}));
    site.submit(with(jobset(&[jobs]), in_pairs()));
    assert_eq!(site.scheduled_of("train", 8), 0);
    site.add_rack("d", 2);
    site.await_running("train", 8);
    let mut racks = ["train-0", "train-1"]
        .map(|job| racks_of_segments(site, job, 2))
        .concat();
    racks.sort();
    assert_eq!(racks, ["a", "b", "c", "d"]);
}

pub fn a_trainjob_has_segments(site: &Site) {
    serve(site, &["trainjob"]);
    starts_in_two_racks(
        site,
        with(train_job(site, 4), in_pairs()),
        "tune",
        |index| index / 2,
    );
}

pub fn an_mpi_job_has_segments(site: &Site) {
    serve(site, &["mpi"]);
    let job = with(
        mpi_job(site),
        json!({"spec": {"runLauncherAsWorker": true}}),
    );
    starts_in_two_racks(site, with(job, in_pairs()), "worker", |index| {
        (index - 1) / 2
    });
}

pub fn a_ray_cluster_has_segments(site: &Site) {
    serve(site, &["ray"]);
    let workers = worker_group(
        site,
        "gpu",
        1,
        json!({"replicas": 4, "minReplicas": 4, "template": in_pairs()}),
    );
    starts_in_two_racks(site, ray_cluster(site, &[workers]), "worker", |index| {
        index / 2
    });
}

pub fn a_leader_worker_sets_sub_groups_are_its_segments(site: &Site) {
    serve(site, &["leaderworkerset"]);
    let sub_groups =
        json!({"spec": {"leaderWorkerTemplate": {"subGroupPolicy": {"subGroupSize": 2}}}});
    let level = annotations(json!({keys::SEGMENT_REQUIRED_TOPOLOGY: "rack"}));
    let set = with(with(leader_worker_set(site, 1, 4), sub_groups), level);
    starts_in_two_racks(site, set, "llm", |index| index / 2);
}

pub fn an_extra_leader_shares_the_first_segments_rack(site: &Site) {
    serve(site, &["leaderworkerset"]);
    for rack in ["a", "b", "c"] {
        site.add_rack(rack, 2);
    }
    site.submit(with(leader_worker_set(site, 1, 5), in_pairs()));
    assert_eq!(site.scheduled_of("llm", 5), 0);
    site.add_rack("d", 3);
    site.await_running("llm", 5);
    let racks = racks_by(site, "llm", |index| index.saturating_sub(1) / 2);
    assert!(racks[0].len() == 1 && racks[1] == "d", "{racks:?}");
}

pub fn an_elastic_job_grows_by_segments_from_the_first(site: &Site) {
    serve(site, &["pytorchjob"]);
    site.add_rack("a", 3);
    site.add_rack("b", 1);
    site.submit(with(job_of_elastic_workers(site), in_pairs()));
    site.await_running("worker-0", 1);
    site.await_running("worker-1", 1);
    site.keeps_running(&site.running("worker"));
    assert_eq!(site.running("worker").len(), 2);
    site.add_rack("c", 2);
    site.await_running("worker", 4);
    assert_eq!(racks_of_segments(site, "worker", 2), ["a", "c"]);
}

pub fn segments_stay_within_the_gangs_block(site: &Site) {
    serve(site, &[]);
    for (rack, nodes) in [("a", 3), ("b", 1), ("c", 2), ("d", 2)] {
        site.add_rack(rack, nodes);
    }
    site.add_block(&["a", "b"]);
    site.add_block(&["c", "d"]);
    let in_block = annotations(json!({keys::REQUIRED_TOPOLOGY: "block"}));
    site.submit(JOB.named(
        "train",
        with(
            with(with(indexed_job(site, 4), gang(4)), in_pairs()),
            in_block,
        ),
    ));
    site.await_running("train", 4);
    assert_eq!(racks_of_segments(site, "train", 2), ["c", "d"]);
}

pub fn a_services_replicas_have_segments(site: &Site) {
    serve(site, &["disaggregatedset"]);
    let role = |name, size, replicas| {
        let group = json!({"size": size, "subGroupPolicy": {"subGroupSize": 2}, "workerTemplate": site.template(1)});
        json!({"name": name, "spec": {"replicas": replicas, "leaderWorkerTemplate": group}})
    };
    let level = annotations(json!({keys::SEGMENT_REQUIRED_TOPOLOGY: "rack"}));
    let spec = json!({"spec": {"roles": [role("prefill", 4, 1), role("decode", 2, 2)]}});
    for (rack, nodes) in [("a", 3), ("b", 3), ("c", 1)] {
        site.add_rack(rack, nodes);
    }
    site.submit(
        Kind("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet").named("llm", with(spec, level)),
    );
    assert_eq!(site.scheduled_of("llm", 8), 0);
    site.add_rack("d", 2);
    site.await_running("llm", 6);
    let mut racks = ["prefill", "decode"]
        .map(|role| racks_of_segments(site, role, 2))
        .concat();
    racks.sort();
    assert_eq!(racks, ["a", "b", "d"]);
}
