//! Runs the manifests of `docs/tasks/queues-and-racks.md`.

use crate::segments::racks_of_segments;
use crate::site::Site;
use podgroup_e2e::objects::{POD, with};
use podgroup_e2e::read_yaml;
use serde_json::{Value, json};

fn settings() -> Value {
    json!({"config": read_yaml("config/how-to/settings.yaml")[0]})
}

/// Submits a manifest with the test's own scheduler, nodes and queue.
fn submit(site: &Site, name: &str) -> Value {
    submit_document(site, name, 0)
}

fn submit_document(site: &Site, name: &str, position: usize) -> Value {
    let manifest = read_yaml(&format!("config/how-to/{name}.yaml"))[position].to_string();
    let on_own_nodes = format!(
        r#""nodeSelector":{},"containers""#,
        site.template(0)["spec"]["nodeSelector"]
    );
    let manifest = manifest
        .replace(
            r#""volcano""#,
            &json!(site.space.format.info().default_scheduler).to_string(),
        )
        .replace(r#""research""#, &json!(site.space.name).to_string())
        .replace(r#""containers""#, &on_own_nodes);
    site.submit(serde_json::from_str(&manifest).unwrap())
}

pub fn a_job_waits_for_the_queue_that_it_names(site: &Site) {
    site.serve_with(with(
        settings(),
        json!({"config": {"queueFrom": ["pod", "operator"]}}),
    ));
    site.add_nodes(3, 1);
    site.add_queue(2);
    submit(site, "queue");
    assert_eq!(
        site.scheduled_of("train", 3),
        0,
        "three GPUs ran in a queue of two"
    );
    assert_eq!(site.only_group()["spec"]["queue"], site.space.name);
}

pub fn a_gang_stays_in_one_rack(site: &Site) {
    site.serve_with(settings());
    site.add_rack("a", 3);
    site.add_rack("b", 3);
    submit(site, "gang-in-one-rack");
    assert_eq!(site.scheduled_of("train", 4), 0);
    site.add_rack("c", 4);
    site.await_running("train", 4);
    assert_eq!(site.racks_of("train"), ["c"]);
}

pub fn each_replica_stays_in_one_rack(site: &Site) {
    site.serve_with(settings());
    for (rack, nodes) in [("a", 2), ("b", 2), ("c", 3)] {
        site.add_rack(rack, nodes);
    }
    submit(site, "replicas-in-racks");
    assert_eq!(site.scheduled_of("train", 6), 0);
    site.add_rack("d", 3);
    site.await_running("train", 6);
    assert_eq!(
        [
            site.racks_of("slice-0").len(),
            site.racks_of("slice-1").len()
        ],
        [1, 1]
    );
}

pub fn a_rule_makes_every_job_a_gang(site: &Site) {
    site.serve_with(settings());
    site.add_nodes(2, 1);
    let job = submit(site, "every-job");
    site.starts_whole_with_one_more_gpu("train", 3);
    site.space.await_group(&job, 3);
}

pub fn a_manifest_for_an_operators_own_option_works_unchanged(site: &Site) {
    let scheduler = site.space.format.info().default_scheduler;
    let sets_scheduler = json!({"webhook": {"enabled": true}, "config": {"setSchedulerName": {&site.space.name: scheduler}}});
    site.serve_with(with(settings(), sets_scheduler));
    site.add_nodes(1, 1);
    site.add_queue(2);
    submit(site, "own-gang-option");
    site.starts_whole_with_one_more_gpu("train", 3);
    let spec = &site.only_group()["spec"];
    assert_eq!(
        [&spec["queue"], &spec["priorityClassName"]],
        [&site.space.name, "urgent"]
    );
}

pub fn a_job_that_kueue_resumes_starts_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let job = submit(site, "kueue");
    assert_eq!(site.scheduled_of("train", 0), 0);
    assert!(site.space.list(site.space.groups()).is_empty());
    site.space.patch(&job, json!({"spec": {"suspend": false}}));
    site.starts_whole_with_one_more_gpu("train", 3);
}

pub fn every_replica_of_an_urgent_deployment_preempts(site: &Site) {
    site.serve_in_own_queue(&[]);
    site.add_nodes(3, 1);
    for name in ["low-1", "low-2", "low-3"] {
        site.submit(POD.named(name, site.template(1)));
    }
    site.await_running("low", 3);
    submit(site, "urgent-deployment");
    site.await_running("serve", 3);
}

pub fn two_deployments_start_as_one_service(site: &Site) {
    site.serve(&[]);
    starts_with_both_roles(site);
}

pub fn two_deployments_start_as_one_service_with_the_webhook(site: &Site) {
    site.serve_with(json!({"webhook": {"enabled": true}}));
    starts_with_both_roles(site);
}

fn starts_with_both_roles(site: &Site) {
    site.add_nodes(3, 1);
    submit_document(site, "prefill-and-decode", 0);
    assert_eq!(site.scheduled_of("prefill", 4), 0, "prefill started alone");
    let decode = submit_document(site, "prefill-and-decode", 1);
    site.await_running("prefill", 2);
    site.await_running("decode", 1);
    site.add_nodes(3, 1);
    site.await_running("", 6);

    site.space.patch(&decode, json!({"spec": {"replicas": 0}}));
    site.keeps_running(&site.running("prefill"));
}

pub fn every_four_workers_share_a_rack(site: &Site) {
    site.serve_with(settings());
    site.add_rack("a", 5);
    site.add_rack("b", 3);
    submit(site, "segments");
    assert_eq!(site.scheduled_of("train", 9), 0);
    site.add_rack("c", 4);
    site.await_running("train", 9);
    assert_eq!(racks_of_segments(site, "worker", 4), ["a", "c"]);
}
