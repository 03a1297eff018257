//! Gangs of Kubernetes' own kinds, which need no operator.

use crate::site::Site;
use crate::workloads::{gang_job, job_spec};
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use podgroup_plan::keys;
use serde_json::json;

pub fn a_job_starts_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    site.submit(gang_job(site, "train", 4));
    site.starts_whole_with_one_more_gpu("train", 4);
}

pub fn each_wave_of_a_job_starts_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    site.submit(with(
        gang_job(site, "waves", 3),
        json!({"spec": {"completions": 6}}),
    ));
    site.await_running("waves", 3);
    site.cordon_node_of(&site.running("waves")[0]);
    site.finish("waves", "Succeeded");
    site.starts_whole_with_one_more_gpu("waves", 3);
}

pub fn each_run_of_a_named_gang_starts_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let run = |name: &str, size: u64| {
        let named = annotations(json!({keys::GANG: "nightly", keys::MIN_MEMBER: size.to_string()}));
        site.submit(JOB.named(name, with(job_spec(site, size, 1), template(named))));
    };
    run("first", 2);
    site.await_running("first", 2);
    site.finish("first", "Succeeded");
    run("second", 3);
    site.starts_whole_with_one_more_gpu("second", 3);
}

pub fn each_wave_in_a_named_gang_starts_whole(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    let named = annotations(json!({keys::GANG: "sweep", keys::MIN_MEMBER: "3"}));
    let two_waves = with(job_spec(site, 3, 1), json!({"spec": {"completions": 6}}));
    site.submit(JOB.named("waves", with(two_waves, template(named))));
    site.await_running("waves", 3);
    site.cordon_node_of(&site.running("waves")[0]);
    site.finish("waves", "Succeeded");
    site.starts_whole_with_one_more_gpu("waves", 3);
}

pub fn a_success_evicts_no_other_pod(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    site.submit(gang_job(site, "train", 3));
    site.await_running("train", 3);
    let pods = site.running("train");
    site.finish(name(&pods[0]), "Succeeded");
    site.keeps_running(&pods[1..]);
}

pub fn a_lost_pod_is_replaced_in_a_full_queue(site: &Site) {
    site.serve(&[]);
    site.add_nodes(3, 1);
    site.submit(with(gang_job(site, "train", 3), site.add_queue(3)));
    site.await_running("train", 3);
    let lost = &site.running("train")[0];
    site.cordon_node_of(lost);
    site.finish(name(lost), "Failed");
    assert!(site.scheduled_of("train", 3) < 3);
    site.add_nodes(1, 1);
    site.await_running("train", 3);
}

pub fn a_deployment_rolls_on_a_full_cluster(site: &Site) {
    site.serve(&[]);
    site.add_nodes(4, 1);
    let deployment = site.space.workload(
        DEPLOYMENT,
        "serve",
        4,
        with(gang(4), template(site.template(1))),
    );
    let deployment = site.submit(deployment);
    site.await_running("serve", 4);
    site.space.patch(
        &deployment,
        template(json!({"metadata": {"labels": {"version": "2"}}})),
    );
    until("four new pods run", || {
        // This adds no node, but makes coscheduling try again.
        site.add_nodes(0, 0);
        let pods = site.running("serve");
        pods.iter()
            .filter(|pod| pod["metadata"]["labels"]["version"] == "2")
            .count()
            == 4
    });
}

pub fn a_deleted_group_is_repaired(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let job = site.submit(gang_job(site, "train", 3));
    assert_eq!(site.scheduled_of("train", 3), 0);
    site.space.delete(&site.space.await_group(&job, 3));
    site.starts_whole_with_one_more_gpu("train", 3);
}

pub fn a_lone_pod_can_preempt(site: &Site) {
    site.serve(&[]);
    site.add_nodes(1, 1);
    site.submit(gang_job(site, "low", 1));
    site.await_running("low", 1);
    site.submit(with(
        gang_job(site, "high", 1),
        template(json!({"spec": {"priorityClassName": "urgent"}})),
    ));
    site.await_running("high", 1);
}

pub fn an_argo_rollout_rolls_on_a_full_cluster(site: &Site) {
    site.serve(&["argo-rollouts"]);
    site.add_nodes(3, 1);
    let mut rollout = site.space.workload(
        DEPLOYMENT,
        "serve",
        4,
        with(gang(4), template(site.template(1))),
    );
    rollout = with(
        rollout,
        json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout",
            "spec": {"strategy": {"canary": {"maxSurge": 0, "maxUnavailable": 1, "steps": [{"setWeight": 25}, {"setWeight": 50}]}}},
        }),
    );
    let rollout = site.submit(rollout);
    site.starts_whole_with_one_more_gpu("serve", 4);
    site.space.patch(
        &rollout,
        template(json!({"metadata": {"labels": {"version": "2"}}})),
    );
    until("four new pods run", || {
        let pods = site.running("serve");
        pods.len() == 4
            && pods
                .iter()
                .all(|pod| pod["metadata"]["labels"]["version"] == "2")
    });
}
